"""One answer for each claim and model."""

import json
import runpy
from pathlib import Path

import pytest
from records import case, record, value
from scipy import stats

from claimbench.measures import Verdict
from claimbench.results.answer import p_value, standing_after_holm
from claimbench.results.record import load, save

ROOT = Path(__file__).parents[1]
HOLDS, FAILS, STRADDLES = 0.9, 0.5, 0.7
BARELY_FAILS, BARELY_HOLDS = 0.689, 0.711  # the margin is 0.01, so p is 0.03
TESTED = {"claims": {"separable": {"tested": ["m"], "statement": "It is there"}}}


def finding(*accuracies, **run):
    [found] = record(*(case(each, layer=layer) for layer, each in enumerate(accuracies)), **run).findings
    return found


@pytest.mark.parametrize(
    ("accuracies", "answer"),
    [
        ([HOLDS, HOLDS, STRADDLES], "holds"),
        ([HOLDS] * 3 + [STRADDLES] * 2, "undecided"),
        ([HOLDS] * 20 + [FAILS], "partly"),
        ([HOLDS] * 6 + [BARELY_FAILS, STRADDLES, STRADDLES], "holds"),
        ([HOLDS] * 6 + [BARELY_FAILS], "partly"),
        ([FAILS] * 6 + [BARELY_HOLDS, STRADDLES, STRADDLES], "fails"),
        ([FAILS, FAILS, HOLDS], "partly"),
        ([BARELY_HOLDS, BARELY_FAILS], "undecided"),
        ([HOLDS, Verdict.NOT_APPLICABLE, Verdict.NOT_APPLICABLE], "holds"),
        ([Verdict.NOT_APPLICABLE], "not applicable"),
        ([Verdict.NOT_APPLICABLE, Verdict.NOT_RUN], "not run"),
        ([Verdict.NOT_RUN, Verdict.ERROR], "error"),
    ],
)
def test_the_answer(accuracies, answer):
    assert finding(*accuracies).answer == answer


def test_holm_steps_down_and_stops_at_the_first_miss():
    def with_p(p):
        return case(value(0.7 + 0.01 * stats.norm.isf(p / 2) / stats.norm.isf(0.025)))

    cases = [with_p(p) for p in (0.012, 0.016, 0.03, 0.031)]
    assert [p_value(each) for each in cases] == pytest.approx([0.012, 0.016, 0.03, 0.031])
    assert standing_after_holm(cases[::-1]) == cases[:2]


def test_it_says_where_a_claim_fails_and_what_was_not_run():
    says = finding(HOLDS, HOLDS, FAILS, Verdict.NOT_RUN).says
    assert "The clear failures are all in layer 2." in says and "It lacks 1 main case, which could not be" in says


@pytest.mark.parametrize(
    ("run", "standing", "outcome"),
    [
        (TESTED, "replication", "replicates"),
        ({"claims": {"separable": {"tested": ["other"]}}}, "extension", "holds"),
        ({"claims": {"separable": {"tested": ["m"], "own": ["threshold"]}}}, "extension", "holds"),
        (TESTED | {"datasets": {"d": {"own": True}}}, "extension", "holds"),
        (TESTED | {"datasets": {"d": {"caveat": "Model-labelled."}}}, "replication", "holds"),
    ],
)
def test_only_a_replication_replicates(run, standing, outcome):
    found = finding(HOLDS, **run)
    assert (found.standing, found.outcome, "replicat" in found.says) == (standing, outcome, outcome == "replicates")


def test_a_whole_is_not_counted_with_its_parts():
    parts, run = [case(FAILS, variant=part) for part in "ab"], {"claims": {"separable": {"main": {"variant": ""}}}}
    [whole] = record(case(HOLDS), *parts, **run).findings
    [unjudged] = record(case(Verdict.NOT_APPLICABLE), *parts, **run).findings
    [without] = record(*parts, **run).findings
    assert (whole.counts, unjudged.counts, without.counts) == ({"holds": 1}, {"not applicable": 1}, {"fails": 2})
    assert "Without any main case" in without.says


def test_data_with_a_caveat_gets_its_own_finding_and_its_own_controls():
    claims = {"separable": {}, "control": {"qualifies": "separable"}}
    cases = [
        case(HOLDS),
        case(HOLDS, claim="control"),
        case(HOLDS, dataset="e"),
        case(FAILS, claim="control", dataset="e"),
    ]
    clean, marked, *_ = record(*cases, claims=claims, datasets={"e": {"caveat": "Made up."}}).findings
    assert (clean.qualified_by, marked.qualified_by) == ([], ["control"])
    assert "Made up." in marked.says and "Made up." not in clean.says


def test_a_record_from_before_findings_gets_them(tmp_path):
    old = load(ROOT / "tests" / "samples" / "smoke-baseline-0.1.0.json")
    model = "sentence-transformers/all-MiniLM-L6-v2"
    assert {each.standing for each in old.findings} == {"extension"}
    assert old.finding("erased", model).qualified_by == ["erased-fresh"]
    save(old, tmp_path / "new.json")
    (tmp_path / "bert.json").write_text((tmp_path / "new.json").read_text().replace(model, "bert-base-uncased"))
    bert = load(tmp_path / "bert.json")
    assert bert.finding("transfer-role", "bert-base-uncased").in_paper == "The paper finds this."
    assert "sick-pas and sick-neg, and layer 3" in bert.finding("erased", "bert-base-uncased").missing
    assert json.loads((tmp_path / "new.json").read_text())["findings"] == [each.to_json() for each in old.findings]


def test_a_control_lacks_no_layer_that_its_claim_does_not_rest_on():
    def missing(*places):
        control = {"qualifies": "everywhere", "main": {"layer": ["first", "last"]}}
        claims = {"everywhere": {"main": control["main"]}, "at-the-end": {"main": {"layer": "last"}}, "check": control}
        cases = (case(0.9, claim="check", variant=variant, layer=layer) for variant, layer in places)
        return record(*cases, claims=claims).finding("check", "m").missing

    assert missing(("everywhere", 1), ("everywhere", 12), ("at-the-end", 12)) is None
    assert missing(("everywhere", 1), ("at-the-end", 12)) == "It lacks 1 main case."


def test_the_readme_and_the_findings_have_the_published_numbers(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    tool = runpy.run_path(str(ROOT / "tools" / "published_tables.py"))
    for path, texts in tool["blocks"](load(ROOT / "report")).items():
        page = path.read_text(encoding="utf-8")
        assert tool["rewritten"](page, texts) == page, "run tools/published_tables.py"
        assert tool["rewritten"](page.replace("| holds", "| fails").replace("**holds", "**fails"), texts) == page


def test_checkpoints_are_in_the_order_of_their_steps():
    steps = record(*(case(0.9, model=f"checkpoint-{step}") for step in (1000, 500)))
    assert [each.model for each in steps.findings] == ["checkpoint-500", "checkpoint-1000"]


def test_a_quantized_model_is_named_as_such_and_replicates_nothing():
    from claimbench.reporting.summary import summary

    run = {"claims": {"separable": {"tested": ["m"]}}}
    quantized = record(case(0.9), **run, models={"m": {"arguments": {"quantization_config": {"bits": 4}}}})
    assert [each.findings[0].outcome for each in (record(case(0.9), **run), quantized)] == ["replicates", "holds"]
    assert 'm: Loaded with quantization_config={"bits": 4}.' in summary(quantized)

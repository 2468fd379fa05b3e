"""An answer belongs to the model, and says what was measured."""

import re
from dataclasses import replace

import pytest
import tiny
import torch
import transformers as tf
from records import case, record, value

import claimbench
from claimbench.core import registry
from claimbench.core.claim import Measurement
from claimbench.measures import Check, Key, Value, Verdict
from claimbench.reporting.contents import contents
from claimbench.reporting.page import page
from claimbench.results.joint import joint_mean
from claimbench.results.record import Record

CATALOG = registry.load()
BERT, GERMAN = "google-bert/bert-base-uncased", "google-bert/bert-base-german-cased"
DESIGN, HOLDS, FAILS = ["templ-pas", "templ-neg", "sick-pas", "sick-neg"], 0.9, 0.5


def stated(*cases, **run):
    """A record whose claims are as cases/ states them."""
    ids = {each.key.claim for each in cases}
    controls = {id_: [each.id for each in CATALOG.controls_of(id_)] for id_ in ids}
    return record(
        *cases,
        claims={id_: each.about(controls[id_]).plain() for id_, each in CATALOG.claims.items() if id_ in ids},
        **run,
    )


def grid(accuracy=HOLDS, datasets=DESIGN, layers=(1, 6, 12), **key):
    return [case(accuracy, dataset=each, layer=layer, **{"model": BERT} | key) for each in datasets for layer in layers]


def test_more_layers_more_data_and_another_order_change_no_answer():
    alone = stated(*grid()).findings[0]
    more = stated(*grid(FAILS, ["captions-pas"]), *grid(FAILS, layers=(0, 2, 7)), *grid()[::-1])
    assert (alone.outcome, alone.agreement, alone.counts) == ("replicates", "agree", {"holds": 12})
    assert replace(more.findings[0], parts=sorted(more.findings[0].parts)) == replace(alone, parts=sorted(alone.parts))
    assert [(each.scope, each.outcome) for each in more.findings[1:]] == [("captions-pas", "fails")]
    assert "captions-pas" not in claimbench.summary(more)
    assert re.search(r"fails +separable .*\(on captions-pas\)", claimbench.summary(more, verbose=True))


@pytest.mark.parametrize(
    ("cases", "run", "lacks"),
    [
        (grid(datasets=DESIGN[2:]), {}, "the data sets templ-pas and templ-neg"),
        (grid(layers=(1, 12)), {}, "layer 6"),
        (grid(layers=(4,)), {}, "layers 1, 6 and 12"),
        (grid()[1:], {}, "1 main case"),
        (grid(), {"filters": {"left_out": [Key("separable", BERT, "sick-pas", "object", 6)]}}, "1 main case"),
    ],
)
def test_a_part_of_the_main_cases_never_replicates_and_says_how_to_get_the_rest(cases, run, lacks):
    results = stated(*cases, **run)
    [found] = results.findings
    assert (found.outcome, found.standing, found.agreement) == ("holds", "extension", None)
    assert f"lacks {lacks}." in found.says and f"lacks {lacks}." in " ".join(claimbench.summary(results, True).split())
    for text in (claimbench.summary(results), page(results, replace(contents(results), charts=[]), {})):
        assert "only a part of the main data sets and layers" in text and f"claimbench run --model={BERT}" in text


def test_a_run_on_further_data_alone_says_that_the_main_answer_is_missing():
    results = stated(*grid(datasets=["captions-pas"], claim="transfer-dataset"))
    text = " ".join(claimbench.summary(results).split())
    assert "on captions-pas" in text and "transfer-dataset: the run has only a part of the main data" in text
    assert "replicates" not in text


@pytest.mark.parametrize("datasets", [["captions-pas"], []])
def test_an_answer_on_further_data_never_stands_in_the_row_of_the_main_answers(datasets):
    erased = [*grid(claim="erased"), *grid(claim="erased", model="other")]
    results = stated(*grid(), *grid(datasets=datasets, model="other"), *erased)
    main, *further = page(results, replace(contents(results), charts=[]), {}).split('<table class="matrix')[1:]
    assert main.count('<span title="not in this run">') == 1 and "captions-pas" not in main.split("</table>")[0]
    assert ["(on captions-pas)" in each for each in further] == [True] * len(datasets)


def test_a_row_has_the_papers_figure_only_for_a_model_that_it_tested():
    ours, other = ([replace(each, paper=0.8) for each in grid(model=model)] for model in (BERT, "other"))
    tested, untested = stated(*ours, *other).findings
    assert tested.in_paper == "The paper has 0.80 for the same cases; we agree."
    assert (untested.paper, untested.in_paper) == (None, "The paper did not test this model.")


@pytest.mark.parametrize("claim", ["tag-classes", "furthest-apart", "punctuation"])
@pytest.mark.parametrize(
    ("accuracy", "outcome", "agreement"), [(HOLDS, "holds", "disagree"), (FAILS, "fails", "agree")]
)
def test_we_disagree_where_a_claim_holds_and_the_paper_saw_otherwise(claim, accuracy, outcome, agreement):
    [found] = stated(case(accuracy, claim=claim, model=GERMAN, dataset="tags-open", role=None, layer=None)).findings
    assert (found.outcome, found.agreement) == (outcome, agreement)
    assert found.in_paper.startswith("The paper sees") and found.in_paper.endswith(f"in this model; we {agreement}.")


def test_an_answer_says_why_cases_are_inconclusive_whose_intervals_would_decide():
    found = Measurement({"removed": value(0.1), "before": value(0.9)}, doubt="no eraser works here: 0.3")
    key = Key("transfer-dataset", BERT, "sick-pas", "verb", 1, "templ-pas")
    [finding] = (results := stated(CATALOG.claims[key.claim].judge(key, {}, found))).findings
    assert finding.sentences[0].endswith("It is inconclusive for another reason: no eraser works here: 0.3.")
    assert "its value is 0.10, but no eraser works here" in claimbench.summary(results), "the value did not decide"


def test_each_data_set_and_role_has_a_value_whose_interval_allows_for_shared_sentences():
    [found] = stated(*grid(0.9, DESIGN[:1]), *grid(0.6, DESIGN[:1], role="object")).findings
    assert [(*part[:3], part.mean.brief) for part in found.parts] == [
        ("templ-pas", "verb", [1, 6, 12], "0.90 [0.89, 0.91]"),
        ("templ-pas", "object", [1, 6, 12], "0.60 [0.59, 0.61]"),
    ]
    independent = [Value(0.5, 0.4, 0.6, draws) for draws in ((0.1, 0.1, -0.1, -0.1), (0.1, -0.1, 0.1, -0.1))]
    assert joint_mean(independent).margin == pytest.approx(0.1 / 2**0.5, rel=0.05)
    assert joint_mean([Value(1, 0.9, 1, (0, 0))] * 3) == Value(1, 0.9, 1), "a floor is not averaged away"


@pytest.mark.parametrize(
    ("by_layer", "outcome"),
    [
        ((HOLDS, HOLDS, HOLDS), "replicates"),
        ((FAILS, HOLDS, HOLDS), "replicates, but an untrained model does as well"),
        ((0.7, HOLDS, HOLDS), "replicates"),
        ((0.7, 0.7, 0.7), "replicates, but perhaps an untrained model does as well"),
    ],
)
@pytest.mark.parametrize("claim", ["separable", "erased"])
def test_the_answer_itself_says_where_an_untrained_model_does_as_well(claim, by_layer, outcome):
    control = [
        each
        for layer, found in zip((1, 6, 12), by_layer, strict=True)
        for each in grid(found, layers=[layer], claim="traces-beyond-untrained", variant=claim)
    ]
    found = {each.claim: each.outcome for each in stated(*grid(claim=claim), *grid(claim="closer"), *control).findings}
    assert (found[claim], found["closer"]) == (outcome, "replicates"), "it is said only of the claim that was measured"


def test_the_strongest_doubt_comes_first_and_a_rare_one_stays_in_the_evidence():
    def failing_in(count, control):
        cases = zip(grid(FAILS, claim=control), grid(HOLDS, claim=control), strict=True)
        return [pair[at >= count] for at, pair in enumerate(cases)]

    results = stated(*grid(claim="erased"), *failing_in(3, "erased-fresh"), *failing_in(8, "erased-nonlinear"))
    assert results.findings[0].outcome == "replicates, but a nonlinear probe still finds the trace"
    assert "* erased: a nonlinear probe still finds the trace in 8 of 12 cases." in claimbench.summary(results)
    assert "fresh probe" not in claimbench.summary(results)
    assert "fresh probe still finds the trace in 3 of 12 cases" in results.findings[0].says


def test_a_control_qualifies_only_the_same_cases_and_only_where_the_claim_holds():
    def qualifiers(accuracy, **place):
        main = {"dataset": "templ-neg", "role": "subject", "variant": "verb"}
        cases = case(accuracy, claim="transfer-role", **main), case(FAILS, claim="beyond-ceiling", **main | place)
        return stated(*cases).findings[0].qualified_by

    assert qualifiers(HOLDS) == ["beyond-ceiling"]
    assert not any(
        [qualifiers(FAILS), qualifiers(HOLDS, layer=6), qualifiers(HOLDS, dataset="sick-neg", variant="templ-neg")]
    )


def test_a_claim_without_its_controls_says_that_they_were_not_run(evaluate, tiny_model):
    results = evaluate(tiny_model(), claims=["closer"], datasets="templ-pas")
    assert results.findings[0].controls_not_run == ["closer-than-random", "traces-beyond-untrained"]
    assert "controls closer-than-random and traces-beyond-untrained were not run" in results.findings[0].says


def used(dataset, *effects, role="verb"):
    checks = (Check("accuracy", at_least=0.1),)
    by_layer = zip((2, 6, 9, 11), effects, strict=False)
    return [
        case(value(each, 0.05), checks, claim="used", dataset=dataset, role=role, layer=layer)
        for layer, each in by_layer
    ]


def test_a_trace_is_used_if_it_is_at_one_fixed_depth_after_correction_for_three():
    cases = [*used("so-neither", 0, 0, 0, 0.9), *used("too-either", 0, 0, 0), *used("so-neither", 1, 1, 1, role="cue")]
    cases += [*used("voice", 0, 0.4, 0), *used("number", 0.155, 0, 0, role="subject")]
    assert cases[-3].verdict is Verdict.HOLDS, "alone, that layer would do"
    found = stated(*cases).findings
    assert [(each.scope, each.outcome) for each in found] == [
        ("negation", "fails"),
        ("voice", "holds"),
        ("number", "inconclusive"),
    ]
    assert found[1].value == 0.4 and "at its best layer (6)" in found[1].says


def test_the_closing_table_orders_checkpoints_by_number():
    cases = [case(HOLDS, model="step-1000"), *(case(HOLDS, claim="z", model=f"step-{step}") for step in (1000, 500))]
    headings = [line for line in claimbench.summary(record(*cases)).splitlines() if line.startswith("step")]
    assert headings == ["step-500", "step-1000"]


@pytest.fixture(scope="module")
def untrained(tmp_path_factory, tiny_model):
    """Folders of five-layer models with random weights, which are wide enough to show the traces."""

    def folder(family):
        tokenizer = tf.AutoTokenizer.from_pretrained(tiny_model({"bert": "bert", "pythia": "gpt2"}[family]))
        sizes = tiny.ENCODER | {
            "hidden_size": 64,
            "num_hidden_layers": 5,
            "vocab_size": len(tokenizer),
            "initializer_range": 0.05,
        }
        torch.manual_seed(1)
        network = (
            tf.BertForMaskedLM(tf.BertConfig(**sizes))
            if family == "bert"
            else tf.GPTNeoXForCausalLM(tf.GPTNeoXConfig(**sizes))
        )
        for part in (network, tokenizer):
            part.save_pretrained(path := tmp_path_factory.getbasetemp() / f"untrained-{family}")
        return path

    return folder


@pytest.mark.slow
def test_a_model_gets_the_same_answers_with_the_default_layers_and_with_all(evaluate, untrained, tmp_path, monkeypatch):
    (profile := tmp_path / "small.toml").write_text("[traces]\npairs = 60\ncontrol_pairs = 40\nsplits = 4\n")
    options = {"profile": profile, "language": "en", "datasets": ["templ-pas", "templ-neg", "captions-neg", "voice"]}
    runs = []
    for layers in ({}, {"layers": "all"}):
        monkeypatch.setenv("CLAIMBENCH_CACHE", str(tmp_path / f"cache-{len(runs)}"))
        runs.append(evaluate(untrained("bert"), **options | layers))
    assert len(runs[1].cases) > 1.5 * len(runs[0].cases) and sum(each.is_judged for each in runs[0].findings) > 15
    assert runs[0].findings == runs[1].findings


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "pythia"])
def test_a_model_with_random_weights_gets_no_plain_holds(evaluate, untrained, family, tmp_path):
    (profile := tmp_path / "every-claim.toml").write_text('extends = "smoke"\n[traces]\nskip = []\n')
    results = evaluate(
        untrained(family),
        profile=profile,
        language="en",
        datasets=["templ-pas", "templ-neg", "captions-pas", "voice", "number"],
    )
    claims = [each for each in results.findings if not results.run.claim(each.claim).qualifies]
    assert any(each.answer == "holds" for each in claims), "or the test shows nothing"
    assert not [each.says for each in claims if each.outcome in ("holds", "mostly holds")]
    assert not re.search(r"^  (mostly )?holds  ", claimbench.summary(results), re.MULTILINE)


def test_each_model_is_judged_on_its_own_half_of_a_transfer_claim(evaluate, tiny_model):
    halves, datasets = ["transfer-role", "transfer-role-translation"], ["templ-pas", "templ-neg"]
    results = evaluate([tiny_model(), tiny_model("marian")], claims=halves, datasets=datasets, language="en")
    found = {(each.key.claim, "marian" in each.key.model, each.key.dataset) for each in results.cases if each.key.role}
    assert found == {
        (halves[0], False, "templ-pas"),
        (halves[0], False, "templ-neg"),
        (halves[0], True, "templ-pas"),
        (halves[1], True, "templ-neg"),
    }
    [other_half] = [each for each in results.cases if not each.key.role]
    assert (other_half.verdict, other_half.reason) == (
        "not applicable",
        "it is about translation encoders under negation",
    )


@pytest.mark.parametrize(
    ("facts", "verdict"),
    [
        ({}, "holds"),
        ({"multitask": True}, "not applicable"),
        ({"multitask": True, "stated": {"objective": "translation"}}, "holds"),
    ],
)
def test_the_contrast_is_judged_only_on_a_real_translation_encoder(facts, verdict):
    models = {"mt": {"objective": "translation", "layers": 6} | facts, "lm": {"objective": "masked", "layers": 6}}
    place = {"dataset": "sick-pas", "variant": "templ-pas"}
    cases = [
        case(0.9, claim="transfer-dataset-translation", model="mt", values={"removed": value(0.9)}, **place),
        case(0.9, claim="transfer-dataset", model="lm", values={"removed": value(0.1, paired=False)}, **place),
        case(Verdict.NOT_APPLICABLE, claim="transfer-objective", model="mt"),
    ]
    results = Record({"models": models}, registry.across_models({"models": models}, cases))
    [contrast] = [each for each in results.cases if each.key.claim == "transfer-objective"]
    assert (contrast.verdict, contrast.values["difference"].value) == (verdict, 0.8)


def test_a_t5_is_known_to_learn_other_tasks_too(tiny_model):
    assert [claimbench.Model(tiny_model(family)).source.multitask for family in ("t5", "marian")] == [True, False]

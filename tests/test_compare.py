import argparse
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from records import case, record, value

from claimbench.cli import compare as command
from claimbench.errors import InputError
from claimbench.measures import Check, Dependencies, Verdict
from claimbench.reporting.comparison import render
from claimbench.results.compare import compare
from claimbench.results.record import save

LOW = (Check("accuracy", at_most=0.95),)
BAND = (Check("accuracy", 0.4, 0.6),)
SPLIT_BAND = (Check("accuracy", at_least=0.4), Check("accuracy", at_most=0.6))
ANCHOR = case(0.9, claim="anchor", layer=None)


def outcome(old, new, tolerance=None, **run):
    comparison = compare(record(old, ANCHOR), record(*filter(None, [new, ANCHOR]), **run), tolerance)
    return "-" * len(comparison.regressions) + "+" * len(comparison.improvements)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (case(0.95), case(0.90), "-"),
        (case(0.90), case(0.95), "+"),
        (case(0.92), case(0.90), ""),  # exactly the tolerance
        (case(0.80, LOW), case(0.85, LOW), "-"),
        (case(0.85, LOW), case(0.80, LOW), "+"),
        (case(0.50, BAND), case(0.45, BAND), "-"),
        (case(0.50, SPLIT_BAND), case(0.45, SPLIT_BAND), "-"),
        (case(0.55, BAND), case(0.50, BAND), "+"),
        (case(0.55, BAND), case(0.45, BAND), ""),
        (case(value(0.95, 0.04)), case(value(0.90, 0.04)), "-"),
        (case(value(0.95, 0.04, paired=False)), case(value(0.90, 0.04, paired=False)), ""),
        (case(0.71005), case(0.70995), ""),  # holds -> inconclusive by a wobble
        (case(0.70995), case(0.71005), ""),
        (case(value(0.7001, 0)), case(value(0.6999, 0)), ""),
        (case(0.715), case(0.705), "-"),  # within the tolerance, but the verdict goes
        (case(0.695), case(0.685), "-"),
        (case(0.60), case(0.30), "-"),  # it failed already, and is gated all the same
        (case(0.60), case(0.59), ""),
        (case(0.60), case(Verdict.ERROR), "-"),
        (case(0.60), None, "-"),
        (case(0.60), case(0.90), "+"),
        (case(0.90), case(Verdict.NOT_APPLICABLE), "-"),
        (case(0.90), case(Verdict.NOT_RUN), "-"),
        (case(0.70), case(Verdict.ERROR), "-"),
        (case(0.90), None, "-"),
        (case(0.70), case(float("nan")), "-"),
        (case(Verdict.NOT_RUN), case(0.30), ""),
        (case(Verdict.ERROR), case(0.90), "+"),
        (case(0.80), case(0.80, (Check("accuracy", at_least=0.9),)), ""),  # the threshold moved, not the model
    ],
)
def test_rules(old, new, expected):
    assert outcome(old, new) == expected


def test_tolerance_is_the_claims_own_unless_given():
    lax = {"separable": {"tolerance": 0.1}}
    assert outcome(case(0.95), case(0.90), claims=lax) == ""
    assert outcome(case(0.95), case(0.90), 0.01, claims=lax) == "-"
    assert outcome(case(0.95), case(0.94), 0) == "-"
    assert outcome(case(0.95), case(0.50), 0.9) == "-"


@pytest.mark.parametrize("tolerance", [-0.1, float("nan"), float("inf")])
def test_bad_tolerance(tolerance):
    with pytest.raises(InputError, match="--tolerance"):
        outcome(case(0.9), case(0.9), tolerance)


def test_other_seed_gets_the_unpaired_margin():
    assert outcome(case(value(0.95, 0.04)), case(value(0.90, 0.04)), seed=1) == ""
    assert outcome(case(value(0.95, 0.04)), case(value(0.85, 0.04)), seed=1) == "-"


def test_watched_values_are_followed_and_others_are_not():
    old, new = (case(0.9, values={"before": value(before)}) for before in (0.9, 0.6))
    assert outcome(old, new) == ""
    assert outcome(old, new, claims={"separable": {"watch": {"before": "higher"}}}) == "-"
    assert outcome(old, new, claims={"separable": {"watch": {"before": "lower"}}}) == "+"


def test_a_gain_in_another_value_does_not_tip_a_wobble():
    checks = (Check("accuracy", at_least=0.7), Check("f1", at_least=0.5))
    old, new = case(0.71005, checks, {"f1": value(0.9)}), case(0.70995, checks, {"f1": value(0.89)})
    assert outcome(old, new) == ""


def test_cases_without_checks():
    def bare(accuracy):
        return replace(case(accuracy), checks=())

    assert outcome(bare(0.9), bare(0.5)) == "-"
    assert outcome(bare(0.71005), bare(0.70995)) == ""
    assert outcome(bare(0.9), replace(bare(0.9), verdict=Verdict.FAILS)) == "-"
    assert outcome(bare(0.9), replace(bare(0.5), values={})) == "-"
    assert outcome(bare(0.95), case(0.85)) == outcome(case(0.95), bare(0.85)) == "-"
    assert "compared by verdict alone: 1" in render(compare(record(bare(0.95)), record(bare(0.85))))


@pytest.mark.parametrize(
    ("key", "filters", "expected"),
    [
        ({}, {"claims": ["anchor"]}, ""),
        ({}, {"claims": ["anchor", "separable"]}, "-"),
        ({"dataset": "e"}, {"datasets": ["d"]}, ""),
        ({"variant": "drama"}, {"datasets": ["d"]}, "-"),
        ({}, {"layers": [6, -1]}, ""),
        ({"layer": 12}, {"layers": [6, -1]}, "-"),
        ({"layer": None}, {"layers": [6]}, "-"),
        ({}, {"layers": "all"}, "-"),
        ({"model": "n"}, {"models": ["m@v2"]}, ""),
        ({"model": "n"}, {"models": ["m", "n@v2"]}, "-"),
        ({}, {"left_out": [["separable", "m", "d", "verb", 1, None]]}, ""),
        ({}, {"claims": None, "datasets": None, "layers": None, "models": None, "left_out": []}, "-"),
    ],
)
def test_filters(key, filters, expected):
    assert outcome(case(0.9, **key), None, filters=filters) == expected


ON_MODEL = Dependencies(("m", "x"), ("d",), {"m": (1,), "x": (6,)})
ON_DATA = Dependencies(("m",), ("d", "x"), {"m": (1,)})


@pytest.mark.parametrize(
    ("further", "filters"),
    [
        ({"rests_on": ON_MODEL}, {"models": ["m"]}),
        ({"rests_on": ON_MODEL}, {"layers": [1, 2], "layers_by_model": {"m": [1], "x": [2]}}),
        ({"rests_on": ON_DATA}, {"datasets": ["d"]}),
        ({"claim": "transfer-objective"}, {"models": ["m"]}),  # as stored before cases had `rests_on`
        ({"claim": "transfer-dataset"}, {"datasets": ["d"]}),
    ],
)
def test_a_case_is_left_out_with_anything_that_it_rests_on(further, filters):
    assert outcome(case(0.9, variant="x", **further), None, filters=filters) == ""
    assert outcome(case(0.9, variant="x", **further), None) == "-"
    assert outcome(case(0.9, variant="x"), None, filters=filters) == "-", "here x is only a variant's name"


def test_a_renamed_checkpoint_does_not_rename_a_variant_that_is_spelt_like_it():
    old = record(case(0.9, model="a"), case(0.9, model="a", variant="a"))
    new = record(case(0.9, model="b"), case(0.5, model="b", variant="a"), filters={"models": ["b"]})
    assert [(c.key.model, c.key.variant, c.new) for c in compare(old, new).regressions] == [("b", "a", Verdict.FAILS)]


def test_renamed_in_each_study():
    claims = {"separable": {"study": "traces"}, "tag-forms": {"study": "tags"}}
    old = record(case(0.9, model="en1"), case(0.9, model="de1", claim="tag-forms"), claims=claims)
    english = [case(0.8, model="en2"), case(Verdict.NOT_APPLICABLE, model="en2", claim="tag-forms")]
    both = compare(old, record(*english, case(0.9, model="de2", claim="tag-forms"), claims=claims))
    one = compare(old, record(*english, claims=claims, filters={"models": ["en2"]}))
    assert (both.compared, one.compared) == (2, 1)
    assert [c.key.model for c in both.regressions] == [c.key.model for c in one.regressions] == ["en2"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (record(case(0.9)), record()),
        (record(), record(case(0.9))),
        (record(case(0.9)), record(case(0.9, dataset="mine"), filters={"datasets": ["mine"]})),
        (record(case(Verdict.NOT_RUN)), record(case(0.9))),
    ],
)
def test_nothing_in_common_is_no_pass(old, new):
    with pytest.raises(InputError, match="no measured case in common"):
        compare(old, new)


def test_refusals_name_the_difference():
    old = record(case(0.9), protocol={"traces": {"splits": 20, "k": [4, 5]}, "tags": {"epochs": 2}})
    with pytest.raises(InputError, match=r"protocol traces\.splits is 20, then 3\."):
        compare(old, record(case(0.9), protocol={"traces": {"splits": 3, "k": (4, 5)}}))
    with pytest.raises(InputError, match="data set d has other content"):
        compare(old, record(case(0.9), protocol={}, datasets={"d": {"digest": "xyz"}}))
    with pytest.raises(InputError, match="twice: separable, m, d, verb, layer 1"):
        compare(record(case(0.9)), record(case(0.5), case(0.9)))
    other = record(case(0.9), protocol={}, seed=3, dtype="bfloat16", models={"m": {"weights": "new"}})
    assert compare(old, other).notes == ("The seed was 0 and is now 3.", "The dtype was float32 and is now bfloat16.")


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 0.2), st.floats(-1e-4, 1e-4)), min_size=1, max_size=8))
def test_wobble_is_never_a_change(draws):
    old = record(*(case(value(centre, margin), BAND, layer=i) for i, (centre, margin, _) in enumerate(draws)))
    new = record(*(case(value(centre + by, margin), BAND, layer=i) for i, (centre, margin, by) in enumerate(draws)))
    assert compare(old, new).regressions == compare(old, new).improvements == ()


def test_worst_first():
    now = [0.90, 0.80, 0.70, Verdict.NOT_RUN, Verdict.ERROR, 0.60, 0.50]
    old, new = (record(*(case(x, layer=i) for i, x in enumerate(run))) for run in ([0.99] * 7, now))
    assert [change.key.layer for change in compare(old, new).regressions] == [6, 5, 4, 3, 2, 1, 0]


def test_markdown_is_bounded_and_names_stay_text():
    key = dict.fromkeys(["claim", "model", "dataset", "role", "variant"], "<b>|" * 200)
    old, new = (record(*(case(run[i % 2], layer=i, **key) for i in range(400))) for run in [(0.9, 0.5), (0.5, 0.9)])
    text = render(compare(old, new), markdown=True)
    assert len(text) < 65_536
    assert "<b>" not in text
    assert "And 175 more" in text
    assert render(compare(old, new)).count("holds -> fails") == 200


def test_command(tmp_path, monkeypatch, capsys):
    save(record(case(0.95)), tmp_path / "old.json")
    save(record(case(0.85)), tmp_path / "results.json")
    (tmp_path / "summary").write_text("earlier step\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    command.add_arguments(parser := argparse.ArgumentParser())
    files = [str(tmp_path / "old.json"), str(tmp_path)]
    assert command.run(parser.parse_args(files)) == 1
    assert "accuracy 0.950 -> 0.850 (allowed 0.020)" in capsys.readouterr().out
    assert (tmp_path / "summary").read_text().startswith("earlier step\n\n**claimbench: The gate fails.")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path))
    assert command.run(parser.parse_args([*files, "--tolerance=0.2"])) == 0


def test_no_heavy_import():
    code = "import sys, claimbench.cli.compare; sys.exit(bool({'numpy', 'torch', 'matplotlib'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(("seed", "now", "expected"), [(0, 0.8, "-"), (1, 0.8, ""), (1, 0.7, ""), (1, 0.5, "-")])
def test_under_another_seed_only_a_flipped_verdict_of_a_trained_claim_counts(seed, now, expected):
    assert outcome(case(0.95), case(now), seed=seed, claims={"separable": {"trained": True}}) == expected


@pytest.mark.parametrize(("before", "expected"), [(0.599, ""), (0.52, "-")])
def test_a_case_that_stops_applying_by_a_wobble_is_no_regression(before, expected):
    old = case(0.9, values={"before": value(0.601)})
    need = (Check("before", at_least=0.6),)
    new = replace(old, verdict=Verdict.NOT_APPLICABLE, values={"before": value(before)}, checks=need)
    assert outcome(old, new) == expected


@pytest.mark.parametrize(("seed", "luck", "expected"), [(1, 0.5, ""), (1, 0.4, "-"), (0, 0.5, "-")])
def test_a_flip_within_the_luck_of_another_training_run_is_no_regression(seed, luck, expected):
    claims = {"separable": {"trained": True, "luck": {"accuracy": luck}}}
    assert outcome(case(0.95), case(0.5), seed=seed, claims=claims) == expected


def test_a_list_that_is_cut_shows_every_claim_and_counts_the_rest():
    def run(accuracy):
        return record(
            *(case(accuracy - layer / 100, layer=layer) for layer in range(9)), case(accuracy + 0.1, claim="b")
        )

    lines = render(compare(run(0.85), run(0.45)), most=3).splitlines()
    assert [line.split()[0] for line in lines] == ["The", "separable", "separable", "b", "And", "10"]
    assert lines[4] == "  And 7 more in separable (7 cases), which comparison.md lists."


def test_cases_that_are_lost_for_one_reason_share_a_line():
    old, new = (record(*(case(now, layer=layer) for layer in range(16)), ANCHOR) for now in (0.9, Verdict.NOT_RUN))
    assert render(compare(old, new)).splitlines() == [
        "The gate fails.",
        "  separable (16 cases): holds -> not run, the reason",
        "1 case was compared.",
    ]

"""SyntaxGym's formulas, its files, and the authors' result for each item."""

import csv
import json
import re

import pytest
from agreeing import BAD, GOOD

import claimbench
from claimbench.corpora.downloading import PinnedCorpus
from claimbench.corpora.reading import Reading
from claimbench.studies.syntaxgym import claims, data
from claimbench.studies.syntaxgym.formulas import is_true
from claimbench.support.suite import ROOT

BITS = {"a": {1: 2.0, 2: 3.0}, "no-gap_b": {1: 2.0005, 2: 7.0}}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("(2;%a%) < (2;%no-gap_b%)", True),
        ("[(2;%a%) > (2;%no-gap_b%)] | [(1;%a%) = (1;%no-gap_b%)]", True),
        ("[(2;%a%) > (2;%no-gap_b%)] & [(1;%a%) = (1;%no-gap_b%)] ", False),
        ("(2;%no-gap_b%)-[(1;%a%)+(2;%a%)]>1.5", True),
        ("((2;%no-gap_b%) - (1;%a%) + (2;%a%)) < 3", False),
        ("(*;%a%) - (*;%no-gap_b%) < -4", True),
        ("(1;%a%) < (1;%a%)", False),
    ],
)
def test_a_formula_is_evaluated(formula, expected):
    assert is_true(formula, BITS) is expected


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("__import__('os').getcwd() < 1", "outside a region"),
        ("(1;%a%) * 2 < 1", "outside a region"),
        ("(1;%a%)", "must be comparisons"),
        ("(1;%a%) < 1 < 2", "must be comparisons"),
        ("[(1;%a%) < 1] + 1 > 0", "only add and subtract"),
        ("(1;%a%)(1) > 0", "only add and subtract"),
        ("[(1;%a%) < 1", "cannot be parsed"),
        ("[1 < 2] | [(3;%a%) < 1]", "no region 3 in a condition a"),
        ("(1;%c%) < 1", "no region 1 in a condition c"),
        ("[" * 400 + "1 < 2" + "]" * 400, "cannot be parsed"),
        ("1+" * 600 + "1 < 2", "over 1,000 characters"),
    ],
)
def test_anything_else_is_refused_and_never_run(formula, message):
    with pytest.raises(ValueError, match=message):
        is_true(formula, BITS)


def test_only_the_authors_leave_a_space_before_punctuation():
    regions = ["", "As it fell", ",", "", "the cat 's toy broke ."]
    assert claims.sentence(regions, True) == ("As it fell , the cat 's toy broke .", [-1, 10, 12, 12, 35])
    assert claims.sentence(regions, False) == ("As it fell, the cat's toy broke.", [-1, 10, 11, 11, 32])


def suite(formula="(*;%good%) < (*;%bad%)"):
    def condition(name, text):
        regions = [{"region_number": number, "content": word} for number, word in enumerate(text.split(), 1)]
        return {"condition_name": name, "regions": regions}

    items = [
        {"item_number": number, "conditions": [condition("good", good), condition("bad", bad)]}
        for number, (good, bad) in enumerate(zip(GOOD, BAD, strict=True))
    ]
    return {"meta": {"name": "mine"}, "predictions": [{"type": "formula", "formula": formula}], "items": items}


@pytest.mark.parametrize(("kind", "verdict"), [("right", "holds"), ("backwards", "fails")])
def test_a_users_suite_runs(bench, agreeing_model, file, kind, verdict):
    run = bench(f"--suite={file(json.dumps(suite()), name='mine.json')}", f"--model={agreeing_model(kind)}")
    [case] = run.record.cases
    assert (case.key.claim, case.key.dataset, case.verdict, case.paper) == ("generalizes", "mine", verdict, None)


def test_an_item_that_is_too_long_is_left_out_and_counted(evaluate, agreeing_model, file):
    mine = suite()
    mine["items"][3]["conditions"][1]["regions"][0]["content"] = "the " * 200
    [case] = evaluate(agreeing_model(), suite=file(json.dumps(mine), name="mine.json")).cases
    assert (case.verdict, case.details["count"], [*case.details["dropped"].values()]) == ("holds", len(GOOD) - 1, [1])


def test_a_masked_model_is_not_applicable(evaluate, tiny_model, file):
    [case] = evaluate(tiny_model(), suite=file(json.dumps(suite()), name="mine.json")).cases
    assert case.reason == "the study is for causal models"


def test_the_order_of_a_file_changes_nothing(file):
    turned = suite()
    for item in turned["items"]:
        for condition in item["conditions"]:
            condition["regions"].reverse()
        item["conditions"].reverse()
    turned["items"].reverse()
    one, other = (data.read_suite(file(json.dumps(each), name="mine.json"), Reading()) for each in (suite(), turned))
    assert one.digest == other.digest and one.ids == other.ids


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("good,bad", "no test suite in SyntaxGym's format"),
        (suite() | {"items": []}, "items"),
        (suite() | {"meta": {"metric": "mean"}}, "meta.metric"),
        (suite() | {"items": suite()["items"][:1] * 2}, "item 0 is there twice"),
        (suite("(1;%god%) < 1"), "item 0: it has no region 1 in a condition god"),
    ],
)
def test_a_faulty_suite_is_refused_with_the_cause(file, content, message):
    with pytest.raises(claimbench.InputError, match=message):
        data.read_suite(file(content if isinstance(content, str) else json.dumps(content), name="a.json"), Reading())


@pytest.mark.slow
def test_gpt2_has_the_authors_result_for_nearly_every_item(real_model, real_data):
    model = claimbench.Model(real_model("openai-community/gpt2"), device="cpu")
    items = data.load(
        "syntaxgym", *(each for _, _, each in PinnedCorpus("syntaxgym", real_data).read(data.FILES))
    ).items
    with (real_data / "syntaxgym/data/raw/sg_results/syntaxgym_results_gpt-2-pretrained_.csv").open() as table:
        rows = sorted(csv.DictReader(table), key=lambda row: int(row["item"]))
    published = [row["correct"] == "True" for suite in data.CIRCUIT_OF for row in rows if row["suite"] == suite]
    matches = sum(ours == theirs for ours, theirs in zip(claims.are_right(model, items, True), published, strict=True))
    assert len(items) == 799 and matches >= 795


def test_the_manuals_suite_is_read(file):
    [shown] = re.findall(
        r"```json\n(.*?)```", (ROOT / "docs/reference/file-forms.md").read_text(encoding="utf-8"), re.DOTALL
    )
    assert [*data.read_suite(file(shown, name="a.json"), Reading()).texts.values()] == ["a 1: The otters swim"]

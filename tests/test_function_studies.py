"""Studies that are functions: when they run, and what such a function may return."""

import numpy as np
import pytest

import claimbench
from claimbench.core import registry
from claimbench.runner.plan import Plan
from claimbench.runner.settings import RunSettings

ON_REQUEST = {"syntaxgym", "circuits", "labelled"}
RIGHT = claimbench.Scores(np.arange(200) % 10 < 6)


@pytest.mark.parametrize(
    ("settings", "marked", "expected"),
    [
        ({}, [], set()),
        ({"profile": "paper"}, ["traces"], set()),
        ({}, ["circuits", "syntaxgym"], {"circuits", "syntaxgym"}),
        ({"claim": ["generalizes"]}, [], {"syntaxgym"}),
        ({"dataset": ["repeated-words"]}, [], {"circuits"}),
    ],
)
def test_a_new_study_runs_only_when_it_is_named(tiny_model, settings, marked, expected):
    given = RunSettings(model=[str(tiny_model("gpt2"))], dry_run=True, **settings)
    assert Plan(given, registry.load(), marked=marked).studies.keys() & ON_REQUEST == expected


@pytest.mark.parametrize(
    ("expression", "is_collected"), [("circuits", True), ("circuits and not controls", True), ("not circuits", False)]
)
def test_a_mark_names_it(bench, tiny_model, expression, is_collected):
    assert ("test_few_heads[" in bench("-m", expression, f"--model={tiny_model('gpt2')}", "--co").text) == is_collected


def test_a_study_without_data_says_what_it_needs(bench, tiny_model):
    run = bench("-m", "labelled", f"--model={tiny_model()}")
    assert run.code == 4 and "Give it a file with --labelled=FILE" in run.text


def test_a_baseline_brings_its_study(bench, tiny_model, tmp_path):
    model = f"--model={tiny_model('gpt2')}"
    before = bench("-m", "circuits", model, out="before").record
    given = RunSettings(model=[str(tiny_model("gpt2"))], baseline=str(tmp_path / "before"))
    assert {case.key for case in before.cases} <= set(Plan(given, registry.load()).every_cell)


def test_a_function_may_return_further_values_and_count_from_one(evaluate, tmp_path):
    @claimbench.claim(at_least=0.2, value="accuracy", relative_to="chance")
    def beats_chance():
        others = {
            "margin": claimbench.Scores(np.arange(9.0)),
            "effect": np.eye(3, 4),
            "dropped": {"too long": 2, "": 0},
        }
        return {"chance": 0.25, "accuracy": RIGHT, **others}

    [case] = evaluate(claims=beats_chance, report_dir=tmp_path / "out").cases
    assert {name: each.value for name, each in case.values.items()} == {"accuracy": 0.6, "chance": 0.25, "margin": 4}
    assert (case.verdict, case.checks[0].at_least, case.details["dropped"]) == ("holds", 0.45, {"too long": 2})
    assert case.details["tables"][0]["rows"][1] == [2, 0, 1, 0, 0]
    assert (tmp_path / "out/figures/by-head-beats-chance.png").exists()


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ({"acuracy": RIGHT, "chance": 0.5}, "has the value 'accuracy'"),
        (RIGHT, "has the value 'chance'"),
        ({"accuracy": RIGHT, "chance": float("nan")}, "neither Scores nor finite numbers"),
        ({"accuracy": RIGHT, "chance": "half"}, "neither Scores nor finite numbers"),
        ({"accuracy": RIGHT, "chance": 0.5, "margin": [1, 2]}, "wrap it in claimbench.Scores"),
    ],
)
def test_a_wrong_dict_is_an_error_that_names_the_entry(evaluate, returned, message):
    @claimbench.claim(at_least=0.2, value="accuracy", relative_to="chance")
    def beats_chance():
        return returned

    [case] = evaluate(claims=beats_chance).cases
    assert case.verdict == "error" and message in case.reason

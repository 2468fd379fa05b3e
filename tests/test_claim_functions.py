"""`@claimbench.claim`: one function, under every front."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
import transformers as tf
from agreeing import BAD, GOOD

import claimbench
from claimbench.cli import main

SOURCE = f"""
import claimbench

GOOD, BAD = {GOOD!r}, {BAD!r}

@claimbench.claim(at_least=0.7)
def agrees_in_number(model):
    '''The verb agrees with its subject.'''
    return dict(zip(GOOD, model.loglikelihood(GOOD) > model.loglikelihood(BAD)))

@claimbench.claim(at_most=1000)
def test_is_short(model, layer):
    return abs(model.hidden_states(GOOD[:9], [(0, 3)] * 9)[:, layer]).sum(1) + range(9)
"""


@pytest.fixture
def claims(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (path := Path("my_claims.py")).write_text(SOURCE)
    return path


def agrees_in_number(model):
    return dict(zip(GOOD, model.loglikelihood(GOOD) > model.loglikelihood(BAD), strict=True))


def giving(returned, **options):
    def mine(model):
        return returned() if callable(returned) else returned

    return claimbench.claim(**{"at_least": 0.5} | options)(mine)


@pytest.fixture
def case_of(evaluate, tiny_model):
    return lambda returned, **options: evaluate(tiny_model(), claims=giving(returned, **options)).cases[0]


def test_it_holds_where_it_is_planted_and_is_gated_and_kept(bench, claims, agreeing_model, tmp_path):
    run = bench("my_claims.py", f"--model={agreeing_model()}", "--save=first", report=True)
    [agrees, *layers] = run.record.cases
    assert (run.code, agrees.key.claim, agrees.verdict, agrees.values["score"].value) == (
        0,
        "agrees-in-number",
        "holds",
        1,
    )
    assert [(case.key.claim, case.key.layer) for case in layers] == [("is-short", layer) for layer in range(4)]
    assert "The verb agrees with its subject" in (tmp_path / "out" / "index.html").read_text()
    assert (tmp_path / "out/tables/claim-agrees-in-number.csv").exists() and (
        tmp_path / "out/history/first.json"
    ).exists()
    assert GOOD[0] not in (tmp_path / "out" / "results.json").read_text()

    options = ["my_claims.py::agrees_in_number", f"--baseline={tmp_path / 'out'}"]
    assert bench(*options, f"--model={agreeing_model()}", out="same").code == 0
    damaged = bench(*options, f"--model={agreeing_model('backwards')}", out="damaged")
    assert damaged.code == 1 and "score 1.000 -> 0.000 (allowed 0.005), holds -> fails" in damaged.text
    assert bench(options[0], f"--model={agreeing_model('none')}", out="null").record.cases[0].verdict != "holds"


@pytest.mark.parametrize(
    "command",
    [
        ["pytest", "-p", "claimbench.plugin", "my_claims.py", "-v"],
        pytest.param(["pytest", "-p", "claimbench.plugin", "my_claims.py", "-v", "-n", "auto"], marks=pytest.mark.slow),
        pytest.param(["claimbench", "run", "my_claims.py", "-vv", "-n", "2"], marks=pytest.mark.slow),
    ],
)
def test_every_front_gives_the_same_cases(claims, agreeing_model, command):
    done = subprocess.run(
        [sys.executable, "-m", *command, f"--model={agreeing_model()}"], capture_output=True, text=True
    )
    assert done.returncode == 0 and "::agrees_in_number[" in done.stdout, done.stdout + done.stderr
    expected = claimbench.evaluate(agreeing_model(), claims_file=claims)
    assert claimbench.load("claimbench-out").cases == expected.cases and len(expected.cases) == 5
    direct = claimbench.evaluate(agreeing_model(), claims=[claimbench.claim(at_least=0.7)(agrees_in_number)])
    assert direct.cases == expected.cases[:1]


def test_pytest_finds_claims_in_a_folder_beside_other_tests(claims, agreeing_model):
    Path("tests").mkdir()
    Path("tests/test_mine.py").write_text(SOURCE + "\ndef test_plain():\n    assert GOOD\n")
    Path("tests/test_other.py").write_text("def test_other():\n    pass\n")
    command = [sys.executable, "-m", "pytest", "-p", "claimbench.plugin", "--co", "-q", f"--model={agreeing_model()}"]
    done = subprocess.run([*command, "-k", "agrees-in-number or plain or other"], capture_output=True, text=True)
    assert [line for line in done.stdout.splitlines() if "::" in line] == [
        "tests/test_mine.py::agrees_in_number[agrees-right]",
        "tests/test_mine.py::test_plain",
        "tests/test_other.py::test_other",
    ]


def test_the_gate_misses_no_function_and_compares_no_other_items(bench, claims, agreeing_model, tmp_path):
    model, baseline = f"--model={agreeing_model()}", f"--baseline={tmp_path / 'out'}"
    bench("my_claims.py", model, "--claim=agrees-in-number", "--claim=prefers")
    assert bench("my_claims.py", model, baseline, out="ours left out").code == 0
    claims.write_text(SOURCE.replace("agrees_in_number", "renamed"))
    assert bench("my_claims.py", model, baseline, out="renamed").code != 0
    claims.write_text(SOURCE.replace("zip(GOOD,", "zip(GOOD[1:],"))
    other = bench("my_claims.py", model, baseline, out="other")
    assert other.code == 1 and "Scored on other items, not compared: agrees-in-number" in other.text


def test_nothing_is_reused_after_what_it_reads_has_changed(bench, claims, tiny_model):
    reading = "lambda model: json.loads(open('scores.json').read())"
    claims.write_text(
        f"import claimbench, json\n@claimbench.claim(at_least=0.5)\ndef read(model): return ({reading})(model)"
    )
    for scores in ([1] * 9, [0] * 9):
        Path("scores.json").write_text(json.dumps(scores))
        assert bench("my_claims.py", f"--model={tiny_model()}").record.cases[0].values["score"].value == scores[0]


@pytest.mark.slow
def test_a_sweep_runs_a_function_again(claims, tiny_model):
    for score in (1, 0):
        claims.write_text(f"import claimbench\n@claimbench.claim(at_least=0.5)\ndef fixed(model): return [{score}] * 9")
        main(["sweep", "my_claims.py", "--executor=local", f"--model={tiny_model()}", "--no-report"])
        assert claimbench.load("claimbench-out").cases[0].values["score"].value == score


def test_a_function_that_wrecks_the_network_reaches_no_other_case(evaluate, agreeing_model):
    @claimbench.claim(at_least=0.5)
    def a_vandal(model):
        model.network.lm_head.weight.data.zero_()
        return [1] * 9

    agrees = claimbench.claim(at_least=0.7)(agrees_in_number)
    assert [case.verdict for case in evaluate(agreeing_model(), claims=[a_vandal, agrees]).cases] == ["holds"] * 2


def test_it_gets_the_model_that_the_caller_holds(evaluate, agreeing_model):
    network, tokenizer = tiny.loaded(agreeing_model(), tf.AutoModelForCausalLM)
    model, seen = claimbench.Model(network, tokenizer, pooling="last", echo=True), []

    @claimbench.claim(at_least=0.7)
    def held(model):
        seen.append((model.network is network, model.pooling, model.echo))
        return agrees_in_number(model)

    assert evaluate(model, claims=held).cases[0].verdict == "holds"
    with model.patch(-1, torch.zeros_like):
        assert evaluate(model, claims=held).cases[0].verdict == "fails"
    assert seen == [(True, "last", True)] * 2 and held(model) == agrees_in_number(model)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (None, "mine returned nothing"),
        ([], "mine returned no item"),
        ({}, "mine returned no item"),
        (0.9, "mine returned one float"),
        (True, "mine returned one bool"),
        ("0.9", "mine returned one str"),
        ({0, 1}, "mine returned one set"),
        ([1, float("nan"), 1], "mine returned NaN or infinity for 1 of 3 items, first at index 1"),
        ({"a": 1, "b": float("-inf")}, "mine returned NaN or infinity"),
        (np.ones((9, 2)), "mine returned an array of shape (9, 2)"),
        (torch.ones(9, 1), "mine returned an array of shape (9, 1)"),
        ([[1], [1, 2]], "mine returned scores of different shapes"),
        ([1, None], "mine returned scores that are not numbers"),
        (["1", "0"], "mine returned scores that are not numbers"),
        (lambda: 1 / 0, "mine raised ZeroDivisionError in line"),
        (lambda: sys.exit(0), "mine raised SystemExit"),
        (lambda: np.testing.assert_(False, "too low"), "mine raised AssertionError"),
        (lambda: {}["The otter left."], "test_claim_functions.py: '...'"),
        (lambda: (1 / score for score in (1, 0)), "mine raised ZeroDivisionError"),
    ],
)
def test_a_fault_is_an_error_that_names_the_function(case_of, returned, message):
    case = case_of(returned)
    assert (case.verdict, case.values) == ("error", {}) and message in case.reason


@pytest.mark.parametrize(
    "returned",
    [
        [True] * 9 + [False],
        np.arange(10) > 0,
        torch.tensor([1.0] * 9 + [0.0], requires_grad=True),
        list(torch.arange(10) > 0),
        {(f"good {at}", f"bad {at}"): at > 0 for at in range(10)},
        lambda: (at > 0 for at in range(10)),
    ],
)
def test_every_usual_form_of_scores_is_taken(case_of, returned):
    assert case_of(returned).values["score"].value == 0.9


def test_groups_widen_the_interval_however_they_are_given(case_of):
    scores = {f"{lemma} {at}": lemma % 4 > 0 for lemma in range(12) for at in range(20)}
    lemmas = [text.split()[0] for text in scores]
    forms = lemmas, dict(zip(scores, lemmas, strict=True)), lambda text: text.split()[0]
    [grouped] = {case_of(scores, groups=groups).values["score"] for groups in forms}
    assert grouped.value == 0.75 and grouped.margin > 3 * case_of(scores).values["score"].margin
    assert "mine returned 240 scores and 12 groups" in case_of(scores, groups=range(12)).reason
    assert "mine returned 240 items that its groups lack" in case_of(scores, groups={}).reason


def test_small_scores_and_single_items_give_no_wrong_verdict(case_of):
    tiny_scores = np.linspace(2e-7, 4e-7, 30)
    assert [case_of(tiny_scores, at_least=limit).verdict for limit in (1e-7, 5e-7)] == ["holds", "fails"]
    assert case_of([7.0]).verdict == case_of([7.0, 9.0], groups="a a".split()).verdict == "inconclusive"  # noqa: SIM905


def test_a_model_without_a_head_does_not_apply_and_a_control_casts_doubt(evaluate, tiny_model, agreeing_model):
    agrees = claimbench.claim(at_least=0.7)(agrees_in_number)
    headless = evaluate(tiny_model("t5"), claims=agrees)
    assert (headless.status, headless.cases[0].verdict) == (1, "not applicable")
    record = evaluate(agreeing_model(), claims=[agrees, giving([0] * 20, qualifies=agrees)])
    assert record.findings[0].qualified_by == ["mine"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1", "my_claims.py has no claim"),
        ("import absent", "ModuleNotFoundError in line 2 of my_claims.py"),
        ("def f(:", "SyntaxError"),
        ("@claimbench.claim\ndef f(model): ...", "line 2 of my_claims.py: a claim needs either a threshold"),
        ("@claimbench.claim(0.7)\ndef f(model): ...", "a claim needs either a threshold"),
        ("@claimbench.claim(at_least=2, at_most=1)\ndef f(model): ...", "cannot be at least 2 and at most 1"),
        ("@claimbench.claim(at_least=1, layers=2)\ndef f(model): ...", "must take `model` and `layer`"),
        ("@claimbench.claim(at_least=1)\ndef erased(model): ...", "another claim called erased"),
        ("f = claimbench.claim(at_least=1)(lambda model: 1)", "write it with def"),
    ],
)
def test_a_wrong_file_is_refused_before_any_work(bench, claims, source, message):
    claims.write_text(f"import claimbench\n{source}")
    run = bench("my_claims.py", "--model=never/looked-up")
    assert run.code == 4 and message in run.text


def test_a_file_of_sentences_and_a_bare_function_are_told_what_they_need(bench, claims):
    Path("pairs.csv").write_text("good,bad")
    assert "write --pairs=" in bench("pairs.csv").text
    with pytest.raises(claimbench.InputError, match="agrees_in_number lacks @claimbench.claim"):  # noqa: RUF043
        claimbench.evaluate("never/looked-up", claims=[agrees_in_number])

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from records import case, record

from claimbench.cli import main
from claimbench.errors import InputError
from claimbench.measures import Verdict
from claimbench.results.merge import merge
from claimbench.results.record import load, save
from claimbench.runner.finish import OutputPlan, finish
from claimbench.runner.settings import RunSettings

CASES = [case(0.9, model=model, layer=layer) for model in "ab" for layer in (None, 2, 10)]


@given(st.permutations(CASES), st.integers(0, len(CASES)))
def test_any_split_merges_to_the_whole(cases, cut):
    assert merge([record(*cases[:cut]), record(*cases[cut:])]) == record(*CASES)


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ({"seed": 1}, "seed is 0, then 1"),
        ({"dtype": "bfloat16"}, "dtype is float32, then bfloat16"),
        ({"protocol": {"traces": {"splits": 3}}}, "traces.splits is 20, then 3"),
        ({"datasets": {"d": {"digest": "xyz"}}}, "data set d has other content"),
        ({"models": {"m": {"weights": "other"}}}, "model m has the weights hash of m, then other"),
        ({"claims": {"separable": {"criterion": "0.8", "own": ["threshold"]}}}, "claim separable has the criterion"),
        ({"claims": {"separable": {"criterion": "0.8", "version": 2}}}, "claim separable has the version"),
    ],
)
def test_mismatches_are_refused(run, message):
    first = record(case(0.9), claims={"separable": {"criterion": "0.7", "version": 1}})
    with pytest.raises(InputError, match=f"results 2 and 3 cannot be merged: .*{message}"):
        merge([record(protocol={}, seed=None, dtype=None), first, record(case(0.9, layer=2), **run)])


def test_duplicates():
    measured = record(case(0.9))
    assert merge([measured, measured]) == measured
    for unanswered in (record(case(Verdict.NOT_RUN), models={"m": {"layers": 0}}), record(case(Verdict.ERROR))):
        assert merge([unanswered, measured]) == merge([measured, unanswered]) == measured
    assert merge([record(case(Verdict.ERROR)), record(case(Verdict.NOT_RUN))]).cases[0].verdict is Verdict.ERROR
    for other in (0.8, Verdict.NOT_APPLICABLE):
        with pytest.raises(InputError, match="disagree on separable, m, d, verb, layer 1"):
            merge([measured, record(case(other))])


def test_an_interrupted_run_stays_incomplete_until_its_cases_are_supplied():
    stopped = record(case(0.9), case(Verdict.NOT_RUN, layer=2), complete=False)
    assert not merge([stopped, record(case(0.9, layer=3))]).run.complete
    assert not merge([record(case(0.9), complete=False), record(case(0.9, layer=2))]).run.complete
    assert merge([stopped, record(case(0.9, layer=2))]).run.complete


def test_provenance_and_filters_cover_every_part():
    dropped, supplied = list(case(0.9, layer=5).key), list(case(0.9, model="b").key)
    filters = {"claims": ["separable"], "layers": [1], "models": ["a"], "left_out": [dropped, supplied]}
    a = record(case(0.9, model="a"), device="cpu", started="2026-02", versions={"torch": "1"}, filters=filters)
    filters = {"claims": ["separable"], "layers": None, "models": ["b"]}
    b = record(case(0.9, model="b"), device="cuda", started="2026-01", versions={"torch": "2"}, filters=filters)
    run = merge([merge([a, b]), b]).run
    assert (run.device, run.started, run.versions) == ("cpu, cuda", "2026-01", {"torch": "1, 2"})
    expected = {"claims": ["separable"], "datasets": None, "layers": None, "models": ["a", "b"], "left_out": [dropped]}
    assert run.plain()["filters"] == expected | {"layers_by_model": None}


@pytest.mark.parametrize(
    ("merged", "status"),
    [
        (record(case(0.9), case(0.7, layer=2), case(Verdict.NOT_RUN, layer=3)), 0),
        (record(replace(case(0.5), known="a reason")), 0),
        (record(case(0.5)), 1),
        (record(case(0.9), case(Verdict.ERROR, layer=2)), 1),
        (record(case(0.9), complete=False), 1),
        (record(case(Verdict.NOT_APPLICABLE)), 1),
    ],
)
def test_exit_status(merged, status, tmp_path):
    assert finish(merged, OutputPlan.checked(RunSettings(report_dir=str(tmp_path), no_report=True))).status == status


def test_command_keeps_the_results_that_it_replaces(tmp_path):
    first, second = record(case(0.9, model="a")), record(case(0.8, model="b"))
    save(first, tmp_path / "results.json")
    save(second, tmp_path / "b.json")
    assert main(["merge", str(tmp_path), str(tmp_path / "b.json"), f"--report-dir={tmp_path}"]) == 0
    assert load(tmp_path).cases == first.cases + second.cases
    assert load(tmp_path / "results.previous.json") == first
    assert "separable" in (tmp_path / "index.html").read_text()

"""The runner without pytest, what its cases rest on, and what its cache is keyed by."""

import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from claimbench.core import fingerprint, registry, runner
from claimbench.core.finish import Ending
from claimbench.core.options import Options
from claimbench.core.plan import Plan
from claimbench.measures import Basis
from claimbench.results.record import load
from claimbench.studies.traces.probing import Probing
from claimbench.sweep import jobs


def test_the_runner_needs_no_pytest_and_gives_what_pytest_gives(bench, tiny_model, tiny_profile, tmp_path):
    models, claims = [str(tiny_model("marian")), str(tiny_model())], ["erased", "transfer-objective", "tag-forms"]
    program = f"""
import pathlib, sys
from claimbench.core import finish, options, plan, registry, runner
given = options.Options(model={models!r}, claim={claims!r}, profile={str(tiny_profile)!r})
outcome = runner.run(plan.Plan(given, registry.load()), finish.Ending.checked(pathlib.Path("plain"), report=False))
assert "pytest" not in sys.modules
sys.exit(outcome.status)
"""
    run = bench(*(f"--model={model}" for model in models), *(f"--claim={claim}" for claim in claims))
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, load(tmp_path / "plain").cases) == (run.code, run.record.cases), done.stderr
    assert {(case.key.claim, case.rests_on.models, case.rests_on.datasets) for case in run.record.cases} >= {
        ("transfer-objective", tuple(models), ("captions-pas", "templ-pas")),
        ("erased", (models[1],), ("templ-pas",)),
    }
    forms = next(case for case in run.record.cases if case.key.claim == "tag-forms" and case.key.model == models[1])
    assert forms.rests_on == Basis((models[1],), ("tags-standin",), {models[1]: (0, 1, 2)})


@pytest.fixture
def measures_again(tiny_model, tiny_profile, tmp_path, monkeypatch):
    """Whether a run with these changes computes its measurements, after one without them."""
    calls, separable = [], Probing.separable
    monkeypatch.setattr(Probing, "separable", lambda self: calls.append(1) or separable(self))
    given = Options([str(tiny_model())], str(tiny_profile), ["separable"], ["templ-pas"])

    def run(**changes):
        calls.clear()
        runner.run(Plan(replace(given, **changes), registry.load()), Ending.checked(tmp_path / "out", report=False))
        return bool(calls)

    assert run() and not run()
    return run


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"objective": "causal"}, {"pooling": "last"}, {"of_studies": {"iterations": 3}}]
)
def test_another_seed_objective_or_protocol_is_a_cache_miss(measures_again, change):
    assert measures_again(**change)


@pytest.mark.parametrize("module", ["analysis/probe.py", "studies/traces/data/pairs.py", "core/study.py"])
def test_an_edit_to_the_code_that_measures_is_a_cache_miss(measures_again, tmp_path, monkeypatch, module):
    monkeypatch.setattr(fingerprint, "PACKAGE", shutil.copytree(fingerprint.PACKAGE, tmp_path / "copy"))
    monkeypatch.setattr("claimbench.core.study.measuring_code", fingerprint.measuring_code.__wrapped__)
    assert not measures_again()
    with (tmp_path / "copy" / module).open("a") as source:
        source.write("# edited\n")
    assert measures_again()


@pytest.mark.parametrize("file", ["src/claimbench/core/claim.py", "cases/traces.toml", "bench/test_traces.py"])
def test_an_edit_to_code_or_thresholds_makes_a_sweep_run_its_jobs_again(tmp_path, monkeypatch, file):
    for folder in ("src", "cases", "bench"):
        shutil.copytree(registry.load().root / folder, tmp_path / folder)
    before, load_catalog = jobs.plan(["a"], [], tmp_path), registry.load
    monkeypatch.setattr(jobs, "PACKAGE", tmp_path / "src" / "claimbench")
    monkeypatch.setattr(registry, "load", lambda: load_catalog(tmp_path / "cases"))
    assert jobs.plan(["a"], [], tmp_path) == before
    with (tmp_path / file).open("a") as source:
        source.write("# edited\n")
    assert jobs.plan(["a"], [], tmp_path) != before

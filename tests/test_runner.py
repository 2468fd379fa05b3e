"""The runner without pytest, what its cases rest on, and what its cache is keyed by."""

import shutil
import subprocess
import sys

import pytest

from claimbench.core import registry
from claimbench.measures import Dependencies
from claimbench.results.record import load
from claimbench.studies.traces.study import Traces
from claimbench.support import fingerprint, suite
from claimbench.support.suite import PACKAGE
from claimbench.sweep import jobs


@pytest.mark.slow
@pytest.mark.usefixtures("own_cache")
def test_the_runner_needs_no_pytest_and_gives_what_pytest_gives(bench, tiny_model, tiny_profile, tmp_path):
    models, claims = [str(tiny_model("marian")), str(tiny_model())], ["erased", "transfer-objective", "tag-forms"]
    program = f"""
import sys, claimbench
options = dict(claims={claims!r}, profile={str(tiny_profile)!r})
outcome = claimbench.evaluate({models!r}, report_dir="plain", no_report=True, **options)
assert "pytest" not in sys.modules
sys.exit(outcome.status)
"""
    run = bench(*(f"--model={model}" for model in models), *(f"--claim={claim}" for claim in claims))
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, load(tmp_path / "plain").cases) == (run.code, run.record.cases), done.stderr
    rests_on = {case.key: run.record.rests_on(case) for case in run.record.cases}
    assert {(key.claim, each.models, each.datasets) for key, each in rests_on.items()} >= {
        ("transfer-objective", tuple(models), ("captions-pas", "templ-pas")),
        ("erased", (models[1],), ("templ-pas",)),
    }
    forms = next(case for case in run.record.cases if case.key.claim == "tag-forms" and case.key.model == models[1])
    assert rests_on[forms.key] == Dependencies((models[1],), ("tags-standin",), {models[1]: (0, 1, 2)})


@pytest.fixture
def measures_again(evaluate, tiny_model, monkeypatch, own_cache):
    """Whether a run with these changes computes a measurement of layer 2 again, after one without them."""
    cells, shared = [], Traces._shared.__wrapped__
    monkeypatch.setattr(Traces, "_shared", lambda self, site: cells.append(site.layer) or shared(self, site))

    def run(**changes):
        cells.clear()
        evaluate(tiny_model(), **{"claims": "separable", "datasets": "templ-pas"} | changes)
        return 2 in cells

    assert run() and not run()
    return run


@pytest.mark.slow
def test_another_seed_objective_or_protocol_is_a_cache_miss_and_a_further_layer_is_none(measures_again):
    for change in ({"seed": 1}, {"objective": "causal"}, {"pooling": "last"}, {"iterations": 3}):
        assert measures_again(**change), change
    assert not measures_again(layers="all")


def test_only_an_edit_to_the_code_that_measures_is_a_cache_miss(measures_again, tmp_path, monkeypatch):
    copy, paths_of = shutil.copytree(suite.PACKAGE, tmp_path / "claimbench"), fingerprint._paths_of
    monkeypatch.setattr(fingerprint, "_paths_of", lambda name: [copy / paths_of(name)[0].relative_to(PACKAGE)])
    monkeypatch.setattr(suite, "PACKAGE", copy)
    monkeypatch.setattr("claimbench.core.study.measuring_code", fingerprint.measuring_code.__wrapped__)
    monkeypatch.setattr("claimbench.models.on_disk.model_code", fingerprint.model_code.__wrapped__)

    def edit(module, old, new):
        (copy / module).write_text((copy / module).read_text().replace(old, new, 1))

    measuring = ["analysis/probe.py", "studies/traces/data/pairs.py", "core/study.py", "models/inference/vectors.py"]
    for module in measuring:
        edit(module, '"""', '# A comment.\n\n"""Another docstring. ')
    for module in ("studies/traces/views/figures.py", "studies/tags/geometry.py", "runner/finish.py"):
        edit(module, "\nfrom ", "\nEDITED = 1\nfrom ")
    assert not measures_again()
    for module in measuring:
        edit(module, "\nfrom ", "\nEDITED = 1\nfrom ")
        assert measures_again(), module


@pytest.mark.parametrize(("is_imported", "expected"), [(False, False), (True, True)])
def test_a_studys_views_count_only_if_it_imports_them(tmp_path, monkeypatch, is_imported, expected):
    (package := tmp_path / "outside").mkdir()
    (package / "study.py").write_text("from . import views" * is_imported)
    monkeypatch.syspath_prepend(tmp_path)
    digests = set()
    for caption in ("one", "two"):
        (package / "views.py").write_text(f"CAPTION = {caption!r}")
        digests.add(fingerprint.measuring_code.__wrapped__("outside.study", "outside.views:VIEWS"))
    assert (len(digests) == 2) == expected


@pytest.mark.parametrize("file", ["src/claimbench/core/claim.py", "cases/traces.toml", "bench/test_traces.py"])
def test_an_edit_to_code_or_thresholds_makes_a_sweep_run_its_jobs_again(tmp_path, monkeypatch, file):
    for folder in ("src", "cases", "bench"):
        shutil.copytree(registry.load().root / folder, tmp_path / folder)
    before, load_catalog = jobs.plan(["a"], [], tmp_path), registry.load
    monkeypatch.setattr(jobs, "PACKAGE", tmp_path / "src" / "claimbench")
    monkeypatch.setattr(registry, "load", lambda: load_catalog(tmp_path / "cases"))
    assert jobs.plan(["a"], [], tmp_path) == before
    before_edit = (tmp_path / file).read_text()
    edited = (
        before_edit.replace("at_least = 0.", "at_least = 0.1", 1) if file.endswith("toml") else before_edit + "a = 1"
    )
    (tmp_path / file).write_text(edited)
    assert jobs.plan(["a"], [], tmp_path) != before

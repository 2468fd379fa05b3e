"""The example study as an installed package: today's, and those of 0.2.0 and 0.3.0, which must keep working."""

import os
import runpy
import shutil
import subprocess
import sys
import tomllib
from types import SimpleNamespace

import numpy as np
import pytest

from claimbench.core.claim import Claim
from claimbench.core.dataset import rows_beside
from claimbench.core.scores import of_returned
from claimbench.measures import Key
from claimbench.packages import claim_of
from claimbench.results.record import load
from claimbench.support import suite

TODAYS, EXAMPLE = suite.ROOT / "examples" / "third-paper", suite.ROOT / "tests" / "samples" / "third-paper-0.2.0"


@pytest.fixture
def claimbench(tmp_path, request):
    """Runs a command in an empty folder. The example is laid out as pip would install it, which needs a network."""
    example = getattr(request, "param", EXAMPLE)
    project = tomllib.loads((example / "pyproject.toml").read_text())["project"]
    shutil.copytree(example / "claimbench_identity", tmp_path / "site" / "claimbench_identity")
    (info := tmp_path / "site" / "claimbench_identity-0.1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    [(group, entries)] = project["entry-points"].items()
    (info / "entry_points.txt").write_text("\n".join([f"[{group}]", *map(" = ".join, entries.items())]))
    (tmp_path / "empty").mkdir()

    def run(*arguments, installed=True):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site") if installed else ""}
        command = [sys.executable, "-m", "claimbench", *arguments]
        return subprocess.run(command, cwd=tmp_path / "empty", env=environment, capture_output=True, text=True)

    return run


@pytest.mark.slow
def test_every_command_finds_an_installed_study(claimbench, tiny_model, tmp_path):
    options = ["-m", "identity", "--profile=smoke", f"--model={tiny_model()}", "--device=cpu", "--neighbours=2"]
    out = tmp_path / "empty"
    done = claimbench("run", *options, "-n", "2", "-vv", "--report-dir=run")
    assert "bench/identity/test_identity.py::test_nearest_is_itself[bert-0-common-nouns-L1]" in done.stdout
    record = load(out / "run")
    assert record.run.protocol == {"identity": {"neighbours": 2}}
    assert [(case.key.layer, *case.values) for case in record.cases] == [(1, "share"), (2, "share")]

    assert claimbench("sweep", "--executor=local", *options, "--report-dir=sweep").returncode == done.returncode
    assert claimbench("merge", "run", "sweep", "--report-dir=merged").returncode == done.returncode
    assert load(out / "sweep").cases == load(out / "merged").cases == record.cases
    assert claimbench("compare", "run", "sweep").returncode == 0
    assert claimbench("report", "run", "--report-dir=report").returncode == 0
    assert all((out / folder / "figures" / "identity.svg").exists() for folder in ("run", "sweep", "merged", "report"))

    assert claimbench("report", "run", "--report-dir=generic", installed=False).returncode == 0
    assert (out / "generic" / "tables" / "claim-nearest-is-itself.md").exists()
    assert not (out / "generic" / "figures").exists()


def test_it_takes_the_users_data_of_its_own_type(claimbench, tiny_model, tmp_path):
    (tmp_path / "empty" / "mine.csv").write_text("Word\ndoor\nwall\ndoor\n")
    done = claimbench("run", "--co", "-q", f"--model={tiny_model()}", "--nouns=mine.csv", "--column=noun=Word")
    assert [line.partition("::")[2] for line in done.stdout.splitlines() if "::" in line] == [
        f"test_nearest_is_itself[bert-0-mine-L{layer}]" for layer in range(3)
    ]


def test_a_study_that_cannot_be_loaded_is_named_and_stops_no_other(claimbench, tiny_model, tmp_path):
    (tmp_path / "site" / "claimbench_identity" / "__init__.py").write_text("import absent")
    done = claimbench("run", "--co", "-q", f"--model={tiny_model()}", "--claim=separable")
    assert done.returncode == 0 and "the study identity (claimbench_identity:PACKAGE) is left out" in done.stderr


@pytest.mark.parametrize(("own_part", "expected"), [(1, "holds"), (0, "fails")])
def test_its_claim_holds_on_a_planted_input_and_not_on_noise(monkeypatch, own_part, expected):
    monkeypatch.syspath_prepend(EXAMPLE)
    from claimbench_identity.study import share_nearest

    rng = np.random.default_rng(0)
    pairs = own_part * rng.normal(size=(40, 1, 32)) + 0.3 * rng.normal(size=(40, 2, 32))
    [(id_, table)] = tomllib.loads((EXAMPLE / "claimbench_identity" / "identity.toml").read_text())["claims"].items()
    found = share_nearest(pairs, list(map(str, range(40))), 1)
    assert Claim(id_, "identity", **table).judge(Key(id_, "m", "d"), {}, found).verdict == expected


@pytest.mark.parametrize("claimbench", [TODAYS, EXAMPLE.with_name("third-paper-0.3.0")], indirect=True)
def test_a_study_needs_only_a_function_or_a_method(claimbench, tiny_model, tmp_path):
    done = claimbench(
        "run", "-m", "identity", f"--model={tiny_model()}", "--no-report", "-vv", "-n0", "--fail-on=errors"
    )
    assert done.returncode == 0 and "identity::test_nearest_is_itself[bert-0-common-nouns-L1]" in done.stdout
    record = load(tmp_path / "empty" / "claimbench-out")
    assert [(case.key.layer, *case.values) for case in record.cases] == [(layer, "share") for layer in range(3)]
    assert record.run.datasets["common-nouns"].size == 40


@pytest.mark.parametrize(("own_part", "holds"), [(1, True), (0, False)])
def test_todays_claim_holds_on_a_planted_input_and_not_on_noise(own_part, holds):
    folder, rng = TODAYS / "claimbench_identity", np.random.default_rng(0)
    vectors = own_part * rng.normal(size=(40, 32)) + 0.3 * rng.normal(size=(2, 40, 32))
    model = SimpleNamespace(activations=lambda texts, layer, spans: np.concatenate(vectors))
    function = runpy.run_path(str(folder / "claims.py"))["nearest_is_itself"]
    found = of_returned(function, function(model=model, layer=0, data=rows_beside(folder, "common-nouns", "")))
    assert claim_of(function).judge(Key("nearest-is-itself", "m", "common-nouns", layer=0), {}, found).holds == holds

"""A whole sweep over tiny models, on this machine."""

import subprocess
import sys
import time

import psutil
import pytest

from claimbench.measures import JUDGED
from claimbench.results.record import load
from claimbench.sweep.jobs import plan

CLAIMBENCH = [sys.executable, "-m", "claimbench"]


def wait_for(path, sweep):
    while not path.exists():
        assert sweep.poll() is None, sweep.stdout.read()
        time.sleep(0.02)


@pytest.mark.slow
@pytest.mark.usefixtures("own_cache")
def test_a_killed_and_resumed_sweep_equals_a_single_run(tiny_model, tiny_profile, tmp_path, monkeypatch):
    models = [str(tiny_model(family)) for family in ("marian", "bert", "gpt2")]
    options = [f"--profile={tiny_profile}", "--device=cpu", "--no-report"]
    arguments = [*(f"--model={model}" for model in models), *options]
    out = tmp_path / "sweep"
    jobs = plan(models, options, out)

    def start(*more):
        command = [*CLAIMBENCH, "sweep", "--executor=local", f"--report-dir={out}", *arguments, *more]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    with start() as first:
        wait_for(jobs[1].folder / "results.json", first)
        [run] = [p for p in psutil.Process(first.pid).children(True) if p.status() != "zombie" and "run" in p.cmdline()]
        run.kill()
        assert f"{models[1]}: not done (interrupted" in first.stdout.read()
    assert first.returncode == 1
    assert not load(out).run.complete

    with start() as second:  # this time the sweep is killed, and its job lives on
        assert next(line for line in second.stdout if "submitted" in line).startswith(f"[2/3] {models[1]}")
        second.kill()
    with start() as third:
        text = third.stdout.read()
    assert (text.count("already done"), text.count("still running"), text.count("submitted")) == (2, 1, 0)

    monkeypatch.setenv("CLAIMBENCH_CACHE", str(tmp_path / "empty"))
    single = subprocess.run(
        [*CLAIMBENCH, "run", f"--report-dir={tmp_path / 'single'}", *arguments], capture_output=True
    )
    ours, theirs = load(out), load(tmp_path / "single")
    assert ours.run.complete
    assert any(case.key.claim == "transfer-objective" and case.verdict in JUDGED for case in ours.cases)
    assert ours.cases == theirs.cases
    assert ours.run.but(started=None).plain() == theirs.run.but(started=None).plain()
    assert third.returncode == single.returncode

import argparse
import os
import sys

import pytest
from filelock import FileLock
from records import case, record

from claimbench.cli import sweep as command
from claimbench.errors import InputError
from claimbench.measures import Verdict
from claimbench.results.compare import compare
from claimbench.results.record import load, save
from claimbench.sweep import scheduling
from claimbench.sweep.jobs import LOG, Job, gather, plan, read_models
from claimbench.sweep.local import Local


@pytest.fixture(autouse=True)
def every_name_is_on_the_hub(monkeypatch, tmp_path_factory):
    commit = tmp_path_factory.getbasetemp() / ("c" * 40)
    monkeypatch.setattr("claimbench.models.finding.location.fetch_description", lambda *_: commit)


def sweep(*options):
    command.add_arguments(parser := argparse.ArgumentParser())
    args, args.passthrough = parser.parse_known_args(options)
    return command.run(args)


def test_models_file(tmp_path):
    (folder := tmp_path / "my run #2").mkdir()
    (plain := tmp_path / "my run").mkdir()
    text = f"# checkpoints\r\n org/a@refs/pr/1  # best\r\n\r\n{plain}\r\n{folder}\r\nb"
    (tmp_path / "models.txt").write_text(text, encoding="utf-8-sig")
    assert read_models(tmp_path / "models.txt") == ["org/a@refs/pr/1", str(plain), str(folder), "b"]


@pytest.mark.parametrize("line", ["a,b", "a main", "a\tmain", "a@", "./missing", "--seed=1", "a\0"])
def test_a_line_that_is_no_model_is_named(tmp_path, line):
    (tmp_path / "models.txt").write_text(f"fine\n{line}\n")
    with pytest.raises(InputError, match="line 2"):
        read_models(tmp_path / "models.txt")


def test_other_weights_options_or_data_make_another_job(tmp_path):
    (model := tmp_path / "model").mkdir()

    def folder(*options):
        return plan([str(model)], [*options, "--pairs", str(tmp_path / "pairs.csv")], tmp_path)[0].folder

    seen = {folder(), folder("--seed=1")}
    for file in ("model/model.safetensors", "pairs.csv"):
        for content in ("1", "22"):
            (tmp_path / file).write_text(content)
            seen.add(folder())
    (model / "optimizer.pt").write_text("3")
    assert folder() in seen
    assert len(seen) == 6


def test_revisions_are_named_only_to_tell_them_apart(tmp_path):
    jobs = plan(["a@1", "a@2", "b@1", "a@1"], [], tmp_path)
    for job, accuracy in zip(jobs, (0.9, 0.8, 0.7), strict=True):
        name = job.model[0]
        save(record(case(accuracy, model=name), models={name: {"weights": job.model}}), job.folder / "results.json")
    merged = gather(jobs)
    assert {c.key.model: c.values["accuracy"].value for c in merged.cases} == {"a@1": 0.9, "a@2": 0.8, "b": 0.7}
    assert merged.run.plain()["models"] == {
        "a@1": {"weights": "a@1"},
        "a@2": {"weights": "a@2"},
        "b": {"weights": "b@1"},
    }


def test_a_job_that_left_nothing_is_missed(tmp_path):
    jobs = plan(["a", "b"], [], tmp_path)
    assert gather(jobs) is None
    save(record(case(0.9, model="a"), filters={"models": ["a"]}), jobs[0].folder / "results.json")
    assert not gather(jobs).run.complete
    assert compare(record(case(0.9, model="a"), case(0.9, model="b")), gather(jobs)).regressions[0].key.model == "b"


def test_only_what_is_left_is_submitted_and_never_all_at_once(tmp_path, monkeypatch):
    left = {
        "failed-claim": record(case(0.1)),
        "interrupted": record(case(0.9), complete=False),
        "error": record(case(Verdict.ERROR)),
        "not-run": record(case(Verdict.NOT_RUN)),
    }
    jobs = plan([*left, "missing", "running"], [], tmp_path)
    for job, results in zip(jobs, left.values(), strict=False):
        save(results, job.folder / "results.json")
    polls_left, submitted = {jobs[-1]: 4}, []

    def running(asked):
        polls_left.update({job: max(0, polls - 1) for job, polls in polls_left.items()})
        return [job for job in asked if polls_left.get(job)]

    def submit(job):
        assert not polls_left.get(job)
        polls_left[job] = 2
        submitted.append((job.model, sum(map(bool, polls_left.values()))))

    monkeypatch.setattr(scheduling, "running", running)
    scheduling.complete(jobs, argparse.Namespace(parallel=2, poll_seconds=0, submit=submit, supervise=list))
    assert [model for model, _ in submitted] == ["interrupted", "error", "not-run", "missing", "running"]
    assert max(at_once for _, at_once in submitted) == 2


def test_a_local_job_is_found_while_it_runs_and_sees_the_gpus(tmp_path, monkeypatch):
    script = (
        "import os, sys, time\nprint(os.environ.get('CUDA_VISIBLE_DEVICES'))\n"
        "for _ in range(600):\n    if os.path.exists(sys.argv[-1]): sys.exit(4)\n    time.sleep(0.05)"
    )
    (job, other), go = plan(["a", "b"], [], tmp_path), str(tmp_path / "go")
    monkeypatch.setattr(Job, "command", [sys.executable, "-c", script, "claimbench", f"--report-dir={job.folder}", go])
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    local = Local(None, None)
    local.submit(job)
    try:
        assert scheduling._poll([job, other], 0.2) == [job]
    finally:
        (tmp_path / "go").touch()
    while scheduling._poll([job], 0.1) or local.supervise():
        pass
    assert job.exit_status() == 4
    assert (job.folder / LOG).read_text() == "None\n"


def test_a_local_job_is_stopped_after_its_time(tmp_path, monkeypatch):
    monkeypatch.setattr(Job, "command", [sys.executable, "-c", "import time; time.sleep(20)"])
    [job], local = plan(["a"], [], tmp_path), Local(None, 0.001)
    local.submit(job)
    while local.supervise():
        scheduling._poll([], 0.02)
    assert job.exit_status() not in (None, 0)


@pytest.mark.skipif(os.name != "posix", reason="the stand-in for squeue is a shell script")
def test_a_silent_queue_is_not_taken_for_an_empty_one(tmp_path, monkeypatch):
    jobs = plan(["a", "b"], [], tmp_path)
    (jobs[0].folder / "slurm").mkdir(parents=True)
    monkeypatch.setenv("PATH", str(tmp_path))
    (squeue := tmp_path / "squeue").touch(0o755)
    squeue.write_text('#!/bin/sh\necho "${4#--name=}"\n')
    assert scheduling.running(jobs) == jobs[:1]
    squeue.write_text("#!/bin/sh\necho controller down >&2; exit 1\n")
    with pytest.raises(InputError, match="controller down"):
        scheduling.complete(jobs, Local(None, None))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "name the models"),
        (["--models=absent.txt"], "cannot read"),
        (["--model=a", "--gpus=1"], "--gpus is for Slurm"),
        (["--model=a", "--save=a/b"], "--save"),
        (["--model=a", "--baseline=absent.json"], "cannot read"),
        (["--model=a", "--tolerance=0.1"], "needs --baseline"),
        (["--model=a", "--save-tuned=x"], "for one model"),
        (["--model=a"], "another sweep"),
    ],
)
def test_refusals_come_before_any_job(tmp_path, options, message):
    with FileLock(tmp_path / "jobs" / ".lock"), pytest.raises(InputError, match=message):
        sweep(f"--report-dir={tmp_path}", "--executor=local", *options)
    assert not list(tmp_path.glob("jobs/*/"))


def test_gate_and_history_take_the_merged_record(tmp_path, capsys):
    def results(a, b):
        return record(case(a, model="a"), case(b, model="b"))

    save(results(0.9, 0.5), tmp_path / "same.json")
    save(results(0.99, 0.5), tmp_path / "better.json")
    for pins in ([], *([f"--settings-from={tmp_path / name}"] for name in ("same.json", "better.json"))):
        for job, accuracy in zip(plan(["a", "b"], ["--no-report", *pins], tmp_path), (0.9, 0.5), strict=True):
            save(record(case(accuracy, model=job.model)), job.folder / "results.json")
    options = ["--model=a", "--model=b", f"--report-dir={tmp_path}", "--executor=local", "--no-report"]
    assert sweep(*options, "--save=v1") == 1  # b fails
    assert load(tmp_path / "history" / "v1.json").cases == results(0.9, 0.5).cases
    assert sweep(*options, f"--baseline={tmp_path / 'same.json'}") == 0
    assert sweep(*options, f"--baseline={tmp_path / 'better.json'}") == 1
    assert "submitted" not in capsys.readouterr().out


def test_a_trainers_folder_and_a_pattern_stand_for_their_checkpoints(tmp_path, monkeypatch):
    from claimbench.sweep.jobs import expanded, read_models

    monkeypatch.chdir(tmp_path)
    for name in ("checkpoint-1000", "checkpoint-90", "logs"):
        (tmp_path / "run" / name).mkdir(parents=True)
    by_step = ["run/checkpoint-90", "run/checkpoint-1000"]
    assert expanded("run") == expanded("run/check*") == by_step and expanded("owner/name@v1") == ["owner/name@v1"]
    (tmp_path / "run" / "config.json").write_text("{}")
    assert expanded("run") == ["run"] and read_models(tmp_path.joinpath("run").relative_to(tmp_path)) == by_step
    with pytest.raises(InputError, match="no folder matches"):
        expanded("run/epoch-*")

"""GPUs, memory limits and downloads, on a machine that is only described."""

import shutil
from types import SimpleNamespace

import pytest
import torch

from claimbench.cli import main
from claimbench.errors import InputError, Unavailable
from claimbench.models import devices
from claimbench.models.finding import location
from claimbench.plugin import workers
from claimbench.runner.settings import RunSettings
from claimbench.sweep.jobs import Job
from claimbench.sweep.local import Local, gpu_shares
from claimbench.sweep.slurm import Slurm

GPUS = [f"cuda:{number}" for number in range(4)]


@pytest.fixture
def four_gpus(monkeypatch):
    monkeypatch.setattr(devices, "_built_for_cpu_alone", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_90"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_a_gpu_that_torch_cannot_use_is_not_taken(four_gpus, monkeypatch):
    assert devices.devices("auto") == GPUS
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert devices.devices("auto") == ["cpu"]
    with pytest.raises(InputError, match="not available"):
        devices.devices("cuda")


def test_every_gpu_gets_a_worker_for_a_large_model():
    assert workers.worker_count(GPUS * 2, 64, 256 * workers.GIB, 7 * 10**9, groups=10) == 8


@pytest.mark.parametrize(
    ("options", "jobs", "parallel", "expected"),
    [
        ([], 9, None, ["0", "1", "2", "3"]),
        ([], 2, None, ["0,2", "1,3"]),
        ([], 9, 1, ["0,1,2,3"]),
        (["--model-arg", "device_map=auto"], 9, None, ["0,1,2,3"]),
        (["--model-arg=device_map=auto"], 9, 2, ["0,2", "1,3"]),
        (["--device=cuda:1"], 9, None, []),
        (["--device=cpu"], 9, 2, []),
    ],
)
def test_local_jobs_share_out_the_gpus(four_gpus, options, jobs, parallel, expected):
    assert gpu_shares(RunSettings.of_command(options), jobs, parallel) == expected


@pytest.mark.parametrize(("visible", "expected"), [("", ["1", "2"]), ("4,5,GPU-6", ["5", "GPU-6"])])
def test_no_job_gets_a_gpu_that_torch_cannot_use(monkeypatch, visible, expected):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setattr("claimbench.models.devices._gpu_faults", lambda: ["it is too old", None, None])
    assert gpu_shares(RunSettings.of(device="cuda"), 4, None) == expected


def test_a_job_gets_the_gpu_that_came_free(four_gpus, monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,GPU-7")
    local, ended = Local(None, None, gpu_shares(RunSettings.of_command([]), 9, None)), set()
    monkeypatch.setattr(local, "supervise", lambda: [job for job in local._given if job not in ended])
    jobs = [Job(name, name, tmp_path, ()) for name in "abcde"]
    assert local.parallel == 4 and [local._gpus_for(job) for job in jobs[:4]] == ["4", "5", "6", "GPU-7"]
    ended.add(jobs[2])
    assert local._gpus_for(jobs[4]) == "6"


@pytest.mark.parametrize(
    ("membership", "limit"),
    [
        ("0::/slurm/job_7/step_0/task_0", "slurm/job_7/memory.max"),
        ("3:cpu:/\n4:memory:/slurm/job_7/step_0", "memory/slurm/job_7/memory.limit_in_bytes"),
        ("0::/", "memory.max"),
    ],
)
def test_the_limit_of_any_enclosing_group_counts(tmp_path, monkeypatch, membership, limit):
    for name, text in {"cgroup": membership, limit: "1000\n", "slurm/job_7/step_0/memory.max": "max\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(devices, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(devices, "_GROUPS", tmp_path)
    assert (devices.within_container(5000), devices.within_container(500)) == (1000, 500)


@pytest.mark.parametrize("shapes_the_text", ["tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"])
def test_offline_a_model_that_transformers_cached_is_enough(tiny_model, tmp_path, monkeypatch, shapes_the_text):
    tree_cache = pytest.importorskip("huggingface_hub._tree_cache")
    commit, stored = "a" * 40, tmp_path / "models--org--model"
    snapshot = shutil.copytree(tiny_model(), stored / "snapshots" / commit)
    (snapshot / shapes_the_text).touch()
    listed = [*(path.name for path in snapshot.iterdir()), "LICENSE.txt", "modules.json"]
    entry = tree_cache.TreeCacheEntry(size=1, blob_id="b")
    tree_cache.write_tree_cache(str(stored), commit, dict.fromkeys(listed, entry))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(Unavailable, match="could not be downloaded"):
        location._snapshot("org/model", commit, ["*.txt"])
    assert location.download("org/model", commit) == snapshot
    (snapshot / shapes_the_text).unlink()
    with pytest.raises(Unavailable):
        location.download("org/model", commit)


def test_srun_is_told_the_cpus_itself(tmp_path, monkeypatch):
    scripts = []

    def submit(executor, *_):
        scripts.append(executor._make_submission_file_text("work", "id"))
        return SimpleNamespace(job_id="1")

    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr("submitit.SlurmExecutor.submit", submit)
    Slurm(None, 10, cpus_per_task=6).submit(Job("m", "m", tmp_path, ()))
    [srun] = [line for line in scripts[0].splitlines() if line.startswith("srun")]
    assert "--cpus-per-task=6" in srun


@pytest.mark.parametrize(
    ("option", "expected"),
    [("--no-cpu-workers", "for each worker"), ("--model-arg=device_map=auto", "GB.\n")],
)
def test_without_n_the_gpus_get_workers_unless_the_model_is_spread(
    four_gpus, tiny_model, monkeypatch, capfd, option, expected
):
    for module in ("models.devices", "runner.roster"):
        monkeypatch.setattr(f"claimbench.{module}.device_memory", lambda device: 80e9)
    monkeypatch.setattr(workers, "free_memory", lambda: 256 * workers.GIB)
    monkeypatch.setattr("claimbench.plugin._WORTH_WORKERS", 0)
    assert main(["run", f"--model={tiny_model()}", "--dataset=templ-pas", "--layers=all", "--dry-run", option]) == 0
    assert expected in capfd.readouterr().out

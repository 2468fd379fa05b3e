"""submitit's two executors: start a job, and tell which jobs still run.

submitit's own job state needs Slurm's accounting database or, locally, the process that submitted the job.
A rerun may have neither, so we ask squeue and the process table.
"""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil
import submitit

from claimbench.errors import InputError
from claimbench.files import digest, write_text
from claimbench.sweep.jobs import Job

LOG, STATUS = "run.log", "exit-status"
_NO_LIMIT_MINUTES = 365 * 24 * 60  # submitit stops a local job after 2 minutes unless told otherwise


def work(command: list[str], folder: Path, environment: dict[str, str | None]) -> None:
    """The body of a job. None in `environment` unsets the variable."""
    variables = {name: text for name, text in (dict(os.environ) | environment).items() if text is not None}
    with (folder / LOG).open("wb") as log:
        status = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=variables).returncode
    write_text(folder / STATUS, f"{status}\n")


def exit_status(job: Job) -> int | None:
    """Give the job's exit status, or None if it was itself killed or never started."""
    return int((job.folder / STATUS).read_text()) if (job.folder / STATUS).exists() else None


def _refuse_pattern(folder: Path, pattern: str, reader: str) -> None:
    if found := re.search(pattern, str(folder)):
        raise InputError(f"{reader} would replace the {found[0]} in {folder}: choose a --report-dir without it")


class Local:
    poll_seconds = 0.5

    def __init__(self, parallel: int | None, minutes: int | None, shares: Sequence[str] = ()) -> None:
        """Run jobs here. `shares` are the GPUs of each job that runs at once, as CUDA_VISIBLE_DEVICES lists them."""
        self.parallel = parallel or len(shares) or 1  # one run already uses every core
        self.minutes = minutes or _NO_LIMIT_MINUTES
        self._shares = list(shares)
        self._given: dict[Job, str] = {}

    def _gpus_for(self, job: Job) -> str | None:
        if not self._shares:
            return os.environ.get("CUDA_VISIBLE_DEVICES")
        users = Counter(self._given[each] for each in running(list(self._given)))
        self._given[job] = min(self._shares, key=lambda share: users[share])
        return self._given[job]

    def check_folder(self, folder: Path) -> None:
        _refuse_pattern(folder, "%[jtAa]", "submitit")

    def submit(self, job: Job) -> str:
        executor = submitit.LocalExecutor(job.folder / "local")
        executor.update_parameters(timeout_min=self.minutes)
        environment = {"CUDA_VISIBLE_DEVICES": self._gpus_for(job)}  # submitit hides every GPU
        if self.parallel > 1 and "OMP_NUM_THREADS" not in os.environ:
            environment["OMP_NUM_THREADS"] = str(max(1, (psutil.cpu_count(logical=False) or 1) // self.parallel))
        return f"process {executor.submit(work, job.command, job.folder, environment).job_id}"


class Slurm:
    poll_seconds = 10.0

    def __init__(self, parallel: int | None, minutes: int, **sbatch: Any) -> None:
        if not (shutil.which("srun") and shutil.which("squeue")):
            raise InputError("--executor=slurm: Slurm's commands are not on the PATH")
        self.parallel = parallel or sys.maxsize
        self.sbatch = {name: setting for name, setting in (sbatch | {"time": minutes}).items() if setting is not None}

    def check_folder(self, folder: Path) -> None:
        _refuse_pattern(folder, "%.?", "Slurm")

    def submit(self, job: Job) -> str:
        executor = submitit.SlurmExecutor(job.folder / "slurm")
        # submitit's default wckey is refused by clusters that enforce their own.
        executor.update_parameters(job_name=_slurm_name(job), wckey=None, **self.sbatch)
        if cpus := self.sbatch.get("cpus_per_task"):  # from Slurm 22.05 to 23.02, srun does not inherit it
            executor.update_parameters(srun_args=[f"--cpus-per-task={cpus}"])
        try:
            return f"Slurm job {executor.submit(work, job.command, job.folder, {}).job_id}"
        except (submitit.core.utils.FailedJobError, submitit.core.utils.FailedSubmissionError) as error:
            raise InputError(f"Slurm refused the job for {job.model}: {error}") from error


class QueueUnknown(InputError):
    """squeue gave no answer, so any job that went to Slurm may still be running."""


def running(jobs: Sequence[Job]) -> list[Job]:
    """The jobs that are queued or at work, whichever sweep submitted them and to whichever executor."""
    words: set[str] = set()
    for process in psutil.process_iter(["cmdline"]):
        command = process.info["cmdline"] or []
        if {"submitit.local._local", "submitit.core._submit", "claimbench"} & set(command[:4]):
            words.update(command)
    if names := [_slurm_name(job) for job in jobs if (job.folder / "slurm").is_dir() and shutil.which("squeue")]:
        ask = ["squeue", "--noheader", "--all", "--format=%j", f"--name={','.join(names)}"]
        defaults = {name: text for name, text in os.environ.items() if not name.startswith("SQUEUE_")}
        answer = subprocess.run(ask, capture_output=True, text=True, env=defaults)
        if answer.returncode:
            raise QueueUnknown(f"squeue failed, so it is unknown which jobs still run: {answer.stderr.strip()}")
        words.update(answer.stdout.split())
    return [job for job in jobs if words & {str(job.folder / "local"), f"--report-dir={job.folder}", _slurm_name(job)}]


def _slurm_name(job: Job) -> str:
    return f"claimbench-{digest(str(job.folder))[:12]}"

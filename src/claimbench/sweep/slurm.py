"""Run a sweep's jobs on Slurm, through submitit.

submitit's own job state needs Slurm's accounting database, which a cluster may lack, so we ask squeue.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from claimbench.errors import InputError
from claimbench.files import digest, write_text
from claimbench.sweep.jobs import LOG, STATUS, Job


def work(command: list[str], folder: Path) -> None:
    """Run a job's command on its node."""
    with (folder / LOG).open("wb") as log:
        status = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log).returncode
    write_text(folder / STATUS, f"{status}\n")


class Slurm:
    poll_seconds = 10.0

    def __init__(self, parallel: int | None, minutes: int, **sbatch: Any) -> None:
        if not (shutil.which("srun") and shutil.which("squeue")):
            raise InputError("--executor=slurm: Slurm's commands are not on the PATH")
        self.parallel = parallel or sys.maxsize
        self.sbatch = {name: setting for name, setting in (sbatch | {"time": minutes}).items() if setting is not None}

    def check_folder(self, folder: Path) -> None:
        if found := re.search("%.?", str(folder)):
            raise InputError(f"Slurm would replace the {found[0]} in {folder}: choose a --report-dir without it")

    def submit(self, job: Job) -> str:
        import submitit  # here, since it needs signals that Windows lacks

        executor = submitit.SlurmExecutor(job.folder / "slurm", python=f"{shlex.quote(sys.executable)} -P")
        # submitit's default wckey is refused by clusters that enforce their own.
        executor.update_parameters(job_name=_name(job), wckey=None, **self.sbatch)
        if cpus := self.sbatch.get("cpus_per_task"):  # from Slurm 22.05 to 23.02, srun does not inherit it
            executor.update_parameters(srun_args=[f"--cpus-per-task={cpus}"])
        try:
            return f"Slurm job {executor.submit(work, job.command, job.folder).job_id}"
        except (submitit.core.utils.FailedJobError, submitit.core.utils.FailedSubmissionError) as error:
            raise InputError(f"Slurm refused the job for {job.model}: {error}") from error

    def supervise(self) -> list[Job]:
        """Do nothing, since Slurm keeps the time and knows which jobs run."""
        return []


class QueueUnknown(InputError):
    """squeue gave no answer, so any job that went to Slurm may still be running."""


def running(jobs: Sequence[Job]) -> list[Job]:
    """List the jobs that are queued or at work, whichever sweep submitted them."""
    names = {_name(job): job for job in jobs if (job.folder / "slurm").is_dir() and shutil.which("squeue")}
    if not names:
        return []
    ask = ["squeue", "--noheader", "--all", "--format=%j", f"--name={','.join(names)}"]
    defaults = {name: text for name, text in os.environ.items() if not name.startswith("SQUEUE_")}
    answer = subprocess.run(ask, capture_output=True, text=True, env=defaults)
    if answer.returncode:
        raise QueueUnknown(f"squeue failed, so it is unknown which jobs still run: {answer.stderr.strip()}")
    return [job for name, job in names.items() if name in answer.stdout.split()]


def _name(job: Job) -> str:
    return f"claimbench-{digest(str(job.folder))[:12]}"

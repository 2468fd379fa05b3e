"""Run a sweep's jobs on this machine, each as a process of its own, with its share of the GPUs."""

import os
import subprocess
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import psutil

from claimbench.files import write_text
from claimbench.models.devices import devices
from claimbench.runner import model_args
from claimbench.runner.settings import RunSettings
from claimbench.sweep.jobs import LOG, STATUS, Job


def gpu_shares(given: RunSettings, jobs: int, parallel: int | None) -> list[str]:
    """Give a CUDA_VISIBLE_DEVICES for each job that runs at once; none with under two GPUs, or where one is named."""
    if ":" in (given.probe_device or ""):
        return []
    usable = [int(name.removeprefix("cuda:")) for name in devices(given.device) if name.startswith("cuda:")]
    if (count := len(usable)) < 2:
        return []
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = [visible.split(",")[index] if visible else str(index) for index in usable]
    needs_all = "device_map" in model_args.parse(given.model_arg)
    at_once = min(jobs, count, parallel or (1 if needs_all else count))
    return [",".join(gpus[first::at_once]) for first in range(at_once)]


class Local:
    poll_seconds = 0.5

    def __init__(self, parallel: int | None, minutes: int | None, shares: Sequence[str] = ()) -> None:
        """`shares` are the GPUs of each job that runs at once, as CUDA_VISIBLE_DEVICES lists them."""
        self.parallel = parallel or len(shares) or 1  # one run already uses every core
        self._minutes, self._shares = minutes, list(shares)
        self._given: dict[Job, str] = {}
        self._started: dict[Job, tuple[subprocess.Popen[bytes], float]] = {}

    def check_folder(self, folder: Path) -> None:
        """Any folder will do."""

    def submit(self, job: Job) -> str:
        environment = dict(os.environ)
        if self._shares:
            environment["CUDA_VISIBLE_DEVICES"] = self._gpus_for(job)
        if self.parallel > 1:
            threads = max(1, (psutil.cpu_count(logical=False) or 1) // self.parallel)
            environment.setdefault("OMP_NUM_THREADS", str(threads))
        job.folder.mkdir(parents=True, exist_ok=True)
        with (job.folder / LOG).open("wb") as log:
            process = subprocess.Popen(job.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment)
        self._started[job] = process, time.monotonic()
        return f"process {process.pid}"

    def supervise(self) -> list[Job]:
        """Stop the jobs that are past their time, note how each has ended, and list those that still run."""
        for job, (process, started) in list(self._started.items()):
            if (status := process.poll()) is not None:
                write_text(job.folder / STATUS, f"{status}\n")
                del self._started[job]
            elif self._minutes and time.monotonic() - started > 60 * self._minutes:
                process.terminate()
                self._started[job] = process, time.monotonic()  # it needs a moment to write what it has measured
        return list(self._started)

    def _gpus_for(self, job: Job) -> str:
        users = Counter(self._given[each] for each in self.supervise())
        self._given[job] = min(self._shares, key=lambda share: users[share])
        return self._given[job]


def running(jobs: Sequence[Job]) -> list[Job]:
    """List the jobs that a process is at work on, whichever sweep started it."""
    commands = (process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"]))
    words = {word for command in commands if "claimbench" in command[:4] for word in command}
    return [job for job in jobs if f"--report-dir={job.folder}" in words]

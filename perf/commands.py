"""Time `claimbench run` as a user meets it: a new process, imports and all."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Usage(NamedTuple):
    seconds: float
    gigabytes: float  # the largest resident size of any one process


def run(scratch: Path, *options: str) -> Usage:
    """The cache and the report are in `scratch`, so a new folder makes a cold run."""
    command = [sys.executable, "-m", "claimbench", "run", "--device=cpu", f"--report-dir={scratch / 'out'}", *options]
    environment = os.environ | {"CLAIMBENCH_CACHE": str(scratch / "cache")}
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, *(each.memory_info().rss for each in (process, *process.children())))
        time.sleep(0.1)
    if process.returncode not in (0, 1):
        raise SystemExit(f"{' '.join(command)} exited with {process.returncode}")
    return Usage(time.perf_counter() - started, peak / 1e9)

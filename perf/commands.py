"""Time `claimbench run` as a user meets it: a new process, imports and all."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Usage(NamedTuple):
    seconds: float
    gigabytes: float  # the largest resident size of any one process
    busy: float  # cores, on average


def run(scratch: Path, *options: str, source: Path | None = None, device: str = "cpu") -> Usage:
    """The cache and the report are in `scratch`, so a new folder makes a cold run. `source` is another checkout."""
    command = [sys.executable, "-m", "claimbench", "run", f"--device={device}", f"--report-dir={scratch / 'out'}"]
    environment = os.environ | {"CLAIMBENCH_CACHE": str(scratch / "cache")}
    environment |= {"PYTHONPATH": str(source / "src")} if source else {}
    scratch.mkdir(parents=True, exist_ok=True)
    started = time.perf_counter()
    with (scratch / "log").open("wb") as log:
        # A child starts out with its parent's peak, so a small process stands between.
        subprocess.run([sys.executable, __file__, *command, *options], env=environment, stdout=log, stderr=log)
    seconds = time.perf_counter() - started
    *output, last = (scratch / "log").read_text(encoding="utf-8").splitlines()
    status, peak, used = map(float, last.split())
    if status not in (0, 1):
        raise SystemExit("\n".join([*output[-10:], f"{' '.join([*command, *options])} exited with {status:.0f}"]))
    return Usage(seconds, gigabytes(peak), used / seconds)


def gigabytes(peak: float) -> float:
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e9


if __name__ == "__main__":
    _, ending, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
    print(f"\n{os.waitstatus_to_exitcode(ending)} {usage.ru_maxrss} {usage.ru_utime + usage.ru_stime}")

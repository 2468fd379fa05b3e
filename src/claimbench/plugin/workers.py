"""How many xdist workers the machine can bear, and how many threads each gets."""

import os
from contextlib import suppress
from pathlib import Path

GIB = 2**30
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")


def cores() -> int:
    import joblib

    return int(joblib.cpu_count(only_physical_cores=True))  # honours affinity and container quotas


def free_memory() -> int:
    import psutil

    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # in a container, psutil reports the host's memory
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free


def worker_count(devices: list[str], cores: int, memory: int, parameters: int, groups: int) -> int:
    # Training holds the weights, their gradients and two moments, in float32.
    each = max(4 * GIB, GIB + 16 * parameters)
    return max(1, min(cores if devices == ["cpu"] else len(devices), memory // each, groups))


def share_threads(workers: int) -> None:
    """Workers inherit this; left alone, each would take every core. A lower limit of the user's stands."""
    share = max(1, cores() // workers)
    for name in _THREAD_SETTINGS:
        own = os.environ.get(name) or os.environ.get("OMP_NUM_THREADS", "")
        os.environ[name] = str(min(share, int(own)) if own.isdecimal() and int(own) else share)

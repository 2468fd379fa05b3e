"""How many xdist workers the machine can bear, and how many threads each gets."""

import os

from claimbench.models.devices import within_container
from claimbench.runner.forecast import cores
from claimbench.runner.roster import process_bytes

GIB = 2**30
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")


def free_memory() -> int:
    import psutil

    return within_container(psutil.virtual_memory().available)


def worker_count(
    devices: list[str], cores: int, memory: int, parameters: int, groups: int, process: int | None = None
) -> int:
    """Count the workers that fit. `process` is one's bytes on its device; by default, those of a full training."""
    on_cpu = devices == ["cpu"]
    needed = (process or process_bytes(parameters, trains=True)) if on_cpu else 0  # weights go straight to a GPU
    return max(1, min(cores if on_cpu else len(devices), memory // max(4 * GIB, needed), groups))


def share_threads(workers: int) -> None:
    """Limit each worker's threads to its share of the cores. A lower limit of the user's stands."""
    share = max(1, cores() // workers)
    for name in _THREAD_SETTINGS:
        own = os.environ.get(name) or os.environ.get("OMP_NUM_THREADS", "")
        os.environ[name] = str(min(share, int(own)) if own.isdecimal() and int(own) else share)


def keep_freed_memory() -> None:
    """Have glibc keep a worker's freed arrays. Fresh pages for each pass would take a twentieth of its time."""
    os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(GIB // 32))  # its largest
    os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(GIB // 4))

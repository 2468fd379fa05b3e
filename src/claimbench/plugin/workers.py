"""How many xdist workers the machine can bear, and how many threads each gets."""

import os

from claimbench.encoders.capacity import process_bytes, within_container

GIB = 2**30
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")


def cores() -> int:
    import joblib

    return int(joblib.cpu_count(only_physical_cores=True))  # honours affinity and container quotas


def free_memory() -> int:
    import psutil

    return within_container(psutil.virtual_memory().available)


def worker_count(
    devices: list[str], cores: int, memory: int, parameters: int, groups: int, process: int | None = None
) -> int:
    """`process` is what one needs on its device, in bytes. Without it, the model is taken to be trained in full."""
    on_cpu = devices == ["cpu"]
    needed = (process or process_bytes(parameters, trains=True)) if on_cpu else 0  # weights go straight to a card
    return max(1, min(cores if on_cpu else len(devices), memory // max(4 * GIB, needed), groups))


def share_threads(workers: int) -> None:
    """Workers inherit this; left alone, each would take every core. A lower limit of the user's stands."""
    share = max(1, cores() // workers)
    for name in _THREAD_SETTINGS:
        own = os.environ.get(name) or os.environ.get("OMP_NUM_THREADS", "")
        os.environ[name] = str(min(share, int(own)) if own.isdecimal() and int(own) else share)

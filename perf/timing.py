import time
from collections.abc import Callable

from torch.utils.flop_counter import FlopCounterMode


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The best of several runs: other load on the machine only ever adds time."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def linear_operations(work: Callable[[], object]) -> int:
    """Count the operations of the matrix products in the work."""
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()

import time
from collections.abc import Callable

import torch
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

    def of_onednn(rows: torch.Size, weight: torch.Size, *_: object, **__: object) -> int:
        return 2 * rows.numel() * weight[0]

    onednn = {torch.ops.mkldnn._linear_pointwise: of_onednn} if torch.backends.mkldnn.is_available() else {}
    with FlopCounterMode(display=False, custom_mapping=onednn) as counter:
        work()
    return counter.get_total_flops()

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from claimbench.support import products

_SHAPES = ((2048, 2048, 2048), (2048, 768, 3072), (2048, 3072, 768))  # a square, and BERT's feed-forward layers


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The best of several runs: other load on the machine only ever adds time."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def in_turns(ways: Mapping[str, Callable[[], Any]]) -> tuple[dict[str, Any], dict[str, float]]:
    """Give each way's result and its best time. They take turns: once, and then again for at least 3 seconds."""
    found, times, until = dict[str, Any](), dict.fromkeys(ways, np.inf), np.inf
    while time.perf_counter() < until:
        for name, work in ways.items():
            started = time.perf_counter()
            found[name] = work()
            times[name] = min(times[name], time.perf_counter() - started)
        until = min(until, time.perf_counter() + 3)
    return found, times


def best_matrix_rate() -> float:
    """Give the operations a second of the fastest float32 product. Its library and shape vary by machine."""
    rates = []
    for rows, inner, columns in _SHAPES:
        left, weight = torch.randn(rows, inner), torch.randn(columns, inner)
        right = weight.T.contiguous()
        ways = (
            partial(torch.mm, left, right),
            partial(products.linear, left, weight),
            partial(np.matmul, left.numpy(), right.numpy()),
        )
        rates += [2 * rows * inner * columns / seconds(way, 20) for way in ways]
    return max(rates)


def linear_operations(work: Callable[[], object]) -> int:
    """Count the operations of the matrix products in the work."""

    def of_onednn(rows: torch.Size, weight: torch.Size, *_: object, **__: object) -> int:
        return 2 * rows.numel() * weight[0]

    onednn = {torch.ops.mkldnn._linear_pointwise: of_onednn} if torch.backends.mkldnn.is_available() else {}
    with FlopCounterMode(display=False, custom_mapping=onednn) as counter:
        work()
    return counter.get_total_flops()

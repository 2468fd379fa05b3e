"""Put the luck of training into the intervals of values that rest on a single training run."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from claimbench.core.claim import Measurement
from claimbench.measures import Value

# A claim's `luck` is 3 standard deviations of the difference between two runs. It is from 11 runs, so t is 2.228.
MARGIN_PER_LUCK = 2.228 / (3 * math.sqrt(2))
_DIFFERENCES = ("gain", "lead")  # how their names start; every other value is a share
_HIGHEST_SHARE = 0.8  # about the highest at which luck is measured. Nearer to 0 or 1, a share has less room to vary


def with_luck(found: Measurement, luck: Mapping[str, float]) -> Measurement:
    """Widen each value's interval by its luck. The noise draws stay, since two runs with one seed share their luck."""

    def widened(name: str, value: Value) -> Value:
        margin, is_share = MARGIN_PER_LUCK * luck[name], not name.startswith(_DIFFERENCES)
        low, high = (
            _end(value.value, end, limit, margin, is_share)
            for end, limit in ((value.low, is_share - 1), (value.high, 1))
        )
        return replace(value, low=low, high=high)

    values = {name: widened(name, value) if name in luck else value for name, value in found.values.items()}
    return replace(found, values=values)


def _end(value: float, end: float, limit: float, margin: float, is_share: bool) -> float:
    """Move an interval's end towards its limit, to the furthest truth from which luck could have given the value."""
    truths = np.linspace(end, limit, 10_001)
    room = np.minimum(1, truths * (1 - truths) / (_HIGHEST_SHARE * (1 - _HIGHEST_SHARE))) if is_share else 1
    return round(float(truths[np.abs(truths - value) <= np.hypot(end - value, margin * room)][-1]), 5)

"""Put the luck of training into the intervals of values that rest on a single training run."""

import math
from collections.abc import Mapping
from dataclasses import replace

from claimbench.core.claim import Measurement
from claimbench.measures import Value

# A claim's `luck` is 3 standard deviations of the difference between two runs. It is from 11 runs, so t is 2.228.
MARGIN_PER_LUCK = 2.228 / (3 * math.sqrt(2))
_DIFFERENCES = ("gain", "lead")  # how their names start; every other value is a share
_HIGHEST_SHARE = 0.8  # about the highest at which luck is measured. Nearer to 0 or 1, a share has less room to vary


def with_luck(found: Measurement, luck: Mapping[str, float]) -> Measurement:
    """Widen each value's interval by its luck. The noise draws stay, since two runs with one seed share their luck."""

    def widened(name: str, value: Value) -> Value:
        is_share = not name.startswith(_DIFFERENCES)
        room = min(1, value.value * (1 - value.value) / (_HIGHEST_SHARE * (1 - _HIGHEST_SHARE))) if is_share else 1
        margin, least = MARGIN_PER_LUCK * luck[name] * room, 0.0 if is_share else -1.0
        low = value.value - math.hypot(value.value - value.low, margin)
        high = value.value + math.hypot(value.high - value.value, margin)
        return replace(value, low=round(max(low, least), 5), high=round(min(high, 1.0), 5))

    values = {name: widened(name, value) if name in luck else value for name, value in found.values.items()}
    return replace(found, values=values)

"""From a score for each item to a value with its interval."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from claimbench.core.claim import Measurement
from claimbench.measures import Value

_SMALL = 0.01  # below it, a value's five decimals would say too little


def mean_of(scores: ArrayLike, units: Sequence[str], is_share: bool | None = None) -> Value:
    """Give the mean score with its 95% interval. Items of one unit, such as a lemma, may go right or wrong together.

    By default, scores that are all 0, 0.5 or 1 are a share, whose interval allows for errors that the sample lacks.
    """
    from claimbench.analysis import estimate  # scipy is slow to import

    scores = np.asarray(scores, float)
    every, largest = np.ones(len(scores), bool), float(np.abs(scores).max())
    if np.isin(scores, (0, 0.5, 1)).all() if is_share is None else is_share:
        return estimate.proportion(scores, every, units).interval()
    if not 0 < largest < _SMALL:
        return estimate.mean(scores, every, units).interval()
    scale = 10.0 ** math.floor(math.log10(largest))
    found = estimate.mean(scores / scale, every, units).interval()
    return Value(found.value * scale, found.low * scale, found.high * scale, tuple(d * scale for d in found.noise))


def measurement(name: str, scores: ArrayLike, units: Sequence[str], is_share: bool | None = None) -> Measurement:
    """Give a measurement whose one value, `name`, is the mean of the scores."""
    if len(set(units)) > 1:
        return Measurement({name: mean_of(scores, units, is_share)})
    mean = float(np.asarray(scores, float).mean())
    return Measurement({name: Value(mean, mean, mean)}, doubt="one item or group gives no interval")

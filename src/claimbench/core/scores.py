"""From a score for each item to a value with its interval."""

import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from claimbench.core.claim import Measurement
from claimbench.files import item_id
from claimbench.measures import Items, Value

_SMALL = 0.01  # below it, a value's five decimals would say too little
_SENTENCE = re.compile(r"(\S+\s+){4}\S|\s.*[.!?]$|[。！？]|.{70}")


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


def items_of(
    value: str, scores: ArrayLike, ids: Sequence[str], groups: Sequence[str] = (), decimals: int | None = None
) -> Items:
    """Keep each item's score, on the scale of the value of this name. NaN stands for an item that was not scored."""
    numbers = np.asarray(scores, float)
    numbers = numbers if decimals is None else numbers.round(decimals)
    kept = np.flatnonzero(np.isfinite(numbers)).tolist()
    # The record holds no sentence, whatever the user has grouped by.
    names = {group: f"group {item_id(group)}" if _SENTENCE.search(group) else group for group in set(groups)}
    return Items(
        value,
        tuple(ids[at] for at in kept),
        tuple(float(f"{score:.6g}") + 0.0 for score in numbers[kept].tolist()),
        tuple(names[groups[at]] for at in kept) if any(names) else (),
    )


def measurement(
    name: str, scores: ArrayLike, units: Sequence[str], is_share: bool | None = None, ids: Sequence[str] = ()
) -> Measurement:
    """Give a measurement whose one value, `name`, is the mean of the scores. With `ids` it keeps the scores too."""
    items = items_of(name, scores, ids, () if list(units) == list(ids) else units) if ids else None
    if len(set(units)) > 1:
        return Measurement({name: mean_of(scores, units, is_share)}, items=items)
    mean = float(np.asarray(scores, float).mean())
    return Measurement({name: Value(mean, mean, mean)}, doubt="one item or group gives no interval", items=items)

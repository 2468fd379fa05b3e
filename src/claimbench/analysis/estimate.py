"""Statistics with jackknife intervals (docs/reference/method.md)."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit, stdtrit

from claimbench.measures import Value, least_value

DRAWS = 32
# From simulations: with it, 16 log-normal scores with a sigma of 1.5 are covered in 92% (tests/test_coverage.py).
_SKEW_ALLOWANCE = 2.5
_SMALL = 0.01  # below it, a value's five decimals would say too little


@dataclass(frozen=True)
class Estimate:
    value: float
    shifts: dict[str, float]  # unit (a lemma, a sentence, a split) -> how far the value moves without it
    degrees_of_freedom: float
    trials: float | None = None  # for a proportion: the effective number of units

    def __sub__(self, other: "Estimate") -> "Estimate":
        return combine(np.subtract, self, other)

    def __truediv__(self, other: "Estimate") -> "Estimate":
        return combine(np.divide, self, other)

    def interval(self) -> Value:
        shifts = np.fromiter(self.shifts.values(), float) * stdtrit(max(self.degrees_of_freedom, 1), 0.975)
        margin = float(np.linalg.norm(shifts))
        low, high = self.value - margin, self.value + margin
        if self.trials:
            if 1e-6 < self.value < 1 - 1e-6:  # errors are rare near 1, so the interval is lopsided there
                low, high = expit(logit(self.value) + np.array([-margin, margin]) / (self.value * (1 - self.value)))
            # The rule of three: a share 3/n of units can be unlike all n that were seen, and be all wrong or all right.
            unseen = min(1, 3 / self.trials)
            low = max(0, min(low, self.value * (1 - unseen)))
            high = min(1, max(high, self.value + (1 - self.value) * unseen))
        noise = tuple(round(float(draw), 4) + 0.0 for draw in shifts @ _signs(list(self.shifts)))
        return Value(round(float(self.value), 5), round(float(low), 5), round(float(high), 5), noise)

    def positive_interval(self) -> Value:
        """Give the interval on the logarithmic scale, for a mean of positive scores that a few large ones dominate."""
        plain = self.interval()
        if self.value <= 0:
            return plain
        factor = float(np.exp(plain.margin / self.value))
        # A sample that missed the large scores has a small spread too, so allow for one more like its largest.
        with_another = self.value - min(self.shifts.values(), default=0.0)
        return replace(plain, low=round(self.value / factor, 5), high=round(with_another * factor, 5))

    def skewed_interval(self) -> Value:
        """Give the interval of a mean of scores without bounds. It reaches further on the side of their long tail.

        A sample that has missed the rare large scores has a small spread too, so Student's interval falls short there.
        """
        plain, shifts = self.interval(), np.fromiter(self.shifts.values(), float)
        skew = -float((shifts**3).sum() / np.linalg.norm(shifts) ** 3) if plain.margin else 0.0
        reach = round(self.value + math.copysign(plain.margin * math.exp(_SKEW_ALLOWANCE * abs(skew)), skew), 5)
        return replace(plain, low=min(plain.low, reach), high=max(plain.high, reach))


def _signs(units: Sequence[str]) -> np.ndarray:
    seeds = b"".join(hashlib.blake2b(unit.encode(), digest_size=DRAWS // 8).digest() for unit in units)
    return np.unpackbits(np.frombuffer(seeds, np.uint8)).reshape(len(units), DRAWS) * 2.0 - 1


def jackknife(value: float, units: Sequence[str], without: np.ndarray) -> dict[str, float]:
    scaled = (without - value) * np.sqrt((len(units) - 1) / len(units))
    return dict(zip(units, scaled.tolist(), strict=True))


def over_fits(value: float, units: Sequence[str], by_fit: np.ndarray, is_whole: bool = False) -> dict[str, float]:
    """The shifts of a mean over several fits of the same data.

    Leaving out a unit refits nothing. Where a fit depends much on its data, the spread between fits stands in for
    that, and `is_whole`: more fits of the same data must not shrink it.
    """
    if len(by_fit) < 2:
        return {}
    others = (by_fit.sum() - by_fit) / (len(by_fit) - 1)
    return jackknife(value, units, value + (others - value) * (np.sqrt(len(by_fit)) if is_whole else 1))


def combine(formula: Callable[..., Any], *parts: Estimate) -> Estimate:
    """A function of estimates; those that share a unit move together."""
    units = list(dict.fromkeys(unit for part in parts for unit in part.shifts))
    value = float(formula(*(part.value for part in parts)))
    moved = formula(*(part.value + np.array([part.shifts.get(unit, 0.0) for unit in units]) for part in parts))
    return Estimate(
        value, dict(zip(units, (moved - value).tolist(), strict=True)), min(p.degrees_of_freedom for p in parts)
    )


def average(parts: Sequence[Estimate]) -> Estimate:
    return combine(lambda *values: sum(values) / len(values), *parts)


def over_trainings(parts: Sequence[Estimate]) -> Estimate:
    """The mean of one statistic over several training runs, with their luck in its interval."""
    if len(parts) == 1:
        return parts[0]
    found, values = average(parts), np.array([part.value for part in parts])
    # A few runs tell little about their own spread, so this part of the margin has its own Student's t.
    stretch = stdtrit(len(parts) - 1, 0.975) / stdtrit(max(found.degrees_of_freedom, 1), 0.975)
    luck = over_fits(found.value, [f"training {index}" for index in range(len(parts))], values)
    shifts = found.shifts | {name: shift * float(stretch) for name, shift in luck.items()}
    return replace(found, shifts=shifts, trials=parts[0].trials)


def mean(
    scores: np.ndarray, counted: np.ndarray, units: Sequence[str], seed: int = 0, whole_spread: bool = False
) -> Estimate:
    """The mean over splits of each split's mean score on its counted rows; both arrays are (splits, rows).

    `counted` may hold weights in place of truth values.

    Splits of one data set share their rows, so most of the error comes from leaving out a unit everywhere at once.
    """
    counted = np.atleast_2d(counted)
    rows, splits = counted.any(axis=0), counted.any(axis=1)
    scores, counted = np.atleast_2d(scores)[splits][:, rows], counted[splits][:, rows]
    names, member = np.unique(np.asarray(units)[rows], return_inverse=True)
    sums = np.stack([np.bincount(member, row) for row in np.where(counted, scores * counted, 0)])
    counts = np.stack([np.bincount(member, row) for row in counted])
    total, size = sums.sum(axis=1, keepdims=True), counts.sum(axis=1, keepdims=True)
    by_split = (total / size)[:, 0]
    value = float(by_split.mean())

    left = size - counts
    without = ((total - sums) / np.where(left > 0, left, np.inf)).sum(axis=0) / np.maximum((left > 0).sum(axis=0), 1)
    shifts = jackknife(value, names.tolist(), without)
    fits = [f"split {index} of seed {seed}" for index in range(len(by_split))]
    shifts |= over_fits(value, fits, by_split, whole_spread)
    # A few frequent lemmas leave fewer degrees of freedom than there are lemmas (Kish's effective number).
    share = (counts / size).mean(axis=0)
    return Estimate(value, shifts, float(1 / (share**2).sum() - 1))


def proportion(scores: np.ndarray, counted: np.ndarray, units: Sequence[str], seed: int = 0) -> Estimate:
    found = mean(scores, counted, units, seed)
    return replace(found, trials=found.degrees_of_freedom + 1)


def of_scores(scores: np.ndarray, units: Sequence[str], is_share: bool | None, weights: Any = 1) -> Value:
    """Give the mean of one score for each item, with the interval for their kind (docs/reference/method.md)."""
    is_share = True if is_share is None and scores.dtype == bool else is_share
    scores, count = scores.astype(float), len(set(units))
    counted = np.broadcast_to(np.asarray(weights, float), scores.shape)
    if count == 1:
        return Value(only := float(np.average(scores, weights=counted)), only, only)
    if is_share or (is_share is None and np.isin(scores, (0, 0.5, 1)).all()):
        found = proportion(scores, counted, units)
        trials = found.degrees_of_freedom + 1
        if count < len(units):  # groups may be few, and for few the rule of three overstates its exact bound
            found = replace(found, trials=3 / (1 - 0.05 ** (1 / trials)))
        if is_share:
            return found.interval()
        # They may be differences, of which the next could be -1.
        plain = replace(found, trials=None).interval()
        return replace(
            share := found.interval(),
            low=min(share.low, plain.low, round(found.value - min(1, 3 / (found.trials or 3)), 5)),
        )
    largest = float(np.abs(scores).max())
    scale = 10.0 ** math.floor(math.log10(largest)) if 0 < largest < _SMALL else 1
    value = mean(scores / scale, counted, units).skewed_interval()
    return Value(value.value * scale, value.low * scale, value.high * scale, tuple(d * scale for d in value.noise))


def lead(first: Estimate, *others: Estimate) -> Value:
    """How far the first is ahead of the best of the others."""
    return least([first - other for other in others])


def least(parts: Sequence[Estimate]) -> Value:
    """The smallest of several: above a threshold only if all are, below it if any is."""
    return least_value([part.interval() for part in parts])


def intervals(**estimates: Estimate) -> dict[str, Value]:
    return {name: each.interval() for name, each in estimates.items()}

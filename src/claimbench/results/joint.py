"""One value, with its interval, for several cases: an answer's key number (docs/reference/method.md)."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import NormalDist, fmean
from typing import NamedTuple

from claimbench.measures import DRAWS_ALLOWANCE, JUDGED, Case, Check, Value, Verdict, worst
from claimbench.results.answer import LEVEL
from claimbench.support.sequences import grouped


def joint_mean(values: Sequence[Value]) -> Value:
    """Give the mean of values that may share their sentences, and so err together."""
    centre, (below, above) = fmean(each.value for each in values), joint_arms(values)
    value, low, high = (round(each, 5) + 0.0 for each in (centre, centre - below, centre + above))
    return Value(value, low, high)


def joint_arms(values: Sequence[Value]) -> tuple[float, float]:
    """Give how far the interval of the values' mean reaches below it and above it.

    The noise draws show how much of the cases' margins is left in their mean. What a case has beyond its draws on both
    sides, such as a training's luck, stays whole. A lopsided interval evens out faster than it narrows, at rates that
    tests/test_coverage.py checks. The allowance for unseen errors counts only if all cases are near a limit.
    """
    sizes, left = [root_mean_square(each.noise or [0]) for each in values], 1.0
    if len({len(each.noise) for each in values}) == 1 and any(sizes):
        draws = [*map(fmean, zip(*(each.noise for each in values), strict=True))]
        left = min(1, DRAWS_ALLOWANCE * root_mean_square(draws) / fmean(sizes))

    def arm(each: Value, size: float, own: float) -> float:
        margin = min(size, each.margin)
        on_both_sides = max(0, min(each.value - each.low, each.high - each.value) - margin)
        longer, shorter = min(2 * margin, max(0, own - margin - on_both_sides)), max(0, margin - own)
        return left * margin + on_both_sides + left**1.5 * longer - left**2 * shorter

    def reach(side: int) -> float:
        own = [each.high - each.value if side > 0 else each.value - each.low for each in values]
        nearest = min(side * each.value + left**2 * length for each, length in zip(values, own, strict=True))
        return max(fmean(map(arm, values, sizes, own)), nearest - side * fmean(each.value for each in values))

    return reach(-1), reach(1)


def root_mean_square(draws: Iterable[float]) -> float:
    return math.sqrt(fmean(draw * draw for draw in draws))


def slack(case: Case) -> float:
    """Give how far inside its thresholds a case lies. It is negative outside them."""
    distances = [math.inf]
    for check in case.checks:
        if measured := case.values.get(check.name):
            distances += [] if check.at_least is None else [measured.value - check.at_least]
            distances += [] if check.at_most is None else [check.at_most - measured.value]
    return min(distances)


def best_layer(cases: Sequence[Case], tries: int) -> Case:
    """Give one case for several that differ in their layer, of which one is enough for the claim.

    Its intervals are widened for the number of `tries` (Bonferroni), and it fails only if every layer does.
    """

    def corrected(case: Case) -> Case:
        values = {name: widened(value, tries) for name, value in case.values.items()}
        verdict = worst(check.verdict(values[check.name]) for check in case.checks) if case.checks else case.verdict
        # A verdict that its checks do not explain rests on a doubt, which stands.
        return replace(case, values=values, verdict=case.verdict if case.verdict is Verdict.INCONCLUSIVE else verdict)

    judged = [corrected(case) for case in cases if case.verdict in JUDGED]
    return min(judged, key=lambda case: (JUDGED.index(case.verdict), -slack(case))) if judged else cases[0]


def widened(value: Value, tries: int) -> Value:
    """Give the interval that allows for this number of tries (Bonferroni's correction)."""
    factor = NormalDist().inv_cdf(LEVEL / 2 / tries) / NormalDist().inv_cdf(LEVEL / 2)
    low, high = (round(value.value + factor * (end - value.value), 5) for end in (value.low, value.high))
    return Value(value.value, low, high, tuple(factor * draw for draw in value.noise))


class Part(NamedTuple):
    """A finding's key number on one data set and role."""

    dataset: str
    role: str | None
    layers: list[int]
    value: float
    low: float
    high: float
    paper: float | None

    @property
    def mean(self) -> Value:
        return Value(self.value, self.low, self.high)


class KeyNumber(NamedTuple):
    """The first value that a claim checks, in the cases that want it on the same side of a threshold."""

    name: str | None
    mean: Value | None
    parts: list[Part]
    wanted: dict[Check, int]  # each threshold's number of cases, the commonest first
    paper: float | None

    @classmethod
    def of(cls, judged: Sequence[Case], with_paper: bool) -> "KeyNumber":
        firsts = [(case, check) for case in judged if (check := _first_check(case)).name in case.values]
        if not firsts:
            return cls(None, None, [], {}, None)
        wanted = dict(Counter(check for _, check in firsts).most_common())
        commonest = next(iter(wanted))
        name, alike = commonest.name, [case for case, check in firsts if check.side == commonest.side]

        def paper(cases: Sequence[Case]) -> float | None:
            """A paper's figure is for a case's first value."""
            figures = [case.paper for case in cases if case.paper is not None and next(iter(case.values)) == name]
            return round(fmean(figures), 5) if with_paper and len(figures) == len(cases) else None

        by_part = grouped(alike, lambda case: (case.key.dataset, case.key.role))
        parts = []
        for place, own in by_part.items():
            mean = joint_mean([case.values[name] for case in own])
            layers = sorted({case.key.layer for case in own if case.key.layer is not None})
            parts.append(Part(*place, layers, mean.value, mean.low, mean.high, paper(own)))
        stated = {check: count for check, count in wanted.items() if check != Check(check.name)}
        return cls(name, joint_mean([case.values[name] for case in alike]), parts, stated, paper(alike))


def _first_check(case: Case) -> Check:
    return case.checks[0] if case.checks else Check(next(iter(case.values), ""))

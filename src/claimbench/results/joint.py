"""One value, with its interval, for several cases (docs/reference/method.md)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist, fmean

from claimbench.measures import DRAWS_ALLOWANCE, JUDGED, Case, Value, Verdict, worst
from claimbench.results.correction import LEVEL


def joint_mean(values: Sequence[Value]) -> Value:
    """Give the mean of values that may share their sentences, and so err together.

    Their noise draws show how far. What an interval has beyond its draws, such as a floor, is not averaged away.
    """
    centre = fmean(each.value for each in values)
    arms = fmean(each.value - each.low for each in values), fmean(each.high - each.value for each in values)
    apart = together = 0.0
    if len({len(each.noise) for each in values}) == 1 and values[0].noise:
        apart = fmean(_size(each.noise) for each in values)
        together = min(
            apart, DRAWS_ALLOWANCE * _size([*map(fmean, zip(*(each.noise for each in values), strict=True))])
        )
    below, above = (arm - min(arm, apart) * (1 - together / apart) if apart else arm for arm in arms)
    value, low, high = (round(each, 5) + 0.0 for each in (centre, centre - below, centre + above))
    return Value(value, low, high)


def _size(draws: Sequence[float]) -> float:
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

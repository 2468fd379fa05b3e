"""The paired test: how much better some cases are than their counterparts (docs/reference/method.md)."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from claimbench.measures import Case, Check, Items, Value
from claimbench.results.joint import joint_arms, root_mean_square
from claimbench.results.run import ClaimInfo

Pair = tuple[Case, Case]
_NORMAL_MARGIN = 1.96  # standard errors in a 95% margin, at least
_DRAWS = 32


def wanted_ranges(checks: Sequence[Check], claim: ClaimInfo) -> dict[str, Check]:
    """Give one range for each value that has a direction. That of a watched value has an end at 0."""
    wanted = {}
    for name in dict.fromkeys(check.name for check in checks):
        floors = [check.at_least for check in checks if check.name == name and check.at_least is not None]
        ceilings = [check.at_most for check in checks if check.name == name and check.at_most is not None]
        wanted[name] = Check(name, max(floors, default=None), min(ceilings, default=None))
    for name, better in claim.watch.items():
        wanted.setdefault(name, Check(name, at_least=0) if better == "higher" else Check(name, at_most=0))
    return wanted


def _turn(wanted: Check, number: float) -> tuple[int, float]:
    """Give the sign and the origin under which a higher number is better. In a range, the middle is best."""
    if wanted.at_least is None or wanted.at_most is None:
        return 1 if wanted.at_most is None else -1, 0.0
    middle = (wanted.at_least + wanted.at_most) / 2
    return 1 if number < middle else -1, middle


def merit(wanted: Check, number: float) -> float:
    sign, origin = _turn(wanted, number)
    return sign * (number - origin)


def turned(wanted: Check, value: Value) -> Value:
    """Give the value, its interval and its noise so that higher is better."""
    sign, origin = _turn(wanted, value.value)
    low, high = sorted(sign * (end - origin) for end in (value.low, value.high))
    return Value(merit(wanted, value.value), low, high, tuple(sign * draw for draw in value.noise))


@dataclass(frozen=True)
class Gain:
    """The mean merit of the second cases, less that of the first."""

    value: float
    errors: tuple[float, float]  # standard errors, downwards and upwards
    degrees_of_freedom: float
    unseen: tuple[float, float]  # how far errors that the sample lacks could reach at 95%, by the rule of three

    def interval(self, level: float, with_unseen: bool = False) -> Value:
        """Give the interval that misses the truth on each side with this probability."""
        from scipy.special import stdtrit  # the gate needs it only if something has moved

        stretch, more = float(stdtrit(self.degrees_of_freedom, 1 - level)), -math.log(level) / 3 if with_unseen else 0
        below, above = (
            math.hypot(stretch * own, more * far) for own, far in zip(self.errors, self.unseen, strict=True)
        )
        return Value(self.value, self.value - below, self.value + above)


def gain(pairs: Sequence[Pair], wanted: Check, *, by_item: bool = True, is_paired: bool = True) -> Gain:
    """Measure the gain in one value: item by item if all cases have its scores, and else from the noise draws.

    Unless it `is_paired`, each side has luck of its own, and the two sides' intervals count where they are wider.
    """
    before, after = ([turned(wanted, pair[side].values[wanted.name]) for pair in pairs] for side in (0, 1))
    has_items = by_item and all(case.items and case.items.value == wanted.name for pair in pairs for case in pair)
    has_draws = len({len(each.noise) for each in (*before, *after)}) == 1 and bool(before[0].noise)
    by_items = _of_items(pairs, wanted) if has_items else None
    found = by_items or _of_draws(before, after, has_draws)
    if is_paired and (by_items or has_draws):
        return found
    apart = [
        math.hypot(*arms) / _NORMAL_MARGIN for arms in zip(joint_arms(after), joint_arms(before)[::-1], strict=True)
    ]
    return replace(found, errors=(max(found.errors[0], apart[0]), max(found.errors[1], apart[1])))


def _of_draws(before: Sequence[Value], after: Sequence[Value], has_draws: bool) -> Gain:
    def mean_draws(values: Sequence[Value]) -> list[float]:
        return [*map(fmean, zip(*(each.noise for each in values), strict=True))] if has_draws else [0.0]

    draws = mean_draws(before), mean_draws(after)
    error = root_mean_square(b - a for a, b in zip(*draws, strict=True)) / _NORMAL_MARGIN
    # What a mean's interval has beyond its draws is for the errors that the sample lacks.
    (down, up), (second_down, second_up) = (
        [max(0.0, arm - root_mean_square(own)) if has_draws else 0.0 for arm in joint_arms(values)]
        for values, own in zip((before, after), draws, strict=True)
    )
    value = fmean(each.value for each in after) - fmean(each.value for each in before)
    return Gain(value, (error, error), _DRAWS, (max(second_down, up), max(second_up, down)))


def shared_items(first: Items, second: Items) -> tuple[list[int], list[int]]:
    """Give the indexes, on each side, of the items that both have."""
    places = {id_: at for at, id_ in enumerate(first.ids)}
    own = [at for at, id_ in enumerate(second.ids) if id_ in places]
    return [places[second.ids[at]] for at in own], own


def _of_items(pairs: Sequence[Pair], wanted: Check) -> Gain | None:
    """Leave out one unit at a time, in all cases at once. An item's name serves only to pair it and to group it."""
    import numpy as np

    gains, is_share = [], True
    shifts, shares = defaultdict[str, float](float), defaultdict[str, float](float)
    for first, second in pairs:
        assert first.items and second.items
        if not (places := shared_items(first.items, second.items))[0]:
            return None
        scores = [np.array(items.scores)[own] for items, own in zip((first.items, second.items), places, strict=True)]
        values = [case.values[wanted.name].value for case in (first, second)]
        (sign, origin), (second_sign, _) = (_turn(wanted, value) for value in values)
        moves = second_sign * (scores[1] - origin) - sign * (scores[0] - origin)
        weights = np.array(second.items.weights or [1.0] * len(second.items.ids), float)[places[1]]
        weights /= weights.sum()
        # A probe's value is a mean over splits, and so not quite the mean of its items.
        has_all = len(first.items.ids) == len(second.items.ids) == len(moves)
        gains.append(merit(wanted, values[1]) - merit(wanted, values[0]) if has_all else float(weights @ moves))
        is_share = is_share and bool(np.isin(scores, (0, 0.5, 1)).all())

        names, member = np.unique(np.array(second.items.unit_names)[places[1]], return_inverse=True)
        sizes, pulls = np.bincount(member, weights), np.bincount(member, weights * (moves - weights @ moves))
        jackknifed = pulls / (1 - sizes).clip(1e-9) * math.sqrt(1 - 1 / len(names))
        for name, size, shift in zip(names.tolist(), sizes.tolist(), jackknifed.tolist(), strict=True):
            shares[name] += size / len(pairs)
            shifts[name] += shift / len(pairs)
    error, units = math.hypot(*shifts.values()), 1 / math.fsum(share**2 for share in shares.values())
    unseen = min(1, 3 / units) if is_share else 0.0
    return Gain(fmean(gains), (error, error), max(1, units - 1), (unseen, unseen))

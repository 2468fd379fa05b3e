"""Is one model better than another? A paired difference for each claim (docs/reference/method.md)."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from claimbench.errors import InputError
from claimbench.measures import ITEMS_DIGEST, JUDGED, READ_DIGEST, Case, Value
from claimbench.results.correction import LEVEL
from claimbench.results.differences import differences
from claimbench.results.findings import Finding
from claimbench.results.joint import joint_arms, root_mean_square
from claimbench.results.main_cases import main_layers
from claimbench.results.record import Record

_NORMAL_MARGIN = 1.96  # standard errors in a 95% margin, at least
_DRAWS = 32


@dataclass(frozen=True)
class Difference:
    """One claim's value in a first model against a second, on the main cases that both have."""

    claim: str
    scope: str
    measure: str
    first: float
    second: float
    lead: Value  # how much further the first lies on the claim's side, with its corrected interval
    cases: int

    @property
    def name(self) -> str:
        return f"{self.claim} ({self.scope})" if self.scope else self.claim

    @property
    def verdict(self) -> Literal["better", "worse", "cannot tell"]:
        """What the first model is, beside the second."""
        return "better" if self.lead.low > 0 else "worse" if self.lead.high < 0 else "cannot tell"


class _Cases(NamedTuple):
    """A finding's cases, turned so that higher is better. Each array has a row for each."""

    measure: str
    places: dict[object, int]  # what makes a case the same in another model -> its row
    values: np.ndarray
    merits: np.ndarray
    noise: np.ndarray
    arms: np.ndarray  # of the interval, down and up
    is_paired: bool

    def allowance(self, rows: Sequence[int]) -> np.ndarray:
        return self.joint_arms(rows) - root_mean_square(self.noise[rows].mean(axis=0))

    def joint_arms(self, rows: Sequence[int]) -> np.ndarray:
        """Give how far the interval of these cases' mean merit reaches below it and above it."""
        parts = zip(self.merits[rows], self.arms[rows], self.noise[rows], strict=True)
        return np.array(
            joint_arms([Value(at, at - below, at + above, tuple(own)) for at, (below, above), own in parts])
        )


class Contender:
    """One model of a record, ready to be compared."""

    def __init__(self, record: Record, model: str) -> None:
        self.record, self.model = record, model
        own = (each for each in record.findings if each.model == model and each.wanted)
        self.answers = {
            (each.claim, each.scope): _cases(record, each) for each in own if not record.run.claim(each.claim).qualifies
        }


def _cases(record: Record, found: Finding) -> _Cases:
    about, name = record.run.claim(found.claim), str(found.measure)
    cases = [case for case in found.cases if case.verdict in JUDGED and case.checks and case.checks[0].name == name]
    layers = main_layers(record.run, found.cases[0].key)

    def place(case: Case) -> object:
        """The middle layer of one model is set against the middle layer of the other."""
        key, check = case.key, case.checks[0]
        depth = (
            None if about.at_any_layer else (layers.index(key.layer), len(layers)) if key.layer in layers else key.layer
        )
        side = check.at_least is None, check.at_most is None
        items = case.details.get(ITEMS_DIGEST), case.details.get(READ_DIGEST)
        return key.dataset, key.role, depth, key.variant, name, side, about.version, items

    rows = [_turned(case, case.values[name]) for case in cases]
    has_noise = all(len(case.values[name].noise) == _DRAWS for case in cases)
    noise = np.array([draws if has_noise else [0.0] * _DRAWS for _, draws, _ in rows])
    values, merits = np.array([case.values[name].value for case in cases]), np.array([row[0] for row in rows])
    measure = about.measure if about.measure and found.is_main else name
    # Two models' trainings have no luck in common.
    is_paired = has_noise and not about.trained
    places = {place(case): row for row, case in enumerate(cases)}
    return _Cases(measure, places, values, merits, noise, np.array([row[2] for row in rows]), is_paired)


def _turned(case: Case, value: Value) -> tuple[float, list[float], tuple[float, float]]:
    """Give the value, its noise and its interval's arms so that higher is better. In a range, the middle is best."""
    low, high = case.checks[0].at_least, case.checks[0].at_most
    middle = 0.0 if low is None or high is None else (low + high) / 2
    sign = 1 if high is None or (low is not None and value.value < middle) else -1
    arms = value.value - value.low, value.high - value.value
    return sign * (value.value - middle), [sign * draw for draw in value.noise], arms if sign > 0 else arms[::-1]


def between(first: Contender, second: Contender) -> list[Difference]:
    """Compare the claims that both have judged. The chance of any false difference among them is 5% at most."""
    shared = {}
    for answer, one in first.answers.items():
        if (other := second.answers.get(answer)) and (places := [each for each in one.places if each in other.places]):
            shared[answer] = one, [one.places[each] for each in places], other, [other.places[each] for each in places]
    same_seed = first.record.run.seed == second.record.run.seed
    return [_difference(*answer, *sides, len(shared), same_seed) for answer, sides in shared.items()]


@functools.cache
def _stretch(claims: int) -> float:
    """Give the factor from a 95% margin that is estimated from the draws to one for so many claims (Bonferroni)."""
    from scipy.special import stdtrit

    return float(stdtrit(_DRAWS, 1 - LEVEL / 2 / claims)) / _NORMAL_MARGIN


def _difference(
    claim: str,
    scope: str,
    one: _Cases,
    own: Sequence[int],
    other: _Cases,
    theirs: Sequence[int],
    claims: int,
    same_seed: bool,
) -> Difference:
    lead = float((one.merits[own] - other.merits[theirs]).mean())
    spread = np.full(2, root_mean_square((one.noise[own] - other.noise[theirs]).mean(axis=0)))
    if not (one.is_paired and other.is_paired and same_seed):
        spread = np.maximum(spread, np.hypot(one.joint_arms(own), other.joint_arms(theirs)[::-1]))
    # What a mean's interval has beyond its draws is for errors that the sample lacks, by the rule of three.
    unseen = np.maximum(one.allowance(own), other.allowance(theirs)[::-1]).clip(0)
    below, above = np.hypot(_stretch(claims) * spread, unseen * math.log(2 * claims / LEVEL) / 3).tolist()
    means = float(one.values[own].mean()), float(other.values[theirs].mean())
    lead, low, high = (float(f"{each:.5g}") + 0.0 for each in (lead, lead - below, lead + above))
    return Difference(claim, scope, one.measure, *means, Value(lead, low, high), len(own))


def judged_models(record: Record) -> list[str]:
    return list(dict.fromkeys(each.model for each in record.findings if each.is_judged))


def choose(records: Sequence[Record], names: Sequence[str]) -> tuple[Contender, Contender]:
    """Find the two models: both in one record, or one in each of two. Names are needed only where there is a choice."""
    if len(records) == 2 and (found := differences(*records)):
        raise InputError(f"the runs cannot be compared: {'; '.join(found)}")
    choices = [judged_models(record) for record in (records[0], records[-1])]
    if not names and len(records) == 1 and len(choices[0]) == 2:
        names = choices[0]
    elif not names and len(records) == 2 and [*map(len, choices)] == [1, 1]:
        names = [own[0] for own in choices]
    elif len(names) == 1 and len(records) == 2:
        names = [*names] * 2
    every = ", ".join(dict.fromkeys([*choices[0], *choices[1]])) or "none"
    if len(names) != 2:
        raise InputError(f"name the two models to compare. Those with a judged case are: {every}")
    for name, own in zip(names, choices, strict=True):
        if name not in own:
            raise InputError(f"{name} has no judged case in its record. These have: {', '.join(own) or 'none'}")
    first, second = Contender(records[0], names[0]), Contender(records[-1], names[1])
    if not between(first, second):
        raise InputError(f"{names[0]} and {names[1]} have no judged case in common")
    return first, second

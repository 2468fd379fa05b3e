"""Each claim across runs or checkpoints, averaged only over cases that can be compared (docs/training.md)."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from claimbench.measures import SCORED, Case, Key, Verdict
from claimbench.results import matching
from claimbench.results.pairing import Pairing, unlike
from claimbench.results.record import Record
from claimbench.support.sequences import grouped, natural

_VERSION = re.compile(r"(\bv|\d\.)\d+$")  # v2 and 1.3 name releases, and count no steps


@dataclass(frozen=True, eq=False)
class Point:
    step: str  # a run's name or, across checkpoints, the model's
    model: str
    verdicts: Counter[Verdict]  # of all the claim's cases
    measured: int  # cases that have the value
    values: tuple[float, ...]  # of the cases that every point of this stretch shares
    stretch: int  # points can be compared only within one stretch
    keys: tuple[Key, ...] = ()  # of those cases, in the order of the values


@dataclass(frozen=True)
class Trend:
    claim: str
    value: str
    model: str | None  # None when the points may have different models
    points: tuple[Point, ...]
    thresholds: tuple[float, ...] = ()  # that its cases have for the value


@dataclass(frozen=True)
class History:
    across: str  # "run" or "checkpoint"
    steps: tuple[str, ...]
    trends: tuple[Trend, ...]
    notes: tuple[str, ...]

    @property
    def numbers(self) -> list[int] | None:
        """The training steps, if the names differ only in one number, as checkpoint-500 and checkpoint-1000 do."""
        parts = [natural(step) for step in self.steps]
        if len(set(map(len, parts))) != 1 or all(_VERSION.search(step) for step in self.steps):
            return None
        differing = [column for column in zip(*parts, strict=True) if len(set(column)) > 1]
        numbers = [each for column in differing for each in column if isinstance(each, int)]
        return numbers if len(differing) == 1 and len(set(numbers)) == len(self.steps) else None


class _Stop(NamedTuple):
    """One model's cases of one claim in one run."""

    step: str
    model: str
    record: Record
    cases: list[Case]


def follow(runs: Mapping[str, Record], claims: Sequence[str] = (), models: Sequence[str] = ()) -> History:
    """Follow the claims across the named runs in their order or, given only one, across its models."""
    checkpoints = len(runs) == 1
    stops: dict[str, list[_Stop]] = defaultdict(list)
    for name, record in runs.items():
        of_claims = (case for case in record.cases if not claims or case.key.claim in claims)
        groups = grouped((c for c in of_claims if not models or c.key.model in models), lambda case: case.key[:2])
        for claim, model in sorted(groups, key=lambda group: natural(group[1])):
            stops[claim].append(_Stop(model if checkpoints else name, model, record, groups[claim, model]))

    trends, notes = [], []
    for claim in sorted(stops):
        for model_name, line in _lines(stops[claim]):
            names = (_headline(case) for stop in line for case in stop.cases if case.verdict in SCORED)
            for value in dict.fromkeys(filter(None, names)) or [""]:
                trends.append(Trend(claim, value, model_name, tuple(_points(line, value)), _thresholds(line, value)))
    for (before, first), (after, second) in itertools.pairwise(runs.items()):
        notes += [f"From {before} to {after}, {difference}." for difference in _changes(first, second)]
    notes += [f"{name} is incomplete." for name, record in runs.items() if not record.run.complete]
    shown = {point.step for trend in trends for point in trend.points}
    steps = sorted(shown, key=natural) if checkpoints else [name for name in runs if name in shown]
    return History("checkpoint" if checkpoints else "run", tuple(steps), tuple(trends), tuple(notes))


def _lines(stops: list[_Stop]) -> list[tuple[str | None, list[_Stop]]]:
    """Make one line through the steps if each has one model, which may be renamed, and else a line for each model."""
    relevant = {stop.model for stop in stops if any(c.verdict is not Verdict.NOT_APPLICABLE for c in stop.cases)}
    stops = [stop for stop in stops if stop.model in relevant]
    if stops and len({stop.step for stop in stops}) == len(stops):
        return [(None, stops)]
    return [(model, [stop for stop in stops if stop.model == model]) for model in sorted(relevant, key=natural)]


def _thresholds(line: list[_Stop], value: str) -> tuple[float, ...]:
    checks = {check for stop in line for case in stop.cases for check in case.checks if check.name == value}
    return tuple(sorted({bound for check in checks for bound in (check.at_least, check.at_most) if bound is not None}))


def _headline(case: Case) -> str | None:
    """The value that the case's first check is on."""
    names = [check.name for check in case.checks] + list(case.values)
    return next((name for name in names if name in case.values), None)


def _measured(stop: _Stop, value: str) -> dict[Key, Case]:
    """Give the cases that have this value first, by their keys without the model's name."""
    return {
        matching.under_names(case, stop.record.rests_on(case), {stop.model: ""}, {}).key: case
        for case in stop.cases
        if case.verdict in SCORED and _headline(case) == value
    }


def _comparable(first: _Stop, shared: Mapping[Key, Case], stop: _Stop, found: Mapping[Key, Case]) -> dict[Key, Case]:
    """Keep those of the first stop's cases that this stop has measured alike, and on the same items."""
    pairing, both = (
        Pairing(first.record, stop.record),
        ((key, case, found[key]) for key, case in shared.items() if key in found),
    )
    return {
        key: was
        for key, was, now in both
        if not (pairing.mismatch(was, now) or pairing.unscored(was, now) or pairing.unscored(now, was))
    }


def _points(line: list[_Stop], value: str) -> Iterator[Point]:
    measured = [_measured(stop, value) for stop in line]
    shared: list[dict[Key, Case]] = []  # for each stretch, the cases of its first point that all its points have
    stretches, first = [], line[0]
    for stop, found in zip(line, measured, strict=True):
        if found and shared and (kept := _comparable(first, shared[-1], stop, found)):
            shared[-1] = kept
        elif found:
            shared.append(found)
            first = stop
        stretches.append(max(len(shared) - 1, 0))
    for stop, found, stretch in zip(line, measured, stretches, strict=True):
        values = {key: case.values[value].value for key, case in found.items() if key in shared[stretch]}
        verdicts = Counter(case.verdict for case in stop.cases)
        yield Point(stop.step, stop.model, verdicts, len(found), tuple(values.values()), stretch, tuple(values))


def _changes(first: Record, second: Record) -> list[str]:
    pairing, settings = Pairing(first, second), unlike(first.run, second.run, ("seed", "dtype", "device"))
    return [
        *pairing.differences,
        *(f"the {name} is {a}, then {b}" for name, a, b in settings),
        *(f"{claim} was revised" for claim in pairing.revised),
    ]

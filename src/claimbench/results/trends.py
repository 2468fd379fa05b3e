"""Each claim across runs or checkpoints, averaged only over cases that can be compared (docs/gate.md)."""

import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from claimbench.measures import JUDGED, Case, Verdict
from claimbench.results import matching
from claimbench.results.record import Record


@dataclass(frozen=True)
class Point:
    step: str  # a run's name or, across checkpoints, the model's
    model: str
    verdicts: Counter[Verdict]  # of all the claim's cases
    measured: int  # cases that have the value
    values: tuple[float, ...]  # of the cases that every point of this stretch shares
    stretch: int  # points can be compared only within one stretch


@dataclass(frozen=True)
class Trend:
    claim: str
    value: str
    model: str | None  # None when the points may have different models
    points: tuple[Point, ...]


@dataclass(frozen=True)
class History:
    across: str  # "run" or "checkpoint"
    steps: tuple[str, ...]
    trends: tuple[Trend, ...]
    notes: tuple[str, ...]


class _Stop(NamedTuple):
    """One model's cases of one claim in one run."""

    step: str
    model: str
    run: dict[str, Any]
    cases: list[Case]


def natural(name: str) -> list[str | int]:
    """A sort key that puts step-500 before step-1000."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))]


def follow(runs: Mapping[str, Record], claims: Sequence[str] = (), models: Sequence[str] = ()) -> History:
    """Across the named runs in their order or, given only one, across its models."""
    checkpoints = len(runs) == 1
    stops: dict[str, list[_Stop]] = defaultdict(list)
    for name, record in runs.items():
        groups: dict[tuple[str, str], list[Case]] = defaultdict(list)
        for case in record.cases:
            if (not claims or case.key.claim in claims) and (not models or case.key.model in models):
                groups[case.key.claim, case.key.model].append(case)
        for claim, model in sorted(groups, key=lambda group: natural(group[1])):
            stops[claim].append(_Stop(model if checkpoints else name, model, record.run, groups[claim, model]))

    trends, notes = [], []
    for claim in sorted(stops):
        for model_name, line in _lines(stops[claim]):
            names = (_headline(case) for stop in line for case in stop.cases if case.verdict in JUDGED)
            for value in dict.fromkeys(filter(None, names)) or [""]:
                trends.append(Trend(claim, value, model_name, tuple(_points(line, value))))
    for (before, first), (after, second) in itertools.pairwise(runs.items()):
        notes += [f"From {before} to {after}, {difference}." for difference in _changes(first.run, second.run)]
    notes += [f"{name} is incomplete." for name, record in runs.items() if record.run.get("complete") is False]
    shown = {point.step for trend in trends for point in trend.points}
    steps = sorted(shown, key=natural) if checkpoints else [name for name in runs if name in shown]
    return History("checkpoint" if checkpoints else "run", tuple(steps), tuple(trends), tuple(notes))


def _lines(stops: list[_Stop]) -> list[tuple[str | None, list[_Stop]]]:
    """One line through the steps when each has one model, which may be renamed; otherwise a line for each model."""
    relevant = {stop.model for stop in stops if any(c.verdict is not Verdict.NOT_APPLICABLE for c in stop.cases)}
    stops = [stop for stop in stops if stop.model in relevant]
    if stops and len({stop.step for stop in stops}) == len(stops):
        return [(None, stops)]
    return [(model, [stop for stop in stops if stop.model == model]) for model in sorted(relevant, key=natural)]


def _headline(case: Case) -> str | None:
    """The value that the case's first check is on."""
    names = [check.name for check in case.checks] + list(case.values)
    return next((name for name in names if name in case.values), None)


def _measured(stop: _Stop, value: str) -> dict[tuple[object, ...], float]:
    """The values, keyed by all that must be alike before two of them are compared."""
    protocol = stop.run.get("protocol", {})
    study = matching.study_of(stop.cases[0].key.claim, stop.run)
    settings = json.dumps(protocol.get(study) if study else protocol, sort_keys=True)
    digests = {name: dataset.get("digest") for name, dataset in stop.run.get("datasets", {}).items()}
    return {
        (key, digests.get(key.dataset), digests.get(key.variant), settings): case.values[value].value
        for case in stop.cases
        if case.verdict in JUDGED and _headline(case) == value
        for key in [matching.rename(case.key, {stop.model: ""})]
    }


def _points(line: list[_Stop], value: str) -> Iterator[Point]:
    measured = [_measured(stop, value) for stop in line]
    shared: list[set[tuple[object, ...]]] = []  # for each stretch, the cases that all its points have
    stretches = []
    for found in measured:
        if found and shared and shared[-1] & found.keys():
            shared[-1] &= found.keys()
        elif found:
            shared.append(set(found))
        stretches.append(max(len(shared) - 1, 0))
    for stop, found, stretch in zip(line, measured, stretches, strict=True):
        values = tuple(number for case, number in found.items() if case in shared[stretch])
        yield Point(stop.step, stop.model, Counter(case.verdict for case in stop.cases), len(found), values, stretch)


def _changes(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    return matching.differences(first, second) + [
        f"the {name} is {first[name]}, then {second[name]}"
        for name in ("seed", "dtype")
        if name in first and name in second and first[name] != second[name]
    ]

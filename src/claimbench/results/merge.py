"""Several runs as one record (docs/sweep.md)."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from claimbench.errors import InputError
from claimbench.measures import Case, Key, Verdict, order
from claimbench.results import matching
from claimbench.results.record import Record

_UNANSWERED = (Verdict.NOT_RUN, Verdict.ERROR)  # a rerun may replace these; the first says less
_MODEL_IDENTITY = ("weights", "prefix", "objective")


def merge(records: Sequence[Record]) -> Record:
    if not records:
        raise InputError("there are no results to merge")
    for (i, first), (j, second) in itertools.combinations(enumerate(records, 1), 2):
        if found := _mismatches(first.run, second.run):
            raise InputError(f"results {i} and {j} cannot be merged: {'; '.join(found)}")
    cases: dict[Key, Case] = {}
    for record in records:
        for case in record.cases:
            cases[case.key] = _either(cases[case.key], case) if case.key in cases else case

    runs = [record.run for record in records]
    run = _overlay(runs)
    run["models"] = dict(sorted((run.get("models", {}) | _overlay([_loaded(each) for each in runs])).items()))
    for name in ("profile", "device"):
        if name in run:
            run[name] = _listed(each.get(name) for each in runs)
    run["versions"] = {
        package: _listed(each.get("versions", {}).get(package) for each in runs) for package in run.get("versions", {})
    }
    if started := [each["started"] for each in runs if each.get("started")]:
        run["started"] = min(started)
    run["complete"] = all(record.run.get("complete", True) or _made_good(record, cases) for record in records)
    if "filters" in run:
        run["filters"] = _filters([each.get("filters") or {} for each in runs], cases)
    return Record(run, tuple(cases[key] for key in sorted(cases, key=order)))


def _mismatches(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    found = matching.differences(first, second)
    found += [f"{name} is {a}, then {b}" for name, a, b in _unlike(first, second, ("seed", "dtype"))]
    for model, other in _loaded(second).items():
        for name, a, b in _unlike(_loaded(first).get(model, {}), other, _MODEL_IDENTITY):
            found.append(f"model {model} has the {name} {a}, then {b}")
    for claim, other in second.get("claims", {}).items():
        for name, a, b in _unlike(first.get("claims", {}).get(claim, {}), other, ("criterion",)):
            found.append(f"claim {claim} has the {name} {a!r}, then {b!r}")
    return found


def _loaded(run: dict[str, Any]) -> dict[str, Any]:
    """What a run says of a model that it could not get is only a default."""
    return {model: facts for model, facts in run.get("models", {}).items() if facts.get("weights")}


def _unlike(first: dict[str, Any], second: dict[str, Any], names: Sequence[str]) -> list[tuple[str, Any, Any]]:
    pairs = [(name, first.get(name), second.get(name)) for name in names]
    return [(name, a, b) for name, a, b in pairs if a is not None and b is not None and a != b]


def _either(first: Case, second: Case) -> Case:
    for verdict in _UNANSWERED:
        if second.verdict is verdict:
            return first
        if first.verdict is verdict:
            return second
    if (first.verdict, first.values, first.checks) != (second.verdict, second.values, second.checks):
        raise InputError(
            f"the results disagree on {matching.describe(first.key)}: {_brief(first)}, then {_brief(second)}"
        )
    return first


def _brief(case: Case) -> str:
    return ", ".join([case.verdict, *(f"{name} {value.value}" for name, value in case.values.items())])


def _overlay(parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The union of nested mappings. The first entry that says something wins."""
    merged = {}
    for name in dict.fromkeys(itertools.chain(*parts)):
        entries = [part[name] for part in parts if part.get(name) is not None]
        nested = entries and all(isinstance(entry, dict) for entry in entries)
        merged[name] = _overlay(entries) if nested else next(iter(entries), None)
    return merged


def _listed(entries: Iterable[str | None]) -> str:
    return ", ".join(dict.fromkeys(part for entry in entries if entry for part in entry.split(", ")))


def _made_good(interrupted: Record, merged: dict[Key, Case]) -> bool:
    """Whether other runs supplied every case that this one still owed."""
    owed = [case.key for case in interrupted.cases if case.verdict is Verdict.NOT_RUN]
    return bool(owed) and all(merged[key].verdict is not Verdict.NOT_RUN for key in owed)


def _filters(parts: Sequence[dict[str, Any]], cases: dict[Key, Case]) -> dict[str, Any]:
    """Only what every run excluded stays excluded, so the gate excuses no more than it would for the parts."""
    merged: dict[str, Any] = {}
    for name in ("claims", "datasets", "layers", "models"):
        named = [part.get(name) for part in parts]
        if all(each == named[0] for each in named):
            merged[name] = named[0]
        elif all(each and isinstance(each, list) for each in named):
            merged[name] = sorted({entry for each in named for entry in each or ()})
        else:
            merged[name] = None
    left_out = {Key(*key) for part in parts for key in part.get("left_out") or ()}
    return merged | {"left_out": [list(key) for key in sorted(left_out - cases.keys(), key=order)]}

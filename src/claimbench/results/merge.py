"""Several runs as one record (docs/reference/running.md)."""

from collections.abc import Iterable, Sequence
from itertools import chain, combinations
from typing import Any

from claimbench.errors import InputError
from claimbench.measures import Case, Key, Verdict, order
from claimbench.results import matching
from claimbench.results.pairing import Pairing, unlike
from claimbench.results.record import Record
from claimbench.results.run import Filters, ModelInfo, Run

_UNANSWERED = (Verdict.NOT_RUN, Verdict.ERROR)  # a rerun may replace these; the first says less
_MODEL_IDENTITY = ("weights", "prefix", "objective", "dtype", "arguments", "settings")


def merge(records: Sequence[Record]) -> Record:
    if not records:
        raise InputError("there are no results to merge")
    records = _spelt_alike(records)
    for (i, first), (j, second) in combinations(enumerate(records, 1), 2):
        if found := _mismatches(first, second):
            raise InputError(f"results {i} and {j} cannot be merged: {'; '.join(found)}")
    cases: dict[Key, Case] = {}
    for record in records:
        for case in record.cases:
            cases[case.key] = _either(cases[case.key], case) if case.key in cases else case

    complete = all(record.run.complete or _is_completed_by(record, cases) for record in records)
    run = _merged_run([record.run for record in records], cases).but(complete=complete)
    return Record(run, tuple(cases[key] for key in sorted(cases, key=order)))


def _spelt_alike(records: Sequence[Record]) -> list[Record]:
    """Give one folder one name in all records: the name that it first has."""
    done: list[Record] = []
    for record in records:
        names = {
            model: first
            for earlier in reversed(done)
            for first in earlier.run.models
            for model in record.run.models
            if first not in record.run.models and matching.same_place(earlier.run, first, record.run, model)
        }
        done.append(matching.with_models_named(record, names))
    return done


def _merged_run(runs: Sequence[Run], cases: dict[Key, Case]) -> Run:
    merged = Run.model_validate(_overlay([run.plain() for run in runs]))
    loaded = _overlay([{name: model.plain() for name, model in _loaded(run).items()} for run in runs])
    combined = {
        "models": dict(sorted({**merged.models, **loaded}.items())),
        "profile": _listed(run.profile for run in runs),
        "device": _listed(run.device for run in runs),
        "dtype": merged.dtype if len({run.dtype for run in runs} - {None}) < 2 else "auto",
        "dtype_is_auto": any(run.dtype_is_auto for run in runs),
        "versions": {package: _listed(run.versions.get(package) for run in runs) for package in merged.versions},
        "started": min(filter(None, (run.started for run in runs)), default=None),
        "filters": _filters([run.filters for run in runs], cases),
    }
    merged = _with_strictest_tolerances(merged, runs)
    for name, study in merged.studies.items():  # a run lists only the skipped claims that apply to its own models
        if skipped := sorted({claim for run in runs for claim in run.study(name).skipped}):
            merged = merged.but(studies=merged.studies | {name: study.but(skipped=skipped)})
    return merged.but(**{name: content for name, content in combined.items() if name in merged.model_fields_set})


def _with_strictest_tolerances(merged: Run, runs: Sequence[Run]) -> Run:
    """Keep the smallest tolerance that the user gave any of the runs, for the gate on the merged record."""
    for claim, about in merged.claims.items():
        if own := [run.claim(claim).tolerance or 0.0 for run in runs if "tolerance" in run.claim(claim).own]:
            strictest = about.but(tolerance=min(own), own=list(dict.fromkeys([*about.own, "tolerance"])))
            rules = _overlay([{"claims": {claim: {"tolerance": min(own)}}}, merged.own_rules])
            merged = merged.but(claims=merged.claims | {claim: strictest}, own_rules=rules)
    return merged


def _mismatches(first: Record, second: Record) -> list[str]:
    pairing, earlier = Pairing(first, second), {case.key: case for case in first.cases if case.values}
    found = pairing.differences + [
        f"claim {claim} has the version {first.run.claim(claim).version}, then {second.run.claim(claim).version}"
        for claim in pairing.revised
        if claim in first.run.claims
    ]
    shared = (case for case in second.cases if case.values and case.key in earlier and not found)
    found += [
        f"{matching.describe(case.key)} has other items" for case in shared if pairing.mismatch(earlier[case.key], case)
    ]
    # Left to `auto`, each model has its own precision, and float32 is one of them.
    each_its_own = all(run.dtype_is_auto or run.dtype == "float32" for run in (first.run, second.run))
    settings = ("seed",) if each_its_own else ("seed", "dtype")
    found += [f"{name} is {a}, then {b}" for name, a, b in unlike(first.run, second.run, settings)]
    for model in sorted(_loaded(first.run).keys() & _loaded(second.run).keys()):
        for name, a, b in unlike(first.run.model(model), second.run.model(model), _MODEL_IDENTITY):
            found.append(f"model {model} has the {name} {a}, then {b}")
    for claim in sorted(first.run.claims.keys() & second.run.claims.keys()):
        both = first.run.claim(claim), second.run.claim(claim)
        # Our criterion has a version, and may be reworded within it. A user's threshold shows only in the words.
        if any("threshold" in about.own for about in both):
            found += [f"claim {claim} has the {name} {a!r}, then {b!r}" for name, a, b in unlike(*both, ["criterion"])]
    return found


def _loaded(run: Run) -> dict[str, ModelInfo]:
    """What a run says of a model that it could not get is only a default."""
    return {name: model for name, model in run.models.items() if model.weights}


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
    for name in dict.fromkeys(chain(*parts)):
        entries = [part[name] for part in parts if part.get(name) is not None]
        nested = entries and all(isinstance(entry, dict) for entry in entries)
        merged[name] = _overlay(entries) if nested else next(iter(entries), None)
    return merged


def _listed(entries: Iterable[str | None]) -> str:
    return ", ".join(dict.fromkeys(part for entry in entries if entry for part in entry.split(", ")))


def _is_completed_by(interrupted: Record, merged: dict[Key, Case]) -> bool:
    """Whether other runs supplied every case that this one still owed."""
    owed = [case.key for case in interrupted.cases if case.verdict is Verdict.NOT_RUN]
    return bool(owed) and all(merged[key].verdict is not Verdict.NOT_RUN for key in owed)


def _filters(parts: Sequence[Filters], cases: dict[Key, Case]) -> Filters:
    """Keep excluded only what every run excluded, so that the gate excuses no more than it would for the parts."""
    merged: dict[str, Any] = {
        name: _union([getattr(part, name) for part in parts]) for name in ("claims", "datasets", "layers", "models")
    }
    if any("layers_by_model" in part.model_fields_set for part in parts):
        given = [part.layers_by_model or {} for part in parts]
        by_model = {model: _union([each[model] for each in given if model in each]) for model in sorted(chain(*given))}
        merged["layers_by_model"] = by_model if all(given) else None
    if any(part.studies for part in parts):
        merged["studies"] = _union([part.studies for part in parts])
    left_out = {key for part in parts for key in part.left_out}
    return Filters(**merged, left_out=sorted(left_out - cases.keys(), key=order))


def _union(named: Sequence[Any]) -> Any:
    """Join lists. Unless each of them is a list, give None, which selects everything."""
    if all(each == named[0] for each in named):
        return named[0]
    return sorted(set(chain(*named))) if all(each and isinstance(each, list) for each in named) else None

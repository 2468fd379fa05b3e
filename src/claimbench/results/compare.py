"""The gate: what got worse, and what got better, between two records (docs/gate-rules.md)."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from claimbench.errors import InputError
from claimbench.measures import JUDGED, Case, Key, Verdict, order
from claimbench.results import matching
from claimbench.results.decline import CaseRule, Move, rank
from claimbench.results.differences import differences
from claimbench.results.record import Record
from claimbench.results.run import Run


@dataclass(frozen=True)
class Change:
    key: Key  # with the new run's names
    old: Verdict
    new: Verdict | None  # None: the case vanished
    move: Move | None = None
    reason: str | None = None  # why the case is no longer measured


@dataclass(frozen=True)
class Comparison:
    regressions: tuple[Change, ...]  # worst first
    improvements: tuple[Change, ...]
    compared: int  # cases measured in both runs
    notes: tuple[str, ...] = ()
    revised: tuple[str, ...] = ()  # claims of another version, which were not compared
    gated: tuple[Key, ...] = ()  # the cases that could have regressed
    depths: dict[str, int] = field(default_factory=dict)  # each model's last layer


class Fate(Enum):
    """What became of a case of the baseline."""

    REVISED = auto()
    NEVER_JUDGED = auto()
    COMPARED = auto()
    LEFT_OUT = auto()
    SLIPPED_OUT = auto()
    LOST = auto()


def check_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise InputError(f"--tolerance must be a number from 0 up, not {tolerance}")


def check_baseline(baseline: Record) -> None:
    if not baseline.run.complete:
        raise InputError("the baseline is incomplete, so it cannot gate: finish its run, and save it again")


def check_records(old: Record, new: Record) -> None:
    check_baseline(old)
    if found := differences(old, new):
        raise InputError(f"the runs cannot be compared: {'; '.join(found)}. Match the baseline, or save a new one")


class Gate:
    """A baseline, matched to a new run. That run's cases need not be measured yet, so each is judged as it comes."""

    def __init__(self, old: Record, new: Record, tolerance: float | None = None) -> None:
        check_tolerance(tolerance)
        check_records(old, new)
        self._old, self._new, self._tolerance = old, new, tolerance
        self.models, self.datasets = matching.renamed(old, new), matching.renamed_datasets(old, new)
        cases = (
            matching.under_names(case, old.rests_on(case), self.models, self.datasets)
            for case in matching.by_key(old).values()
        )
        self.baseline = {case.key: case for case in cases}
        self._selection = matching.Selection(new)
        self.revised = [
            claim
            for claim in sorted({case.key.claim for case in old.cases} & new.run.claims.keys())
            if old.run.claim(claim).version != new.run.claim(claim).version
        ]

    def rule(self, was: Case, now: Case) -> CaseRule:
        old, new, claim = self._old.run, self._new.run, now.key.claim
        about = new.claims.get(claim, old.claim(claim))
        return CaseRule(now.checks or was.checks, about, self._tolerance, same_seed=old.seed == new.seed)

    def fate(self, was: Case, now: Case | None) -> Fate:
        """Tell what became of a case of the baseline. The first line that fits decides."""
        if was.key.claim in self.revised:
            return Fate.REVISED
        if was.verdict not in JUDGED:
            return Fate.NEVER_JUDGED
        if now is None:
            return Fate.LEFT_OUT if self._selection.leaves_out(was.key, self._old.rests_on(was)) else Fate.LOST
        if now.verdict in JUDGED:
            return Fate.COMPARED
        return Fate.SLIPPED_OUT if self.rule(was, now).slipped_out(was, now) else Fate.LOST

    def regression(self, was: Case, now: Case | None) -> Change | None:
        fate = self.fate(was, now)
        if fate is Fate.LOST:
            return Change(was.key, was.verdict, now.verdict if now else None, reason=now.reason if now else None)
        if now and fate is Fate.COMPARED and (decline := self.rule(was, now).decline(was, now)):
            return Change(was.key, was.verdict, now.verdict, decline.move)
        return None

    def improvement(self, was: Case, now: Case) -> Change | None:
        fate = self.fate(was, now)
        if fate is Fate.NEVER_JUDGED and now.verdict is Verdict.HOLDS:
            return Change(was.key, was.verdict, now.verdict)
        no_worse = fate is Fate.COMPARED and rank(now.verdict) <= rank(was.verdict)
        if no_worse and (gain := self.rule(was, now).decline(now, was)):
            move = gain.move and gain.move._replace(old=gain.move.new, new=gain.move.old)
            return Change(was.key, was.verdict, now.verdict, move)
        return None


def compare(old: Record, new: Record, tolerance: float | None = None) -> Comparison:
    gate, after = Gate(old, new, tolerance), matching.by_key(new)
    regressions, improvements, rules, gated, fates = [], [], [], [], Counter[Fate]()
    for key, was in gate.baseline.items():
        now = after.get(key)
        fates[fate := gate.fate(was, now)] += 1
        if fate in (Fate.COMPARED, Fate.SLIPPED_OUT, Fate.LOST):
            gated.append(key)
        if now and fate is Fate.COMPARED:
            rules.append(gate.rule(was, now))
        if worse := gate.regression(was, now):
            regressions.append(worse)
        elif now and (better := gate.improvement(was, now)):
            improvements.append(better)

    if not fates[Fate.COMPARED] and not any(change.new for change in regressions):
        revised = f"; revised since then: {', '.join(gate.revised)}" if gate.revised else ""
        raise InputError(
            f"the runs have no measured case in common: the baseline has {_scope(old)}; "
            f"the new run has {_scope(new)}{revised}"
        )
    counts = {
        "Baseline cases that the new run's options left out": fates[Fate.LEFT_OUT],
        "Baseline cases that were not run or in error, and so gate nothing": sum(
            case.verdict in (Verdict.NOT_RUN, Verdict.ERROR) for case in old.cases
        ),
        "Cases that the baseline does not have": len(after.keys() - gate.baseline.keys()),
        "Cases without checks, compared by verdict alone": sum(not rule.wanted for rule in rules),
        "Cases trained under another seed, where only a change between holds and fails counts": sum(
            rule.retrained for rule in rules
        ),
        "Cases that stopped applying by no more than noise": fates[Fate.SLIPPED_OUT],
        "Cases in error in the new run": sum(case.verdict is Verdict.ERROR for case in new.cases),
    }
    notes = [f"Revised, not compared: {', '.join(gate.revised)} ({fates[Fate.REVISED]} cases)."] if gate.revised else []
    notes += [f"{was} is compared with {now}." for names in (gate.models, gate.datasets) for was, now in names.items()]
    notes += _model_notes(old.run, new.run, gate.models)
    notes += [f"{what}: {count}." for what, count in counts.items() if count]
    return Comparison(
        tuple(sorted(regressions, key=_worst_first)),
        tuple(sorted(improvements, key=_best_first)),
        fates[Fate.COMPARED],
        (*notes, *_run_notes(old.run, new.run)),
        tuple(gate.revised),
        tuple(gated),
        {name: model.layers for name, model in new.run.models.items() if model.layers},
    )


class Severity(Enum):
    """The kinds of regression, worst first."""

    NOW_FAILS = auto()
    ERROR = auto()
    LOST = auto()
    NOW_INCONCLUSIVE = auto()
    MOVED = auto()

    @classmethod
    def of(cls, change: Change) -> "Severity":
        if change.new is None or change.new not in JUDGED:
            return cls.ERROR if change.new is Verdict.ERROR else cls.LOST
        if rank(change.new) <= rank(change.old):
            return cls.MOVED
        return cls.NOW_FAILS if change.new is Verdict.FAILS else cls.NOW_INCONCLUSIVE


def _size(change: Change) -> float:
    return change.move.size if change.move else 0


def _worst_first(change: Change) -> tuple[Any, ...]:
    return list(Severity).index(Severity.of(change)), -_size(change), order(change.key)


def _best_first(change: Change) -> tuple[Any, ...]:
    return change.new is change.old, -_size(change), order(change.key)


def _scope(record: Record) -> str:
    keys = [case.key for case in record.cases if case.verdict in JUDGED]
    if not keys:
        return "none at all"
    models, datasets = sorted({key.model for key in keys}), sorted({key.dataset for key in keys})
    return f"{len(keys)} for {', '.join(models)} on {', '.join(datasets)}"


def _model_notes(old: Run, new: Run, renamed: Mapping[str, str]) -> list[str]:
    pairs = [(was, now) for was in old.models if (now := renamed.get(was, was)) in new.models]
    return [
        f"The {fact} of {now} was {a!r} and is now {b!r}."
        for was, now in pairs
        for fact in ("objective", "prefix", "arguments")
        if (a := getattr(old.model(was), fact)) != (b := getattr(new.model(now), fact)) and None not in (a, b)
    ]


def _run_notes(old: Run, new: Run) -> list[str]:
    settings = [(name, getattr(old, name), getattr(new, name)) for name in ("profile", "seed", "device", "dtype")]
    notes = [f"The {name} was {a} and is now {b}." for name, a, b in settings if None not in (a, b) and a != b]
    moved = [
        f"{name} {was} to {now}" for name, now in new.versions.items() if (was := old.versions.get(name, now)) != now
    ]
    if own := [claim for claim, about in new.claims.items() if "tolerance" in about.own]:
        notes.append(f"The tolerance is the user's own for: {', '.join(own)}.")
    if moved:
        notes.append(f"Versions changed: {', '.join(moved)}.")
    return notes if new.complete else [*notes, "The new run is incomplete."]

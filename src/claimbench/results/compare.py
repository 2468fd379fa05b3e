"""The gate: what got worse, and what got better, between two records (docs/reference/gate-rules.md)."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any

from claimbench.errors import InputError
from claimbench.measures import ITEMS_DIGEST, JUDGED, Case, Key, Verdict, order, worst
from claimbench.results import matching, renewing
from claimbench.results.decline import CaseRule, Move, rank
from claimbench.results.differences import differences
from claimbench.results.flips import Flips, flips
from claimbench.results.record import Record
from claimbench.results.run import OWN_STUDY, Run


@dataclass(frozen=True)
class Change:
    key: Key  # with the new run's names
    old: Verdict
    new: Verdict | None  # None: the case vanished
    move: Move | None = None
    reason: str | None = None  # why the case is no longer measured
    items: str | None = None  # how many of them flipped, and where


@dataclass(frozen=True)
class Comparison:
    regressions: tuple[Change, ...]  # worst first
    improvements: tuple[Change, ...]
    compared: int  # cases measured in both runs
    notes: tuple[str, ...] = ()
    revised: tuple[str, ...] = ()  # claims of another version, which were not compared
    gated: tuple[Key, ...] = ()  # the cases that could have regressed
    depths: dict[str, int] = field(default_factory=dict)  # each model's last layer
    obstacles: tuple[str, ...] = ()  # why the gate fails, apart from any regression
    flips: tuple[Flips, ...] = field(default=(), repr=False)  # for each case whose items have scores in both runs

    @property
    def passes(self) -> bool:
        """Whether every case of the baseline that the run selects was compared, and none got worse."""
        return not (self.regressions or self.obstacles)


class Fate(Enum):
    """What became of a case of the baseline."""

    REVISED = auto()
    OTHER_ITEMS = auto()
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


def check_records(old: Record, new: Record, path: Path | None = None) -> None:
    check_baseline(old)
    if found := differences(old, new):
        raise InputError(f"the runs cannot be compared: {'; '.join(found)}. {renewing.advice(old, path)}")


class Gate:
    """A baseline, matched to a new run. That run's cases need not be measured yet, so each is judged as it comes."""

    def __init__(self, old: Record, new: Record, tolerance: float | None = None, path: Path | None = None) -> None:
        check_tolerance(tolerance)
        check_records(old, new, path)
        self._old, self._new, self._tolerance = old, new, tolerance
        self.models, self.datasets = matching.renamed(old, new), matching.renamed_datasets(old, new)
        cases = (
            matching.under_names(case, old.rests_on(case), self.models, self.datasets)
            for case in matching.by_key(old).values()
        )
        self._flips: dict[Key, Flips | None] = {}
        self.baseline = {case.key: case for case in cases}
        self._depths = {
            self.models.get(name, name): model.layers for name, model in old.run.models.items() if model.layers
        }
        self._selection = matching.Selection(new, self._depths)
        self.revised = [
            claim
            for claim in sorted({case.key.claim for case in old.cases} & new.run.claims.keys())
            if old.run.claim(claim).version != new.run.claim(claim).version
        ]

    def rule(self, was: Case, now: Case) -> CaseRule:
        old, new, claim = self._old.run, self._new.run, now.key.claim
        about = new.claims.get(claim, old.claim(claim))
        if "tolerance" not in about.own and "tolerance" in old.claim(claim).model_fields_set:
            about = about.model_copy(update={"tolerance": old.claim(claim).tolerance})
        return CaseRule(now.checks or was.checks, about, self._tolerance, same_seed=old.seed == new.seed)

    def _by_the_baseline(self, was: Case, now: Case) -> Case:
        """Judge the new case by the baseline's thresholds, unless the user has given the new run others."""
        is_own = "threshold" in self._new.run.claim(now.key.claim).own
        if is_own or not (was.checks and now.checks) or was.checks == now.checks or now.verdict not in JUDGED:
            return now
        if any(check.name not in now.values for check in (*was.checks, *now.checks)):
            return now
        own, by_baseline = (
            worst(check.verdict(now.values[check.name]) for check in each.checks) for each in (now, was)
        )
        # A verdict that its checks do not explain rests on a doubt, which other thresholds leave standing.
        return replace(now, checks=was.checks, verdict=by_baseline if own is now.verdict else now.verdict)

    def lost_layers(self) -> dict[str, tuple[int, int]]:
        """Give the depths, before and now, of each model that has become shallower."""
        now = {name: self._new.run.model(name).layers for name in self._depths}
        return {name: (was, depth) for name, was in self._depths.items() if (depth := now[name]) and depth < was}

    def selects_lost_layers(self, model: str) -> bool:
        before, now = self.lost_layers()[model]
        return not all(self._selection.leaves_out_layer(model, layer) for layer in range(now + 1, before + 1))

    def missing_data(self, was: Case, now: Case | None) -> set[str]:
        """Name the data sets for want of which a case was lost."""
        run, is_unmeasured = self._new.run, now is None or now.verdict is Verdict.NOT_RUN
        if self._old.study_of(was.key) == OWN_STUDY or not (
            is_unmeasured and run.complete and run.model(was.key.model).weights
        ):
            return set()
        return set(self._old.rests_on(was).datasets) - run.datasets.keys()

    def fate(self, was: Case, now: Case | None) -> Fate:
        """Tell what became of a case of the baseline. The first line that fits decides."""
        if was.verdict not in JUDGED:
            return Fate.NEVER_JUDGED
        if now is None and self._selection.leaves_out(was.key, self._old.rests_on(was), self._old.study_of(was.key)):
            return Fate.LEFT_OUT
        if was.key.claim in self.revised:
            return Fate.REVISED
        if now is None:
            return Fate.LOST
        if now.verdict in JUDGED:
            has_same_items = was.details.get(ITEMS_DIGEST) == now.details.get(ITEMS_DIGEST)
            return Fate.COMPARED if has_same_items else Fate.OTHER_ITEMS
        return Fate.SLIPPED_OUT if self.rule(was, now).slipped_out(was, now) else Fate.LOST

    def regression(self, was: Case, now: Case | None) -> Change | None:
        fate, now = self.fate(was, now), now and self._by_the_baseline(was, now)
        if fate is Fate.LOST:
            return Change(was.key, was.verdict, now.verdict if now else None, reason=now.reason if now else None)
        if not (now and fate is Fate.COMPARED):
            return None
        rule, flipped = self.rule(was, now), self.flips(was, now)
        decline = rule.decline(was, now) or (rule.in_groups(was, now) if flipped and flipped.gatherings else None)
        said = flipped.sentence if flipped and flipped.broke else None
        return Change(was.key, was.verdict, now.verdict, decline.move, items=said) if decline else None

    def flips(self, was: Case, now: Case) -> Flips | None:
        if was.key not in self._flips:
            self._flips[was.key] = flips(was, now)
        return self._flips[was.key]

    def improvement(self, was: Case, now: Case) -> Change | None:
        fate, now = self.fate(was, now), self._by_the_baseline(was, now)
        if fate is Fate.NEVER_JUDGED and now.verdict is Verdict.HOLDS and was.key.claim not in self.revised:
            return Change(was.key, was.verdict, now.verdict)
        no_worse = fate is Fate.COMPARED and rank(now.verdict) <= rank(was.verdict)
        if no_worse and (gain := self.rule(was, now).decline(now, was)):
            move = gain.move and gain.move._replace(old=gain.move.new, new=gain.move.old)
            return Change(was.key, was.verdict, now.verdict, move)
        return None


def compare(old: Record, new: Record, tolerance: float | None = None, path: Path | None = None) -> Comparison:
    """Gate the new record on the old one. `path` is where the old one lies, for the command that renews it."""
    gate, after = Gate(old, new, tolerance, path), matching.by_key(new)
    revised, other_items, missing = Counter[str](), Counter[str](), Counter[str]()
    regressions, improvements, rules, gated, fates = [], [], [], [], Counter[Fate]()
    flipped: list[Flips | None] = []
    for key, was in gate.baseline.items():
        now = after.get(key)
        fates[fate := gate.fate(was, now)] += 1
        if fate in (Fate.COMPARED, Fate.SLIPPED_OUT, Fate.LOST):
            gated.append(key)
        revised.update([key.claim] * (fate is Fate.REVISED))
        other_items.update([key.claim] * (fate is Fate.OTHER_ITEMS))
        missing.update(gate.missing_data(was, now) if fate is Fate.LOST else ())
        if now and fate is Fate.COMPARED:
            rules.append(gate.rule(was, now))
            flipped += [gate.flips(was, now)] if now.items else []
        if worse := gate.regression(was, now):
            regressions.append(worse)
        elif now and (better := gate.improvement(was, now)):
            improvements.append(better)

    shallower = {
        name: f"{name} had {before} layers and now has {now}, so it has lost layers."
        for name, (before, now) in gate.lost_layers().items()
    }
    obstacles = [sentence for name, sentence in shallower.items() if gate.selects_lost_layers(name)]
    if revised or other_items or missing:
        causes = {"Revised": revised, "Scored on other items": other_items, "Data is missing": missing}
        obstacles.append(f"{_not_compared(causes)} {renewing.advice(old, path)}")
    if not (obstacles or fates[Fate.COMPARED] or any(change.new for change in regressions)):
        raise InputError(
            f"the runs have no measured case in common: the baseline has {_scope(old)}; the new run has {_scope(new)}"
        )
    if errors := sum(case.verdict is Verdict.ERROR for case in new.cases):
        obstacles.append(f"Cases in error in the new run: {errors}.")
    if not new.run.complete:
        obstacles.append("The new run is incomplete.")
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
    }
    notes = [sentence for sentence in shallower.values() if sentence not in obstacles]
    notes += [f"{was} is compared with {now}." for names in (gate.models, gate.datasets) for was, now in names.items()]
    notes += _model_notes(old.run, new.run, gate.models)
    if None in flipped:
        notes.append(
            f"The baseline has no items' scores for {flipped.count(None)} cases, so no flips can be shown there."
        )
    notes += [f"{what}: {count}." for what, count in counts.items() if count]
    return Comparison(
        tuple(sorted(regressions, key=_worst_first)),
        tuple(sorted(improvements, key=_best_first)),
        fates[Fate.COMPARED],
        (*notes, *_run_notes(old.run, new.run)),
        tuple(sorted(revised)),
        tuple(gated),
        {name: model.layers for name, model in new.run.models.items() if model.layers},
        tuple(obstacles),
        tuple(filter(None, flipped)),
    )


def _not_compared(causes: Mapping[str, Counter[str]]) -> str:
    return " ".join(
        f"{cause}, not compared: {', '.join(sorted(own))} ({own.total()} cases)."
        for cause, own in causes.items()
        if own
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
    if own := [claim for claim in new.claims if "tolerance" in (*old.claim(claim).own, *new.claim(claim).own)]:
        notes.append(f"The tolerance is the user's own for: {', '.join(own)}.")
    if moved:
        notes.append(f"Versions changed: {', '.join(moved)}.")
    return notes

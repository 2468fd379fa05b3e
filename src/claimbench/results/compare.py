"""Sum up what got worse, and what got better, between two whole records."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any

from claimbench.errors import InputError
from claimbench.measures import JUDGED, Key, Verdict, order
from claimbench.results import matching, renewing
from claimbench.results.decline import rank
from claimbench.results.flips import Flips
from claimbench.results.gate import Change, Fate, Gate
from claimbench.results.record import Record
from claimbench.results.run import Run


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
        for fact in ("objective", "prefix", "arguments", "settings")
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

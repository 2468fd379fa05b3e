"""Sum up what got worse, and what got better, between two whole records."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from claimbench.errors import InputError
from claimbench.measures import HEADS, LOSS, PERPLEXITY, SCORED, Case, Check, Key, Value, Verdict, order
from claimbench.results import matching, pairing
from claimbench.results.answer import LEVEL
from claimbench.results.decline import log_perplexity_per_bit, rank
from claimbench.results.failures import Flips
from claimbench.results.gain import gain
from claimbench.results.gate import Change, Fate, Gate
from claimbench.results.pairing import unlike
from claimbench.results.record import Record
from claimbench.results.run import Run


class PerplexityChange(NamedTuple):
    key: Key
    before: float
    rise: Value  # as a share of `before`, with its paired 95% interval


@dataclass(frozen=True)
class Comparison:
    regressions: tuple[Change, ...]  # worst first
    improvements: tuple[Change, ...]  # of quality
    compared: int  # cases measured in both runs
    notes: tuple[str, ...] = ()
    revised: tuple[str, ...] = ()  # claims of another version, which were not compared
    gated: tuple[Key, ...] = ()  # the cases that could have regressed
    obstacles: tuple[str, ...] = ()  # why the gate fails, apart from any regression
    flips: tuple[Flips, ...] = field(default=(), repr=False)  # for each case whose items have scores in both runs
    moved: tuple[Change, ...] = ()  # descriptions that moved, and pass
    perplexities: tuple[PerplexityChange, ...] = ()
    before: tuple[tuple[Key, dict[str, float]], ...] = field(default=(), repr=False)  # the baseline's values
    flip_counts: tuple[int, int, int] = (0, 0, 0)  # in the main cases of quality: gone wrong, come right, and all items

    @property
    def passes(self) -> bool:
        """Whether every case of the baseline that the run selects was compared, and none got worse."""
        return not (self.regressions or self.obstacles)


def compare(old: Record, new: Record, tolerance: float | None = None, path: Path | None = None) -> Comparison:
    """Gate the new record on the old one. `path` is where the old one lies, for the command that renews it."""
    gate, after = Gate(old, new, tolerance, path), matching.by_key(new)
    fates = {key: gate.fate(was, after.get(key)) for key, was in gate.baseline.items()}
    compared = {key: after[key] for key, fate in fates.items() if fate is Fate.COMPARED}
    regressions, improvements, moved = _changes(gate, new.run, after, compared)

    shallower = {
        name: f"{name} had {before} layers and now has {now}, so it has lost layers."
        for name, (before, now) in gate.lost_layers().items()
    }
    obstacles = [sentence for name, sentence in shallower.items() if gate.selects_lost_layers(name)]
    if not_compared := _not_compared(gate, after, fates):
        obstacles.append(f"{not_compared} {pairing.how_to_renew(old, path)}")
    if not (obstacles or compared or any(change.new for change in regressions)):
        raise InputError(
            f"the runs have no measured case in common: the baseline has {_scope(old)}; the new run has {_scope(new)}"
        )
    unread, of_heads = _task_heads(old.run, new.run, gate.models, compared)
    obstacles += unread
    if errors := sum(case.verdict is Verdict.ERROR for case in new.cases):
        obstacles.append(f"Cases in error in the new run: {errors}.")
    if not new.run.complete:
        obstacles.append("The new run is incomplete.")

    flips = {key: found for key, now in compared.items() if (found := gate.flips(gate.baseline[key], now))}
    counted = [flips[key] for keys in gate.main_keys for key in keys if key in flips]
    items = sum(len(own.ids) for each in counted if (own := compared[each.key].items))
    notes = [*(sentence for sentence in shallower.values() if sentence not in obstacles), *of_heads]
    return Comparison(
        tuple(sorted(regressions, key=_worst_first)),
        tuple(sorted(improvements, key=_best_first)),
        len(compared),
        (
            *notes,
            *_case_notes(gate, after, fates),
            *_model_notes(old.run, new.run, gate.models),
            *_run_notes(old.run, new.run),
        ),
        tuple(sorted({key.claim for key, fate in fates.items() if fate is Fate.MISMATCHED} & {*gate.pairing.revised})),
        tuple(key for key, fate in fates.items() if fate not in (Fate.NEVER_JUDGED, Fate.LEFT_OUT, Fate.MISMATCHED)),
        tuple(obstacles),
        tuple(flips.values()),
        tuple(sorted(moved, key=_best_first)),
        tuple(_perplexity_change(gate.baseline[key], now) for key, now in compared.items() if now.is_loss),
        tuple((key, {name: each.value for name, each in gate.baseline[key].values.items()}) for key in compared),
        (sum(len(each.broke) for each in counted), sum(each.mended for each in counted), items),
    )


def _changes(
    gate: Gate, run: Run, after: Mapping[Key, Case], compared: Mapping[Key, Case]
) -> tuple[list[Change], list[Change], list[Change]]:
    """Give the regressions, the improvements, and the descriptions that moved."""
    worse = {key: found for key, was in gate.baseline.items() if (found := gate.regression(was, after.get(key)))}
    worse = {change.key: change for change in gate.pooled_regressions(compared)} | worse
    described = (gate.decline(gate.baseline[key], now) for key, now in compared.items() if gate.only_describes(key))
    moved = {change.key: change for change in described if change}
    overturned = gate.overturned(compared, {key.claim for key, change in moved.items() if change.new is Verdict.FAILS})
    worse |= {key: moved.pop(key) for key in overturned & moved.keys()}
    others = (key for key in gate.baseline if key in after and key not in worse and key not in moved)
    better = [found for key in others if (found := gate.improvement(gate.baseline[key], after[key]))]
    of_quality = [change for change in better if run.claim(change.key.claim).kind == "quality"]
    return [*worse.values()], of_quality, [*moved.values(), *(each for each in better if each not in of_quality)]


def _perplexity_change(was: Case, now: Case) -> PerplexityChange:
    found, scale = gain([(was, now)], Check(LOSS, at_least=0)).interval(LEVEL / 2), log_perplexity_per_bit(was)
    rise, low, high = (
        round(math.expm1(min(each * scale, 700)), 6) + 0.0 for each in (found.value, found.low, found.high)
    )
    return PerplexityChange(now.key, was.values[PERPLEXITY].value, Value(rise, low, high))


def _not_compared(gate: Gate, after: Mapping[Key, Case], fates: Mapping[Key, Fate]) -> str:
    causes = defaultdict[str, Counter[str]](Counter)
    for key, fate in fates.items():
        if fate is Fate.MISMATCHED:
            causes[str(gate.mismatch(gate.baseline[key], after.get(key)))][key.claim] += 1
        elif fate is Fate.LOST and (missing := gate.missing_data(gate.baseline[key], after.get(key))):
            causes["Data is missing"].update(missing)
    return " ".join(
        f"{cause}, not compared: {', '.join(sorted(own))} ({own.total()} case{'s' if own.total() > 1 else ''})."
        for cause, own in causes.items()
    )


def _task_heads(
    old: Run, new: Run, renamed: Mapping[str, str], compared: Mapping[Key, Case]
) -> tuple[list[str], list[str]]:
    """Give an obstacle for each task head that has changed unseen, and a note for each that cannot be checked."""
    read = {head for case in compared.values() for head in case.details.get(HEADS, ())}
    obstacles, notes = [], []
    for name, was in ((renamed.get(name, name), was) for name, was in old.models.items()):
        if not (now := new.model(name)).weights or now.task_head in read or "task_head" not in now.model_fields_set:
            continue
        if "task_head" not in was.model_fields_set and now.task_head:
            notes.append(f"The baseline does not record the task head of {name}. A renewed one would check it.")
        elif was.task_head not in (None, now.task_head) and now.ignores_head:
            notes.append(f"The task head of {name} has changed, which --ignore-head excuses.")
        elif was.task_head not in (None, now.task_head):
            obstacles.append(
                f"The task head of {name}, such as its classifier, has changed, and no claim of both runs reads it. "
                "Write a claim that runs this classifier, as in docs/own-claims.md, and put it in the baseline. "
                "Or excuse the change by running with --ignore-head."
            )
    return obstacles, notes


def _case_notes(gate: Gate, after: Mapping[Key, Case], fates: Mapping[Key, Fate]) -> Iterator[str]:
    pairs = [(gate.baseline[key], after[key]) for key, fate in fates.items() if fate is Fate.COMPARED]
    if any(case.is_loss and key.model not in gate.models_with_loss for key, case in after.items()):
        yield "The baseline lacks the loss, so any move of a description counts. A renewed one would add the loss."
    yield from (
        f"{was} is compared with {now}." for names in (gate.models, gate.datasets) for was, now in names.items()
    )
    if lacking := sum(bool(now.items and not was.items) for was, now in pairs):
        yield f"The baseline has no items' scores for {lacking} cases, so no flips can be shown there."
    rules, by_fate = [gate.rule(*pair) for pair in pairs], Counter(fates.values())
    counts = {
        "Baseline cases that the new run's options left out": by_fate[Fate.LEFT_OUT],
        "Baseline cases that were not run or in error, and so gate nothing": sum(
            case.verdict in (Verdict.NOT_RUN, Verdict.ERROR) for case in gate.baseline.values()
        ),
        "Cases that the baseline does not have": sum(
            after[key].verdict in SCORED for key in after.keys() - fates.keys()
        ),
        "Cases without checks, compared by verdict alone": sum(not rule.wanted for rule in rules),
        "Cases trained under another seed or on another device, where only a change from holds to fails counts": sum(
            rule.retrained for rule in rules
        ),
        "Cases that stopped applying by no more than noise": by_fate[Fate.SLIPPED_OUT],
    }
    yield from (f"{what}: {count}." for what, count in counts.items() if count)


class Severity(Enum):
    """The kinds of regression, worst first."""

    NOW_FAILS = auto()
    ERROR = auto()
    LOST = auto()
    NOW_INCONCLUSIVE = auto()
    MOVED = auto()

    @classmethod
    def of(cls, change: Change) -> "Severity":
        if change.new is None or change.reason or change.new not in SCORED:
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
    keys = [case.key for case in record.cases if case.verdict in SCORED]
    if not keys:
        return "none at all"
    models, datasets = sorted({key.model for key in keys}), sorted({key.dataset for key in keys})
    return f"{len(keys)} for {', '.join(models)} on {', '.join(datasets)}"


def _model_notes(old: Run, new: Run, renamed: Mapping[str, str]) -> list[str]:
    pairs = [(was, now) for was in old.models if (now := renamed.get(was, was)) in new.models]
    return [
        f"The {fact} of {now} was {a!r} and is now {b!r}."
        for was, now in pairs
        for fact, a, b in unlike(old.model(was), new.model(now), ("objective", "prefix", "arguments", "settings"))
    ]


def _run_notes(old: Run, new: Run) -> list[str]:
    settings = unlike(old, new, ("profile", "seed", "device", "dtype"))
    notes = [f"The {name} was {a} and is now {b}." for name, a, b in settings]
    moved = [
        f"{name} {was} to {now}" for name, now in new.versions.items() if (was := old.versions.get(name, now)) != now
    ]
    if own := [claim for claim in new.claims if "tolerance" in (*old.claim(claim).own, *new.claim(claim).own)]:
        notes.append(f"The tolerance is the user's own for: {', '.join(own)}.")
    if moved:
        notes.append(f"Versions changed: {', '.join(moved)}.")
    return notes

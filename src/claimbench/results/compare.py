"""The gate: what got worse, and what got better, between two records (docs/gate.md)."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from claimbench.errors import InputError
from claimbench.measures import JUDGED, Case, Check, Key, Value, Verdict, order
from claimbench.results import matching
from claimbench.results.record import Record

DEFAULT_TOLERANCE = 0.02
# Two runs on the same data have a paired margin near 0, which rounding alone would exceed. So a verdict changes
# for the gate only when its value moved by at least this share of the claim's own tolerance.
VERDICT_FLOOR = 0.25
# Under another seed all of hundreds of cases move, and a 95% margin would raise alarms. This is 3 standard errors.
RESEEDED = 1.5


class Move(NamedTuple):
    name: str
    old: Value
    new: Value
    allowed: float  # the largest move that would not have counted

    @property
    def size(self) -> float:
        return abs(self.new.value - self.old.value)


@dataclass(frozen=True)
class Change:
    key: Key  # with the new run's model names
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


def check_comparable(old_run: dict[str, Any], new_run: dict[str, Any]) -> None:
    if found := matching.differences(old_run, new_run):
        raise InputError(f"the runs cannot be compared: {'; '.join(found)}. Match the baseline, or save a new one")


def check_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise InputError(f"--tolerance must be a number from 0 up, not {tolerance}")


def compare(old: Record, new: Record, tolerance: float | None = None) -> Comparison:
    check_tolerance(tolerance)
    check_comparable(old.run, new.run)
    names = matching.renamed(old, new)
    before = {matching.rename(key, names): case for key, case in matching.by_key(old).items()}
    after = matching.by_key(new)
    excluded = matching.filtered_out(old, new)
    claims = old.run.get("claims", {}) | new.run.get("claims", {})
    same_seed = old.run.get("seed") == new.run.get("seed")

    regressions, improvements = [], []
    compared = unchecked = filtered = retrained = borderline = 0
    for key, was in before.items():
        now = after.get(key)
        if was.verdict not in JUDGED:
            if now and now.verdict is Verdict.HOLDS:
                improvements.append(Change(key, was.verdict, now.verdict))
        elif now and now.verdict in JUDGED:
            compared += 1
            rule = _Rule(now.checks or was.checks, claims.get(key.claim, {}), tolerance, same_seed)
            unchecked += not rule.wanted
            retrained += rule.retrained
            if was.verdict is not Verdict.FAILS and (decline := rule.decline(was, now)):
                regressions.append(Change(key, was.verdict, now.verdict, decline.move))
            elif _rank(now.verdict) <= _rank(was.verdict) and (gain := rule.decline(now, was)):
                move = gain.move and gain.move._replace(old=gain.move.new, new=gain.move.old)
                improvements.append(Change(key, was.verdict, now.verdict, move))
        elif now and _slipped_out(was, now, _Rule(now.checks, claims.get(key.claim, {}), tolerance, same_seed)):
            borderline += 1
        elif excluded(key) and not (now and now.verdict is Verdict.ERROR):
            filtered += 1
        elif was.verdict is not Verdict.FAILS:
            lost = Change(key, was.verdict, now.verdict, reason=now.reason) if now else Change(key, was.verdict, None)
            regressions.append(lost)

    if not compared and not any(change.new for change in regressions):
        raise InputError(
            f"the runs have no measured case in common: the baseline has {_scope(old)}; the new run has {_scope(new)}"
        )
    counts = {
        "Baseline cases that the new run's options left out": filtered,
        "Cases that the baseline does not have": len(after.keys() - before.keys()),
        "Cases without checks, compared by verdict alone": unchecked,
        "Cases trained under another seed, where only a change between holds and fails counts": retrained,
        "Cases that stopped applying by no more than noise": borderline,
        "Cases in error in the new run": sum(case.verdict is Verdict.ERROR for case in new.cases),
    }
    notes = [f"{was} is compared with {now}." for was, now in names.items()]
    notes += [f"{what}: {count}." for what, count in counts.items() if count]
    return Comparison(
        tuple(sorted(regressions, key=_worst_first)),
        tuple(sorted(improvements, key=_best_first)),
        compared,
        (*notes, *_run_notes(old.run, new.run)),
    )


class _Decline(NamedTuple):
    move: Move | None  # None when the verdicts alone show it


class _Rule:
    """How one case is judged. An improvement is a decline read backwards."""

    def __init__(self, checks: tuple[Check, ...], claim: dict[str, Any], tolerance: float | None, same_seed: bool):
        own = DEFAULT_TOLERANCE if claim.get("tolerance") is None else claim["tolerance"]
        self.tolerance = own if tolerance is None else tolerance
        self.floor = VERDICT_FLOOR * own
        self.same_seed = same_seed
        # Another seed is another training run, and one run on each side cannot tell its luck from damage.
        self.retrained = not same_seed and bool(claim.get("trained"))
        self.checks = checks
        self.wanted = {
            name: Check(name, at_least=0) if better == "higher" else Check(name, at_most=0)
            for name, better in (claim.get("watch") or {}).items()
        }
        for name in {check.name for check in checks}:
            floors = [check.at_least for check in checks if check.name == name and check.at_least is not None]
            ceilings = [check.at_most for check in checks if check.name == name and check.at_most is not None]
            self.wanted[name] = Check(name, max(floors, default=None), min(ceilings, default=None))

    def decline(self, old: Case, new: Case) -> _Decline | None:
        if self.retrained and (old.verdict, new.verdict) != (Verdict.HOLDS, Verdict.FAILS):
            return None
        shared = [name for name in new.values if name in old.values]
        moves = self.moves(old, new, [name for name in shared if name in self.wanted], self.tolerance)
        if _rank(new.verdict) > _rank(old.verdict):
            deciding = [
                check.name
                for check in self.checks
                if check.name in new.values and _rank(check.verdict(new.values[check.name])) > _rank(old.verdict)
            ]
            # Where no check explains the verdict, any value may have decided it.
            suspects = [name for name in deciding or shared if name in shared]
            moves = self.moves(old, new, suspects, self.floor) or moves
            threshold_moved = old.checks and new.checks and old.checks != new.checks
            if not moves and not threshold_moved and all(old.values[name] == new.values[name] for name in shared):
                return _Decline(None)
            if not moves and not suspects:
                return _Decline(None)
        return _Decline(max(moves, key=lambda move: move.size)) if moves else None

    def moves(self, old: Case, new: Case, names: list[str], least: float) -> list[Move]:
        """The values among `names` that went the wrong way by more than `least` and more than noise."""
        moves = []
        for name in names:
            was, now = old.values[name], new.values[name]
            noise = was.paired_margin(now)
            if not self.same_seed:
                noise = RESEEDED * max(noise, math.hypot(was.margin, now.margin))
            allowed = max(least, noise)
            # Rounded, so that 0.92 to 0.90 is a move of exactly 0.02. Negated, so that NaN never passes.
            if not round(_wrong_way(self.wanted.get(name), was.value, now.value) - allowed, 12) <= 0:
                moves.append(Move(name, was, now, allowed))
        return moves


def _slipped_out(old: Case, new: Case, rule: _Rule) -> bool:
    """Not applicable now, but only because a value that was at the edge of what the claim needs has wobbled."""
    names = [check.name for check in new.checks if check.name in old.values and check.name in new.values]
    return new.verdict is Verdict.NOT_APPLICABLE and bool(names) and not rule.moves(old, new, names, rule.floor)


def _wrong_way(wanted: Check | None, old: float, new: float) -> float:
    if wanted is None:
        return abs(new - old)
    if wanted.at_least is not None and wanted.at_most is not None:
        middle = (wanted.at_least + wanted.at_most) / 2
        return abs(new - middle) - abs(old - middle)
    return old - new if wanted.at_least is not None else new - old


def _rank(verdict: Verdict) -> int:
    return JUDGED.index(verdict)


def _worst_first(change: Change) -> tuple[Any, ...]:
    """Cases that now fail, then lost ones, then ones that became inconclusive, then moves within a verdict."""
    if change.new is None or change.new not in JUDGED:
        group = 1 if change.new is Verdict.ERROR else 2
    elif change.new is Verdict.FAILS:
        group = 0
    else:
        group = 3 if _rank(change.new) > _rank(change.old) else 4
    return group, -change.move.size if change.move else 0, order(change.key)


def _best_first(change: Change) -> tuple[Any, ...]:
    return change.new is change.old, -change.move.size if change.move else 0, order(change.key)


def _scope(record: Record) -> str:
    keys = [case.key for case in record.cases if case.verdict in JUDGED]
    if not keys:
        return "none at all"
    models, datasets = sorted({key.model for key in keys}), sorted({key.dataset for key in keys})
    return f"{len(keys)} for {', '.join(models)} on {', '.join(datasets)}"


def _run_notes(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    notes = [
        f"The {name} was {old[name]} and is now {new[name]}."
        for name in ("profile", "seed", "device", "dtype")
        if name in old and name in new and old[name] != new[name]
    ]
    was = old.get("versions", {})
    if moved := [f"{name} {was[name]} to {v}" for name, v in new.get("versions", {}).items() if was.get(name, v) != v]:
        notes.append(f"Versions changed: {', '.join(moved)}.")
    runs = {"baseline": old, "new run": new}
    return notes + [f"The {name} is incomplete." for name, run in runs.items() if run.get("complete") is False]

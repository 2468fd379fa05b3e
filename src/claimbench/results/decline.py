"""Whether one case got worse by more than its tolerance and its noise (docs/reference/gate-rules.md)."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from claimbench.measures import JUDGED, Case, Check, Value, Verdict
from claimbench.results.run import ClaimInfo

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


class Decline(NamedTuple):
    move: Move | None  # None when the verdicts alone show it


def rank(verdict: Verdict) -> int:
    """0 is the best."""
    return JUDGED.index(verdict)


class CaseRule:
    """How one case is judged. An improvement is a decline read backwards."""

    def __init__(self, checks: tuple[Check, ...], claim: ClaimInfo, tolerance: float | None, same_seed: bool) -> None:
        self.tolerance = claim.tolerance if tolerance is None else tolerance
        self.floor = VERDICT_FLOOR * claim.tolerance
        self.same_seed = same_seed
        # Another seed is another training run, and one run on each side cannot tell its luck from damage.
        self.retrained = not same_seed and claim.trained
        self.luck = claim.luck if self.retrained else {}
        self.checks = checks
        self.wanted = {
            name: Check(name, at_least=0) if better == "higher" else Check(name, at_most=0)
            for name, better in claim.watch.items()
        }
        for name in {check.name for check in checks}:
            floors = [check.at_least for check in checks if check.name == name and check.at_least is not None]
            ceilings = [check.at_most for check in checks if check.name == name and check.at_most is not None]
            self.wanted[name] = Check(name, max(floors, default=None), min(ceilings, default=None))

    def decline(self, old: Case, new: Case) -> Decline | None:
        if self.retrained and (old.verdict, new.verdict) != (Verdict.HOLDS, Verdict.FAILS):
            return None
        shared = [name for name in new.values if name in old.values]
        moves = self._moves(old, new, [name for name in shared if name in self.wanted], self.tolerance)
        if rank(new.verdict) > rank(old.verdict):
            suspects = [name for name in self._deciding(old, new) or shared if name in shared]
            moves = self._moves(old, new, suspects, self.floor) or moves
            threshold_moved = old.checks and new.checks and old.checks != new.checks
            no_value_moved = all(old.values[name] == new.values[name] for name in shared)
            if not moves and (not suspects or (no_value_moved and not threshold_moved)):
                return Decline(None)
        return Decline(max(moves, key=lambda move: move.size)) if moves else None

    def in_groups(self, old: Case, new: Case) -> Decline | None:
        """Judge a case whose flips gather in groups. The noise, which counts groups, would excuse the loss of one."""
        name = new.items.value if new.items else ""
        if not (self.same_seed and name in self.wanted and name in old.values and name in new.values):
            return None
        was, now = old.values[name], new.values[name]
        is_worse = round(_wrong_way(self.wanted[name], was.value, now.value) - self.tolerance, 12) > 0
        return Decline(Move(name, was, now, self.tolerance)) if is_worse else None

    def slipped_out(self, old: Case, new: Case) -> bool:
        """Whether a case stopped applying only because a value at the edge of what the claim needs has wobbled."""
        names = [check.name for check in new.checks if check.name in old.values and check.name in new.values]
        return new.verdict is Verdict.NOT_APPLICABLE and bool(names) and not self._moves(old, new, names, self.floor)

    def _deciding(self, old: Case, new: Case) -> list[str]:
        """The values whose checks explain the worse verdict."""
        return [
            check.name
            for check in self.checks
            if check.name in new.values and rank(check.verdict(new.values[check.name])) > rank(old.verdict)
        ]

    def _moves(self, old: Case, new: Case, names: Iterable[str], least: float) -> list[Move]:
        """The values among `names` that went the wrong way by more than `least` and more than noise."""
        moves = []
        for name in names:
            was, now = old.values[name], new.values[name]
            noise = was.paired_margin(now)
            if not self.same_seed:
                noise = RESEEDED * max(noise, math.hypot(was.margin, now.margin))
            allowed = max(least, noise, self.luck.get(name, 0))
            # Rounded, so that 0.92 to 0.90 is a move of exactly 0.02. Negated, so that NaN never passes.
            if not round(_wrong_way(self.wanted.get(name), was.value, now.value) - allowed, 12) <= 0:
                moves.append(Move(name, was, now, allowed))
        return moves


def _wrong_way(wanted: Check | None, old: float, new: float) -> float:
    if wanted is None:
        return abs(new - old)
    if wanted.at_least is not None and wanted.at_most is not None:
        middle = (wanted.at_least + wanted.at_most) / 2
        return abs(new - middle) - abs(old - middle)
    return old - new if wanted.at_least is not None else new - old

"""Whether a case got worse by more than its tolerance and its noise (docs/reference/gate-rules.md)."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from claimbench.measures import JUDGED, LOSS, PERPLEXITY, Case, Check, Value, Verdict
from claimbench.results.gain import Pair, gain, merit, shared_items, wanted_ranges
from claimbench.results.run import ClaimInfo

DEFAULT_TOLERANCE = 0.02  # of a share, of the perplexity, and of the size of other scores
# Two runs on the same data have a paired margin near 0, which rounding alone would exceed. So a verdict changes
# for the gate only when its value moved by at least this share of the claim's own tolerance.
VERDICT_FLOOR = 0.25
# Under another seed hundreds of descriptions move, and a 95% margin would raise alarms. This is 3 standard errors.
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
    """0 is the best. A case without a threshold always has it."""
    return JUDGED.index(verdict) if verdict in JUDGED else 0


def log_perplexity_per_bit(loss: Case) -> float:
    """Give how far the logarithm of the perplexity moves with the bits per byte, in this case's tokens."""
    return max(math.log(loss.values[PERPLEXITY].value), 1e-3) / max(loss.values[LOSS].value, 1e-6)


def default_tolerance(baseline: Case, wanted: Check) -> float:
    """Give a tolerance that follows the scale of the baseline's scores."""
    if baseline.is_loss:
        return math.log1p(DEFAULT_TOLERANCE) / log_perplexity_per_bit(baseline)
    value, bounds = baseline.values[wanted.name], [abs(end) for end in (wanted.at_least, wanted.at_most) if end]
    scores = baseline.items.scores if baseline.items and baseline.items.value == wanted.name else ()
    if {*scores} <= {0, 0.5, 1} if scores else bounds and max(abs(value.value), *bounds) <= 1:
        return min([DEFAULT_TOLERANCE, *(bound / 10 for bound in bounds)])
    return DEFAULT_TOLERANCE * fmean(map(abs, scores or [value.low, value.high]))


@dataclass(frozen=True)
class CaseRule:
    """How one case is judged. An improvement is a decline read backwards."""

    baseline: Case
    checks: tuple[Check, ...]
    claim: ClaimInfo
    given_tolerance: float | None  # in place of every claim's own
    same_seed: bool
    retrained: bool  # one training on each side cannot tell its luck from damage
    level: float | None  # the chance of a false alarm that a case of quality gets. None: it is a description

    @cached_property
    def wanted(self) -> dict[str, Check]:
        return wanted_ranges(self.checks, self.claim)

    @property
    def is_exact(self) -> bool:
        return (self.claim.tolerance if self.given_tolerance is None else self.given_tolerance) == 0

    @property
    def is_paired(self) -> bool:
        return self.baseline.is_loss or (self.same_seed and not self.retrained)

    def tolerance(self, name: str) -> float:
        return self._own_tolerance(name) if self.given_tolerance is None else self.given_tolerance

    def _own_tolerance(self, name: str) -> float:
        stated = self.claim.tolerance
        return default_tolerance(self.baseline, self.wanted.get(name, Check(name))) if stated is None else stated

    def decline(self, old: Case, new: Case) -> Decline | None:
        if self.retrained and (old.verdict, new.verdict) != (Verdict.HOLDS, Verdict.FAILS):
            return None
        shared = [name for name in new.values if name in old.values]
        moves = self._moves(old, new, [name for name in shared if name in self.wanted])
        if rank(new.verdict) > rank(old.verdict):
            suspects = [name for name in self._deciding(old, new) or shared if name in shared]
            moves = self._moves(old, new, suspects, at_floor=True) or moves
            threshold_moved = old.checks and new.checks and old.checks != new.checks
            no_value_moved = all(old.values[name] == new.values[name] for name in shared)
            if not moves and (not suspects or (no_value_moved and not threshold_moved)):
                return Decline(None)
        return Decline(max(moves, key=lambda move: move.size)) if moves else None

    def beyond_tolerance(self, old: Case, new: Case, name: str) -> Move | None:
        """Give the value's move if it exceeds the tolerance, for when something else has shown that it is no noise."""
        if not (name in self.wanted and name in old.values and name in new.values):
            return None
        move = Move(name, old.values[name], new.values[name], self.tolerance(name))
        return move if _exceeds(self._wrong_way(name, move.old.value, move.new.value), move.allowed) else None

    def slipped_out(self, old: Case, new: Case) -> bool:
        """Whether the case stopped applying only because a precondition now fails, by less than the sampling error."""
        names = [check.name for check in new.checks if check.name in old.values and check.name in new.values]
        return new.verdict is Verdict.NOT_APPLICABLE and bool(names) and not self._moves(old, new, names, at_floor=True)

    def worsened_items(self, old: Case, new: Case) -> list[tuple[int, float]]:
        """Give the index in the new case and the old score of each item that got worse, worst first."""
        if not (old.items and new.items and old.items.value == (name := new.items.value) and name in self.wanted):
            return []
        scores, margins = new.items.scores, new.items.margins or new.items.scores
        pairs = [(at, old.items.scores[was]) for was, at in zip(*shared_items(old.items, new.items), strict=True)]
        drops = {
            (at, before): self._wrong_way(name, before, scores[at]) for at, before in pairs if before != scores[at]
        }
        return sorted((each for each in drops if drops[each] > 0), key=lambda each: (-drops[each], margins[each[0]]))

    def _deciding(self, old: Case, new: Case) -> list[str]:
        """The values whose checks explain the worse verdict."""
        return [
            check.name
            for check in self.checks
            if check.name in new.values and rank(check.verdict(new.values[check.name])) > rank(old.verdict)
        ]

    def _moves(self, old: Case, new: Case, names: Iterable[str], at_floor: bool = False) -> list[Move]:
        """The values among `names` that went the wrong way by more than the tolerance, or its floor, and the noise."""
        moves = []
        for name in names:
            was, now = old.values[name], new.values[name]
            allowed = VERDICT_FLOOR * self._own_tolerance(name) if at_floor else self.tolerance(name)
            allowed = max(allowed, self.claim.luck.get(name, 0) if self.retrained else 0)
            drop, has_same_items = self._wrong_way(name, was.value, now.value), _ids(old) == _ids(new)
            if self.is_exact and not self.retrained:
                has_worse_item = new.items and new.items.value == name and self.worsened_items(old, new)
                drop, allowed = math.inf if has_worse_item else drop, 0
            elif self.level is None or name not in self.wanted:
                noise = was.paired_margin(now)
                apart = RESEEDED * max(noise, math.hypot(was.margin, now.margin))
                allowed = max(allowed, noise if self.is_paired else apart)
            elif _exceeds(drop, allowed) or not has_same_items:
                found = gain([(old, new)], self.wanted[name], is_paired=self.is_paired)
                drop, noise = -found.value, found.interval(self.level / len(self.wanted)).high - found.value
                allowed = max(allowed, noise)
            if _exceeds(drop, allowed):
                moves.append(Move(name, was, now, allowed))
        return moves

    def _wrong_way(self, name: str, old: float, new: float) -> float:
        wanted = self.wanted.get(name)
        return abs(new - old) if wanted is None else merit(wanted, old) - merit(wanted, new)


def pooled_declines(pairs: Sequence[Pair], rules: Sequence[CaseRule], level: float) -> list[tuple[Pair, Move]]:
    """Test the mean over an answer's cases. If it got worse, give those of them that exceed their tolerance."""
    firsts = [next(iter(rule.wanted.values()), Check("")) for rule in rules]
    name, wanted = firsts[0].name, firsts[0]
    alike = [
        (pair, rule)
        for pair, rule, own in zip(pairs, rules, firsts, strict=True)
        if own.side == wanted.side and all(name in case.values for case in pair) and not rule.retrained
    ]
    moves = [(pair, move) for pair, rule in alike if (move := rule.beyond_tolerance(*pair, name))]
    if not moves or len(alike) < 2:
        return []
    found = gain([pair for pair, _ in alike], wanted, is_paired=rules[0].is_paired)
    allowed = max(fmean(rule.tolerance(name) for _, rule in alike), found.interval(level).high - found.value)
    return moves if _exceeds(-found.value, allowed) else []


def _ids(case: Case) -> tuple[str, ...] | None:
    return case.items.ids if case.items else None


def _exceeds(drop: float, allowed: float) -> bool:
    # With room for rounding, so that 0.92 to 0.90 is a move of exactly 0.02. Negated, so that NaN never passes.
    return not drop <= allowed * (1 + 1e-9)

"""Which items of a case went from right to wrong between two runs, and the groups in which they gather."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from claimbench.measures import Case, Key, Verdict
from claimbench.results.run import ClaimInfo

_NAMED = 3


class Gathering(NamedTuple):
    group: str
    flipped: int
    of: int  # its items that were right


@dataclass(frozen=True)
class Flips:
    key: Key
    broke: tuple[str, ...]  # the ids of the items that were right and are now wrong
    mended: int
    before: dict[str, float | None]  # for each wrong item whose score was another, or which is new
    gatherings: tuple[Gathering, ...]

    @property
    def sentence(self) -> str:
        groups = [f"{group} ({flipped} of {of})" for group, flipped, of in self.gatherings[:_NAMED]]
        more = f" and {len(self.gatherings) - _NAMED} more" * (len(self.gatherings) > _NAMED)
        where = f"; they gather in {', '.join(groups)}{more}" * bool(groups)
        return f"{len(self.broke)} item{'s' * (len(self.broke) != 1)} went wrong and {self.mended} right{where}"


def flips(was: Case, now: Case, claim: ClaimInfo, level: float) -> Flips | None:
    """Compare the items by the new case's thresholds, or give None if they cannot be told right from wrong in both.

    `level` is the chance that flips at random would be taken to gather in some group.
    """
    if not (was.items and now.items and was.items.value == now.items.value):
        return None
    items, earlier = now.items, dict(zip(was.items.ids, was.items.scores, strict=True))
    is_right = {score: not now.shortfall(score) for score in {*items.scores, *earlier.values()}}
    if now.verdict is Verdict.MEASURED:
        if not is_right.keys() <= {0, 0.5, 1}:
            return None
        is_right = {score: score == (claim.watch.get(items.value) != "lower") for score in is_right}
    were_right = [at for at, id_ in enumerate(items.ids) if id_ in earlier and is_right[earlier[id_]]]
    broke = [at for at in were_right if not is_right[items.scores[at]]]
    right_now = sum(is_right[score] for id_, score in zip(items.ids, items.scores, strict=True) if id_ in earlier)
    before = {items.ids[at]: old for at in now.wrong if (old := earlier.get(items.ids[at])) != items.scores[at]}
    sizes, counts = (Counter(items.groups[at] for at in own if items.groups) for own in (were_right, broke))
    chances = {group: _chance(count, sizes[group], len(broke), len(were_right)) for group, count in counts.items()}
    gathered = sorted(
        (group for group in counts if group and chances[group] * len(sizes) < level), key=chances.__getitem__
    )
    return Flips(
        now.key,
        tuple(items.ids[at] for at in broke),
        right_now - (len(were_right) - len(broke)),
        before,
        tuple(Gathering(group, counts[group], sizes[group]) for group in gathered),
    )


def _chance(count: int, size: int, flipped: int, total: int) -> float:
    """Give the probability that a group of this size has so many of the flipped items, if they fall at random."""

    def log_choose(of: int, chosen: int) -> float:
        return math.lgamma(of + 1) - math.lgamma(chosen + 1) - math.lgamma(of - chosen + 1)

    terms = (
        log_choose(size, own) + log_choose(total - size, flipped - own) for own in range(count, min(size, flipped) + 1)
    )
    return sum(math.exp(term - log_choose(total, flipped)) for term in terms)

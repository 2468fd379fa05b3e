"""The items that went wrong, and those that went from right to wrong between two runs."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from claimbench.measures import JUDGED, Case, Key, Verdict
from claimbench.results.run import ClaimInfo
from claimbench.support.sequences import listed, plural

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
        groups = [f"{group} ({flipped} of {of})" for group, flipped, of in self.gatherings]
        where = f"; they gather in {listed(groups, _NAMED)}" if groups else ""
        return f"{len(self.broke)} {plural(len(self.broke), 'item')} went wrong and {self.mended} right{where}"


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

    from scipy.stats import hypergeom  # slow to import, and needed only if an item of a group has flipped

    return float(hypergeom.sf(count - 1, total, size, flipped))


class Failure(NamedTuple):
    """An item whose score lies outside the range that its claim wants."""

    key: Key  # of its case
    item: int | str  # its line in the user's file, or else its id
    text: str | None
    score: float
    group: str | None
    margin: float | None  # of two log-likelihoods, in nats
    before: float | None = None  # its score in the baseline
    flipped: bool = False  # it was right in the baseline
    sides: tuple[str, ...] = ()  # its good and its bad sentence, if it is such a pair

    @property
    def name(self) -> str:
        return f"line {self.item}" if isinstance(self.item, int) else f"item {self.item}"


def of_case(case: Case, flips: Flips | None = None, most: int | None = None) -> list[Failure]:
    """List a case's failures: first those that flipped, and then the worst first."""
    if not (items := case.items):
        return []
    broke = set(flips.broke if flips else ())
    ordered = sorted(case.wrong, key=lambda at: items.ids[at] not in broke) if broke else case.wrong
    return [
        Failure(
            case.key,
            items.rows[at] if items.rows else items.ids[at],
            items.texts.get(items.ids[at]),
            items.scores[at],
            items.groups[at] or None if items.groups else None,
            items.margins[at] if items.margins else None,
            flips.before.get(items.ids[at], items.scores[at]) if flips else None,
            items.ids[at] in broke,
            items.sides(items.ids[at]),
        )
        for at in ordered[:most]
    ]


def failures(cases: Iterable[Case], flips: Sequence[Flips] = (), most: int | None = None) -> list[Failure]:
    """List those that flipped, then those of cases that fail or are inconclusive, then the rest: each part worst first.

    With `most`, give only so many, and each item of a model and data set once.
    """
    by_key, ranked = {each.key: each for each in flips}, defaultdict(list)
    for case in (case for case in cases if case.wrong):
        rank, shortfall = -JUDGED.index(case.verdict), functools.cache(case.shortfall)
        # A group's case has the items of the whole once more.
        place = repr((*case.key[:5], case.key.is_echo) if most is None else case.key[1:3])
        for each in of_case(case, by_key.get(case.key), most):
            ranked[not each.flipped, rank, -shortfall(each.score), each.margin or 0.0].append((place, each))
    first: dict[object, Failure] = {}
    for place, each in (entry for order in sorted(ranked) for entry in ranked[order]):
        first.setdefault((place, each.item, each.score) if most is None else (place, each.text or each.item), each)
    return list(first.values())[:most]

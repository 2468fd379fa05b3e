"""The items that went wrong, worst first."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from claimbench.measures import JUDGED, Case, Key
from claimbench.results.flips import Flips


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

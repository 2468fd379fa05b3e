"""What a claim's case is made of: its key, its values, the checks on them, and a verdict."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple


class Verdict(StrEnum):
    HOLDS = "holds"
    INCONCLUSIVE = "inconclusive"
    FAILS = "fails"
    MEASURED = "measured"  # of a claim that has a direction and no threshold
    NOT_APPLICABLE = "not applicable"
    NOT_RUN = "not run"
    ERROR = "error"


JUDGED = (Verdict.HOLDS, Verdict.INCONCLUSIVE, Verdict.FAILS)  # best first
SCORED = (*JUDGED, Verdict.MEASURED)  # such cases have an answer, and are gated
LOSS, PERPLEXITY = "bits_per_byte", "perplexity"  # the values of a loss on plain text
DRAWS_ALLOWANCE = 1.04  # Student's t over the normal quantile, for a margin that is estimated from 32 draws
HEAD = "head"  # opens the columns of a case's table by layer and head
IS_SAMPLE = "is_sample"  # in the details of a case that has only a sample of its paper's items
ITEMS_DIGEST = "items_digest"  # in the details of a case whose items no data set's digest covers
READ_DIGEST = "read_digest"  # in those of a case whose items have no texts: of all that the model was given
IS_ALTERED = "is_altered"  # in those of a loss: whether the tokenizer changes the text, as by folding its case
HEADS = "task_heads"  # in those of a case that ran a classifier: the digests of such heads
SKIPPED = "skipped"  # in those of a case that the user has told pytest to skip
_TIE, _MOST_DECIMALS = 1e-9, 12
ECHO = "echo reading"  # ends the variant of a case whose sentences were fed twice


class Key(NamedTuple):
    claim: str
    model: str
    dataset: str
    role: str | None = None
    layer: int | None = None
    variant: str | None = None

    @property
    def where(self) -> str:
        """The key in words, without the claim and the model."""
        layer = None if self.layer is None else f"layer {self.layer}"
        return ", ".join(filter(None, [self.dataset, self.role, layer, self.variant]))

    @property
    def is_echo(self) -> bool:
        return (self.variant or "").rpartition(", ")[2] == ECHO

    @property
    def plain(self) -> "Key":
        """The same case in the plain reading."""
        return self._replace(variant=str(self.variant).rpartition(", ")[0] or None) if self.is_echo else self

    def read_as(self, echo: bool) -> "Key":
        return self._replace(variant=", ".join(filter(None, [self.plain.variant, ECHO]))) if echo else self.plain


def order(key: Key) -> tuple[str, str, str, str, int, str]:
    """The order of cases in a record, whichever worker or job measured them."""
    return key.claim, key.model, key.dataset, key.role or "", -1 if key.layer is None else key.layer, key.variant or ""


@dataclass(frozen=True)
class Dependencies:
    """All that a case rests on. Its own model and data set come first."""

    models: tuple[str, ...]
    datasets: tuple[str, ...]
    layers: dict[str, tuple[int, ...]]  # by model

    @classmethod
    def of(cls, cells: Sequence[Key], more_datasets: Iterable[str] = ()) -> "Dependencies":
        """Describe a case that reads the vectors of these cells."""
        models = tuple(dict.fromkeys(cell.model for cell in cells))
        layers = {
            model: tuple(sorted({cell.layer for cell in cells if cell.model == model and cell.layer is not None}))
            for model in models
        }
        return cls(models, tuple(dict.fromkeys([*(cell.dataset for cell in cells), *more_datasets])), layers)

    @classmethod
    def joined(cls, parts: Sequence["Dependencies"]) -> "Dependencies":
        models = tuple(dict.fromkeys(name for part in parts for name in part.models))
        layers = {name: tuple(sorted({at for part in parts for at in part.layers.get(name, ())})) for name in models}
        return cls(models, tuple(dict.fromkeys(name for part in parts for name in part.datasets)), layers)

    def beyond(self, key: Key) -> "Dependencies | None":
        """Give None if the case's key says it all, which keeps a record small."""
        return None if self == self.of([key]) else self


@dataclass(frozen=True)
class Value:
    """A measurement with its 95% interval.

    `noise` holds draws of its sampling error. The draws are seeded by each lemma (or sentence), so two values from
    the same data err together, and the draws of their difference are the differences of their draws.
    """

    value: float
    low: float
    high: float
    noise: tuple[float, ...] = ()

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2

    def paired_margin(self, other: "Value") -> float:
        """Give half the width of the 95% interval of `self - other`."""
        if not self.noise or len(self.noise) != len(other.noise):
            return math.hypot(self.margin, other.margin)
        # The draws are scaled so that their root mean square is a margin, not a standard error.
        return math.dist(self.noise, other.noise) / math.sqrt(len(self.noise))

    def minus(self, other: "Value") -> "Value":
        """Give the difference of two values from the same data, with its paired interval."""
        value, margin = self.value - other.value, self.paired_margin(other) * DRAWS_ALLOWANCE
        noise = tuple(round(a - b, 4) + 0.0 for a, b in zip(self.noise, other.noise, strict=False))
        return Value(round(value, 5), round(value - margin, 5), round(value + margin, 5), noise)

    def places(self, least: int, checks: Iterable["Check"] = ()) -> int:
        """Count the decimals that show a small value, and on which side of each threshold the interval ends."""
        bounds = [bound for check in checks for bound in (check.at_least, check.at_most) if bound is not None]
        pairs = [(end, bound) for end in (self.low, self.high) for bound in bounds if end != bound]
        places = decimals(max(abs(self.low), abs(self.high)), least)
        while places < _MOST_DECIMALS and any(round(end, places) == round(bound, places) for end, bound in pairs):
            places += 1
        return places

    def shown(self, least: int, checks: Iterable["Check"] = ()) -> str:
        form = f"z.{self.places(least, checks)}f"
        return f"{self.value:{form}} [{self.low:{form}}, {self.high:{form}}]"

    @property
    def brief(self) -> str:
        return self.shown(2)

    def __str__(self) -> str:
        return self.shown(3)


def decimals(number: float, least: int) -> int:
    """Count the decimals to show: `least`, or for a number that would show as 0, those of its first two digits."""
    if not 0 < abs(number) < 10**-least:
        return least
    return min(_MOST_DECIMALS, 1 - math.floor(math.log10(abs(number))))


@dataclass(frozen=True)
class Check:
    """The range in which a claim wants the value of this name."""

    name: str
    at_least: float | None = None
    at_most: float | None = None
    strict: bool = False  # the value must lie above `at_least`, so a lead of exactly 0 fails

    def to_json(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if part is not False}

    @property
    def side(self) -> tuple[str, bool, bool]:
        """What two checks share if they want the same value on the same side of their thresholds."""
        return self.name, self.at_least is None, self.at_most is None

    def verdict(self, value: Value) -> Verdict:
        floor = -math.inf if self.at_least is None else self.at_least
        ceiling = math.inf if self.at_most is None else self.at_most
        if value.high < floor or value.low > ceiling or (self.strict and value.high == floor):
            return Verdict.FAILS
        # A difference that is exactly its threshold, with no spread, shows nothing either way.
        if (value.low == value.high and value.value in (floor, ceiling)) or (self.strict and value.low == floor):
            return Verdict.INCONCLUSIVE
        return Verdict.HOLDS if floor <= value.low and value.high <= ceiling else Verdict.INCONCLUSIVE

    def distance(self, score: float) -> float:
        """Give how far a score lies outside the range. A tie is never right, even where its 0.5 is the threshold."""
        below = 0.0 if self.at_least is None else self.at_least - score
        above = 0.0 if self.at_most is None else score - self.at_most
        return max(below, above, _TIE * (score == self.at_least == 0.5))

    def __str__(self) -> str:
        if self.at_least is not None and self.at_most is not None:
            return f"between {self.at_least:g} and {self.at_most:g}"
        if self.at_least is None:
            return f"at most {self.at_most:g}"
        return f"{'above' if self.strict else 'at least'} {self.at_least:g}"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=JUDGED.index)


@dataclass(frozen=True)
class Items:
    """A score for each item of a case, on the scale of the value of this name."""

    value: str
    ids: tuple[str, ...]  # the same in every run on the same data, and never a sentence
    scores: tuple[float, ...]
    groups: tuple[str, ...] = ()  # such as lemmas
    margins: tuple[float, ...] = field(default=(), compare=False)  # of two equal scores, the lower margin is worse
    rows: tuple[int, ...] = field(default=(), compare=False)  # the lines of the user's file
    texts: dict[str, str] = field(default_factory=dict, compare=False, repr=False)  # by id; no record file has them
    weights: tuple[float, ...] = ()  # in the mean, if they differ
    units: tuple[int, ...] = ()  # if the interval does not count the groups: each item's unit, by its first item
    is_preference: bool = field(default=False, compare=False)  # each text is "good sentence | bad sentence"

    def sides(self, id_: str) -> tuple[str, ...]:
        """Give a preference's good and bad sentence, unless one of them has the separator in it."""
        parts = tuple(self.texts.get(id_, "").split(" | "))
        return parts if self.is_preference and len(parts) == 2 else ()

    @property
    def unit_names(self) -> list[str]:
        """For each item, the name of the unit whose items may go right or wrong together."""
        if self.units:
            return [self.ids[first] for first in self.units]
        return [group or id_ for group, id_ in zip(self.groups or self.ids, self.ids, strict=True)]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Items":
        return cls(**{name: tuple(part) if isinstance(part, list) else part for name, part in data.items()})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Case:
    key: Key
    verdict: Verdict
    reason: str | None = None
    paper: float | None = None  # the published figure for the first value
    values: dict[str, Value] = field(default_factory=dict)
    checks: tuple[Check, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)  # plain JSON for tables and figures
    known: str | None = None  # why cases/ lists this as a known non-replication
    rests_on: Dependencies | None = None  # None: on its own key alone
    items: Items | None = field(default=None, repr=False)

    @property
    def holds(self) -> bool:
        return self.verdict is Verdict.HOLDS

    def shortfall(self, score: float) -> float:
        """Give how far an item's score lies outside the range that the claim wants. At 0 the item is right."""
        wanted = (check for check in self.checks if self.items and check.name == self.items.value)
        return max((check.distance(score) for check in wanted), default=0.0) if self.verdict in JUDGED else 0.0

    @functools.cached_property
    def wrong(self) -> list[int]:
        """The indexes of the items that went wrong, worst first."""
        if not (items := self.items):
            return []
        shortfalls = {score: self.shortfall(score) for score in set(items.scores)}
        every = zip(items.scores, items.margins or items.scores, items.ids, range(len(items.ids)), strict=True)
        found = [(-shortfalls[score], margin, id_, at) for score, margin, id_, at in every if shortfalls[score]]
        return [entry[-1] for entry in sorted(found)]

    @property
    def first(self) -> Value:
        """The first of its values, which a paper's figure is for."""
        return next(iter(self.values.values()))

    @property
    def is_loss(self) -> bool:
        return {LOSS, PERPLEXITY} <= self.values.keys()

    def without_text(self) -> "Case":
        return replace(self, items=replace(self.items, texts={})) if self.items and self.items.texts else self

    def row(self) -> dict[str, Any]:
        flat = {
            **self.key._asdict(),
            "verdict": self.verdict.value,
            "reason": self.reason and str(self.reason),
            "paper": self.paper,
        }
        for name, value in self.values.items():
            flat |= {name: value.value, f"{name}_low": value.low, f"{name}_high": value.high}
        return flat


def least_value(values: Sequence[Value]) -> Value:
    """Give the smallest value, with an interval that is above a threshold only if all are, and below it if any is."""
    smallest = min(values, key=lambda value: value.value)
    return replace(smallest, low=min(v.low for v in values), high=min(v.high for v in values))

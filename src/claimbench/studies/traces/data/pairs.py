"""Sentence pairs that differ by one alternation, with a target word in both."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property

from claimbench.corpora.spans import Span
from claimbench.files import digest, item_id

ROLES = ("verb", "subject", "object")
PAIR_COLUMNS = ("a", "b", "role", "word_a", "word_b", "lemma", "alternation", "language")
SENTENCE_COLUMNS = {"passive": ("active", "passive"), "negation": ("affirmative", "negated")}


@dataclass(frozen=True)
class Pair:
    """One target word in two sentences. `a` is the active or affirmative one."""

    a: str
    b: str
    role: str
    span_a: Span
    span_b: Span
    lemma: str


@dataclass(frozen=True)
class PairSet:
    name: str
    alternation: str | None  # "passive", "negation", or None for any other
    items: tuple[Pair, ...]
    origin: str  # who made it, in one sentence
    dropped: Mapping[str, int] = field(default_factory=dict)  # reason -> count
    caveat: str | None = None  # shown with every table made from it
    language: str | None = None  # as the user states it
    note: str | None = None  # what was assumed in reading the user's file
    lines: Mapping[Pair, int] = field(default_factory=dict, compare=False)  # where the user's table has each pair

    def in_content_order(self) -> "PairSet":
        """Give the pairs in a random order that their content decides, so that the file's order changes nothing."""
        return replace(
            self, items=tuple(sorted(self.items, key=lambda pair: (digest([pair.a, pair.b]), astuple(pair))))
        )

    @cached_property
    def ids(self) -> list[str]:
        return [item_id(list(vars(pair).values())) for pair in self.items]

    @cached_property
    def texts(self) -> dict[str, str]:
        pairs = zip(self.ids, self.items, strict=True)
        return {id_: f"{pair.a} | {pair.b}" for id_, pair in pairs}

    @cached_property
    def roles(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(pair.role for pair in self.items))

    @cached_property
    def digest(self) -> str:
        return digest([self.alternation, [list(vars(pair).values()) for pair in self.items]])

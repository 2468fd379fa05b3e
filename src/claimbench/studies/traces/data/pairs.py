"""Sentence pairs that differ by one alternation, with a target word in both."""

from dataclasses import astuple, dataclass, replace
from functools import cached_property

from claimbench.core.dataset import Dataset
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

    @property
    def id(self) -> str:
        return item_id(list(vars(self).values()))

    @property
    def text(self) -> str:
        return f"{self.a} | {self.b}"


@dataclass(frozen=True, kw_only=True)
class PairSet(Dataset):
    alternation: str | None  # "passive", "negation", or None for any other

    def in_content_order(self) -> "PairSet":
        """Give the pairs in a random order that their content decides, so that the file's order changes nothing."""
        return replace(
            self, items=tuple(sorted(self.items, key=lambda pair: (digest([pair.a, pair.b]), astuple(pair))))
        )

    @cached_property
    def roles(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(pair.role for pair in self.items))

    @cached_property
    def digest(self) -> str:
        return digest([self.alternation, [list(vars(pair).values()) for pair in self.items]])

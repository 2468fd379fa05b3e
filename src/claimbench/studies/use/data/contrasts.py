"""Pairs of sentences that differ in a cue, and whose continuation depends on that cue."""

import functools
import re
from collections.abc import Mapping
from dataclasses import astuple, dataclass

from claimbench.core.dataset import Dataset
from claimbench.corpora.spans import Span
from claimbench.files import digest, item_id

PREDICTION = "prediction"  # the role of the position that predicts: the mask, or a causal model's last token
ROLES = ("cue", "changed", "subject", "verb", "object", "target", "rest", PREDICTION)

Gap = tuple[str, str]  # the text before and after a word


@dataclass(frozen=True)
class Variant:
    clause: str
    gap: Gap  # it starts with the clause
    word: str  # the right one for the gap
    aside: Gap  # another gap after the same clause, on which the cue has no bearing

    @property
    def words(self) -> tuple[Span, ...]:
        """The parts of the clause that a role can edit."""
        return tuple(word.span() for word in re.finditer(r"\S+", self.clause))

    def with_word(self, word: str) -> tuple[str, Span]:
        """Give the whole sentence with a word in its gap, and that word's span."""
        return word.join(self.gap), (len(self.gap[0]), len(self.gap[0] + word))


@dataclass(frozen=True)
class Contrast:
    lemma: str
    variants: tuple[Variant, Variant]

    @property
    def text(self) -> str:
        return " | ".join(f"[{each.word}]".join(each.gap) for each in self.variants)

    @property
    def id(self) -> str:
        return item_id(self.text)


@dataclass(frozen=True, kw_only=True)
class ContrastSet(Dataset):
    words_of_role: Mapping[str, tuple[int, ...]]
    is_matched: bool = True  # only pairs whose words have the same positions in both variants are edited

    @property
    def main_role(self) -> str:
        """The word whose trace the study asks about."""
        return next(role for role in ("verb", "subject", "target", "changed") if role in self.words_of_role)

    @property
    def roles(self) -> list[str]:
        """The roles that edit different words."""
        is_repeat = self.words_of_role["rest"] == self.words_of_role[self.main_role]
        return [*(role for role in self.words_of_role if role != "rest" or not is_repeat), PREDICTION]

    @functools.cached_property
    def digest(self) -> str:
        return digest([list(map(astuple, self.items)), self.words_of_role])

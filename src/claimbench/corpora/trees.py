"""Dependency trees whose words know their place in the sentence."""

from collections.abc import Sequence
from dataclasses import dataclass

from claimbench.corpora.spans import Span

_PLAIN = str.maketrans("‘’“”\u00a0\u2007\u202f", "''\"\"   ")


@dataclass(frozen=True)
class Word:
    id: int  # from 1; a head of 0 is the root
    lemma: str
    upos: str
    head: int
    deprel: str
    feats: str  # as in CoNLL-U: "Polarity=Neg|Voice=Pass"
    span: Span | None  # None inside a contraction that does not spell it out


@dataclass(frozen=True)
class Tree:
    text: str
    words: tuple[Word, ...]

    def children(self, head: int, *relations: str) -> list[Word]:
        return [word for word in self.words if word.head == head and word.deprel in relations]


def plain(form: str) -> str:
    """A form without the differences that tokenizers introduce."""
    return form.lower().translate(_PLAIN)


def word_spans(text: str, token: Span, forms: Sequence[str]) -> list[Span | None]:
    """Share a token among its words: "baker's" is "baker" and "'s", but "im" holds neither "in" nor "dem"."""
    if len(forms) == 1:
        return [token]
    spans: list[Span | None] = []
    start, end = token
    for form in forms:
        if plain(text[start:end][: len(form)]) != plain(form):
            break
        spans.append((start, start + len(form)))
        start += len(form)
    return spans + [None] * (len(forms) - len(spans))

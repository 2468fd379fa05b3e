"""A text's tokens, with the characters and the word that each stands for."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from claimbench.corpora.spans import Span, is_within_word, lacks_spaces

Text = str | Sequence[Mapping[str, str]]  # a plain text, or the messages of a chat
Gap = tuple[str, str]  # the text before a word, and the text after it

TOO_LONG = "sentence is past the model's length limit"
TOO_LONG_TWICE = f"{TOO_LONG} when it is fed twice"
NO_EMBEDDING = "sentence has a token for which the model has no embedding"
LOST = "sentence has a character that the tokenizer drops"
SPECIAL = "sentence spells a special token, which cannot be read as text there"
TURN_MARKER = "sentence spells a turn marker of the model's chat template"
REWRITTEN = "the chat template changes the last message, as by trimming its blanks"
EMPTY = "it has no token"
ONLY_CONTEXT = "without a start token, its one token is context only"
NO_TOKEN = "target has no token"
UNKNOWN = "target becomes the unknown token"
SHARED = "target shares a token with its neighbour"


@dataclass(frozen=True)
class Tokens:
    """A text as the model reads it.

    Args:
        text: All that is tokenized, with any prefix, echo or chat template.
        ids: Its tokens, without those that the model puts around every text.
        offsets: Each token's (start, end) in `text`.
        own: The (start, end) of the caller's text in `text`.
        scored: The range of `ids` that belongs to the span, or else to the caller's text.
        problem: Why it cannot be scored or read, or None.
        opening: The ids that are fed before `ids`, such as the start token.
        closing: The ids that are fed after them.
        ending: The ids that a causal model would predict to end the text.
        gap: For a gap, the position in `fed` that predicts its word.
        unknown: The id of the unknown token.
    """

    text: str
    ids: tuple[int, ...]
    offsets: tuple[Span, ...]
    own: Span
    scored: range
    problem: str | None = None
    opening: tuple[int, ...] = ()
    closing: tuple[int, ...] = ()
    ending: tuple[int, ...] = ()
    gap: int = 0
    unknown: int | None = None

    @property
    def fed(self) -> tuple[int, ...]:
        """The ids that the network gets."""
        return self.opening + self.ids + self.closing

    def within(self, span: Span | None) -> "Tokens":
        """Give the same tokens with `scored` and `problem` set for a `span`, a (start, end) in the caller's text.

        A blank belongs to the word after it. None stands for the whole text.
        """
        text, offsets = self.text, self.offsets
        if self.problem or (span is None and self.ids and self.own == (0, len(text))):
            return self
        start, end = self.own if span is None else (self.own[0] + span[0], self.own[0] + span[1])
        inside = [at for at, (low, high) in enumerate(offsets) if text[max(low, start) : min(high, end)].strip()]
        if not inside:
            return replace(self, scored=range(0), problem=NO_TOKEN if span else EMPTY)
        outside = text[offsets[inside[0]][0] : start] + text[end : offsets[inside[-1]][1]]
        if any(unicodedata.category(character)[0] in "LNPS" for character in outside):
            return replace(self, scored=range(0), problem=SHARED)
        first = inside[0]
        while first and self._leads_a_word(first - 1):
            first -= 1
        scored = range(first, len(offsets) if end == self.own[1] else inside[-1] + 1)
        is_unknown = span and self.unknown in self.ids[first : scored.stop]
        return replace(self, scored=scored, problem=UNKNOWN if is_unknown else None)

    def _leads_a_word(self, at: int) -> bool:
        """Whether the token is a blank. The line break that ends a prefix or a template's header is not the text's."""
        low, high = self.offsets[at]
        return self.ids[at] != self.unknown and not self.text[low:high].strip(None if high > self.own[0] else " ")

    @property
    def positions(self) -> list[int]:
        """Where in `fed` the scored tokens are, without bare spaces. Their states make up the span's vector."""
        spelt = [at for at in self.scored if self.text[slice(*self.offsets[at])].strip(" ")]
        while spelt[1:] and self.text[slice(*self.offsets[spelt[0]])].isspace():
            del spelt[0]
        return [len(self.opening) + at for at in spelt or self.scored]

    @property
    def words(self) -> list[int]:
        """The number of each token's word. In a script without spaces, every token is a word."""
        numbers = [0]
        for (low, high), (next_low, _) in zip(self.offsets, self.offsets[1:], strict=False):
            opens = self.text[next_low : next_low + 1]
            if not opens.strip() or lacks_spaces(opens):
                goes_on = False
            elif self.text[low:high].strip(" "):  # the bytes of one character overlap
                goes_on = high > next_low or is_within_word((high - 1, next_low + 1), self.text)
            else:
                goes_on = high >= next_low
            numbers.append(numbers[-1] + (not goes_on))
        return numbers[: len(self.ids)]

"""How texts, chats and gaps are put to one model."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

from claimbench.corpora.spans import Span
from claimbench.errors import InputError, NoHead
from claimbench.models.text import tokens as problems
from claimbench.models.text.encoding import encode
from claimbench.models.text.special_tokens import Ids, SpecialTokens
from claimbench.models.text.tokens import Gap, Text, Tokens

_PLACEHOLDER = "\ue000content\ue000"  # in place of the last message, to see where the template puts it
_MARKER_ADVICE = (
    '. Pass a chat as a list of messages, each {"role": ..., "content": ...}, '
    "or have the markers read as plain characters with Model(..., literal=True)"
)


@dataclass(frozen=True)
class Reader:
    """Makes `Tokens` for one network, which takes `limit` tokens. The fields with defaults are as in `Model`."""

    name: str
    special: SpecialTokens
    limit: int
    is_causal: bool
    prefix: str = ""
    start_token: bool = True
    language: str | None = None
    literal: bool = False
    window: int | None = None

    @property
    def tokenizer(self) -> Any:
        return self.special.tokenizer

    def texts(
        self, texts: Sequence[Text], spans: Sequence[Span | None] | None = None, echo: bool = False
    ) -> list[Tokens]:
        """Tokenize the texts. With `echo`, each is read in the second of two copies (Springer et al., 2024)."""
        wanted = list(zip_longest(texts, spans or ()))
        leads = {text: f"{self.prefix}{text} " if echo else self.prefix for text in texts if isinstance(text, str)}
        cuts: defaultdict[str, list[int]] = defaultdict(list)
        for text, span in wanted:
            if isinstance(text, str):
                cuts[leads[text] + text] += [len(leads[text]) + at for at in span or [0]]
            elif echo:
                raise InputError("a chat cannot be fed twice: leave echo off")
        encoded, too_long = self._encode(cuts), problems.TOO_LONG_TWICE if echo else problems.TOO_LONG
        framed = {text: self._framed(encoded[lead + text], len(lead)) for text, lead in leads.items()}
        plain = {text: self._checked(each, too_long) for text, each in framed.items()}
        whole = [plain[text] if isinstance(text, str) else self._chat(text, span) for text, span in wanted]
        return [each.within(span) for each, (_, span) in zip(whole, wanted, strict=True)]

    def scored(self, texts: Sequence[Text], spans: Sequence[Span] | None) -> list[Tokens]:
        """Tokenize the texts for their scores. Nothing predicts the first token that a causal model is fed."""
        found = self.texts(texts, spans)
        for index, each in enumerate(found):
            if self.is_causal and not (each.opening or each.problem):
                scored = range(max(each.scored.start, 1), each.scored.stop)
                found[index] = replace(each, scored=scored, problem=None if scored else problems.ONLY_CONTEXT)
        return found

    def gaps(self, gaps: Sequence[Gap], room: int = 0) -> list[Tokens]:
        """Tokenize the text before each gap. A masked model's mask and the text after it join the `closing`.

        The gap's word may need `room` for so many more tokens.
        """
        self.require_start()
        # The space belongs to the word. Each side is tokenized apart, since a mask in the text changes its neighbours.
        befores = [(self.prefix + before).rstrip(" ") for before, _ in gaps]
        encoded = self._encode(dict.fromkeys(befores, ()))
        found = [self._framed(encoded[before], len(self.prefix)) for before in befores]
        found = [replace(each, gap=len(each.opening + each.ids) - self.is_causal) for each in found]
        if not self.is_causal:
            mask, afters = self.tokenizer.mask_token_id, self._after_a_word([after for _, after in gaps])
            found = [
                replace(each, closing=(mask, *after.ids, *each.closing), problem=each.problem or after.problem)
                for each, after in zip(found, afters, strict=True)
            ]
        return [self._checked(each, room=room) if each.fed else replace(each, problem=problems.EMPTY) for each in found]

    def words(self, words: Sequence[str]) -> list[Ids | None]:
        """Give each word's ids as it stands after a space, which BPE and SentencePiece count as part of it.

        That holds in every gap, even where the text has no space there: a word is then one answer and not two, and
        spacing cannot give it away. An added token stands alone, with no token for the space.
        """
        added, spaced = self.tokenizer.get_added_vocab(), self._after_a_word([f" {word}" for word in words])
        spelt = (None if each.problem or each.unknown in each.ids else each.ids or None for each in spaced)
        return [(added[word],) if word in added else ids for word, ids in zip(words, spelt, strict=True)]

    def require_start(self) -> None:
        if self.is_causal and self.start_token and not self.special.start:
            raise NoHead(
                f"{self.name} has no token that starts or ends a document, so a text's first token has no score. "
                "With start_token=False that token is context only"
            )

    def refuse(self, action: str, texts: Sequence[Tokens | None], noun: str = "texts") -> None:
        """Raise InputError if any of the texts has a problem. No text is quoted, since a record holds none."""
        if bad := {index: each.problem for index, each in enumerate(texts) if each and each.problem}:
            limit = {problems.TOO_LONG: f", which is {self.limit:,} tokens"}
            reasons = (f"{why}{limit.get(why, '')} ({n})" for why, n in Counter(bad.values()).most_common())
            advice = _MARKER_ADVICE if problems.TURN_MARKER in bad.values() else ""
            raise InputError(
                f"{self.name} cannot {action} {len(bad)} of {len(texts)} {noun}: {'; '.join(reasons)}. "
                f"The first is text {min(bad)}, counting from 0{advice}"
            )

    @cached_property
    def _frame(self) -> tuple[Ids, Ids]:
        if self.is_causal:
            return self.special.start if self.start_token else (), ()
        return self.special.flagged_frame(self.name, self.language)

    def _framed(self, tokens: Tokens, start: int) -> Tokens:
        (opening, closing), ending = self._frame, self.special.end if self.is_causal else ()
        return replace(tokens, own=(start, len(tokens.text)), opening=opening, closing=closing, ending=ending)

    def _checked(self, tokens: Tokens, too_long: str = problems.TOO_LONG, room: int = 0) -> Tokens:
        # A cut sentence would be another context, even for a word before the cut.
        if not self.window and len(tokens.fed) + max(room, len(tokens.ending) - 1) > self.limit:
            return replace(tokens, problem=too_long)
        is_embedded = max(tokens.fed, default=0) < self.special.embedded
        return tokens if is_embedded else replace(tokens, problem=problems.NO_EMBEDDING)

    def _encode(self, texts: Mapping[str, Sequence[int]]) -> dict[str, Tokens]:
        markers = self.special.markers
        found = encode(self.tokenizer, texts, self.special.special | markers)
        ambiguous = [] if self.literal else [text for text in texts if any(each in text for each in markers.values())]
        return found | {text: replace(found[text], problem=problems.TURN_MARKER) for text in ambiguous}

    def _after_a_word(self, texts: Sequence[str]) -> list[Tokens]:
        """Give the ids that each text has when it follows a word. Alone, SentencePiece would open it with a space."""
        words = ["", *self.special.stand_ins]
        encoded = self._encode({word + text: () for word in words for text in ("", *texts)})

        def following(text: str) -> Tokens:
            tries = ((encoded[word].ids, encoded[word + text]) for word in reversed(words))
            return next(replace(each, ids=each.ids[len(own) :]) for own, each in tries if each.ids[: len(own)] == own)

        return list(map(following, texts))

    def _chat(self, messages: Sequence[Mapping[str, str]], span: Span | None) -> Tokens:
        """Render the messages with the model's template. The caller's text is the content of the last one."""
        *earlier, last = messages
        before, _, after = self._render([*earlier, {**last, "content": _PLACEHOLDER}]).rpartition(_PLACEHOLDER)
        text = self._render([*earlier, {**last, "content": self.prefix + last["content"]}])
        start, end = len(before + self.prefix), len(text) - len(after)
        [whole] = encode(self.tokenizer, {text: [start + at for at in span or ()] + [start, end]}, {}, True).values()
        reserved = (self.special.special | self.special.markers).values()
        if text != before + self.prefix + last["content"] + after:
            return replace(whole, problem=problems.REWRITTEN)
        if any(token in (message.get("content") or "") for token in reserved for message in messages):
            return replace(whole, problem=problems.SPECIAL)
        count = sum(low < end for low, _ in whole.offsets)
        rest, markers = whole.ids[count:], self.special.markers
        ending = next((rest[: at + 1] for at, id_ in enumerate(rest) if id_ in markers), self.special.end)
        own = replace(whole, ids=whole.ids[:count], offsets=whole.offsets[:count], own=(start, end))
        return self._checked(replace(own, ending=ending) if self.is_causal else replace(own, closing=rest))

    def _render(self, messages: Sequence[Mapping[str, str]]) -> str:
        if not self.tokenizer.chat_template:
            raise InputError(f"{self.name} has no chat template: pass each text as a str")
        try:
            return str(self.tokenizer.apply_chat_template(list(messages), tokenize=False))
        except Exception as error:  # a template is a program, and may raise anything
            raise InputError(f"the chat template of {self.name} refuses the messages: {error}") from error

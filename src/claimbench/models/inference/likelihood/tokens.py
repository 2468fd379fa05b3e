"""The tokens of a text, and those of them that are scored."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from claimbench.corpora.spans import Span
from claimbench.encoders.alignment import NO_EMBEDDING, SHARED, TOO_LONG, UNKNOWN
from claimbench.models.inference.loaded_model import LoadedModel
from claimbench.models.inference.prediction import encode_text

NO_TOKEN = "it has no token"


class TextTokens(NamedTuple):
    """A text as the model reads it, without the tokens that stand around it."""

    ids: tuple[int, ...]
    scored: range  # of the ids
    words: tuple[int, ...]  # for each token, the number of its word
    problem: str | None  # why it cannot be scored


def tokenize(
    loaded: LoadedModel, texts: Sequence[str], spans: Sequence[Span] | None, framing: int, prefix: str = ""
) -> list[TextTokens]:
    """Tokenize the texts, around each of which `framing` more tokens will stand. A `prefix` is read, but not scored."""
    tokenizer, whole = loaded.tokenizer, [prefix + text for text in texts]
    room, embedded, unknown = loaded.limit - framing, loaded.vocabulary_size, tokenizer.unk_token_id
    if tokenizer.is_fast:
        options = {"split_special_tokens": True, "return_offsets_mapping": bool(spans or prefix)}
        encoded = tokenizer(whole, add_special_tokens=False, verbose=False, **options)
    else:
        encoded = {"input_ids": encode_text(tokenizer, whole)}
    found = []
    for row, (text, ids) in enumerate(zip(whole, encoded["input_ids"], strict=True)):
        scored: range | None = range(len(ids))
        if spans or prefix:
            start, end = (len(prefix) + at for at in (spans[row] if spans else (0, len(texts[row]))))
            offsets = encoded["offset_mapping"][row] if tokenizer.is_fast else None
            scored = (
                _by_prefixes(tokenizer, text, start, end) if offsets is None else _within(text, start, end, offsets)
            )
        problems = {
            TOO_LONG: len(ids) > room,
            NO_EMBEDDING: max(ids, default=0) >= embedded,
            SHARED: scored is None,
            NO_TOKEN: not scored,
            UNKNOWN: bool(spans) and any(ids[at] == unknown for at in scored or ()),
        }
        words = encoded.word_ids(row) if tokenizer.is_fast else _words(tokenizer, ids)
        problem = next((reason for reason, applies in problems.items() if applies), None)
        found.append(TextTokens(tuple(ids), scored or range(0), tuple(words), problem))
    return found


def _within(text: str, start: int, end: int, offsets: Sequence[Span]) -> range | None:
    """Find a span's tokens, or give None if one of them reaches outside it. A blank belongs to the word after it."""
    visible = [at for at, (low, high) in enumerate(offsets) if text[low:high].strip()]
    inside = [at for at in visible if text[max(offsets[at][0], start) : min(offsets[at][1], end)].strip()]
    if not inside:
        return range(0)
    outside = text[offsets[inside[0]][0] : start] + text[end : offsets[inside[-1]][1]]
    if any(unicodedata.category(character)[0] in "LNPS" for character in outside):
        return None
    first = max((at + 1 for at in visible if at < inside[0]), default=0)
    return range(first, len(offsets) if end == len(text) else inside[-1] + 1)


def _by_prefixes(tokenizer: Any, text: str, start: int, end: int) -> range | None:
    """Find a span's tokens without offsets: those that it adds to the text before it, if both cuts are clean."""
    before, through, whole = encode_text(tokenizer, [text[:start].rstrip(), text[:end], text])
    is_clean = through[: len(before)] == before and whole[: len(through)] == through
    return range(len(before), len(through)) if is_clean else None


def _words(tokenizer: Any, ids: Sequence[int]) -> list[int]:
    """Number the words for a tokenizer that does not. A token goes on a word if letters meet where they join."""
    words = [0]
    for at in range(1, len(ids)):
        before, joined = (tokenizer.decode(ids[at - 1 : end]).strip() for end in (at, at + 1))
        stem = before.removesuffix("@@")
        goes_on = joined.startswith(stem) and joined[max(len(stem) - 1, 0) : len(stem) + 1].isalnum()
        words.append(words[-1] + (not goes_on))
    return words[: len(ids)]

"""Character spans -> the tokens of exactly that word, or the reason why there are none."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from claimbench.corpora.spans import Span

TOO_LONG = "sentence is past the model's length limit"
UNKNOWN = "target becomes the unknown token"
NO_TOKEN = "target has no token"
SHARED = "target shares a token with its neighbour"
NO_EMBEDDING = "sentence has a token for which the model has no embedding"
_SPACE_MARKS = "▁Ġ "


@dataclass(frozen=True)
class Aligned:
    sentences: list[list[int]]  # each distinct sentence's ids
    targets: list[list[tuple[int, list[int]]]]  # for each sentence: (the target's index, its tokens' positions)
    problems: dict[int, str]  # a target's index -> why it has no vector


def align(
    tokenizer: Any,
    texts: Sequence[str],
    spans: Sequence[Span],
    limit: int,
    prefix: str = "",
    start_ids: Sequence[int] = (),
    embedded: int | None = None,
) -> Aligned:
    """Tokenize each distinct text, and find the tokens of each span.

    `start_ids` go before each sentence's own. Only ids under `embedded` can be read by the model.
    """
    wanted: dict[str, list[int]] = {}
    for index, text in enumerate(texts):
        wanted.setdefault(prefix + text, []).append(index)
    has_offsets = tokenizer.is_fast
    # A sentence that spells out "[SEP]" is still just text.
    options = {"return_offsets_mapping": True, "split_special_tokens": True} if has_offsets else {}
    encoded = tokenizer(list(wanted), verbose=False, **options)
    unknown = tokenizer.unk_token_id

    aligned = Aligned([], [], {})
    for row, (text, indexes) in enumerate(wanted.items()):
        ids, found = encoded["input_ids"][row], []
        for index in indexes:
            span = (spans[index][0] + len(prefix), spans[index][1] + len(prefix))
            # A cut sentence would be another context, even for a word before the cut.
            if len(start_ids) + len(ids) > limit:
                aligned.problems[index] = TOO_LONG
                continue
            if embedded is not None and max(ids, default=0) >= embedded:
                aligned.problems[index] = NO_EMBEDDING
                continue
            if has_offsets:
                tokens = _by_offsets(text, span, encoded["offset_mapping"][row])
            else:
                tokens = _by_prefixes(tokenizer, text, span, ids)
            # SentencePiece can emit a bare space mark whose offsets overlap the word.
            own = [at for at in tokens or [] if tokenizer.convert_ids_to_tokens(ids[at]).strip(_SPACE_MARKS)]
            if not own or any(ids[at] == unknown for at in own):
                aligned.problems[index] = SHARED if tokens is None else UNKNOWN if own else NO_TOKEN
            else:
                found.append((index, [len(start_ids) + at for at in own]))
        if found:
            aligned.sentences.append([*start_ids, *ids])
            aligned.targets.append(found)
    return aligned


def _by_offsets(text: str, span: Span, offsets: Sequence[Span]) -> list[int] | None:
    start, end = span
    tokens = [at for at, (low, high) in enumerate(offsets) if low < end and high > start and high > low]
    if not tokens:
        return []
    # A token may carry the space before its word, but nothing that can be seen.
    outside = text[offsets[tokens[0]][0] : start] + text[end : offsets[tokens[-1]][1]]
    return None if any(unicodedata.category(character)[0] in "LNPS" for character in outside) else tokens


def _by_prefixes(tokenizer: Any, text: str, span: Span, ids: list[int]) -> list[int] | None:
    """Find a word's tokens without offsets: those that it adds to the text before it, if both cuts are clean."""
    before, through, whole = (
        tokenizer(part, add_special_tokens=False, verbose=False)["input_ids"]
        for part in (text[: span[0]].rstrip(), text[: span[1]], text)
    )
    if through[: len(before)] != before or whole[: len(through)] != through:
        return None
    first = next(at for at in range(len(ids)) if ids[at : at + len(whole)] == whole)
    return list(range(first + len(before), first + len(through)))

"""Strings to token ids and offsets, with a check of what the tokenizer did to them."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

from tokenizers import Tokenizer, models

from claimbench.corpora.sentence_pairs import words_of
from claimbench.corpora.spans import Span
from claimbench.models.text.tokens import LOST, SPECIAL, Tokens

_SPACE_MARKS = "▁Ġ "
_NEVER = -1e4  # a Unigram score that no other way to split a text is under


def encode(
    tokenizer: Any, texts: Mapping[str, Sequence[int]], reserved: Mapping[int, str], is_markup: bool = False
) -> dict[str, Tokens]:
    """Tokenize each text. None of the `reserved` tokens comes of its spelling, unless the texts are markup.

    `texts` gives for each text the places at which a span starts or ends, for a tokenizer that has no offsets.
    """
    if tokenizer.is_fast and texts:
        options = {"return_offsets_mapping": True, "split_special_tokens": not is_markup}
        batch = tokenizer(list(texts), add_special_tokens=False, verbose=False, **options)
        found = list(zip(batch["input_ids"], batch["offset_mapping"], strict=True))
    else:
        found = [_without_offsets(tokenizer, text, cuts, is_literal=False) for text, cuts in texts.items()]
    literal_backend = cache(lambda: _literal_backend(tokenizer.backend_tokenizer, reserved))
    is_mark = cache(lambda id_: not tokenizer.convert_ids_to_tokens(id_).strip(_SPACE_MARKS))

    def spells_reserved(text: str, ids: Sequence[int]) -> bool:
        return not is_markup and any(reserved[id_] in text for id_ in reserved.keys() & set(ids))

    encoded, unknown = {}, tokenizer.unk_token_id
    for text, (ids, offsets) in zip(texts, found, strict=True):
        if spells_reserved(text, ids) and tokenizer.is_fast:
            again = literal_backend().encode(text, add_special_tokens=False)
            ids, offsets = again.ids, again.offsets
        elif spells_reserved(text, ids):
            ids, offsets = _without_offsets(tokenizer, text, texts[text], is_literal=True)
        # SentencePiece can give a bare space mark the offsets of the next word's first letter.
        offsets = [
            (low, low if is_mark(id_) and text[low:high].strip(" ") else high)
            for id_, (low, high) in zip(ids, offsets, strict=True)
        ]
        tokens = Tokens(text, tuple(ids), tuple(offsets), (0, len(text)), range(len(ids)), unknown=unknown)
        if spells_reserved(text, [id_ for id_ in ids if id_ != unknown]):
            tokens = replace(tokens, problem=SPECIAL)
        encoded[text] = replace(tokens, problem=LOST) if _loses_a_character(tokenizer, tokens) else tokens
    return encoded


def _literal_backend(backend: Tokenizer, reserved: Mapping[int, str]) -> Tokenizer:
    """Copy a tokenizer so that it splits the reserved tokens too that are ordinary entries of its vocabulary."""
    definition = json.loads(backend.to_str())
    for token in definition["added_tokens"]:
        token["special"] |= token["id"] in reserved
    if definition["model"]["type"] == "Unigram":
        for id_, piece in enumerate(definition["model"]["vocab"]):
            piece[1] = _NEVER if id_ in reserved else piece[1]
    copied = Tokenizer.from_str(json.dumps(definition))
    copied.encode_special_tokens = True
    return copied


def _without_offsets(tokenizer: Any, text: str, cuts: Sequence[int], is_literal: bool) -> tuple[list[int], list[Span]]:
    """Cut the text wherever the part before the cut keeps its tokens. Tokens between two cuts share their offsets."""

    def ids_of(part: str) -> list[int]:
        return list(tokenizer.convert_tokens_to_ids(tokenizer.tokenize(part, split_special_tokens=is_literal)))

    ids, offsets, last_cut = ids_of(text), list[Span](), 0
    word_start, tokens_before = 0, 0  # only the last word is tokenized again
    ends = {len(text[:at].rstrip()) for at in chain(cuts, *words_of(text))}
    for cut in sorted(ends - {0}):
        tries = map(ids_of, dict.fromkeys([text[word_start:cut], text[word_start:cut].lstrip()]))
        own = next((each for each in tries if ids[tokens_before : tokens_before + len(each)] == each), None)
        if own is not None and tokens_before + len(own) >= len(offsets):
            offsets += [(last_cut, cut)] * (tokens_before + len(own) - len(offsets))
            last_cut = cut
            if text[cut : cut + 1].isspace():
                word_start, tokens_before = cut, len(offsets)
    offsets += [(last_cut, len(text))] * (len(ids) - len(offsets))
    return ids, [(high - len(text[low:high].lstrip(" ")), high) for low, high in offsets]


def _loses_a_character(tokenizer: Any, tokens: Tokens) -> bool:
    """Whether a character that the normalizer leaves gets no token, as in BPE that has no unknown token."""
    if not tokenizer.is_fast:
        return any(map(str.isalnum, _uncovered(tokens.text, tokens.offsets)))
    backend, text = tokenizer.backend_tokenizer, tokens.text
    may_drop = isinstance(backend.model, models.BPE) and not backend.model.unk_token
    if not (may_drop or _uncovered(text, tokens.offsets)):
        return False
    for id_ in set(tokens.ids):
        if backend.model.id_to_token(id_) is None:  # an added token, whose characters the model need not have
            text = re.sub(re.escape(backend.id_to_token(id_)), "", text, flags=re.IGNORECASE)
    text = backend.normalizer.normalize_str(text) if backend.normalizer else text
    pieces = backend.pre_tokenizer.pre_tokenize_str(text) if backend.pre_tokenizer else [(text, (0, len(text)))]
    spelt = (max((token.offsets[1] for token in backend.model.tokenize(piece)), default=0) for piece, _ in pieces)
    is_short = may_drop and sum(spelt) < sum(len(piece.encode()) for piece, _ in pieces)
    return is_short or bool(_uncovered(text, [span for _, span in pieces]).strip(_SPACE_MARKS))


def _uncovered(text: str, offsets: Sequence[Span]) -> str:
    """Give the characters, other than blanks, that lie between the offsets."""
    ends, starts = [0, *(high for _, high in offsets)], [*(low for low, _ in offsets), len(text)]
    return "".join(text[end:start].strip() for end, start in zip(ends, starts, strict=True))

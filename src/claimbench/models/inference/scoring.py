"""The log-probabilities of a text's tokens, under causal and masked models (docs/reference/method.md)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from claimbench.corpora.spans import Span
from claimbench.errors import InputError
from claimbench.models.inference.forward import Row, forward
from claimbench.models.inference.network import Network
from claimbench.models.text.reader import Reader
from claimbench.models.text.tokens import Text, Tokens
from claimbench.support.progress import progress_bar

_TEXTS, _CHARACTERS = 4096, 2**19  # at most, that are tokenized and held at once


@dataclass(frozen=True)
class TokenLogprobs:
    tokens: list[str]
    spans: list[Span]
    logprobs: np.ndarray

    @classmethod
    def of(cls, reader: Reader, text: Tokens, logprobs: np.ndarray) -> "TokenLogprobs":
        (start, end), ending = text.own, text.ending[: len(logprobs) - len(text.scored)]
        offsets = [*(text.offsets[at] for at in text.scored), *[(end, end)] * len(ending)]
        spans = [(max(low - start, 0), min(high, end) - start) for low, high in offsets]
        ids = [*(text.ids[at] for at in text.scored), *ending]
        return cls(reader.tokenizer.convert_ids_to_tokens(ids), spans, logprobs)


def _causal_rows(end_token: bool, text: Tokens, number: int) -> list[Row]:
    """One row, in which each token is predicted from those before it."""
    ending = text.ending if end_token and text.scored.stop == len(text.ids) else ()
    ids, shift = text.fed + ending, len(text.opening)
    wanted = range(shift + text.scored.start, shift + text.scored.stop + len(ending))
    return [Row(text.fed + ending[:-1], text, number, [at - 1 for at in wanted], [ids[at] for at in wanted])]


def _masked_rows(mask: int, text: Tokens, number: int) -> list[Row]:
    """A row for each token, in which it is masked with the later tokens of its word (Kauf and Ivanova, 2023)."""
    ids, words, rows = text.ids, text.words, []
    for at in text.scored:
        end = next((later for later in range(at + 1, len(ids)) if words[later] != words[at]), len(ids))
        masked = (*text.opening, *ids[:at], *[mask] * (end - at), *ids[end:], *text.closing)
        rows.append(Row(masked, text, number, [len(text.opening) + at], [ids[at]]))
    return rows


def token_logprobs(
    network: Network, reader: Reader, texts: Sequence[Text], spans: Sequence[Span] | None, end_token: bool
) -> Iterator[tuple[int, Tokens, np.ndarray]]:
    """Give each text's index, tokens and their log-probabilities, in bounded memory. All are checked first."""
    network.head()
    if any(isinstance(text, str) for text in texts):
        reader.require_start()
    if end_token and reader.is_causal and not reader.special.end:
        raise InputError(f"{network.name} has no token that ends a text")

    def tokenized(part: list[int]) -> dict[int, Tokens]:
        found = reader.scored([texts[at] for at in part], spans and [spans[at] for at in part])
        return dict(zip(part, found, strict=True))

    parts, refused, last = list(_parts(texts, reader.is_causal)), dict[int, Tokens](), {}
    for part in parts:
        last = tokenized(part)
        refused |= {index: each for index, each in last.items() if each.problem}
    reader.refuse("score", list(map(refused.get, range(len(texts)))))
    mask = reader.tokenizer.mask_token_id
    rows_of = partial(_causal_rows, end_token) if reader.is_causal else partial(_masked_rows, mask)
    with progress_bar(f"scoring with {network.name}", len(texts), "texts") as progress:
        for part in parts:
            tokens = last if part is parts[-1] else tokenized(part)
            by_text = {index: rows_of(text, index) for index, text in tokens.items()}
            rows, done, found = [row for own in by_text.values() for row in own], progress.n, dict[int, np.ndarray]()
            for output in forward(network, rows):
                found |= zip(output.rows, (each.numpy() for each in output.logprobs), strict=True)
                progress.update(done + len(part) * len(found) // len(rows) - progress.n)
            in_order = (found[at] for at in range(len(rows)))
            for index, own in by_text.items():
                yield index, tokens[index], np.concatenate([next(in_order) for _ in own], dtype=np.float64)


def _parts(texts: Sequence[Text], is_causal: bool) -> Iterator[list[int]]:
    """Divide the texts' indexes. In alphabetical order, texts that start alike are in one part."""
    order = sorted(range(len(texts)), key=lambda index: str(texts[index]))
    while part := order[:_TEXTS]:
        lengths = np.array([len(str(texts[index])) for index in part])
        held = lengths if is_causal else lengths**2 // 32  # a masked model gets a copy of the text for each token
        yield (part := part[: 1 + int(np.searchsorted(held.cumsum(), _CHARACTERS))])
        del order[: len(part)]

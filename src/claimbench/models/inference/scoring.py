"""The log-probabilities of a text's tokens, under causal and masked models (docs/reference/method.md)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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


def _rows_in_passes(mask: int, passes: int, text: Tokens, number: int) -> list[Row]:
    """A few rows, of which each masks every `passes`-th token."""
    rows = []
    for hidden in filter(None, (text.scored[first::passes] for first in range(passes))):
        masked = (*text.opening, *(mask if at in hidden else id_ for at, id_ in enumerate(text.ids)), *text.closing)
        rows.append(
            Row(masked, text, number, [len(text.opening) + at for at in hidden], [text.ids[at] for at in hidden])
        )
    return rows


def _masked_rows(mask: int, text: Tokens, number: int) -> list[Row]:
    """A row for each token, in which it is masked with the later tokens of its word (Kauf and Ivanova, 2023)."""
    ids, words, rows = text.ids, text.words, []
    for at in text.scored:
        end = next((later for later in range(at + 1, len(ids)) if words[later] != words[at]), len(ids))
        masked = (*text.opening, *ids[:at], *[mask] * (end - at), *ids[end:], *text.closing)
        rows.append(Row(masked, text, number, [len(text.opening) + at], [ids[at]]))
    return rows


def _windows(text: Tokens, limit: int) -> Iterator[Tokens]:
    """Cut a text into windows that overlap by half or more. Each scores the tokens that no earlier one has."""
    if (size := limit - len(text.opening + text.closing + text.ending[1:])) < 2:
        raise InputError(f"a window of {limit} tokens has no room for a text")
    done, last = text.scored.start, text.scored.stop
    while done < last:
        stop = min(len(text.ids), max(size, done + size // 2))
        start, ending = max(0, stop - size), text.ending if stop == len(text.ids) else ()
        scored, part = range(done - start, min(stop, last) - start), slice(start, stop)
        yield replace(text, ids=text.ids[part], offsets=text.offsets[part], scored=scored, ending=ending)
        done = stop


def token_logprobs(
    network: Network,
    reader: Reader,
    texts: Sequence[Text],
    spans: Sequence[Span] | None,
    end_token: bool,
    passes: int | None = None,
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

    parts, refused, last = list(_parts(texts, reader.is_causal or bool(passes))), dict[int, Tokens](), {}
    for part in parts:
        last = tokenized(part)
        refused |= {index: each for index, each in last.items() if each.problem}
    reader.refuse("score", list(map(refused.get, range(len(texts)))))
    mask, window = reader.tokenizer.mask_token_id, reader.window and min(reader.window, reader.limit)
    masked_rows = partial(_rows_in_passes, mask, passes) if passes else partial(_masked_rows, mask)
    rows_of = partial(_causal_rows, end_token) if reader.is_causal else masked_rows
    with progress_bar(f"scoring with {network.name}", len(texts), "texts") as progress:
        for part in parts:
            tokens = last if part is parts[-1] else tokenized(part)
            by_text = {
                index: [rows_of(each, index) for each in (_windows(text, window) if window else [text])]
                for index, text in tokens.items()
            }
            rows = [row for windows in by_text.values() for own in windows for row in own]
            done, found = progress.n, dict[int, np.ndarray]()
            for output in forward(network, rows):
                found |= zip(output.rows, (each.numpy() for each in output.logprobs), strict=True)
                progress.update(done + len(part) * len(found) // len(rows) - progress.n)
            in_order = (found[at] for at in range(len(rows)))
            for index, windows in by_text.items():
                terms = [_by_position(own, [next(in_order) for _ in own]) for own in windows]
                yield index, tokens[index], np.concatenate(terms, dtype=np.float64)


def _by_position(rows: Sequence[Row], logprobs: Sequence[np.ndarray]) -> np.ndarray:
    if len(rows) == 1:
        return logprobs[0]
    return np.concatenate(logprobs)[np.argsort([at for row in rows for at in row.positions])]


def _parts(texts: Sequence[Text], has_few_rows: bool) -> Iterator[list[int]]:
    """Divide the texts' indexes. In alphabetical order, texts that start alike are in one part."""
    order = sorted(range(len(texts)), key=lambda index: str(texts[index]))
    while part := order[:_TEXTS]:
        lengths = np.array([len(str(texts[index])) for index in part])
        held = lengths if has_few_rows else lengths**2 // 32  # a masked model gets a copy of the text for each token
        yield (part := part[: 1 + int(np.searchsorted(held.cumsum(), _CHARACTERS))])
        del order[: len(part)]

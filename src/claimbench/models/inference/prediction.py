"""How likely a language model finds a word in a gap: the interface that masked and causal models share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Protocol

import numpy as np
import torch

from claimbench.errors import InputError, NotApplicable
from claimbench.models.inference.loaded_model import LoadedModel

Gap = tuple[str, str]  # the text before and after the word
TokenIds = tuple[int, ...]  # a word's token ids


@dataclass(frozen=True)
class Prompt:
    """A gap as the network reads it."""

    ids: list[int]
    position: int  # where the word's first token is predicted: at the mask, or at the last token before the gap


@dataclass(frozen=True)
class Scores:
    """Natural logarithms of probabilities."""

    words: torch.Tensor  # (prompts, words)
    first_token: torch.Tensor  # (prompts, vocabulary)


class Predictor(Protocol):
    """Gives the probabilities of words in gaps.

    A word's probability is the product over its tokens, each given those before it, so that different words
    exclude each other and their probabilities add up to at most 1. It is not divided by the word's length.

    A predictor holds no state, and leaves the network's mode and torch's gradient mode to its caller.
    """

    @property
    def loaded(self) -> LoadedModel: ...

    def prompts(self, gaps: Sequence[Gap], longest: int = 1) -> list[Prompt]:
        """Tokenize the gaps. Those are refused that leave no room for a word of `longest` tokens."""

    def log_probabilities(self, prompts: Sequence[Prompt], words: Sequence[TokenIds]) -> Scores:
        """Score every word in every gap, as one batch.

        It may take several passes through `loaded.network`. Hooks can rely on this: in each pass, row i is prompt i,
        padded on the right, and all that precedes the gap stands where it does in the prompt's `ids`.
        """

    def loss(self, prompts: Sequence[Prompt], words: Sequence[TokenIds]) -> torch.Tensor:
        """The mean negative log-probability of each prompt's own word."""


def anchor(tokenizer: Any) -> list[int]:
    """Give the tokens of a word for others to follow: many tokenizers treat the start of a text apart."""
    return list(tokenizer("a", add_special_tokens=False)["input_ids"])


def encode_text(tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
    """Give each text's own token ids. One that spells out a special token, such as "[MASK]", is still just text."""
    options = {"split_special_tokens": True} if tokenizer.is_fast else {}
    return list(tokenizer(list(texts), add_special_tokens=False, verbose=False, **options)["input_ids"])


def encode_word(loaded: LoadedModel, word: str) -> TokenIds:
    """Give the word's token ids as it stands after a space, which BPE and SentencePiece count as part of it.

    That holds in every gap, even where the text has no space there: a word is then one answer and not two, and
    spacing cannot give it away. An added token stands alone, with no token for the space.
    """
    tokenizer = loaded.tokenizer
    if (added := tokenizer.get_added_vocab().get(word)) is not None:
        return (added,)
    tokens = tokenizer(f"a {word}", add_special_tokens=False)["input_ids"][len(anchor(tokenizer)) :]
    if not tokens or tokenizer.unk_token_id in tokens:
        raise NotApplicable(f"the vocabulary of {loaded.name} cannot spell '{word}'")
    return tuple(tokens)


def check_lengths(loaded: LoadedModel, texts: Sequence[str], lengths: Sequence[int]) -> None:
    limit = loaded.limit
    if too_long := [len(text) for text, length in zip(texts, lengths, strict=True) if length > limit]:
        # By length and not by a quote: the message goes into the record, which holds no sentence.
        raise InputError(
            f"{loaded.name} takes {limit} tokens: shorten or remove the {len(too_long)} sentences "
            f"that are longer. The shortest of them has about {min(too_long):,} characters"
        )


@dataclass(frozen=True)
class Ranking:
    log_probabilities: np.ndarray  # (gaps, words)
    top: np.ndarray  # (gaps, places): indexes of words, best first, and -1 for anything else
    probability: np.ndarray  # (gaps, places)


@torch.no_grad()
def rank(
    predictor: Predictor, gaps: Sequence[Gap], words: Sequence[str], places: int = 3, batch_size: int = 32
) -> Ranking:
    """Give the words' log-probabilities in any number of gaps, and the likeliest outcomes in each.

    The words compete with every token that could come first. Such a token keeps only what the words that start with it
    leave over, so nothing counts twice, not even a bare space that several words start with. If each word is one
    token that fills the gap, these are simply the likeliest tokens.
    """
    loaded = predictor.loaded
    encoded = [encode_word(loaded, word) for word in words]
    prompts, starts = predictor.prompts(gaps, max(map(len, encoded))), torch.tensor([word[0] for word in encoded])
    count = len(prompts)
    found = Ranking(np.empty((count, len(words))), np.empty((count, places), np.int64), np.empty((count, places)))
    for rows in _batches(predictor, prompts, encoded[0], batch_size):
        scores = predictor.log_probabilities([prompts[row] for row in rows], encoded)
        if scores.words.isnan().any():
            raise InputError(f"the predictions of {loaded.name} are not numbers: check its weights")
        shares = scores.words.exp().cpu()
        others = scores.first_token.exp().cpu().index_add(1, starts, shares, alpha=-1)
        best = torch.cat([shares, others], dim=1).topk(places)
        found.log_probabilities[rows] = scores.words.cpu().numpy()
        found.top[rows] = best.indices.where(best.indices < len(words), -1).numpy()
        found.probability[rows] = best.values.clamp_min(0).numpy()
    return found


def _batches(predictor: Predictor, prompts: Sequence[Prompt], word: TokenIds, size: int) -> Iterator[list[int]]:
    """Batch by length. Lengths mix only if a trial shows that padding reaches no real token, as it does in ConvBERT."""
    order = sorted(range(len(prompts)), key=lambda row: len(prompts[row].ids))
    if not order:
        return
    shortest, longest = prompts[order[0]], prompts[order[-1]]
    alone, beside = (
        predictor.log_probabilities(batch, [word]).first_token[0] for batch in ([shortest], [shortest, longest])
    )
    mixes = torch.allclose(alone, beside, atol=1e-3, rtol=0)
    for _, group in groupby(order, key=lambda row: 0 if mixes else len(prompts[row].ids)):
        rows = list(group)
        yield from (rows[start : start + size] for start in range(0, len(rows), size))

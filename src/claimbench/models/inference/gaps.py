"""How likely a model finds a word in a gap.

A word's probability is the product over its tokens, each given those before it, so that different words exclude each
other and their probabilities add up to at most 1. It is not divided by the word's length.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from claimbench.errors import NotApplicable
from claimbench.models.inference.forward import Row, forward, in_order
from claimbench.models.inference.network import Network
from claimbench.models.text.reader import Reader
from claimbench.models.text.special_tokens import Ids, SpecialTokens
from claimbench.models.text.tokens import Gap, Tokens

_GAPS_AT_ONCE = 64  # whose whole distributions are held


@dataclass(frozen=True)
class Ranking:
    logprobs: np.ndarray  # (gaps, words)
    top: np.ndarray  # (gaps, count): indexes of words, best first, and -1 for anything else
    probability: np.ndarray  # (gaps, count)


def prompts(network: Network, reader: Reader, gaps: Sequence[Gap], words: Sequence[Ids] = ()) -> list[Tokens]:
    """Tokenize the gaps, or refuse them. Each must have room for the longest of the words."""
    network.head()
    found = reader.gaps(gaps, max(map(len, words)) - (not reader.is_causal) if words else 0)
    reader.refuse("fill", found, "gaps")
    return found


def spelt(reader: Reader, words: Sequence[str]) -> list[Ids]:
    if None in (found := reader.words(words)):
        raise NotApplicable(f"the vocabulary of {reader.name} cannot spell '{words[found.index(None)]}'")
    return list(filter(None, found))


def first_token_rows(texts: Sequence[Tokens]) -> list[Row]:
    return [Row(text.fed, text, number, (text.gap,)) for number, text in enumerate(texts)]


def _word_rows(text: Tokens, number: int, word: Ids, is_causal: bool, is_added: bool) -> list[Row]:
    """Give the rows that predict each of the word's tokens.

    A masked model gets one mask after the tokens so far. All of a word's masks at once would give its length away:
    trained like that, a model learns that two masks mean the one word of two tokens.

    A causal model also predicts the token after the word. The tokens of "car" start "cargo" too, so the word must
    end. An added token is a whole word.
    """
    fed, gap = text.fed, text.gap
    if not is_causal:
        return [Row(fed[:gap] + word[:at] + fed[gap:], text, number, (gap + at,)) for at in range(len(word))]
    continuation = () if is_added else word
    return [Row(fed + continuation, text, number, range(gap, gap + len(continuation) + 1))]


def _word_logprob(tokenizer: Any, steps: Tensor, word: Ids) -> Tensor:
    """`steps` has the log-probabilities at the positions of the word's rows, (positions, vocabulary)."""
    total = steps[list(range(len(word))), list(word)].sum()
    if len(steps) == len(word):
        return total
    extends = _extends_a_word(tokenizer, steps.shape[1]).to(steps.device)
    return total + steps[-1].masked_fill(extends, -torch.inf).logsumexp(0)


@lru_cache(maxsize=1)
def _extends_a_word(tokenizer: Any, rows: int) -> Tensor:
    """Tell for each of the head's rows whether its token starts with a letter or a digit, with no space before it."""
    special = SpecialTokens(tokenizer, None, rows)
    before = list(special.plain_ids(special.stand_ins[0]))
    joined = [[*before, token] for token in range(min(rows, len(tokenizer)))]
    stem, *texts = tokenizer.batch_decode([before, *joined], clean_up_tokenization_spaces=False)
    with torch.inference_mode(False):  # training may use it later
        extends = [text[len(stem) :][:1].isalnum() for text in texts] + [False] * (rows - len(texts))
        return torch.tensor(extends, device="cpu")


def _added(tokenizer: Any) -> set[Ids]:
    return {(token,) for token in tokenizer.get_added_vocab().values()}


def likeliest(network: Network, reader: Reader, gaps: Sequence[Gap], count: int) -> list[list[str]]:
    found = dict[int, list[int]]()
    for output in forward(network, first_token_rows(prompts(network, reader, gaps))):
        found |= zip(output.rows, torch.cat([*output.logprobs]).topk(count).indices.tolist(), strict=True)
    return [[reader.tokenizer.decode([token]).strip() for token in found[index]] for index in range(len(gaps))]


def rank(network: Network, reader: Reader, gaps: Sequence[Gap], words: Sequence[str], count: int) -> Ranking:
    """Give what `Model.rank_words` describes."""
    network.head()
    encoded = spelt(reader, words)
    # The text after the gap ends a word. Only a longer candidate would be counted into a shorter one.
    for word, ids in zip(words, encoded, strict=True):
        if not reader.is_causal and any(other != ids == other[: len(ids)] for other in encoded):
            raise NotApplicable(f"at a mask, {network.name} cannot tell '{word}' from a word that starts with it")
    found = Ranking(np.empty((len(gaps), len(words))), np.empty((len(gaps), count), int), np.empty((len(gaps), count)))
    first_tokens = torch.tensor([word[0] for word in encoded], device="cpu")
    for index, steps in _steps(network, prompts(network, reader, gaps, encoded), encoded):
        logprobs = torch.stack([_word_logprob(reader.tokenizer, *each) for each in zip(steps, encoded, strict=True)])
        # A first token keeps only what the words that start with it leave over, so that nothing counts twice.
        others = steps[0][0].exp().index_add(0, first_tokens, logprobs.exp(), alpha=-1)
        best = torch.cat([logprobs.exp(), others]).topk(count)
        found.logprobs[index], found.probability[index] = logprobs.numpy(), best.values.clamp_min(0).numpy()
        found.top[index] = best.indices.where(best.indices < len(words), -1).numpy()
    return found


def _steps(network: Network, texts: Sequence[Tokens], words: Sequence[Ids]) -> Iterator[tuple[int, list[Tensor]]]:
    """Give each gap's index, and for each word the log-probabilities at the positions of its rows."""
    order, added = sorted(range(len(texts)), key=lambda index: len(texts[index].fed)), _added(network.tokenizer)
    is_causal = network.is_causal
    for part in (order[at : at + _GAPS_AT_ONCE] for at in range(0, len(order), _GAPS_AT_ONCE)):
        wanted = {at: [_word_rows(texts[at], at, word, is_causal, word in added) for word in words] for at in part}
        rows = list({(row.number, row.ids): row for each in wanted.values() for own in each for row in own}.values())
        found = {(row.number, row.ids): own for row, [own] in zip(rows, in_order(forward(network, rows)), strict=True)}
        yield from ((at, [torch.cat([found[at, row.ids] for row in own]) for own in wanted[at]]) for at in part)


def loss(network: Network, examples: Sequence[tuple[Tokens, Ids]]) -> Tensor:
    """Give, for training, the mean negative log-probability of each gap's own word, from one padded batch."""
    added, is_causal = _added(network.tokenizer), network.is_causal
    by_word = [_word_rows(text, 0, word, is_causal, word in added) for text, word in examples]
    inputs = network.padded([row.ids for rows in by_word for row in rows])
    length, rows = inputs["input_ids"].shape[1], (row for rows in by_word for row in rows)
    places = [line * length + at for line, row in enumerate(rows) for at in row.positions]
    with network.fast_products(inputs["attention_mask"], read=places):
        [(logits, _)] = network.head().logits(inputs, places, len(places))
    steps = logits.log_softmax(1).split([sum(len(row.positions) for row in rows) for rows in by_word])
    scores = [_word_logprob(network.tokenizer, own, word) for own, (_, word) in zip(steps, examples, strict=True)]
    return -torch.stack(scores).mean()

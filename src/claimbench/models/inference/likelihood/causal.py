"""The log-likelihood under a causal model: every token given those before it, from the start token on."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from claimbench.models.inference.likelihood import batching, prefix_tree
from claimbench.models.inference.likelihood.causal_head import Prediction, predict
from claimbench.models.inference.likelihood.tokens import TextTokens
from claimbench.models.inference.loaded_model import LoadedModel

_FEWEST_TO_SHARE = 16  # texts; for fewer, the trial would cost more than it saves
_ROUNDING = 1e-3  # of a log-likelihood


class _Text(NamedTuple):
    ids: tuple[int, ...]  # with the start token
    scored: range


def score(loaded: LoadedModel, texts: Sequence[TextTokens], advance: Callable[[float], object]) -> np.ndarray:
    """Give each text's score."""
    start = tuple(loaded.start_ids)
    started = [_Text(start + ids, range(at.start + len(start), at.stop + len(start))) for ids, at, *_ in texts]
    longest = prefix_tree.longest_shared(loaded) if len(texts) >= _FEWEST_TO_SHARE else 0
    is_short = np.array([len(text.ids) <= longest for text in started])
    short = [text for text, shares in zip(started, is_short, strict=True) if shares]
    if short and loaded.tree_is_exact is None:
        loaded.tree_is_exact = _tree_is_exact(loaded, short)
    if not loaded.tree_is_exact:
        is_short[:], short = False, []
    totals = np.empty(len(texts))
    totals[is_short] = _in_trees(loaded, short, advance)
    totals[~is_short] = _in_rows(loaded, [started[index] for index in np.flatnonzero(~is_short)], advance)
    return totals


def _tree_is_exact(loaded: LoadedModel, texts: Sequence[_Text]) -> bool:
    """Try it out, since a later release of transformers may read the mask in another way."""
    one, other = texts[0].ids[:6], texts[-1].ids[:6]
    trial = [_Text(ids, range(1, len(ids))) for ids in (one + other, one + other[::-1])]
    if len(trial[0].ids) > min(loaded.limit, prefix_tree.longest_shared(loaded)):
        return False
    try:
        shared = _in_trees(loaded, trial, lambda _: None)
    except (RuntimeError, ValueError, IndexError):
        return False
    return bool(np.allclose(shared, _in_rows(loaded, trial, lambda _: None), rtol=0, atol=_ROUNDING))


def _in_rows(loaded: LoadedModel, texts: Sequence[_Text], advance: Callable[[float], object]) -> np.ndarray:
    def run(batch: Sequence[int]) -> torch.Tensor:
        own = [texts[index] for index in batch]
        wanted = [Prediction(row, at - 1, text.ids[at]) for row, text in enumerate(own) for at in text.scored]
        return predict(loaded, loaded.padded([list(text.ids) for text in own]), wanted)

    totals, tokens = np.zeros(len(texts)), batching.tokens_a_pass(loaded)
    for batch in batching.of_one_length(range(len(texts)), lambda index: len(texts[index].ids), tokens):
        _add(totals, texts, batch, batching.halving(run, batch))
        advance(len(batch))
    return totals


def _in_trees(loaded: LoadedModel, texts: Sequence[_Text], advance: Callable[[float], object]) -> np.ndarray:
    totals, size = np.zeros(len(texts)), max(1, batching.tokens_a_pass(loaded) // prefix_tree.WIDTH)
    # Nothing is predicted from the last scored token, so neither it nor what follows is fed.
    fed = [text.ids[: text.scored.stop - 1] for text in texts]
    rows = list(prefix_tree.trees(fed, min(prefix_tree.WIDTH, loaded.limit)))
    for batch in (rows[at : at + size] for at in range(0, len(rows), size)):
        owners = [index for tree in batch for index in tree.paths]
        _add(totals, texts, owners, batching.halving(partial(_run_trees, loaded, texts), batch))
        advance(len(owners))
    return totals


def _run_trees(loaded: LoadedModel, texts: Sequence[_Text], batch: Sequence[prefix_tree.Tree]) -> torch.Tensor:
    wanted = [
        Prediction(row, path[at - 1], texts[index].ids[at])
        for row, tree in enumerate(batch)
        for index, path in tree.paths.items()
        for at in texts[index].scored
    ]
    return predict(loaded, prefix_tree.inputs(batch, loaded.device), wanted)


def _add(totals: np.ndarray, texts: Sequence[_Text], owners: Sequence[int], found: torch.Tensor) -> None:
    np.add.at(totals, [index for index in owners for _ in texts[index].scored], found.double().numpy())

"""The pseudo-log-likelihood, in which a word's later tokens are masked too (Kauf and Ivanova, 2023)."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import torch

from claimbench.models.inference import masked_scoring
from claimbench.models.inference.likelihood import batching
from claimbench.models.inference.likelihood.tokens import TextTokens
from claimbench.models.inference.loaded_model import LoadedModel
from claimbench.models.inference.prediction import Prompt

_TOKENS_HELD = 2**20  # in the masked copies, whose number grows with a text's length

Copy = tuple[tuple[int, ...], int]  # a text's ids with masks, and the position that is predicted


def score(loaded: LoadedModel, texts: Sequence[TextTokens], advance: Callable[[float], object]) -> np.ndarray:
    """Give each text's score. Texts that differ only under the mask share that pass."""
    totals, held = np.zeros(len(texts)), 0
    (opening, closing), mask = loaded.frame, loaded.tokenizer.mask_token_id
    wanted: defaultdict[Copy, list[tuple[int, int]]] = defaultdict(list)  # by whom, and which token

    def run(batch: Sequence[Copy]) -> torch.Tensor:
        logits = masked_scoring.logits(loaded, [Prompt(list(ids), position) for ids, position in batch])
        rows = [row for row, copy in enumerate(batch) for _ in wanted[copy]]
        return batching.log_probabilities(logits, rows, [token for copy in batch for _, token in wanted[copy]])

    def flush() -> None:
        sizes = batching.tokens_a_pass(loaded), batching.positions_a_head(loaded)
        for batch in batching.of_one_length(list(wanted), lambda copy: len(copy[0]), *sizes):
            owners = [index for copy in batch for index, _ in wanted[copy]]
            np.add.at(totals, owners, batching.halving(run, batch).double().numpy())
            advance(sum(1 / len(texts[index].scored) for index in owners))
        wanted.clear()

    for index in sorted(range(len(texts)), key=lambda index: len(texts[index].ids)):
        ids, words = texts[index].ids, texts[index].words
        for at in texts[index].scored:
            end = next((later for later in range(at + 1, len(ids)) if words[later] != words[at]), len(ids))
            copy = (*opening, *ids[:at], *[mask] * (end - at), *ids[end:], *closing)
            wanted[copy, len(opening) + at].append((index, ids[at]))
            if (held := held + len(copy)) > _TOKENS_HELD:
                flush()
                held = 0
    flush()
    return totals

"""How much one pass may take."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import TypeVar

import torch

from claimbench.models.devices import is_out_of_memory
from claimbench.models.inference.loaded_model import GPU_TOKENS, LoadedModel

Row = TypeVar("Row")
# On the CPU, larger arrays would come from the system anew in each pass, which costs a fifth of the time.
CPU_TOKENS, CPU_LOGITS, GPU_LOGITS = 512, 8 * 10**6, 2**27


def tokens_a_pass(loaded: LoadedModel) -> int:
    return CPU_TOKENS if loaded.device.type == "cpu" else GPU_TOKENS


def positions_a_head(loaded: LoadedModel) -> int:
    """Count the positions for which the vocabulary's logits may be held at once."""
    return max(1, (CPU_LOGITS if loaded.device.type == "cpu" else GPU_LOGITS) // loaded.vocabulary_size)


def of_one_length(
    rows: Sequence[Row], length: Callable[[Row], int], tokens: int, most: int | None = None
) -> Iterator[list[Row]]:
    """Batch the rows so that none needs padding, which some networks and some edits would see."""
    for size, group in groupby(sorted(rows, key=length), length):
        alike, fitting = list(group), max(1, min(tokens // size, most or tokens))
        count = -(-len(alike) // fitting)  # of even batches, so that no last one is tiny
        yield from (alike[len(alike) * at // count : len(alike) * (at + 1) // count] for at in range(count))


def halving(run: Callable[[Sequence[Row]], torch.Tensor], batch: Sequence[Row]) -> torch.Tensor:
    """Run a batch, in halves if it does not fit in memory."""
    try:
        return run(batch)
    except RuntimeError as error:
        if len(batch) == 1 or not is_out_of_memory(error):
            raise
    return torch.cat([halving(run, half) for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :])])


def log_probabilities(logits: torch.Tensor, rows: Iterable[int], tokens: Iterable[int]) -> torch.Tensor:
    """Give, on the CPU, the log-probability of each token in its row of the logits, (rows, vocabulary)."""
    return logits.log_softmax(1)[list(rows), list(tokens)].cpu()

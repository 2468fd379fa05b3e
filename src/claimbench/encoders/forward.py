"""Run each sentence through the network once, and keep only the targets' vectors."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from claimbench.encoders.alignment import Aligned
from claimbench.encoders.architecture import depth
from claimbench.encoders.devices import is_out_of_memory
from claimbench.encoders.loading import Loaded
from claimbench.errors import InputError
from claimbench.progress import Progress

CPU_TOKENS, GPU_TOKENS = 1024, 32768
_MOST_STATE = 2**30  # numbers


def padded(loaded: Loaded, sentences: Sequence[list[int]]) -> dict[str, torch.Tensor]:
    """On the right, whatever the tokenizer was saved with: left padding would shift GPT-2's positions."""
    width, pad = max(map(len, sentences)), loaded.tokenizer.pad_token_id or 0
    pad = pad if pad < loaded.pieces else 0  # it is masked, so any piece with an embedding will do
    device = loaded.device
    return {
        "input_ids": torch.tensor([ids + [pad] * (width - len(ids)) for ids in sentences], device=device),
        "attention_mask": torch.tensor([[1] * len(ids) + [0] * (width - len(ids)) for ids in sentences], device=device),
    }


def _batch_size(lengths: Sequence[int], tokens: int, may_pad: bool) -> int:
    """How many sentences to take, longest first. Lengths mix only to fill a batch that would be too small."""
    size = 1
    while size < len(lengths) and (size + 1) * lengths[0] <= tokens:
        if lengths[size] != lengths[size - 1] and (not may_pad or size * lengths[0] >= tokens // 4):
            break
        size += 1
    return size


def target_vectors(
    loaded: Loaded, aligned: Aligned, layers: Sequence[int], pooling: str
) -> Iterator[tuple[list[int], np.ndarray]]:
    """Batches of target indexes with their vectors, (targets, layers, width)."""
    waiting = sorted(range(len(aligned.sentences)), key=lambda row: -len(aligned.sentences[row]))
    lengths = [len(aligned.sentences[row]) for row in waiting]
    tokens = CPU_TOKENS if loaded.device.type == "cpu" else GPU_TOKENS
    # A pass keeps the state of every layer.
    tokens = min(tokens, _MOST_STATE // (loaded.behaviour.width * (depth(loaded.network.config.get_text_config()) + 1)))
    progress = Progress(f"embedding with {loaded.name}", len(waiting), "sentences")
    while (start := progress.done) < len(waiting):
        size = _batch_size(lengths[start : start + tokens], tokens, loaded.behaviour.ignores_padding)
        rows = waiting[start : start + size]
        try:
            vectors = _pooled(loaded, aligned, rows, layers, pooling)
        except RuntimeError as error:
            if len(rows) == 1 or not is_out_of_memory(error):
                raise
            tokens = max(1, len(rows) * lengths[start] // 2)
            continue
        yield [index for row in rows for index, _ in aligned.targets[row]], vectors
        progress.advance(len(rows))


@torch.inference_mode()
def _pooled(loaded: Loaded, aligned: Aligned, rows: list[int], layers: Sequence[int], pooling: str) -> np.ndarray:
    inputs = padded(loaded, [aligned.sentences[row] for row in rows])
    keep = {"mean": slice(None), "first": slice(1), "last": slice(-1, None)}[pooling]
    width = inputs["input_ids"].shape[1]
    pieces = [
        [line * width + at for at in own[keep]] for line, row in enumerate(rows) for _, own in aligned.targets[row]
    ]
    wanted = [at for own in pieces for at in own]
    with loaded.sparing.reading(inputs["attention_mask"], wanted):
        states = loaded.behaviour.states(inputs)
    if any(state.shape[:2] != inputs["input_ids"].shape for state in states):
        raise InputError(f"model {loaded.name} does not keep one vector for each piece in every layer")

    flat, starts = torch.tensor(wanted), torch.tensor([0, *map(len, pieces[:-1])]).cumsum(0)

    def pooled(state: torch.Tensor) -> torch.Tensor:
        at = state.device  # a device map spreads the layers
        return torch.nn.functional.embedding_bag(flat.to(at), state.flatten(0, 1).float(), starts.to(at)).cpu()

    vectors = torch.stack([pooled(states[layer]) for layer in layers], dim=1)

    precision = next(loaded.network.parameters()).dtype
    # T5 clamps what overflows to just under the largest float16, which is as wrong as infinity.
    ceiling = torch.finfo(precision).max * 0.98
    if not vectors.abs().max() < ceiling or (
        precision == torch.float16 and not all(state.abs().max() < ceiling for state in states)
    ):
        name = str(precision).removeprefix("torch.")
        advice = "check its weights" if name == "float32" else "use --dtype=float32"
        raise InputError(f"the activations of {loaded.name} overflow or are not numbers in {name}: {advice}")
    return vectors.numpy()

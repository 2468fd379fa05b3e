"""One vector for a word, from the states of its tokens."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, get_args

if TYPE_CHECKING:
    from torch import Tensor

Pooling = Literal["mean", "first", "last"]
POOLINGS = get_args(Pooling)


def pool(states: Sequence["Tensor"], words: Sequence[tuple[int, list[int]]], pooling: str) -> "Tensor":
    """Give (words, layers, width), in float32 on the CPU.

    Each of `states` is one layer's, (sentences, tokens, width). A word is its sentence's row and its tokens' positions.
    """
    import torch

    keep, length = {"mean": slice(None), "first": slice(1), "last": slice(-1, None)}[pooling], states[0].shape[1]
    positions = [[row * length + at for at in own[keep]] for row, own in words]
    flat = torch.tensor([at for own in positions for at in own], device="cpu")
    starts = torch.tensor([0, *map(len, positions[:-1])], device="cpu").cumsum(0)

    def pooled(state: "Tensor") -> "Tensor":
        at = state.device  # a device map spreads the layers
        return torch.nn.functional.embedding_bag(flat.to(at), state.flatten(0, 1).float(), starts.to(at)).cpu()

    return torch.stack([pooled(state) for state in states], dim=1)

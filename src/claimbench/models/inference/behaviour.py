"""What a network does with a few made-up sentences, since neither its config nor its class tells."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from claimbench.models.finding.architecture import text_stack
from claimbench.models.inference.layer_states import LayerStates
from claimbench.models.quiet import explained

_LENGTH = 4  # tokens, and as many again after them
_ROUNDING = 1e-4  # of a vector's length


@dataclass(frozen=True)
class Behaviour:
    states: LayerStates
    depth: int
    width: int
    ignores_padding: bool  # convolutions and Fourier transforms pass over the attention mask
    looks_ahead: bool  # a token's vector depends on the tokens after it


def input_device(network: Any) -> torch.device:
    """Give the device for a network's inputs. Offloaded weights are on "meta", and their hooks move the inputs."""
    device = next(network.parameters()).device
    return torch.device("cpu") if device.type == "meta" else device


@torch.no_grad()
def examine(name: str, network: Any, vocabulary_size: int) -> Behaviour:
    """Try the network out. A doubt costs only time: it makes batches smaller, or adds a pass."""
    generator = torch.Generator().manual_seed(0)
    drawn = torch.randint(vocabulary_size // 4, vocabulary_size, (3, _LENGTH), generator=generator, device="cpu")
    start, *ends = drawn.to(input_device(text_stack(network)))
    alone = {"input_ids": start[None], "attention_mask": torch.ones_like(start[None])}
    # The same start with each of two ends: first masked as padding, then as part of the sentence.
    ids = torch.stack([torch.cat([start, end]) for end in ends * 2])
    mask = torch.ones_like(ids)
    mask[:2, _LENGTH:] = 0
    is_halved = text_stack(network).dtype != torch.float32  # some families have layers that need float32
    with explained(name, "cannot be run on text alone" + ", or needs --dtype=float32" * is_halved):
        states = LayerStates.of(name, network, alone)
        together = _stacked(states({"input_ids": ids, "attention_mask": mask}))[:, :, :_LENGTH]
        unpadded = _stacked(states(alone))[0]
    # Rows of one batch round alike in any precision, but batches of two shapes do not.
    between_batches = max(_ROUNDING, 4 * torch.finfo(states.stack.dtype).eps)
    ignores_padding = _close(together[0], together[1], _ROUNDING) and _close(together[0], unpadded, between_batches)
    looks_ahead = not _close(together[2], together[3], _ROUNDING)
    return Behaviour(states, together.shape[1] - 1, together.shape[-1], ignores_padding, looks_ahead)


def _stacked(states: list[Tensor]) -> Tensor:
    """Stack the layers on the CPU, since they may lie on several devices."""
    return torch.stack([state.float().cpu() for state in states], dim=1)


def _close(one: Tensor, other: Tensor, share: float) -> bool:
    return bool(((one - other).norm(dim=-1) <= share * one.norm(dim=-1)).all())

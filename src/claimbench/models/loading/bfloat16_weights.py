"""Compute in float32 from weights that stay in bfloat16, as they were stored: the same numbers in half the memory."""

import copy
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import transformers
from accelerate import init_empty_weights
from torch import Tensor
from torch.nn.utils import parametrize

from claimbench.models.inference.head import linear_in_float32

Builder = Callable[..., Any]  # a config and a `dtype` -> a network with random weights


class _Widening(torch.nn.Module):
    def forward(self, stored: Tensor) -> Tensor:
        return stored.float()


def without_weights(config: Any, build: Builder) -> Any:
    """Build the network in float32, with buffers but no weights."""
    with init_empty_weights(include_buffers=False):
        return build(copy.deepcopy(config), dtype=torch.float32)


def exact_buffers(config: Any, build: Builder) -> dict[str, Tensor] | None:
    """Give the buffers that `compute_in_float32` needs, or None if the weights cannot be held in bfloat16."""
    empty = without_weights(config, build)
    # A frozen weight is computed, like Marian's table of positions. In bfloat16 it would be rounded.
    return dict(empty.named_buffers()) if all(weight.requires_grad for weight in empty.parameters()) else None


def compute_in_float32(model: Any, buffers: dict[str, Tensor]) -> None:
    """Make each weight widen while it is used. `buffers`, of a float32 build, keep computed tables exact."""
    stored = model.state_dict().keys()
    for path, module in list(model.named_modules()):
        for name, buffer in module.named_buffers(recurse=False):
            if buffer.is_floating_point():
                key = f"{path}.{name}".removeprefix(".")
                exact = buffer if key in stored else buffers.get(key, buffer)
                setattr(module, name, exact.to(buffer.device, torch.float32))
        _widen(module)
        if isinstance(module, transformers.PreTrainedModel):
            # A model takes the precision of its first parameter for its own.
            marker = torch.nn.Parameter(torch.empty(0, device=module.device), requires_grad=False)
            module.register_parameter("_float32_marker", marker)


def stored_name(name: str) -> str:
    """Give a weight's name in the checkpoint, whether or not it is widened."""
    return re.sub(r"parametrizations\.(\w+)\.original$", r"\1", name)


def _widen(module: Any) -> None:
    kind, own = type(module), dict(module.named_parameters(recurse=False))
    for name, weight in own.items():
        if weight.ndim > 1:
            parametrize.register_parametrization(module, name, _Widening(), unsafe=True)
        else:
            weight.data = weight.data.float()
    if kind is torch.nn.Linear:
        module.forward = partial(linear_in_float32, weight=own["weight"], bias=own.get("bias"))
    elif kind is torch.nn.Embedding:
        module.forward = partial(_look_up, own["weight"])


def _look_up(weight: Tensor, ids: Tensor) -> Tensor:
    return weight[ids].float()

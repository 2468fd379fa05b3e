"""Compute in float32 from weights that stay in bfloat16, as they were stored: the same numbers in half the memory."""

import re
from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn.utils import parametrize

_WIDENED_AT_ONCE = 2**22  # weights: few enough for the allocator to reuse their memory


class _Widening(torch.nn.Module):
    def forward(self, stored: Tensor) -> Tensor:
        return stored.float()


def compute_in_float32(model: Any, exact_buffers: dict[str, Tensor]) -> None:
    """Make each weight widen while it is used. `exact_buffers`, of a float32 build, keep computed tables exact."""
    stored = model.state_dict().keys()
    for path, module in list(model.named_modules()):
        for name, buffer in module.named_buffers(recurse=False):
            if buffer.is_floating_point():
                key = f"{path}.{name}".removeprefix(".")
                exact = buffer if key in stored else exact_buffers.get(key, buffer)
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
        module.forward = partial(_linear, own["weight"], own.get("bias"))
    elif kind is torch.nn.Embedding:
        module.forward = partial(_look_up, own["weight"])


def _linear(weight: Tensor, bias: Tensor | None, rows: Tensor) -> Tensor:
    parts = [rows @ part.float().T for part in weight.split(max(1, _WIDENED_AT_ONCE // weight.shape[1]))]
    product = parts[0] if len(parts) == 1 else torch.cat(parts, dim=-1)
    return product if bias is None else product.add_(bias)


def _look_up(weight: Tensor, ids: Tensor) -> Tensor:
    return weight[ids].float()

"""A faster path for a network's linear layers on x86 CPUs."""

from functools import partial
from typing import Any

import torch
from torch import Tensor


def _onednn(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """rows @ weight.T + bias, by the operator that torch.compile uses on the CPU."""
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


# With AVX-512, oneDNN is up to half as fast again on AMD as torch's default, MKL. With AVX2 alone it is the slower.
_HAS_AVX512 = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_product = _onednn if _HAS_AVX512 else torch.nn.functional.linear


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(rows, weight)
        return _product(rows, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor | None]:
        rows, weight = context.saved_tensors
        flat = gradient.flatten(0, -2)
        of_bias = flat.sum(0) if context.needs_input_grad[2] else None
        # In place: mapping fresh memory for every weight's gradient costs as much as computing it.
        weight.grad.addmm_(flat.T, rows.flatten(0, -2))
        return _product(gradient, weight.T), None, of_bias


def _forward(layer: torch.nn.Linear, rows: Tensor) -> Tensor:
    return (_Linear.apply if torch.is_grad_enabled() else _product)(rows, layer.weight, layer.bias)


def accelerate(network: torch.nn.Module) -> None:
    """Does nothing off the CPU, or in another precision than float32. To train, each weight needs a `grad` first."""
    for layer in network.modules():
        if type(layer) is not torch.nn.Linear or hasattr(layer, "_hf_hook"):  # a device map has its own `forward`
            continue
        if layer.weight.is_cpu and layer.weight.dtype == torch.float32:
            layer.forward = partial(_forward, layer)  # type: ignore[method-assign]

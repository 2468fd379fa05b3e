"""Faster linear layers on the CPU: they take the fastest product there is, and leave out rows that nothing reads.

The network is not changed: inside the block, torch's own functions are redirected.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from claimbench.support import products

_LEAST_WIDTH = 256  # in a narrower network, redirecting takes longer than it saves


def _picked(rows: Tensor, kept: Tensor | None) -> Tensor:
    flat = rows.reshape(-1, rows.shape[-1])
    return flat if kept is None else flat.index_select(0, kept)


def _placed(rows: Tensor, kept: Tensor | None, shape: torch.Size) -> Tensor:
    if kept is not None:
        rows = rows.new_zeros(shape.numel(), rows.shape[1]).index_copy_(0, kept, rows)
    return rows.view(*shape, -1)


class _Linear(torch.autograd.Function):
    """A linear layer on the `kept` rows. The others come out as zeros."""

    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None, kept: Tensor | None) -> Tensor:
        context.save_for_backward(picked := _picked(rows, kept), weight, kept)
        return _placed(products.linear(picked, weight, bias), kept, rows.shape[:-1]).detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight, kept), (for_rows, for_weight, for_bias, _) = context.saved_tensors, context.needs_input_grad
        picked, of_weight = _picked(gradient, kept), None
        if for_weight and weight.is_leaf and weight.grad is not None and not _suits_onednn(picked, rows):
            weight.grad.addmm_(picked.T, rows)  # fresh memory for a gradient costs as much as computing it
        elif for_weight:
            of_weight = products.linear(picked.T, rows.T)
        of_rows = _placed(products.linear(picked, weight.T), kept, gradient.shape[:-1]) if for_rows else None
        return of_rows, of_weight, picked.sum(0) if for_bias else None, None


def _suits_onednn(gradient: Tensor, rows: Tensor) -> bool:
    """The head's gradient does not: it is large, and a sum over few rows."""
    return len(rows) >= 64 and products.uses_onednn(gradient.T, rows.T)


class Redirecting(TorchFunctionMode):
    """The context for a pass. Rows are left out where the attention `mask` has a 0."""

    def __init__(self, mask: Tensor | None) -> None:
        super().__init__()
        self._shapes: dict[object, tuple[int, ...]] = {} if mask is None else {functional.linear: mask.shape}
        self._kept = _kept_rows(mask)

    def keep_only(self, shape: torch.Size, places: Sequence[int]) -> None:
        """From now on, compute only these tokens of a batch of this shape, counted row by row."""
        # GPT-2's layers flatten the batch. A linear layer's flat input is something else, such as DoRA's unit matrix.
        self._shapes = {functional.linear: shape, torch.addmm: (shape.numel(),)}
        self._kept = torch.tensor(sorted(set(places)), device="cpu")

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not kwargs and function in (functional.linear, torch.addmm):
            given: Any = (*args, None) if function is functional.linear else (args[1], args[2].T, args[0])
            rows, weight, bias = given[:3]
            if _fits(rows, weight, bias):
                kept = self._kept if rows.shape[:-1] == self._shapes.get(function) else None
                if kept is None and not torch.is_grad_enabled():
                    return products.linear(rows, weight, bias)
                return _Linear.apply(rows, weight, bias, kept)
        return function(*args, **kwargs or {})


def _fits(rows: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    given = (rows, weight) if bias is None else (rows, weight, bias)
    has_shape = rows.ndim >= 2 and rows.numel() > 0 and weight.ndim == 2 and (bias is None or bias.ndim == 1)
    return has_shape and all(map(products.is_plain, given)) and not torch.is_autocast_enabled("cpu")


def has_gain(width: int, dtype: torch.dtype, mask: Tensor | None) -> bool:
    """Whether redirecting speeds up a pass through a network of this width and precision."""
    is_faster = products.prefers_onednn() or _kept_rows(mask) is not None or torch.is_grad_enabled()
    return width >= _LEAST_WIDTH and dtype == torch.float32 and is_faster


def _kept_rows(mask: Tensor | None) -> Tensor | None:
    # A square batch could be one whose tokens come first, as in XLNet.
    return None if mask is None or mask.all() or mask.shape[0] == mask.shape[1] else mask.flatten().nonzero()[:, 0]

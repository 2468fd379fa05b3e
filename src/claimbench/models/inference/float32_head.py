"""Compute a half-precision model's head in float32. In bfloat16, logits near 100 lie half a unit apart, and tie."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from claimbench.models.inference.loaded_model import LoadedModel

_HALVES = (torch.bfloat16, torch.float16)
_NEED_ONE_PRECISION = (functional.linear, functional.layer_norm, torch.matmul, Tensor.matmul, Tensor.__matmul__)
_WIDENED_AT_ONCE = 2**24  # weights


class _Widening(TorchFunctionMode):
    """Once `is_on`, gives each product and norm its arguments in float32. It works however the head is built."""

    is_on = False

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not (self.is_on and function in _NEED_ONE_PRECISION):
            return function(*args, **kwargs or {})
        if function is functional.linear and not kwargs and type(args[1].data) is Tensor:
            return _linear(*args)
        return function(*map(_wide, args), **{name: _wide(each) for name, each in (kwargs or {}).items()})


def _wide(given: Any) -> Any:
    return given.float() if isinstance(given, Tensor) and given.dtype in _HALVES else given


def _linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    parts = weight.split(max(1, _WIDENED_AT_ONCE // weight.shape[1]))
    product = torch.cat([functional.linear(rows.float(), part.float()) for part in parts], dim=-1)
    return product if bias is None else product + bias


@contextmanager
def head_in_float32(loaded: LoadedModel) -> Iterator[None]:
    """Around one pass: all that follows the last layer computes in float32."""
    if loaded.stack.dtype not in _HALVES:
        yield
        return
    widening = _Widening()

    def switch_on(*_: Any) -> None:
        widening.is_on = True

    with ExitStack() as stack:
        stack.enter_context(loaded.stack.register_forward_hook(switch_on))
        if head := loaded.network.get_output_embeddings():  # not every decoder calls its base model
            stack.enter_context(head.register_forward_pre_hook(switch_on))
        stack.enter_context(widening)
        yield

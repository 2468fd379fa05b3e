"""Matrix products by oneDNN on AMD processors with AVX-512, where torch's default, MKL, runs at half the speed.

The network is not changed: inside the block, torch's own functions are redirected.
"""

import functools
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_FEWEST_ROWS, _LEAST_WIDTH = 32, 256  # below them, preparing the product takes longer than it saves


@functools.cache
def is_faster() -> bool:
    has = torch.cpu.get_capabilities()
    return bool(torch.backends.mkldnn.is_available() and has.get("avx512_f") and "AMD" in str(has.get("cpu_name")))


def _fits(rows: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    given = (rows, weight) if bias is None else (rows, weight, bias)
    is_plain = all(
        type(each) in (Tensor, torch.nn.Parameter) and each.dtype == torch.float32 and each.is_cpu for each in given
    )
    has_shape = weight.ndim == 2 and (bias is None or bias.ndim == 1) and rows.numel() >= _FEWEST_ROWS * rows.shape[-1]
    return is_plain and has_shape and not torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu")


class _Redirecting(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not kwargs and function in (functional.linear, torch.addmm):
            given: Any = (*args, None) if function is functional.linear else (args[1], args[2].T, args[0])
            rows, weight, bias = given[:3]
            if _fits(rows, weight, bias):
                return torch.ops.mkldnn._linear_pointwise(rows.contiguous(), weight, bias, "none", [], "")
        return function(*args, **kwargs or {})


def products(width: int) -> AbstractContextManager[object]:
    """Give the context for a pass through a network of this width on the CPU."""
    return _Redirecting() if width >= _LEAST_WIDTH and is_faster() else nullcontext()

"""How torch computes: in full float32 whatever the caller has set, and by oneDNN where that is the faster.

On AMD processors with AVX-512, torch's default for matrix products, MKL, runs at half of oneDNN's speed.
"""

import functools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import Any

import torch
from torch import Tensor

_FEWEST_MULTIPLICATIONS = 2**21  # below this, preparing the product takes longer than it saves


@functools.cache
def prefers_onednn() -> bool:
    has = torch.cpu.get_capabilities()
    return bool(torch.backends.mkldnn.is_available() and has.get("avx512_f") and "AMD" in str(has.get("cpu_name")))


def is_plain(tensor: Tensor) -> bool:
    """Whether it is an ordinary float32 tensor on the CPU, and so not a quantizer's."""
    return type(tensor) in (Tensor, torch.nn.Parameter) and tensor.dtype == torch.float32 and tensor.is_cpu


def uses_onednn(rows: Tensor, weight: Tensor) -> bool:
    is_large = rows.numel() * len(weight) >= _FEWEST_MULTIPLICATIONS
    return is_large and prefers_onednn() and is_plain(rows) and is_plain(weight)


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Give rows @ weight.T + bias. It is not for tensors that need a gradient."""
    if not uses_onednn(rows, weight):
        return torch.nn.functional.linear(rows, weight, bias)
    weight = weight if weight.T.is_contiguous() else weight.contiguous()
    return torch.ops.mkldnn._linear_pointwise(rows.contiguous(), weight, bias, "none", [], "")


@contextmanager
def exact_float32() -> Iterator[None]:
    """Inside the block, float32 products are not rounded to TF32 or bfloat16, whatever the caller has set globally."""
    cuda, cudnn, mkldnn = torch.backends.cuda, torch.backends.cudnn, torch.backends.mkldnn
    kinds: list[Any] = [cuda.matmul, mkldnn.matmul, mkldnn.conv, cudnn.conv, cudnn.rnn]  # type: ignore[attr-defined]
    with ExitStack() as stack:
        rounding = [kind for kind in kinds if kind.fp32_precision not in ("none", "ieee")]
        for kind in rounding:
            stack.callback(setattr, kind, "fp32_precision", kind.fp32_precision)
        # torch has an older switch too, and raises on reading either while the two disagree.
        with suppress(RuntimeError):
            if (older := torch.get_float32_matmul_precision()) != "highest":
                stack.callback(torch.set_float32_matmul_precision, older)
                torch.set_float32_matmul_precision("highest")
        for kind in rounding:
            kind.fp32_precision = "ieee"
        yield


@contextmanager
def tensors_on_cpu() -> Iterator[None]:
    """Inside the block, a tensor that is made without a device is on the CPU, whatever the user's default is."""
    # The context slows every operation down, so it is entered only where it changes something.
    with nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu"):
        yield

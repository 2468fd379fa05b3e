"""Matrix products, by oneDNN on AMD processors with AVX-512. There torch's default, MKL, runs at half the speed."""

import functools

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
    is_large = rows.numel() * len(weight) >= _FEWEST_MULTIPLICATIONS and rows.numel() >= 16 * rows.shape[-1]
    return is_large and prefers_onednn() and is_plain(rows) and is_plain(weight)


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Give rows @ weight.T + bias. It is not for tensors that need a gradient."""
    if not uses_onednn(rows, weight):
        return torch.nn.functional.linear(rows, weight, bias)
    weight = weight if weight.T.is_contiguous() else weight.contiguous()
    return torch.ops.mkldnn._linear_pointwise(rows.contiguous(), weight, bias, "none", [], "")

"""Which device and precision a model runs on."""

import re

from claimbench.errors import InputError

DTYPES = ("float32", "bfloat16", "float16")


def devices(wanted: str) -> list[str]:
    """Every device that `--device` allows."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", wanted):
        raise InputError(f"unknown device {wanted!r}: use auto, cpu, cuda, cuda:N or mps")
    if wanted == "cpu":
        return ["cpu"]
    import torch

    cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())]  # honours CUDA_VISIBLE_DEVICES
    present = [*cards, "mps"] if torch.backends.mps.is_available() else cards
    found = [name for name in present if wanted in ("auto", name, name.partition(":")[0])]
    if not found and wanted != "auto":
        raise InputError(f"device {wanted} is not available; this machine has {', '.join([*present, 'cpu'])}")
    return found or ["cpu"]

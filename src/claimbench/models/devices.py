"""Which device and precision a model runs on."""

import platform
import re
from importlib.metadata import version

from claimbench.errors import InputError

DTYPES = ("float32", "bfloat16", "float16")
AUTO = "auto"


def devices(wanted: str) -> list[str]:
    """List every device that `--device` allows."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", wanted):
        raise InputError(f"unknown device {wanted!r}: use auto, cpu, cuda, cuda:N or mps")
    if wanted == "cpu" or (wanted == AUTO and _built_for_cpu_alone()):
        return ["cpu"]
    import torch

    # The count comes from the driver's list, which also has GPUs that this torch cannot use.
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if torch.cuda.is_available() else []
    present = [*gpus, "mps"] if torch.backends.mps.is_available() else gpus
    found = [name for name in present if wanted in (AUTO, name, name.partition(":")[0])]
    if not found and wanted != AUTO:
        raise InputError(f"device {wanted} is not available; this machine has {', '.join([*present, 'cpu'])}")
    return found or ["cpu"]


def _built_for_cpu_alone() -> bool:
    """Whether this torch has no GPU support, told without the seconds that importing it takes."""
    return version("torch").endswith("+cpu") and platform.system() != "Darwin"


def computes_bfloat16(device: str) -> bool:
    """Whether the hardware has bfloat16. Emulated, it is several times slower than float32. MPS does not tell."""
    import torch

    if device == "cpu":
        has = torch.cpu.get_capabilities()
        return bool(has.get("avx512_bf16") or has.get("amx_bf16") or has.get("bf16"))
    return device != "mps" and torch.cuda.get_device_capability(device)[0] >= 8


def precision(wanted: str, stored: str | None, device: str) -> str:
    """What `--dtype` comes to for a checkpoint that is `stored` in this precision."""
    if wanted != AUTO:
        return wanted
    return "bfloat16" if stored == "bfloat16" and computes_bfloat16(device) else "float32"


def is_out_of_memory(error: BaseException) -> bool:
    """Whether memory ran out. Only CUDA has a class for it; MPS and the CPU raise a plain RuntimeError."""
    import torch

    says_so = isinstance(error, RuntimeError) and re.search("out of memory|can't allocate memory", str(error))
    return isinstance(error, torch.OutOfMemoryError) or bool(says_so)

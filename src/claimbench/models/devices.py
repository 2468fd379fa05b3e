"""Where and how a model is loaded: its device, what fits there, its precision, and the arguments for transformers."""

import functools
import platform
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from claimbench.errors import InputError
from claimbench.support.cache import Cache, MemoryCache
from claimbench.support.progress import say

DTYPES = ("float32", "bfloat16", "float16")
AUTO = "auto"
_NO_MEMORY = re.compile(
    "out of memory|can't allocate memory|cannot allocate memory|not enough memory|bad_alloc|invalid buffer size"
    "|_STATUS_ALLOC_FAILED",
    re.IGNORECASE,
)
_PLACEMENT = ("device_map", "max_memory", "offload_folder", "offload_buffers")  # they change no number
TRAINING_BYTES = 16  # a weight, its gradient and AdamW's two moments, in float32
_USABLE = 0.75  # the rest is for activations, and for whatever else is running
_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Runtime:
    cache: Cache | MemoryCache = field(repr=False)
    device: str = "cpu"
    dtype: str = "float32"
    trust_remote_code: bool = False
    arguments: Mapping[str, Any] = field(default_factory=dict, hash=False)  # for from_pretrained
    probes_on: str | None = None

    @property
    def probe_device(self) -> str:
        return self.probes_on or self.device

    @property
    def has_device_map(self) -> bool:
        return self.arguments.get("device_map") is not None

    @property
    def output_arguments(self) -> dict[str, Any]:
        """The arguments that the model's outputs may depend on."""
        return {key: value for key, value in self.arguments.items() if key not in _PLACEMENT}


def quantized_bits(config: Any) -> int | None:
    """Give the bits for each weight, by a `quantization_config`. Where it does not say, the fewest that are common."""
    if not isinstance(config, dict):
        return None
    is_byte = config.get("load_in_8bit") or "fp8" in str(config.get("quant_method"))
    return 8 if is_byte else bits if isinstance(bits := config.get("bits"), int) else 4


def devices(wanted: str) -> list[str]:
    """List every device that `--device` allows."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", wanted):
        raise InputError(f"unknown device {wanted!r}: use auto, cpu, cuda, cuda:N or mps")
    if wanted == "cpu" or (wanted == AUTO and _built_for_cpu_alone()):
        return ["cpu"]
    import torch

    faults = _gpu_faults()
    gpus = [f"cuda:{index}" for index, fault in enumerate(faults) if not fault]
    present = [*gpus, "mps"] if torch.backends.mps.is_available() else gpus
    found = [name for name in present if wanted in (AUTO, name, name.partition(":")[0])]
    unusable = next((f"torch cannot use cuda:{index}: {fault}" for index, fault in enumerate(faults) if fault), "")
    if not found and wanted != AUTO:
        has = f"this machine has {', '.join([*present, 'cpu'])}"
        raise InputError("; ".join(filter(None, [f"device {wanted} is not available", has, unusable])))
    if unusable and wanted == AUTO:
        _say_once(f"{unusable}. Using {', '.join(found) or 'the CPU'}.")
    return found or ["cpu"]


_say_once = functools.cache(say)


def usable_gpus() -> list[int]:
    return [index for index, fault in enumerate(_gpu_faults()) if not fault]


def _gpu_faults() -> list[str | None]:
    """Say for each GPU that the driver lists why this torch cannot use it, or give None."""
    import torch

    def fault(index: int) -> str | None:
        if not torch.cuda.is_available():
            return f"its driver is too old for CUDA {torch.version.cuda}, or does not start"
        if not (built := re.findall(r"(sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))):
            return None  # ROCm has other names
        try:
            major, minor = torch.cuda.get_device_capability(index)
        except RuntimeError as error:
            return " ".join(str(error).split())[:200]
        # Machine code runs within its own generation, and PTX on any later GPU too.
        runs = (int(of) <= 10 * major + minor and (kind == "compute" or int(of) // 10 == major) for kind, of in built)
        return None if any(runs) else f"it has no kernels for compute capability {major}.{minor}"

    with warnings.catch_warnings(action="ignore"):  # torch says the same at length
        return [fault(index) for index in range(torch.cuda.device_count())]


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

    says_so = isinstance(error, RuntimeError) and _NO_MEMORY.search(str(error))
    return isinstance(error, torch.OutOfMemoryError) or bool(says_so)


def within_container(host_bytes: int) -> int:
    """Cap the host's memory, which psutil reports, at the limit of a container or a Slurm job."""
    limits = [host_bytes]
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # a group without a limit has no file, or says "max"
                if not controllers:  # version 2 of control groups
                    limits.append(int((_GROUPS / folder / "memory.max").read_text()))
                elif "memory" in controllers.split(","):
                    limits.append(int((_GROUPS / "memory" / folder / "memory.limit_in_bytes").read_text()))
    return min(limits)


def device_memory(device: str) -> int:
    """Give all of the device's memory in bytes, and not what is free, so that every run decides alike."""
    if device == "cpu":
        import psutil

        return within_container(psutil.virtual_memory().total)
    import torch

    return (
        torch.mps.recommended_max_memory() if device == "mps" else torch.cuda.get_device_properties(device).total_memory
    )


def fits_full_training(parameters: int, device: str) -> bool:
    return TRAINING_BYTES * parameters <= _USABLE * device_memory(device)


def size_in_words(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e8 else f"{count / 1e6:.0f} MB"

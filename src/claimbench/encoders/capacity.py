"""What fits on a device. It goes by all of its memory and not by what is free, so that every run decides alike."""

from contextlib import suppress
from pathlib import Path

TRAINING_BYTES = 16  # a weight, its gradient and AdamW's two moments, in float32
_USABLE = 0.75  # the rest is for activations, and for whatever else is running


def within_container(host_bytes: int) -> int:
    """In a container, psutil reports the host's memory."""
    with suppress(OSError, ValueError):
        return min(host_bytes, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return host_bytes


def memory(device: str) -> int:
    """In bytes."""
    if device == "cpu":
        import psutil

        return within_container(psutil.virtual_memory().total)
    import torch

    return (
        torch.mps.recommended_max_memory() if device == "mps" else torch.cuda.get_device_properties(device).total_memory
    )


def fits_full_training(parameters: int, device: str) -> bool:
    return TRAINING_BYTES * parameters <= _USABLE * memory(device)


def process_bytes(parameters: int, trains: bool) -> int:
    """Roughly. Python and torch take a gigabyte, and a model and its untrained twin may both be in memory."""
    return 2**30 + (TRAINING_BYTES if trains else 8) * parameters

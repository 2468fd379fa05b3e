"""What fits on a device. It goes by all of its memory and not by what is free, so that every run decides alike."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

TRAINING_BYTES = 16  # a weight, its gradient and AdamW's two moments, in float32
_USABLE = 0.75  # the rest is for activations, and for whatever else is running
_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def within_container(host_bytes: int) -> int:
    """Cap the host's memory, which psutil reports, at the limit of a container or a Slurm job."""
    limits = [host_bytes]
    for file in _limit_files():
        with suppress(OSError, ValueError):
            limits.append(int(file.read_text()))
    return min(limits)


def _limit_files() -> Iterator[Path]:
    """List the files with the memory limits of the process's control groups, in both of their versions."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            if not controllers:
                yield _GROUPS / folder / "memory.max"
            elif "memory" in controllers.split(","):
                yield _GROUPS / "memory" / folder / "memory.limit_in_bytes"


def memory(device: str) -> int:
    """Give all of the device's memory, in bytes."""
    if device == "cpu":
        import psutil

        return within_container(psutil.virtual_memory().total)
    import torch

    return (
        torch.mps.recommended_max_memory() if device == "mps" else torch.cuda.get_device_properties(device).total_memory
    )


def fits_full_training(parameters: int, device: str) -> bool:
    return TRAINING_BYTES * parameters <= _USABLE * memory(device)


def size_in_words(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e8 else f"{count / 1e6:.0f} MB"

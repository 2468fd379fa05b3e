"""What fits on a device. It goes by all of its memory and not by what is free, so that every run decides alike."""

from contextlib import suppress
from pathlib import Path

TRAINING_BYTES = 16  # a weight, its gradient and AdamW's two moments, in float32
_USABLE = 0.75  # the rest is for activations, and for whatever else is running
_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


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

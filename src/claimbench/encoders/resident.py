"""The one network that a process keeps in memory."""

import gc
import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from claimbench.encoders.allocator import return_freed_memory
from claimbench.encoders.checkpoint import Checkpoint

if TYPE_CHECKING:
    from claimbench.encoders.loading import Loaded

_encoder: dict[tuple[Any, ...], "Loaded"] = {}
_releases: list[Callable[[], None]] = []


def resident(
    name: str,
    folder: Path | Checkpoint,
    files: str,
    device: str,
    dtype: str,
    trust: bool,
    twin: int | None,
    arguments: Mapping[str, Any] | None = None,
) -> "Loaded":
    """The model last used stays loaded, until `files` says that it changed on disk."""
    from claimbench.encoders.loading import load_encoder

    key = (name, folder, files, device, dtype, trust, twin, json.dumps(arguments or {}))
    if key not in _encoder:
        unload()
        _encoder[key] = load_encoder(name, folder, device, dtype, trust, twin, arguments)
    return _encoder[key]


def release_with(forget: Callable[[], None]) -> None:
    """For a study that keeps a network of its own: `forget` is called before another one is loaded."""
    _releases.append(forget)


def unload() -> None:
    _encoder.clear()
    while _releases:
        _releases.pop()()
    if torch := sys.modules.get("torch"):
        gc.collect()  # an accelerated layer refers to itself, so its weights wait for the collector
        torch.cuda.empty_cache()  # a device map goes by the memory that is free
    return_freed_memory()

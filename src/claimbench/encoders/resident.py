"""The one encoder that a process keeps in memory."""

import gc
from functools import lru_cache
from pathlib import Path

from claimbench.encoders.checkpoint import Checkpoint
from claimbench.encoders.loading import Loaded, load_encoder


@lru_cache(maxsize=1)
def resident(
    name: str, folder: Path | Checkpoint, files: str, device: str, dtype: str, trust: bool, twin: int | None
) -> Loaded:
    """The model last used stays loaded, until `files` says that it changed on disk."""
    unload()
    return load_encoder(name, folder, device, dtype, trust, twin)


def unload() -> None:
    resident.cache_clear()
    gc.collect()  # an accelerated layer refers to itself, so its weights wait for the collector

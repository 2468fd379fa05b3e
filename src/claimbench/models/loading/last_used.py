"""The one network that a process keeps in memory."""

import gc
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from claimbench.models.inference.loaded_model import LoadedModel

_kept: dict[str, "LoadedModel"] = {}
_on_unload: list[Callable[[], None]] = []


def keep(key: str, load: Callable[[], "LoadedModel"]) -> "LoadedModel":
    """Give the network of this key. Unless it was the last one used, that one is freed and this one loaded."""
    if key not in _kept:
        unload()
        _kept[key] = load()
    return _kept[key]


def on_unload(forget: Callable[[], None]) -> None:
    _on_unload.append(forget)


def unload() -> None:
    """Free the network, and whatever asked to be forgotten with it."""
    had_network = bool(_kept)
    _kept.clear()
    while _on_unload:
        _on_unload.pop()()
    if had_network:
        _collect()


@contextmanager
def freeing_on_failure() -> Iterator[None]:
    """Free the networks of a block that fails. The error may be kept, and its traceback holds every local variable."""
    try:
        yield
    except Exception as error:
        waiting: list[BaseException | None] = [error]
        seen = set()
        while waiting:
            if (cause := waiting.pop()) and id(cause) not in seen:
                seen.add(id(cause))
                traceback.clear_frames(cause.__traceback__)
                waiting += [cause.__cause__, cause.__context__]
        _collect()
        raise


def _collect() -> None:
    gc.collect()  # a network's modules and hooks may refer to each other
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()  # a device map goes by the memory that is free

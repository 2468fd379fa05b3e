"""The one network that a process keeps in memory."""

import gc
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from claimbench.models.inference.network import Network

_kept: dict[str, "Network"] = {}


def keep(key: str, load: Callable[[], "Network"]) -> "Network":
    """Give the network of this key. Unless it was the last one used, that one is freed and this one loaded."""
    if key not in _kept:
        unload()
        _kept[key] = load()
    return _kept[key]


def unload() -> None:
    """Free the network, unless a patch is open on it: it would be loaded again without that."""
    if free := [key for key, network in _kept.items() if not network.patches]:
        for key in free:
            del _kept[key]
        _collect()


@contextmanager
def freeing_on_failure() -> Iterator[None]:
    """Free the networks of a block that fails. The error may be kept, and its traceback holds every local variable."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause:
            traceback.clear_frames(cause.__traceback__)
            cause = cause.__context__
        _collect()
        raise


def _collect() -> None:
    gc.collect()  # a network's modules and hooks may refer to each other
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()  # a device map goes by the memory that is free

"""Two papers' findings about contextual word vectors, as a pytest suite."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from claimbench import forwards
from claimbench.errors import InputError

if TYPE_CHECKING:
    from claimbench.analysis.eraser import Eraser
    from claimbench.analysis.erasure import Erasure, erase
    from claimbench.encoders.embedding import embed

__all__ = ["Eraser", "Erasure", "InputError", "embed", "erase"]

forwards.install()

# These need torch, which the plugin and most commands must not load.
_HOMES = {
    "Eraser": "analysis.eraser",
    "Erasure": "analysis.erasure",
    "erase": "analysis.erasure",
    "embed": "encoders.embedding",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'claimbench' has no attribute {name!r}")
    return getattr(import_module(f"claimbench.{_HOMES[name]}"), name)

"""Two papers' findings about contextual word vectors, as a pytest suite."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from claimbench import forwards
from claimbench.errors import InputError

if TYPE_CHECKING:
    from claimbench.analysis.eraser import Eraser
    from claimbench.analysis.erasure import Erasure, erase
    from claimbench.api import compare, evaluate, load
    from claimbench.callback import TrainerCallback
    from claimbench.encoders.embedding import embed
    from claimbench.reporting.summary import summary
    from claimbench.results.record import Record

__all__ = [
    "Eraser",
    "Erasure",
    "InputError",
    "Record",
    "TrainerCallback",
    "compare",
    "embed",
    "erase",
    "evaluate",
    "load",
    "summary",
]

forwards.install()

# Imported on first use: some need torch, which the plugin and most commands must not load.
_HOMES = {
    "Eraser": "analysis.eraser",
    "Erasure": "analysis.erasure",
    "erase": "analysis.erasure",
    "embed": "encoders.embedding",
    "evaluate": "api",
    "load": "api",
    "compare": "api",
    "TrainerCallback": "callback",
    "Record": "results.record",
    "summary": "reporting.summary",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("claimbench")
    if name not in _HOMES:
        raise AttributeError(f"module 'claimbench' has no attribute {name!r}")
    return getattr(import_module(f"claimbench.{_HOMES[name]}"), name)

"""Findings about language models, as a test suite."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from claimbench.errors import GateError, InputError, NotApplicable, RegressionWarning

if TYPE_CHECKING:
    from claimbench.analysis.eraser import Eraser as Eraser
    from claimbench.analysis.erasure import Erasure as Erasure
    from claimbench.analysis.erasure import erase as erase
    from claimbench.analysis.labels import probe as probe
    from claimbench.analysis.scores import Scores as Scores
    from claimbench.api.callback import TrainerCallback as TrainerCallback
    from claimbench.api.evaluation import compare as compare
    from claimbench.api.evaluation import compare_models as compare_models
    from claimbench.api.evaluation import evaluate as evaluate
    from claimbench.api.evaluation import load as load
    from claimbench.core.decorator import claim as claim
    from claimbench.core.preferences import prefers as prefers
    from claimbench.encoders.store import Targets as Targets
    from claimbench.encoders.store import VectorStore as VectorStore
    from claimbench.models.fine_tuning import FineTuning as FineTuning
    from claimbench.models.inference.activation_cache import ActivationCache as ActivationCache
    from claimbench.models.model import Model as Model
    from claimbench.models.model import embed as embed
    from claimbench.models.patching import activation_patching as activation_patching
    from claimbench.models.site import Batch as Batch
    from claimbench.models.site import Site as Site
    from claimbench.models.text.tokens import Tokens as Tokens
    from claimbench.reporting.summary import summary as summary
    from claimbench.results.record import Record as Record

# Imported on first use: some need torch, which the plugin and most commands must not load.
_HOMES = {
    "Eraser": "analysis.eraser",
    "Erasure": "analysis.erasure",
    "erase": "analysis.erasure",
    "probe": "analysis.labels",
    "Scores": "analysis.scores",
    "prefers": "core.preferences",
    "claim": "core.decorator",
    "activation_patching": "models.patching",
    "embed": "models.model",
    "evaluate": "api.evaluation",
    "load": "api.evaluation",
    "compare": "api.evaluation",
    "compare_models": "api.evaluation",
    "TrainerCallback": "api.callback",
    "Model": "models.model",
    "Site": "models.site",
    "Batch": "models.site",
    "Tokens": "models.text.tokens",
    "ActivationCache": "models.inference.activation_cache",
    "FineTuning": "models.fine_tuning",
    "Targets": "encoders.store",
    "VectorStore": "encoders.store",
    "Record": "results.record",
    "summary": "reporting.summary",
}
__all__ = [*_HOMES, "GateError", "InputError", "NotApplicable", "RegressionWarning"]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("claimbench")
    if name not in _HOMES:
        raise AttributeError(f"module 'claimbench' has no attribute {name!r}")
    return getattr(import_module(f"claimbench.{_HOMES[name]}"), name)

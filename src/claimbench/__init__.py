"""Findings about language models, as a test suite."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from claimbench.errors import GateError, InputError, NotApplicable, RegressionWarning

if TYPE_CHECKING:
    from claimbench.analysis.eraser import Eraser
    from claimbench.analysis.erasure import Erasure, erase
    from claimbench.analysis.labels import probe
    from claimbench.analysis.scores import Scores
    from claimbench.api.callback import TrainerCallback
    from claimbench.api.evaluation import compare, compare_models, evaluate, load
    from claimbench.core.functions.decorator import claim
    from claimbench.core.preferences import prefers
    from claimbench.encoders.store import Targets, VectorStore
    from claimbench.models.embedding import embed
    from claimbench.models.fine_tuning import FineTuning
    from claimbench.models.inference.activation_cache import ActivationCache
    from claimbench.models.model import Model
    from claimbench.models.patching import activation_patching
    from claimbench.models.site import Batch, Site
    from claimbench.models.text.tokens import Tokens
    from claimbench.reporting.summary import summary
    from claimbench.results.record import Record

__all__ = [
    "ActivationCache",
    "Batch",
    "Eraser",
    "Erasure",
    "FineTuning",
    "GateError",
    "InputError",
    "Model",
    "NotApplicable",
    "Record",
    "RegressionWarning",
    "Scores",
    "Site",
    "Targets",
    "Tokens",
    "TrainerCallback",
    "VectorStore",
    "activation_patching",
    "claim",
    "compare",
    "compare_models",
    "embed",
    "erase",
    "evaluate",
    "load",
    "prefers",
    "probe",
    "summary",
]

# Imported on first use: some need torch, which the plugin and most commands must not load.
_HOMES = {
    "Eraser": "analysis.eraser",
    "Erasure": "analysis.erasure",
    "erase": "analysis.erasure",
    "probe": "analysis.labels",
    "Scores": "analysis.scores",
    "prefers": "core.preferences",
    "claim": "core.functions.decorator",
    "activation_patching": "models.patching",
    "embed": "models.embedding",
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


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("claimbench")
    if name not in _HOMES:
        raise AttributeError(f"module 'claimbench' has no attribute {name!r}")
    return getattr(import_module(f"claimbench.{_HOMES[name]}"), name)

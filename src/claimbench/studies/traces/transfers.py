"""The paper expects an eraser to carry over in some models and not in others. Each half is a claim of its own."""

from typing import Any

import numpy as np

_WORKS = "-translation"  # ends the id of the half in which the eraser is to carry over
_WHOLES = ("transfer-dataset", "transfer-role", "beyond-ceiling")
HALVES = tuple(whole + ending for whole in _WHOLES for ending in ("", _WORKS))
BETWEEN_DATASETS, BETWEEN_ROLES = HALVES[:2], HALVES[2:4]


def removed(before: Any, after: Any) -> Any:
    """The share of the accuracy above chance that is gone. With next to none, the floor keeps it from exploding."""
    return (before - after) / np.maximum(before - 0.5, 0.01)


def whole_of(claim: str) -> str:
    """Give the id that both halves of a claim share. Any other claim keeps its own."""
    return claim.removesuffix(_WORKS)


def half_for(claim: str, objective: str | None, alternation: str | None = None) -> str:
    """Name the half of the claim that is about this kind of model. Between roles, only negation is to carry over."""
    whole = whole_of(claim)
    carries_over = objective == "translation" and (whole != "transfer-role" or alternation == "negation")
    return whole + _WORKS * carries_over


def why_not(claim: str) -> str:
    """Say why a model has no case of this half."""
    if claim == whole_of(claim):
        return f"for a translation encoder, the paper's claim is {claim}{_WORKS}"
    return "it is about translation encoders" + " under negation" * (claim in BETWEEN_ROLES)

"""Where the paper expects an eraser to carry over, and which transfers its claims compare.

It does in some models and not in others, and each half is a claim of its own. Section 4.4.1 names two exceptions, in
which it carries over a little in BERT too.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from claimbench.core.claim import Measurement
from claimbench.errors import NotApplicable
from claimbench.measures import Dependencies, Key, Value, least_value, order
from claimbench.support.layers import layer_numbers

_WORKS = "-translation"  # ends the id of the half in which the eraser is to carry over
_WHOLES = ("transfer-dataset", "transfer-role", "beyond-ceiling")
HALVES = tuple(whole + ending for whole in _WHOLES for ending in ("", _WORKS))
BETWEEN_DATASETS, BETWEEN_ROLES = HALVES[:2], HALVES[2:4]
LAST_LAYER, NEGATED_SUBJECT = EXCEPTIONS = "transfer-last-layer", "transfer-negated-subject"
Facts = Mapping[str, Any]
BETWEEN_MODELS = {
    "transfer-objective": "it needs a translation encoder and a language model in one run, at matching depths",
    "transfer-multilingual": "it needs a multi-target and a bilingual translation encoder in one run, on passives",
    "transfer-multilingual-negation": "it needs a multi-target and a bilingual translation encoder in one run",
}


def removed(before: Any, after: Any) -> Any:
    """The share of the accuracy above chance that is gone. With next to none, the floor keeps it from exploding."""
    import numpy as np  # every command that opens a record imports this module

    return (before - after) / np.maximum(before - 0.5, 0.01)


def whole_of(claim: str) -> str:
    """Give the id that both halves of a claim share. Any other claim keeps its own."""
    return claim.removesuffix(_WORKS)


def half_for(claim: str, objective: str | None, alternation: str | None = None) -> str:
    """Name the half of the claim that is about this kind of model. Between roles, only negation is to carry over."""
    whole = whole_of(claim)
    carries_over = objective == "translation" and (whole != "transfer-role" or alternation == "negation")
    return whole + _WORKS if carries_over else whole


def why_not(claim: str) -> str:
    """Say why a model has no case of this half."""
    if claim == whole_of(claim):
        return f"for a translation encoder, the paper's claim is {claim}{_WORKS}"
    return "it is about translation encoders" + (" under negation" if claim in BETWEEN_ROLES else "")


def compared(cell: Key, depth: int) -> list[Key]:
    """List the case's own transfer, and then those that it should be ahead of."""
    own = cell._replace(claim="transfer-dataset")
    if cell.claim == NEGATED_SUBJECT:
        return [own, own._replace(role="verb"), own._replace(role="object")]
    return [own, own._replace(layer=cell.layer and layer_numbers(["middle"], depth)[0])]


def lead(transfers: list[Key], removed: Callable[[Key], Value | None]) -> Measurement:
    """Measure how much more is removed in the first transfer than in the best of the others."""
    found = {key: value for key in transfers if (value := removed(key))}
    if lacking := [key for key in transfers if key not in found]:
        raise NotApplicable(f"the transfer at {lacking[0].where} is not applicable")
    own, *others = found.values()
    elsewhere = max(others, key=lambda value: value.value)
    return Measurement(
        {"lead": least_value([own.minus(other) for other in others]), "removed": own, "removed_elsewhere": elsewhere}
    )


def is_stand_in(model: Facts) -> bool:
    """Tell whether a translator learnt other tasks too. A user who states its objective knows better."""
    is_vouched_for = "objective" in (model.get("stated") or {})
    return model.get("objective") == "translation" and bool(model.get("multitask")) and not is_vouched_for


def _rivals(claim: str, transfer: Key, first: Facts, second: Facts) -> bool:
    if first.get("objective") != "translation":
        return False
    if claim == "transfer-objective":
        return second.get("objective") in ("masked", "causal")
    in_scope = transfer.variant == "templ-neg"
    if claim == "transfer-multilingual":
        in_scope = transfer.variant == "templ-pas" and transfer.role in ("verb", "subject")
    return in_scope and (first.get("targets") or 0) > 1 and second.get("targets") == 1


def matching_transfer(transfer: Key, other: str, models: Mapping[str, Facts]) -> Key:
    """The other model's transfer at the same relative depth; first layers match each other."""
    layer = transfer.layer
    if layer is not None and layer > 1:
        layer = max(1, round(layer * models[other]["layers"] / models[transfer.model]["layers"]))
    return transfer._replace(model=other, layer=layer)


def pairings(claim: str, models: Mapping[str, Facts], transfers: Iterable[Key]) -> dict[Key, tuple[Key, ...]]:
    """Pair each case with the two transfers that it compares. With none to compare, a model gets one empty case."""
    transfers = sorted((each for each in transfers if each.role), key=order)
    # Without the claim, since the two models may be under different halves of it.
    present, found = {each[1:]: each for each in transfers}, dict[Key, tuple[Key, ...]]()
    for transfer in transfers:
        for other in sorted(models):
            if _rivals(claim, transfer, models[transfer.model], models[other]):
                # A model that could not be fetched has no layers to match: its case is then "not run", like its own.
                match = transfer if transfer.layer is None else matching_transfer(transfer, other, models)
                for read in filter(None, (present.get(each[1:]) for each in (match, match.read_as(echo=True)))):
                    case = transfer._replace(claim=claim, variant=other).read_as(read.is_echo)
                    found.setdefault(case, (transfer, read))
    first_dataset = {transfer.model: transfer.dataset for transfer in reversed(transfers)}
    return found or {Key(claim, model, dataset): () for model, dataset in first_dataset.items()}


def dependencies(case: Key, transfers: Sequence[Key]) -> Dependencies:
    return Dependencies.of(transfers or [case], [str(transfer.plain.variant) for transfer in transfers])

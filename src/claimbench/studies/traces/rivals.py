"""Which transfers the claims between models compare, and so what their cases rest on."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from claimbench.measures import Dependencies, Key, order

Facts = Mapping[str, Any]
NEEDS = {
    "transfer-objective": "it needs a translation encoder and a language model in one run, at matching depths",
    "transfer-multilingual": "it needs a multi-target and a bilingual translation encoder in one run, on passives",
    "transfer-multilingual-negation": "it needs a multi-target and a bilingual translation encoder in one run",
}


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

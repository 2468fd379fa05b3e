"""The two claims that compare models. They need only recorded transfers, so a merged record can be judged too."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from claimbench.claims.catalog import Spec
from claimbench.claims.claim import Facts, Measurement
from claimbench.errors import NotApplicable
from claimbench.measures import Case, Key, Value, Verdict, order

NEEDS = {
    "transfer-objective": "it needs a translation encoder and a masked LM in one run, at matching depths",
    "transfer-multilingual": "it needs a multi-target and a bilingual translation encoder in one run, on passives",
}
_DRAWS_ALLOWANCE = 1.04  # Student's t over the normal quantile, for a margin estimated from 32 draws


def _rivals(claim: str, transfer: Key, first: Facts, second: Facts) -> bool:
    if first.get("objective") != "translation":
        return False
    if claim == "transfer-objective":
        return second.get("objective") == "masked"
    passive = transfer.variant == "templ-pas" and transfer.role in ("verb", "subject")
    return passive and (first.get("targets") or 0) > 1 and second.get("targets") == 1


def _matching(transfer: Key, other: str, models: Mapping[str, Facts]) -> Key:
    """The other model's transfer at the same relative depth; first layers match each other."""
    layer = transfer.layer
    if layer is not None and layer > 1:
        layer = max(1, round(layer * models[other]["layers"] / models[transfer.model]["layers"]))
    return transfer._replace(model=other, layer=layer)


def pairings(claim: str, models: Mapping[str, Facts], transfers: Iterable[Key]) -> dict[Key, tuple[Key, ...]]:
    """Each case with the two transfers that it compares. With nothing to compare, each model gets one empty case."""
    transfers = sorted(transfers, key=order)
    present, found = set(transfers), dict[Key, tuple[Key, ...]]()
    for transfer in transfers:
        for other in sorted(models):
            if _rivals(claim, transfer, models[transfer.model], models[other]):
                # A model that could not be fetched has no layers to match: its case is then "not run", like its own.
                match = transfer if transfer.layer is None else _matching(transfer, other, models)
                if match in present:
                    found.setdefault(transfer._replace(claim=claim, variant=other), (transfer, match))
    first_dataset = {transfer.model: transfer.dataset for transfer in reversed(transfers)}
    return found or {Key(claim, model, dataset): () for model, dataset in first_dataset.items()}


def difference(claim: str, transfers: Sequence[Key], removed: Callable[[Key], Value | None]) -> Measurement:
    if not transfers:
        raise NotApplicable(NEEDS[claim])
    first, second = map(removed, transfers)
    if first is None or second is None:
        raise NotApplicable(f"the transfer of {transfers[first is not None].model} is not applicable here")
    value, margin = first.value - second.value, first.paired_margin(second) * _DRAWS_ALLOWANCE
    noise = tuple(round(a - b, 4) + 0.0 for a, b in zip(first.noise, second.noise, strict=False))
    return Measurement(
        {"difference": Value(round(value, 5), round(value - margin, 5), round(value + margin, 5), noise)}
    )


def rejudge(spec: Spec, models: Mapping[str, Facts], cases: Sequence[Case]) -> list[Case]:
    transfers = {case.key: case for case in cases if case.key.claim == "transfer-dataset"}
    claims = NEEDS.keys() & {case.key.claim for case in cases} if transfers else set()
    judged = [case for case in cases if case.key.claim not in claims]
    for claim in claims:
        for key, compared in pairings(claim, models, transfers).items():
            missing = [
                transfers[each] for each in compared if transfers[each].verdict in (Verdict.NOT_RUN, Verdict.ERROR)
            ]
            if missing:
                judged.append(Case(key, missing[0].verdict, missing[0].reason))
                continue
            try:
                found = difference(claim, compared, lambda each: transfers[each].values.get("removed"))
                judged.append(spec.claims[claim].judge(key, models[key.model], found))
            except NotApplicable as reason:
                judged.append(Case(key, Verdict.NOT_APPLICABLE, str(reason)))
    return judged

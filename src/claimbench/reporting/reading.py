"""Look-ups in a record, any of whose optional fields may be missing."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from claimbench.measures import Case
from claimbench.results.record import Record

K = TypeVar("K", bound=Hashable)

INCOMPLETE = "This run is incomplete: it was interrupted or is still going, so cases are missing."
_PAPER_ROLES = ("verb", "subject", "object")
_VARIANT_IS_A_MODEL = ("transfer-objective", "transfer-multilingual")


def entries(record: Record, field: str) -> dict[str, Any]:
    return record.run.get(field) or {}


def about(record: Record, field: str, name: str) -> dict[str, Any]:
    """What the run says of one model, data set, claim or study."""
    return entries(record, field).get(name) or {}


def study_of(record: Record, claim: str) -> str:
    return about(record, "claims", claim).get("study") or ""


def incomplete(record: Record) -> bool:
    return record.run.get("complete") is False


def grouped(cases: Iterable[Case], by: Callable[[Case], K]) -> dict[K, list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        groups[by(case)].append(case)
    return dict(groups)


def role_order(role: str | None) -> tuple[int, str]:
    return _PAPER_ROLES.index(role) if role in _PAPER_ROLES else len(_PAPER_ROLES), role or ""


def roles(cases: Iterable[Case]) -> list[str | None]:
    return sorted({case.key.role for case in cases}, key=role_order)


def _reading_order(case: Case) -> tuple[object, ...]:
    key = case.key
    return key.model, key.dataset, role_order(key.role), key.variant or "", -1 if key.layer is None else key.layer


def cases_of(record: Record, *claims: str) -> list[Case]:
    return sorted((case for case in record.cases if case.key.claim in claims), key=_reading_order)


def claims_by_study(record: Record) -> dict[str, list[str]]:
    """The claims that have cases, in the run's order, each followed by its controls."""
    present = {case.key.claim for case in record.cases}
    claims = [claim for claim in dict.fromkeys([*entries(record, "claims"), *sorted(present)]) if claim in present]

    def place(claim: str) -> tuple[int, bool]:
        qualified = about(record, "claims", claim).get("qualifies")
        return (claims.index(qualified), True) if qualified in present else (claims.index(claim), False)

    studies: dict[str, list[str]] = {study: [] for study in entries(record, "studies")}
    for claim in sorted(claims, key=place):
        studies.setdefault(study_of(record, claim), []).append(claim)
    return {study: members for study, members in studies.items() if members}


def datasets_of(case: Case) -> list[str]:
    """A transfer rests on its source as much as on its target."""
    source = case.key.variant if case.key.claim == "transfer-dataset" else None
    return [case.key.dataset, source] if source else [case.key.dataset]


def caveats(record: Record, cases: Iterable[Case]) -> dict[str, list[str]]:
    """Caveat to the data sets that carry it."""
    found = defaultdict(list)
    for dataset in sorted({dataset for case in cases for dataset in datasets_of(case)}):
        if caveat := about(record, "datasets", dataset).get("caveat"):
            found[caveat].append(dataset)
    return dict(found)


def model_notes(record: Record, cases: Iterable[Case]) -> list[str]:
    used = set()
    for case in cases:
        other = case.key.variant if case.key.claim in _VARIANT_IS_A_MODEL else None
        used |= {(model, study_of(record, case.key.claim)) for model in (case.key.model, other) if model}
    found = defaultdict(list)
    for model, study in sorted(used):
        if note := (about(record, "models", model).get("notes") or {}).get(study):
            found[note].append(model)
    return [f"{', '.join(dict.fromkeys(models))}: {note}" for note, models in found.items()]


def notes(record: Record, cases: list[Case]) -> list[str]:
    """What must be said wherever these cases are shown."""
    return [
        *([INCOMPLETE] if incomplete(record) else []),
        *(f"{', '.join(datasets)}: {caveat}" for caveat, datasets in caveats(record, cases).items()),
        *model_notes(record, cases),
    ]


def where(case: Case) -> str:
    key = case.key
    layer = None if key.layer is None else f"layer {key.layer}"
    return ", ".join(filter(None, [key.dataset, key.role, layer, key.variant]))


def erasure(record: Record) -> tuple[str, str]:
    """The label of the probe after erasure, and the eraser in words."""
    protocol = about(record, "protocol", "traces")
    eraser, steps = str(protocol.get("eraser", "inlp")), protocol.get("iterations", 2)
    name = {"inlp": "INLP", "leace": "LEACE", "mean": "mean projection"}.get(eraser, eraser)
    if isinstance(steps, int):
        return f"It-{steps}", f"{steps} step{'' if steps == 1 else 's'} of {name}"
    return "It-N", f"{name}, repeated until a probe is at chance"

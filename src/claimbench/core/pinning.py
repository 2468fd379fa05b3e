"""What a baseline pins: the settings that a run takes from it, so that it gates whatever our defaults become."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from claimbench.core.spec import Spec
from claimbench.files import same_folder
from claimbench.measures import Case
from claimbench.results.record import Record
from claimbench.results.run import ModelInfo


def _cases_of(spec: Spec, baseline: Record) -> list[Case]:
    return [
        case for case in baseline.cases if case.key.claim in spec.claims or baseline.study_of(case.key) == spec.name
    ]


def pinned(spec: Spec, baseline: Record, skipped: Sequence[str]) -> dict[str, Any]:
    """Give the study's table, as a profile would have it."""
    run = baseline.run
    cases = _cases_of(spec, baseline)
    if not cases:
        return {"datasets": []} if run.filters.datasets else {}
    table: dict[str, Any] = {"skip": [claim for claim in skipped if all(case.key.claim != claim for case in cases)]}
    if spec.name in run.protocol:
        stored = {**spec.earlier, **run.protocol[spec.name]}
        table |= {name: stored[name] for name in spec.protocol if name in stored}
    table["datasets"] = [name for name in spec.datasets if any(case.key.dataset == name for case in cases)]
    if layers := run.study(spec.name).layers or _shared_layers(spec, baseline):
        table["layers"] = layers
    return table


def layers_by_model(spec: Spec, baseline: Record) -> dict[str, set[int]]:
    """Give the layers at which each of the baseline's models has a measured case of the study."""
    found = defaultdict(set)
    for case in _cases_of(spec, baseline):
        if case.key.layer is not None and case.values:
            found[case.key.model].add(case.key.layer)
    return dict(found)


def _shared_layers(spec: Spec, baseline: Record) -> list[int]:
    by_model = layers_by_model(spec, baseline)
    return sorted(set.intersection(*by_model.values())) if by_model else []


def counterparts(baseline: Record, name: str, others: Collection[str]) -> list[str]:
    """Name the baseline's models that this one may stand for: itself, or else those that `others` do not."""

    def same(was: str, now: str) -> bool:
        return was == now or same_folder(was, now) or (was, baseline.run.model(was).revision) == tuple(now.split("@"))

    loaded = [was for was, model in baseline.run.models.items() if model.weights]
    itself = [was for was in loaded if same(was, name)]
    return itself or [was for was in loaded if not any(same(was, other) for other in others)]


def agreed(models: Sequence[ModelInfo], field: str) -> Any:
    """Give the value that all of these models have in a field, or None."""
    values = [getattr(model, field) for model in models]
    return values[0] if values and all(value == values[0] for value in values) else None

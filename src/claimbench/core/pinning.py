"""What a baseline pins: the settings that a run takes from it, so that it gates whatever our defaults become."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from claimbench.core.spec import Spec
from claimbench.results.record import Record


def pinned(spec: Spec, baseline: Record, skipped: Sequence[str]) -> dict[str, Any]:
    """Give the study's table, as a profile would have it."""
    run = baseline.run
    cases = [case for case in baseline.cases if case.key.claim in spec.claims]
    if not cases:
        return {"datasets": []} if run.filters.datasets else {}
    table: dict[str, Any] = {"skip": [claim for claim in skipped if all(case.key.claim != claim for case in cases)]}
    if spec.name in run.protocol:
        stored = {**spec.earlier, **run.protocol[spec.name]}
        table |= {name: stored[name] for name in spec.protocol if name in stored}
    table["datasets"] = [name for name in spec.datasets if any(case.key.dataset == name for case in cases)]
    if layers := run.study(spec.name).layers or _layers_of_cases(spec, baseline):
        table["layers"] = layers
    return table


def _layers_of_cases(spec: Spec, baseline: Record) -> list[int]:
    """Give the layers of a record that names none. Where the models' differ, the profile's are the best guess."""
    by_model = defaultdict(set)
    for key in (case.key for case in baseline.cases):
        if key.claim in spec.claims and key.layer is not None:
            by_model[key.model].add(key.layer)
    alike = len(set(map(frozenset, by_model.values()))) == 1
    if alike or baseline.run.filters.layers:
        return sorted({layer for layers in by_model.values() for layer in layers})
    return []

"""Which cases of two records answer the same question."""

import json
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from claimbench.errors import InputError
from claimbench.measures import Case, Key, Verdict
from claimbench.results.record import Record


def by_key(record: Record) -> dict[Key, Case]:
    cases: dict[Key, Case] = {}
    for case in record.cases:
        if cases.setdefault(case.key, case) is not case:
            raise InputError(f"one results file has this case twice: {describe(case.key)}")
    return cases


def describe(key: Key) -> str:
    layer = None if key.layer is None else f"layer {key.layer}"
    return ", ".join(str(part) for part in key._replace(layer=layer) if part is not None)  # type: ignore[arg-type]


def models_of(record: Record) -> set[str]:
    return {case.key.model for case in record.cases}


def study_of(claim: str, *runs: dict[str, Any]) -> str | None:
    studies = (run.get("claims", {}).get(claim, {}).get("study") for run in runs)
    return next(filter(None, studies), None)


def differences(old_run: dict[str, Any], new_run: dict[str, Any]) -> list[str]:
    """The data sets and protocol settings that both runs have, but not alike."""
    found = []
    for name, new in new_run.get("datasets", {}).items():
        before, after = old_run.get("datasets", {}).get(name, {}).get("digest"), new.get("digest")
        if before and after and before != after:
            found.append(f"data set {name} has other content (digest {before[:12]}, then {after[:12]})")
    for study, new in new_run.get("protocol", {}).items():
        if study in old_run.get("protocol", {}):
            found += _settings_that_differ(f"protocol {study}", old_run["protocol"][study], new)
    return found


def _settings_that_differ(where: str, old: Any, new: Any) -> list[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            difference
            for name in sorted(old.keys() | new.keys())
            for difference in _settings_that_differ(f"{where}.{name}", old.get(name), new.get(name))
        ]
    # Through JSON, since a run in memory may hold tuples where its file holds lists.
    before, after = json.dumps(old), json.dumps(new)
    return [] if json.loads(before) == json.loads(after) else [f"{where} is {before}, then {after}"]


def renamed(old: Record, new: Record) -> dict[str, str]:
    """Old model name to new, where each side has one model in all, or one in a study."""
    old_models, new_models = models_of(old), models_of(new)
    if len(old_models) == len(new_models) == 1:
        return {} if old_models == new_models else {min(old_models): min(new_models)}
    studies: dict[str | None, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for side, record in enumerate((old, new)):
        for case in record.cases:
            if case.verdict is not Verdict.NOT_APPLICABLE:  # an English model is listed under a German study too
                studies[study_of(case.key.claim, new.run, old.run)][side].add(case.key.model)
    pairs = {
        (min(before), min(after))
        for before, after in studies.values()
        if len(before) == len(after) == 1 and not before & new_models and not after & old_models
    }
    one_to_one = len(pairs) == len({before for before, _ in pairs}) == len({after for _, after in pairs})
    return dict(sorted(pairs)) if one_to_one else {}


def rename(key: Key, names: dict[str, str]) -> Key:
    variant = names.get(key.variant, key.variant) if key.variant else key.variant
    return key._replace(model=names.get(key.model, key.model), variant=variant)


def filtered_out(old: Record, new: Record) -> Callable[[Key], bool]:
    """Tells whether the options of the new run excluded a case of the old one (given under its new model name)."""
    filters = new.run.get("filters") or {}
    claims, datasets, layers, models = (filters.get(name) for name in ("claims", "datasets", "layers", "models"))
    left_out = {tuple(key) for key in filters.get("left_out") or ()}
    unwanted: set[str | None] = set()
    if models:
        named = {*models, *(model.rpartition("@")[0] for model in models), *models_of(new)}
        unwanted |= models_of(old) - named
    if datasets:
        unwanted |= {*old.run.get("datasets", {}), *(case.key.dataset for case in old.cases)} - set(datasets)

    def other_layer(key: Key) -> bool:
        if key.layer is None or not layers or "all" in layers:
            return False
        depth = new.run.get("models", {}).get(key.model, {}).get("layers")
        if depth is None and min(layers) < 0:
            return False  # which layers were meant is unknown, so none is excused
        return key.layer not in {layer if layer >= 0 else depth + 1 + layer for layer in layers}

    def excluded(key: Key) -> bool:
        return (
            key in left_out
            or bool(claims and key.claim not in claims)
            or not unwanted.isdisjoint((key.model, key.dataset, key.variant))
            or other_layer(key)
        )

    return excluded

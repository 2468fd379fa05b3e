"""Fetch what the selected cases need, and describe the run for its record."""

from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from platform import python_version
from typing import Any

from claimbench.errors import NotApplicable, Unavailable
from claimbench.measures import Key, order
from claimbench.plugin.plan import Plan

_PACKAGES = ("claimbench", "torch", "transformers", "tokenizers", "scikit-learn", "numpy", "scipy", "pytest")


def fetch_datasets(plan: Plan, cells: Collection[Key]) -> dict[str, Any]:
    """A data set that cannot be downloaded is left out, unless the user named it."""
    used = {
        name: plan.study_of(cell)
        for cell in cells
        if _applies(plan, cell)
        for name in plan.study_of(cell).datasets_of(cell)
    }
    described = {}
    for name, study in sorted(used.items()):
        try:
            data = study.data(name)
        except Unavailable:
            if name in plan.options.dataset:
                raise
            continue
        described[name] = {
            "digest": data.digest,
            "size": len(data.items),
            "origin": data.origin,
            "caveat": data.caveat,
            "dropped": dict(data.dropped),
            "alternation": getattr(data, "alternation", None),
        }
    return described


def fetch_models(plan: Plan, cells: Collection[Key]) -> dict[str, Any]:
    for name in sorted({cell.model for cell in cells if _applies(plan, cell)}):
        if plan.options.model:
            plan.models[name].check()
        else:
            with suppress(Unavailable):
                _ = plan.models[name].folder
    described = {name: plan.models[name].provenance() for name in sorted({cell.model for cell in cells})}
    for name, spec in {(cell.model, plan.study_of(cell).spec.name) for cell in cells if _applies(plan, cell)}:
        if note := plan.catalog.studies[spec].model_note:
            described[name]["notes"] = {spec: note} | described[name]["notes"]
    return described


def _applies(plan: Plan, cell: Key) -> bool:
    try:
        plan.study_of(cell).require(cell)
    except (NotApplicable, Unavailable):
        return False
    return True


def describe_run(plan: Plan, cells: Collection[Key]) -> dict[str, Any]:
    """All of `run` but the models and data sets."""
    options, selected = plan.options, {cell.claim for cell in cells}
    claims = [claim for id_, claim in plan.catalog.claims.items() if id_ in selected]
    studies = {claim.study: plan.studies[claim.study] for claim in claims}
    datasets = [name for study in plan.studies.values() for name in study.settings.datasets]
    layers = {layer for study in plan.studies.values() for model in study.models for layer in study.layers(model)}
    return {
        "profile": plan.profile.name,
        "seed": options.seed,
        "device": plan.runtime.device.partition(":")[0],
        "dtype": options.dtype,
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "complete": False,
        "versions": {"python": python_version()} | {name: version(name) for name in _PACKAGES},
        "protocol": {name: dict(study.protocol) for name, study in studies.items()},
        "studies": {name: {"title": study.spec.title, "paper": study.spec.paper} for name, study in studies.items()},
        "claims": {claim.id: claim.about() for claim in claims},
        "filters": {
            "claims": options.claim or None,
            "datasets": datasets if options.dataset or options.pairs or options.tags else None,
            "layers": None if options.layers is None else sorted(layers),
            "models": sorted(plan.models) if options.model else None,
            "left_out": [list(cell) for cell in sorted(plan.ids.keys() - set(cells), key=order)],
        },
    }

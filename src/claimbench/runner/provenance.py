"""Fetch what the selected cases need, and describe the run for its record."""

import functools
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from platform import python_version
from typing import Any

from claimbench.core.dataset import NEEDED
from claimbench.core.study import Study
from claimbench.corpora.languages import UNKNOWN
from claimbench.errors import InputError, NotApplicable, Unavailable
from claimbench.measures import Key, order
from claimbench.models.devices import AUTO
from claimbench.models.model import Model
from claimbench.models.on_disk import OnDisk
from claimbench.results.run import DatasetInfo, Filters, ModelInfo, Run, StudyInfo
from claimbench.runner.plan import Plan
from claimbench.runner.roster import require_loadable, require_room

PACKAGES = ("claimbench", "torch", "transformers", "tokenizers", "scikit-learn", "numpy", "scipy", "pytest")
_version = functools.cache(version)  # each look-up parses a package's whole description


def describe_run(plan: Plan, cells: Collection[Key], deliberate: bool = True) -> Run:
    """Fetch the data, and describe the run but for its models. `deliberate`: the user left the other cells out."""
    selected = {cell.claim for cell in cells}
    claims = [claim for id_, claim in plan.catalog.claims.items() if id_ in selected]
    studies = {claim.study: plan.studies[claim.study] for claim in claims}
    applying = [cell for cell in cells if applies(plan, cell)]
    datasets = {name: _fetch_datasets(plan, study, applying) for name, study in studies.items()}
    by_name = {name: info for own in reversed(datasets.values()) for name, info in own.items()}
    return Run(
        profile=plan.profile.name,
        seed=plan.context.seed,
        device=plan.runtime.device.partition(":")[0],
        dtype=plan.roster.dtype,
        dtype_is_auto=plan.runtime.dtype == AUTO,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        complete=False,
        versions={"python": python_version()} | {name: _version(name) for name in PACKAGES},
        protocol={name: study.settings.plain_protocol for name, study in studies.items()},
        studies={
            name: StudyInfo(
                title=study.spec.title,
                paper=study.spec.paper,
                language=study.spec.language,
                layers=list(study.settings.layers),
                earlier=dict(study.spec.earlier),
                datasets=datasets[name],
                skipped=_skipped(plan, study),
                stand_ins=dict(plan.stand_ins.get(name, {})),
            )
            for name, study in studies.items()
        },
        claims={claim.id: claim.about(_controls_of(plan, claim.id)) for claim in claims},
        own_rules=plan.profile.rules.plain(),
        filters=_filters(plan, cells if deliberate else plan.every_cell),
        datasets=dict(sorted(by_name.items())),
    )


def _controls_of(plan: Plan, claim: str) -> list[str]:
    controls = (each for each in plan.catalog.controls_of(claim) if each.study in plan.studies)
    usual = (each for each in controls if each.id not in plan.studies[each.study].settings.skip)
    return [each.id for each in usual if any(plan.studies[each.study].cells(each.id))]


def _skipped(plan: Plan, study: Study) -> list[str]:
    """List the claims that the profile leaves out, although they would apply."""
    claims = [] if plan.settings.claim else study.settings.skip
    return sorted(claim for claim in claims if any(applies(plan, cell) for cell in study.cells(claim)))


def _fetch_datasets(plan: Plan, study: Study, cells: Collection[Key]) -> dict[str, DatasetInfo]:
    """Fetch and describe the data sets. One that cannot be downloaded is left out, unless the user named it."""
    described = {}
    for name in sorted({name for cell in cells if plan.study_of(cell) is study for name in study.datasets_of(cell)}):
        try:
            data = study.data(name)
        except Unavailable:
            if name in plan.settings.dataset:
                raise
            continue
        if not all(hasattr(data, part) for part in NEEDED):
            raise InputError(f"the data set {name} of the study {study.spec.name} must offer {', '.join(NEEDED)}")
        described[name] = DatasetInfo(
            digest=data.digest,
            size=len(data.items),
            origin=data.origin,
            caveat=data.caveat,
            dropped=dict(data.dropped),
            alternation=getattr(data, "alternation", None),
            own=name in study.context.own_data,
            language=study.language_of(name) or UNKNOWN,
        )
        if (as_read := study.context.own_data.get(name, data)).digest != data.digest:
            described[name] = described[name].but(digest_as_ordered=as_read.digest)
        if note := getattr(data, "note", None):
            described[name] = described[name].but(note=note)
        if skipped := plan.files.skipped.get(name):
            described[name] = described[name].but(skipped_lines=sorted(skipped))
    return described


def _filters(plan: Plan, cells: Collection[Key]) -> Filters:
    settings, studies = plan.settings, plan.studies.values()
    datasets = [name for study in studies for name in study.settings.datasets]
    layers = {
        model: sorted({layer for study in studies if model in study.models for layer in study.layers(model)})
        for model in sorted(plan.models)
    }
    return Filters(
        claims=list(settings.claim) or None,
        datasets=datasets if settings.dataset or plan.files.by_name else None,
        layers=None if settings.layers is None else sorted({layer for own in layers.values() for layer in own}),
        layers_by_model=None if settings.layers is None else layers,
        models=sorted(plan.models) if settings.model else None,
        left_out=sorted(set(plan.every_cell) - set(cells), key=order),
        **{"studies": list(plan.studies)} if plan.only_own else {},
    )


def fetch_models(plan: Plan, cells: Collection[Key]) -> dict[str, ModelInfo]:
    applying = [cell for cell in cells if applies(plan, cell) and plan.models[cell.model].source.location]
    for name in _models_of(plan, applying):
        require_room(plan.models[name])
    for origin in (plan.models[name].origin for name in _models_of(plan, applying)):
        if isinstance(origin, OnDisk) and plan.settings.model:
            require_loadable(origin)
        elif isinstance(origin, OnDisk):
            with suppress(Unavailable):
                origin.checkpoint()
    described = {name: model_facts(plan.models[name]) for name in _models_of(plan, cells)}
    for name, study in sorted({(cell.model, plan.study_of(cell).spec.name) for cell in applying}):
        if note := plan.catalog.studies[study].model_note:
            described[name]["notes"] = {study: note} | described[name]["notes"]
    excuse: dict[str, Any] = {"ignores_head": True} if plan.settings.ignore_head else {}
    return {name: ModelInfo(**facts | excuse) for name, facts in described.items()}


def model_facts(model: Model) -> dict[str, Any]:
    """Give the fields of the model's entry in the record. Of what fixtures gave, nothing is known."""
    if not model.source.location:
        return {}
    facts = {name: value for name, value in vars(model.source).items() if name in ModelInfo.model_fields}
    facts |= {"language_from": model.source.language_from or UNKNOWN, "dtype": model.dtype, "weights": model.weights}
    facts["task_head"] = model.origin.task_head if model.weights else None
    return (
        facts
        | {"arguments": model.runtime.output_arguments}
        | ({"in_place": True, "settings": model.settings} if model.in_place else {})
    )


def _models_of(plan: Plan, cells: Collection[Key]) -> list[str]:
    return sorted({name for cell in cells for name in plan.study_of(cell).rests_on(cell).models})


def applies(plan: Plan, cell: Key) -> bool:
    try:
        plan.study_of(cell).require(cell)
    except (NotApplicable, Unavailable):
        return False
    return True

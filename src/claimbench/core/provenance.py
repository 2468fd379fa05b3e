"""Fetch what the selected cases need, and describe the run for its record."""

from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from platform import python_version

from claimbench.core.dataset import Dataset
from claimbench.core.plan import Plan
from claimbench.core.study import Study
from claimbench.encoders.devices import AUTO
from claimbench.errors import InputError, NotApplicable, Unavailable
from claimbench.measures import Key, order
from claimbench.results.run import UNKNOWN, DatasetInfo, Filters, ModelInfo, Run, StudyInfo

PACKAGES = ("claimbench", "torch", "transformers", "tokenizers", "scikit-learn", "numpy", "scipy", "pytest")


def describe_run(plan: Plan, cells: Collection[Key], deliberate: bool = True) -> Run:
    """All of `run` but the models. It fetches the data sets. `deliberate`: the user left the plan's other cells out."""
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
        dtype=plan.dtype,
        dtype_is_auto=plan.runtime.dtype == AUTO,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        complete=False,
        versions={"python": python_version()} | {name: version(name) for name in PACKAGES},
        protocol={name: dict(study.protocol) for name, study in studies.items()},
        studies={
            name: StudyInfo(
                title=study.spec.title,
                paper=study.spec.paper,
                language=study.spec.language,
                layers=list(study.settings.layers),
                earlier=dict(study.spec.earlier),
                datasets=datasets[name],
                stand_ins=dict(plan.stand_ins[name]),
            )
            for name, study in studies.items()
        },
        claims={claim.id: claim.about() for claim in claims},
        own_rules=plan.profile.rules.plain(),
        filters=_filters(plan, cells if deliberate else plan.every_cell),
        datasets=dict(sorted(by_name.items())),
    )


def _fetch_datasets(plan: Plan, study: Study, cells: Collection[Key]) -> dict[str, DatasetInfo]:
    """A data set that cannot be downloaded is left out, unless the user named it."""
    described = {}
    for name in sorted({name for cell in cells if plan.study_of(cell) is study for name in study.datasets_of(cell)}):
        try:
            data = study.data(name)
        except Unavailable:
            if name in plan.options.dataset:
                raise
            continue
        if not isinstance(data, Dataset):
            wanted = ", ".join(part for part in vars(Dataset) if not part.startswith("_"))
            raise InputError(f"the data set {name} of the study {study.spec.name} must offer {wanted}")
        described[name] = DatasetInfo(
            digest=data.digest,
            size=len(data.items),
            origin=data.origin,
            caveat=data.caveat,
            dropped=dict(data.dropped),
            alternation=getattr(data, "alternation", None),
            own=name in plan.context.own_data,
            language=study.language_of(name) or UNKNOWN,
        )
    return described


def _filters(plan: Plan, cells: Collection[Key]) -> Filters:
    options, studies = plan.options, plan.studies.values()
    datasets = [name for study in studies for name in study.settings.datasets]
    layers = {
        model: sorted({layer for study in studies if model in study.models for layer in study.layers(model)})
        for model in sorted(plan.models)
    }
    return Filters(
        claims=list(options.claim) or None,
        datasets=datasets if options.dataset or plan.context.own_data else None,
        layers=None if options.layers is None else sorted({layer for own in layers.values() for layer in own}),
        layers_by_model=None if options.layers is None else layers,
        models=sorted(plan.models) if options.model else None,
        left_out=sorted(set(plan.every_cell) - set(cells), key=order),
    )


def fetch_models(plan: Plan, cells: Collection[Key]) -> dict[str, ModelInfo]:
    applying = [cell for cell in cells if applies(plan, cell)]
    for name in _models_of(plan, applying):
        plan.models[name].require_room()
    for name in _models_of(plan, applying):
        if plan.options.model:
            plan.models[name].check()
        else:
            with suppress(Unavailable):
                _ = plan.models[name].folder
    described = {name: plan.models[name].provenance() for name in _models_of(plan, cells)}
    for facts in described.values():
        facts["language_from"] = facts["language_from"] or UNKNOWN
    for name, study in sorted({(cell.model, plan.study_of(cell).spec.name) for cell in applying}):
        if note := plan.catalog.studies[study].model_note:
            described[name]["notes"] = {study: note} | described[name]["notes"]
    return {name: ModelInfo(**facts) for name, facts in described.items()}


def _models_of(plan: Plan, cells: Collection[Key]) -> list[str]:
    return sorted({name for cell in cells for name in plan.study_of(cell).rests_on(cell).models})


def applies(plan: Plan, cell: Key) -> bool:
    try:
        plan.study_of(cell).require(cell)
    except (NotApplicable, Unavailable):
        return False
    return True

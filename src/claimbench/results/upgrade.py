"""Bring a record of an earlier release up to today's fields as it is loaded. It removes nothing but passwords."""

from collections import defaultdict
from pkgutil import resolve_name
from typing import Any

from claimbench.credentials import masked_data
from claimbench.measures import Case, Dependencies
from claimbench.packages import installed
from claimbench.results.run import DatasetInfo, Filters, ModelInfo, Run

Cases = tuple[Case, ...]


def upgrade(run: Run, cases: Cases) -> tuple[Run, Cases]:
    """Add what the record's release did not store. What only a study can know, that study adds."""
    for package in installed().values():
        if package.upgrade:
            run, cases = resolve_name(package.upgrade)(run, cases)
    for step in (_without_credentials, _with_stated_facts, _with_kinds, _with_owners):
        run = step(run)
    run = _with_datasets_by_study(run, cases)
    return run.but(filters=_with_layer_numbers(run)) if _lacks_layer_numbers(run) else run, cases


def same_content(one: DatasetInfo, other: DatasetInfo) -> bool:
    """Whether two records have the same data.

    Up to release 0.2.0, a user's rows were digested in the file's order. No upgrade can mend that without the file, so
    a later record has that digest too.
    """
    digests = [(one.digest, other.digest_as_ordered), (one.digest_as_ordered, other.digest)]
    return one.digest == other.digest or any(first and first == second for first, second in digests)


def _with_stated_facts(run: Run) -> Run:
    """Say what the user stated of each model. Up to release 0.2.0, only the language was told from our own facts."""

    def facts(model: ModelInfo, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(model, name)) is not None}

    told = {
        name: model.but(
            stated=facts(model, "language", "language_from") if model.language_from == "option" else {},
            presumed=facts(model, "objective", "targets", "prefix"),
        )
        for name, model in run.models.items()
        if model.stated is None and model.weights and run.versions
    }
    return run.but(models=run.models | told) if told else run


def _without_credentials(run: Run) -> Run:
    """Mask what release 0.2.0 stored of a --model-arg such as a proxy's address, so that no report repeats it."""
    masked = {
        name: model.but(arguments=arguments)
        for name, model in run.models.items()
        if (arguments := masked_data(model.arguments)) != model.arguments
    }
    return run.but(models=run.models | masked) if masked else run


def _with_kinds(run: Run) -> Run:
    """Say which claims only describe a model."""
    described = {
        claim: about.but(kind="description")
        for claim, about in run.claims.items()
        if "kind" not in about.model_fields_set and (package := installed().get(about.study))
        if package.earlier_quality is not None and claim not in package.earlier_quality
    }
    return run.but(claims=run.claims | described) if described else run


def _with_owners(run: Run) -> Run:
    """Mark the user's files, which only their origin told."""
    marked = {
        name: info.but(own=True)
        for name, info in run.datasets.items()
        if info.own is None and (info.origin or "").startswith("The user's file")
    }
    return run.but(datasets=run.datasets | marked) if marked else run


def _with_datasets_by_study(run: Run, cases: Cases) -> Run:
    """List each data set under the studies that used it. Where two shared a name, nothing tells whose digest it is."""
    users = defaultdict(set)
    for case in cases:
        for name in (case.rests_on or Dependencies.of([case.key])).datasets:
            users[name].add(run.claim(case.key.claim).study)
    studies = {}
    for study, about in run.studies.items():
        used = {name: info for name, info in run.datasets.items() if study in users[name]}
        if used and not about.datasets:
            datasets = {name: info.but(digest=None) if len(users[name]) > 1 else info for name, info in used.items()}
            studies[study] = about.but(datasets=datasets)
    return run.but(studies=run.studies | studies) if studies else run


def _lacks_layer_numbers(run: Run) -> bool:
    return bool(run.filters.layers) and "layers_by_model" not in run.filters.model_fields_set


def _with_layer_numbers(run: Run) -> Filters:
    """Turn "all" and negative layers into each model's numbers. Without a depth, those leave nothing out."""
    chosen, by_model = run.filters.layers, {}
    for name, model in run.models.items():
        if not isinstance(chosen, list) or (model.layers is None and min(chosen) < 0):
            by_model[name] = list(range(0 if model.layers is None else model.layers + 1))
        else:
            by_model[name] = sorted(layer if layer >= 0 else (model.layers or 0) + 1 + layer for layer in chosen)
    return run.filters.but(layers_by_model=by_model)

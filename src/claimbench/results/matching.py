"""Which cases of two records answer the same question, and which ones the new run was told to leave out."""

import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any

from claimbench.corpora.languages import UNKNOWN
from claimbench.errors import InputError
from claimbench.files import same_folder
from claimbench.measures import SCORED, Case, Dependencies, Key, Verdict
from claimbench.results import pairing
from claimbench.results.pairing import datasets_by_study
from claimbench.results.record import Record
from claimbench.results.run import Run
from claimbench.results.upgrade import same_content
from claimbench.support.layers import layer_numbers


def by_key(record: Record) -> dict[Key, Case]:
    cases: dict[Key, Case] = {}
    for case in record.cases:
        if cases.setdefault(case.key, case) is not case:
            raise InputError(f"one results file has this case twice: {describe(case.key)}")
    return cases


def describe(key: Key) -> str:
    return f"{key.claim}, {key.model}, {key.where}"


def models_of(record: Record) -> set[str]:
    return {model for case in record.cases for model in record.rests_on(case).models}


def under_names(case: Case, inputs: Dependencies, models: Mapping[str, str], datasets: Mapping[str, str]) -> Case:
    """Rename a case's models and data sets. A variant is renamed only where it is one that the case rests on."""
    key, variant = case.key, case.key.plain.variant
    if variant in inputs.models[1:]:
        variant = models.get(str(variant), variant)
    elif variant in inputs.datasets[1:]:
        variant = datasets.get(str(variant), variant)
    return replace(
        case,
        key=key._replace(
            model=models.get(key.model, key.model), dataset=datasets.get(key.dataset, key.dataset), variant=variant
        ).read_as(key.is_echo),
        rests_on=Dependencies(
            tuple(models.get(name, name) for name in inputs.models),
            tuple(datasets.get(name, name) for name in inputs.datasets),
            {models.get(name, name): layers for name, layers in inputs.layers.items()},
        ),
    )


def with_models_named(record: Record, names: Mapping[str, str]) -> Record:
    if all(was == now for was, now in names.items()):
        return record

    def keyed(by_model: Mapping[str, Any]) -> dict[str, Any]:
        return {names.get(model, model): entry for model, entry in by_model.items()}

    filters = record.run.filters
    filters = filters.but(
        models=filters.models and [names.get(model, model) for model in filters.models],
        left_out=[key._replace(model=names.get(key.model, key.model)) for key in filters.left_out],
        layers_by_model=filters.layers_by_model and keyed(filters.layers_by_model),
    )
    cases = tuple(under_names(case, record.rests_on(case), names, {}) for case in record.cases)
    return Record(record.run.but(models=keyed(record.run.models), filters=filters), cases)


def same_place(first: Run, was: str, second: Run, now: str) -> bool:
    """Whether two runs' names are one folder or one revision on the hub."""
    return _location(first, was) == _location(second, now) or same_folder(was, now)


def renamed(old: Record, new: Record) -> dict[str, str]:
    """Old model name to new. A model is found again by its folder, then by its weights, then as the only one left."""
    before, after = models_of(old), models_of(new)
    gone, come = before - after, after - before
    if len(before) == len(after) == 1:
        return dict(zip(gone, come, strict=True))
    judged_in = {(case.key.model, old.study_of(case.key)) for case in old.cases if case.verdict in SCORED}
    fit_for = {(case.key.model, new.study_of(case.key)) for case in new.cases if _fits(new, case)}

    def same_folder_or_revision(was: str, now: str) -> bool:
        return same_place(old.run, was, new.run, now)

    def same_weights(was: str, now: str) -> bool:
        return bool(weights := old.run.model(was).weights) and weights == new.run.model(now).weights

    def same_study(was: str, now: str) -> bool:
        return any((now, study) in fit_for for model, study in judged_in if model == was)

    names: dict[str, str] = {}
    for alike in (same_folder_or_revision, same_weights, same_study):
        names |= _sole_pairs(gone - names.keys(), come - set(names.values()), alike)
    unsure = [(was, now) for was in gone - names.keys() for now in come - set(names.values()) if same_study(was, now)]
    if unsure:
        lost, found = (", ".join(sorted(set(side))) for side in zip(*unsure, strict=True))
        raise InputError(
            f"it is unclear which of the baseline's models ({lost}) to compare with which of the new run's ({found}). "
            "Keep the baseline's names, gate one model at a time, or narrow the run with --language or -m STUDY"
        )
    return dict(sorted(names.items()))


def _location(run: Run, model: str) -> Hashable:
    revision = run.model(model).revision
    return os.path.normpath(model.removesuffix(f"@{revision}")), revision


def _fits(record: Record, case: Case) -> bool:
    """Whether the case's model is one for its study. By language if that is known: damage can hide a model's cases."""
    study, spoken = record.study_of(case.key), record.run.model(case.key.model).language
    if wanted := record.run.dataset(study, case.key.dataset).language or record.run.study(study).language:
        return not spoken or wanted in (*spoken, UNKNOWN)
    return case.verdict is not Verdict.NOT_APPLICABLE


def _sole_pairs(gone: set[str], come: set[str], alike: Callable[[str, str], bool]) -> dict[str, str]:
    pairs = [(was, now) for was in gone for now in come if alike(was, now)]
    return {was: now for was, now in pairs if sum(a == was or b == now for a, b in pairs) == 1}


def renamed_datasets(old: Record, new: Record) -> dict[str, str]:
    """Old name to new, for the user's files. One that changed both its name and its content cannot be compared."""
    before, after = (
        {place: info for place, info in datasets_by_study(record).items() if info.own} for record in (old, new)
    )
    names = {}
    for study in {study for study, _ in before}:
        gone = {name: before[own, name] for own, name in before.keys() - after.keys() if own == study}
        come = {name: after[own, name] for own, name in after.keys() - before.keys() if own == study}
        for was in sorted(gone):
            if same := [now for now in sorted(come) if same_content(gone[was], come[now])]:
                names[was] = same[0]
                del come[same[0]], gone[was]
        if gone and come:
            raise InputError(
                f"the baseline's data set {min(gone)} is missing, and {min(come)} has other content. "
                f"Give the baseline's file too. {pairing.how_to_renew(old)}"
            )
    return names


class Selection:
    """What the options of a run left out on purpose. `depths` are those that its models had in the baseline."""

    def __init__(self, record: Record, depths: Mapping[str, int]) -> None:
        self._run, self._filters, self._depths = record.run, record.run.filters, depths
        self._keys = set(self._filters.left_out)
        self._claims = {key.claim for key in self._keys} - {case.key.claim for case in record.cases}
        named = self._filters.models or []
        self._models = {*named, *(model.rpartition("@")[0] for model in named), *models_of(record)}

    def leaves_out(self, key: Key, inputs: Dependencies, study: str) -> bool:
        filters = self._filters
        return any(
            [
                key in self._keys or key.claim in self._claims,
                filters.studies and study not in filters.studies,
                filters.claims and key.claim not in filters.claims,
                filters.models and not self._models.issuperset(inputs.models),
                filters.datasets and not set(filters.datasets).issuperset(inputs.datasets),
                key.layer is not None and self.leaves_out_layer(key.model, key.layer),
                *(self.leaves_out_layer(model, layer) for model in inputs.models[1:] for layer in inputs.layers[model]),
            ]
        )

    def leaves_out_layer(self, model: str, layer: int) -> bool:
        chosen = (self._filters.layers_by_model or {}).get(model, self._filters.layers)
        if not (isinstance(chosen, list) and chosen) or layer in chosen:
            return False
        if (depth := self._depths.get(model)) is None or self._run.model(model).layers in (None, depth):
            return True
        # "last" and "all" meant other layers in the baseline's model, and the user did not leave those out.
        named = [name for study in self._run.studies.values() for name in study.layers]
        return layer not in layer_numbers(named, depth) if named else layer <= (self._run.model(model).layers or 0)

"""All that follows from a run's settings without a model. Whatever is wrong with them is refused here."""

import os
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, is_dataclass, replace
from pkgutil import resolve_name
from typing import Any

from claimbench.core import profiles
from claimbench.core.dataset import Dataset
from claimbench.core.registry import Catalog
from claimbench.core.study import Context
from claimbench.corpora.reading import Reading
from claimbench.errors import InputError
from claimbench.files import user_path
from claimbench.packages import own_data_kinds
from claimbench.results.record import Record, load
from claimbench.results.run import Run
from claimbench.runner.settings import RunSettings
from claimbench.schema import refuse_unknown, validating
from claimbench.support.layers import layer_numbers


@dataclass(frozen=True)
class Choices:
    baseline: Record | None  # whose settings are taken, whether or not it gates the run
    profile: profiles.Profile
    catalog: Catalog  # under the user's own rules
    context: Context

    @classmethod
    def of(cls, settings: RunSettings, catalog: Catalog) -> "Choices":
        pins = settings.baseline or settings.settings_from
        baseline = load(user_path(pins)) if pins else None
        was = baseline.run if baseline else Run()
        files = {kind.option.name for kind in own_data_kinds()}  # --pairs names files, and sets no protocol's `pairs`
        overrides = {name: value for name, value in settings.of_studies.items() if name not in files}
        name = settings.profile or (was.profile if was.profile in profiles.NAMES else None) or "standard"
        profile = profiles.load(name, catalog, overrides | {"pooling": settings.pooling}, baseline)
        with validating(name):
            catalog = profile.rules.apply(catalog)
        data_dir = settings.data_dir or os.environ.get("CLAIMBENCH_DATA")
        built_in = list(dict.fromkeys(name for spec in catalog.studies.values() for name in spec.datasets))
        own, seed = _own_data(settings, built_in), was.seed if settings.seed is None else settings.seed
        _check(settings, catalog, [*built_in, *own])
        return cls(baseline, profile, catalog, Context(seed or 0, user_path(data_dir) if data_dir else None, own))


def _check(settings: RunSettings, catalog: Catalog, datasets: Collection[str]) -> None:
    refuse_unknown("--claim", settings.claim, catalog.claims)
    refuse_unknown("--dataset", settings.dataset, datasets)
    if settings.layers is not None:
        layer_numbers(settings.layers.split(","), 1)
    if settings.name and len(settings.model) != 1:
        raise InputError("--name is for one model, which --model names")
    if (settings.language or settings.objective or settings.tokenizer) and not settings.model:
        raise InputError("--language, --objective and --tokenizer describe the models that --model names")


def _own_data(settings: RunSettings, built_in: Collection[str]) -> dict[str, Dataset]:
    own: dict[str, Dataset] = {}
    reading = Reading.from_options(settings)
    for kind in own_data_kinds():
        for source in dict.fromkeys(settings.of_studies.get(kind.option.name, ())):
            data: Dataset = resolve_name(kind.read)(source, reading)
            name = unicodedata.normalize("NFC", data.name)  # macOS hands over file names decomposed
            if name in own or name in built_in:
                raise InputError(f"two data sets would be called {name!r}: rename the file")
            own[name] = _with_caveat(data, settings.caveat) if settings.caveat else data
    if settings.caveat and not own:
        raise InputError("--caveat describes your own data, and no file of yours is given")
    return own


def _with_caveat(data: Any, caveat: str) -> Dataset:
    if not is_dataclass(type(data)):
        raise InputError(f"the data set {data.name} cannot take a --caveat")
    return replace(data, caveat=" ".join(filter(None, [data.caveat, caveat])))

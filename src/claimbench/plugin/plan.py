"""Options -> the studies and cells of a run. Whatever is wrong with them is refused here, before any long work."""

import os
import re
import unicodedata
from argparse import Namespace
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from claimbench import suite
from claimbench.cache import Cache
from claimbench.claims import profiles
from claimbench.claims.catalog import Catalog, Spec
from claimbench.claims.study import Context, Study
from claimbench.corpora.pairs_file import read_pairs
from claimbench.corpora.reading import Reading
from claimbench.corpora.tags_file import read_tags
from claimbench.encoders.model import Model, Runtime
from claimbench.encoders.source import Source, describe, split_revision
from claimbench.errors import InputError, Unavailable
from claimbench.measures import Key


class Plan:
    """`sources` are the models as the controller resolved them, so that workers neither ask the hub nor disagree."""

    def __init__(self, options: Namespace, catalog: Catalog, device: str, sources: Mapping[str, Source]) -> None:
        self.options, self.catalog, self.sources = options, catalog, dict(sources)
        overrides = {name: getattr(options, name) for name in ("pooling", "eraser", "iterations")}
        self.profile = profiles.load(options.profile, catalog, overrides)
        self.runtime = Runtime(Cache(suite.cache_folder()), device, options.dtype, options.trust_remote_code)
        self.models: dict[str, Model] = {}
        builtin = [name for spec in catalog.studies.values() for name in spec.datasets]
        own = _own_data(options, builtin)
        _refuse_unknown("--claim", options.claim, list(catalog.claims))
        _refuse_unknown("--dataset", options.dataset, [*builtin, *own])
        if options.layers is not None:
            profiles.layer_numbers(options.layers.split(","), 1)
        if (options.language or options.objective) and not options.model:
            raise InputError("--language and --objective describe the models that --model names")

        data_dir = options.data_dir or os.environ.get("CLAIMBENCH_DATA")
        context = Context(options.seed, _path(data_dir), own, _path(options.save_tuned))
        studies = {name: self._study(spec, context) for name, spec in catalog.studies.items()}
        self.studies = {name: study for name, study in studies.items() if study}
        self._check_layers()
        self.cells = {
            claim: cells
            for study in self.studies.values()
            for claim in self._claims(study.spec)
            if (cells := list(study.cells(claim)))
        }
        if not self.cells:
            raise InputError("no case has this combination of claims and data sets")

    def _claims(self, spec: Spec) -> list[str]:
        if self.options.claim:
            return [claim for claim in spec.claims if claim in self.options.claim]
        return [claim for claim in spec.claims if claim not in self.profile.studies[spec.name].skip]

    def _study(self, spec: Spec, context: Context) -> Study | None:
        options, settings = self.options, self.profile.studies[spec.name]
        own = [name for name, data in context.own_data.items() if isinstance(data, spec.study.data_type)]
        if set(options.dataset) & set(context.own_data):
            own = [name for name in own if name in options.dataset]
        named = [name for name in spec.datasets if name in options.dataset]
        datasets = [*named, *own] if options.dataset or context.own_data else settings.datasets
        given = list(dict.fromkeys(options.model or settings.models))
        if not (datasets and given and self._claims(spec)):
            return None
        layers = settings.layers if options.layers is None else options.layers.split(",")
        repeats = Counter(split_revision(each)[0] for each in given)
        models = [self._model(each, with_revision=repeats[split_revision(each)[0]] > 1) for each in given]
        settings = replace(settings, datasets=datasets, layers=layers)
        return spec.study(spec, settings, {model.name: model for model in models}, context)

    def _model(self, given: str, with_revision: bool) -> Model:
        if given not in self.sources:
            try:
                source = describe(given, self.profile.models)
            except Unavailable as error:
                if self.options.model:
                    raise
                name, revision = split_revision(given)
                source = Source(name, name, revision, unavailable=str(error), **self.profile.models.get(name, {}))
            self.sources[given] = replace(
                source,
                name=given if with_revision else source.name,
                language=[self.options.language] if self.options.language else source.language,
                objective=self.options.objective or source.objective,
            )
        source = self.sources[given]
        return self.models.setdefault(source.name, Model(source, self.runtime))

    def _check_layers(self) -> None:
        """A layer that only some of the models have is not applicable to the others."""
        for study in self.studies.values():
            depths = {name: model.source.layers for name, model in study.models.items() if study.layers(name)}
            for layer in study.settings.layers if depths else ():
                wanted = {depth: profiles.layer_numbers([layer], depth) for depth in depths.values()}
                if not any(numbers[0] >= 0 and numbers[-1] <= depth for depth, numbers in wanted.items()):
                    has = "; ".join(f"{name} has layers 0 to {depth}" for name, depth in depths.items())
                    raise InputError(f"there is no layer {layer}: {has}")

    def study_of(self, cell: Key) -> Study:
        return self.studies[self.catalog.claims[cell.claim].study]

    @cached_property
    def ids(self) -> dict[Key, str]:
        """Readable and unique within a claim, and free of the characters that xdist's groups trip over."""
        short = Counter(Path(name).name for name in self.models)
        ids, taken = {}, Counter[tuple[str, str]]()
        for cell in (cell for cells in self.cells.values() for cell in cells):
            model = Path(cell.model).name if short[Path(cell.model).name] == 1 else cell.model
            parts = [model, cell.dataset, cell.role, None if cell.layer is None else f"L{cell.layer}", cell.variant]
            text = re.sub(r"[^A-Za-z0-9.-]+", "_", "-".join(filter(None, parts)))
            taken[cell.claim, text] += 1
            ids[cell] = text if taken[cell.claim, text] == 1 else f"{text}+{taken[cell.claim, text]}"
        return ids


def _path(given: str | None) -> Path | None:
    return Path(given).expanduser() if given else None


def _own_data(options: Namespace, builtin: Sequence[str]) -> dict[str, Any]:
    reading, own = Reading.from_options(options), dict[str, Any]()
    sets: list[Any] = [read_pairs(source, reading) for source in dict.fromkeys(options.pairs)]
    sets += [read_tags(Path(source).expanduser(), reading) for source in dict.fromkeys(options.tags)]
    for data in sets:
        name = unicodedata.normalize("NFC", data.name)  # macOS hands over file names decomposed
        if name in own or name in builtin:
            raise InputError(f"two data sets would be called {name!r}: rename the file")
        own[name] = data
    return own


def _refuse_unknown(flag: str, given: Sequence[str], known: Sequence[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        raise InputError(f"{flag}={unknown[0]} is unknown; choose from {', '.join(known)}")

"""From settings to the studies and cells of a run. Whatever is wrong is refused here, before any long work."""

import os
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import is_dataclass, replace
from pkgutil import resolve_name
from typing import Any, NamedTuple

from claimbench.core import profiles
from claimbench.core.claim import Facts
from claimbench.core.dataset import Dataset
from claimbench.core.layers import layer_numbers
from claimbench.core.registry import Catalog
from claimbench.core.spec import Spec
from claimbench.core.study import Context, Study
from claimbench.corpora.reading import Reading
from claimbench.errors import InputError, Unavailable
from claimbench.files import same_folder, user_path
from claimbench.measures import Key
from claimbench.models import model_args
from claimbench.models.checkpoint_model import CheckpointModel
from claimbench.models.devices import AUTO, devices, precision
from claimbench.models.finding.location import split_revision
from claimbench.models.finding.source import Source, describe, distinct
from claimbench.models.model import Model
from claimbench.models.runtime import Runtime
from claimbench.packages import own_data_kinds
from claimbench.results.record import load
from claimbench.results.run import Run
from claimbench.runner.settings import RunSettings, study_options
from claimbench.runner.stand_ins import StandIns, needed
from claimbench.schema import refuse_unknown, validating
from claimbench.support import suite
from claimbench.support.cache import Cache


class Turn(NamedTuple):
    """A cell's place in the order of work: long work first, then cells that share vectors and fits in memory."""

    can_wait: bool
    smallness: int  # of the model
    model: str
    group: tuple[int, str]
    dataset: str
    layer: int
    role: str
    variant: str


class Plan:
    """The studies, models and cells of a run.

    `device` is one of those that the settings allow. `sources` and `stand_ins` are as the controller resolved them,
    so that workers neither ask the hub nor disagree. `in_place` is a model of the caller's, to be the only one.
    """

    def __init__(
        self,
        settings: RunSettings,
        catalog: Catalog,
        device: str | None = None,
        sources: Mapping[str, Source] | None = None,
        stand_ins: StandIns | None = None,
        in_place: Model | None = None,
    ) -> None:
        self.settings, self.sources, self.stand_ins = settings, dict(sources or {}), dict(stand_ins or {})
        self._in_place = in_place
        pins = settings.baseline or settings.settings_from
        self._baseline = load(user_path(pins)) if pins else None
        was = self._baseline.run if self._baseline else Run()
        files = {kind.option.name for kind in own_data_kinds()}  # --pairs names files, and sets no protocol's `pairs`
        overrides = {name: value for name, value in settings.of_studies.items() if name not in files}
        overrides["pooling"] = settings.pooling
        profile = settings.profile or (was.profile if was.profile in profiles.NAMES else None) or "standard"
        self.profile = profiles.load(profile, catalog, overrides, self._baseline)
        with validating(profile):
            self.catalog = catalog = self.profile.rules.apply(catalog)
        dtype, seed = settings.dtype or was.dtype or AUTO, was.seed if settings.seed is None else settings.seed
        arguments = model_args.parse(settings.model_arg)
        probes_on = devices(settings.probe_device)[0] if settings.probe_device else None
        if in_place:
            self.runtime = in_place.runtime = replace(in_place.runtime, probes_on=probes_on)
        else:
            cache, device = Cache(suite.cache_folder()), device or devices(settings.device)[0]
            self.runtime = Runtime(cache, device, dtype, settings.trust_remote_code, arguments, probes_on)
        self.models: dict[str, Model] = {}
        data_dir = settings.data_dir or os.environ.get("CLAIMBENCH_DATA")
        built_in = list(dict.fromkeys(name for spec in catalog.studies.values() for name in spec.datasets))
        own = _own_data(settings, built_in)
        self.context = Context(seed or 0, user_path(data_dir) if data_dir else None, own)
        self._check_options([*built_in, *own])

        studies = {name: self._study(spec) for name, spec in catalog.studies.items()}
        self.studies = {name: study for name, study in studies.items() if study}
        self._check_layers()
        self._use_stand_ins()
        self.cells = {
            claim: cells
            for study in self.studies.values()
            for claim in self._claims(study.spec)
            if (cells := list(study.cells(claim)))
        }
        if not self.cells:
            missing = [name for name, info in was.datasets.items() if info.own and name not in own]
            hint = f": the baseline was measured on your data set {missing[0]}, so give that file" if missing else ""
            raise InputError(f"no case has this combination of claims and data sets{hint}")
        self._check_conditions()

    @property
    def every_cell(self) -> list[Key]:
        return [cell for cells in self.cells.values() for cell in cells]

    @property
    def dtype(self) -> str:
        """What the models compute in, or "auto" if that is not one precision."""
        used = {model.dtype for model in self.models.values()}
        return used.pop() if len(used) == 1 else AUTO

    def study_of(self, cell: Key) -> Study:
        return self.studies[self.catalog.claims[cell.claim].study]

    def facts(self, cell: Key) -> Facts:
        return {**self.study_of(cell).facts(cell), **cell._asdict()}

    def turn(self, cell: Key) -> Turn:
        group = self.study_of(cell).group(cell)
        return Turn(
            can_wait=group[0] > 0,
            smallness=-self.models[cell.model].source.size,
            model=cell.model,
            group=group,
            dataset=cell.dataset,
            layer=cell.layer or 0,
            role=cell.role or "",
            variant=cell.variant or "",
        )

    def taken_from_baseline(self) -> list[str]:
        """The settings that are not today's defaults because of it, in words."""
        taken = [f"seed = {self.context.seed}"] if self.settings.seed is None and self.context.seed else []
        device, dtype = self.runtime.device, self.runtime.dtype
        unlike_auto = any(model.dtype != precision(AUTO, model.source.stored, device) for model in self.models.values())
        taken += [f"dtype = {dtype}"] if self.settings.dtype is None and unlike_auto and not self._in_place else []
        return [*taken, *(each for each in self.profile.pinned if each.partition(".")[0] in self.studies)]

    def check_selection(self, cells: Collection[Key]) -> None:
        """Refuse an option of a study that the cells that are about to run cannot serve."""
        claims = {cell.claim for cell in cells}
        for option in study_options():
            if option.needs_claim and self.settings.of_studies.get(option.name) and option.needs_claim not in claims:
                raise InputError(f"{option.flag} needs the claim {option.needs_claim} in the run")
        for study in self.studies.values():
            study.check_options()

    def _check_options(self, datasets: Collection[str]) -> None:
        settings = self.settings
        refuse_unknown("--claim", settings.claim, self.catalog.claims)
        refuse_unknown("--dataset", settings.dataset, datasets)
        languages = dict.fromkeys(spec.language for spec in self.catalog.studies.values())
        languages |= {code: None for data in self.context.own_data.values() if (code := getattr(data, "language", ""))}
        refuse_unknown("--language", filter(None, [settings.language]), languages)
        if settings.layers is not None:
            layer_numbers(settings.layers.split(","), 1)
        if settings.name and len(settings.model) != 1:
            raise InputError("--name is for one model, which --model names")
        if (settings.language or settings.objective or settings.tokenizer) and not settings.model:
            raise InputError("--language, --objective and --tokenizer describe the models that --model names")

    def _claims(self, spec: Spec) -> list[str]:
        if self.settings.claim:
            return [claim for claim in spec.claims if claim in self.settings.claim]
        return [claim for claim in spec.claims if claim not in self.profile.studies[spec.name].skip]

    def _datasets(self, spec: Spec) -> Sequence[str]:
        named, own_data = self.settings.dataset, self.context.own_data
        if not named and not own_data:
            return self.profile.studies[spec.name].datasets
        own = [name for name, data in own_data.items() if isinstance(data, getattr(spec.study, "data_type", ()))]
        if set(named) & set(own_data):
            own = [name for name in own if name in named]
        return [*(name for name in spec.datasets if name in named), *own]

    def _study(self, spec: Spec) -> Study | None:
        settings, chosen, datasets = self.settings, self.profile.studies[spec.name], self._datasets(spec)
        given = distinct(settings.model or chosen.models)
        if not (datasets and given and self._claims(spec)):
            return None
        layers = chosen.layers if settings.layers is None else settings.layers.split(",")
        repeats = Counter(split_revision(each)[0] for each in given)
        models = [self._model(each, with_revision=repeats[split_revision(each)[0]] > 1) for each in given]
        # A study sees only the options that its cache keys hold. One that is only a file can declare none.
        declared = [option.name for option in (spec.package.options if spec.package else study_options())]
        context = replace(self.context, options={name: settings.of_studies.get(name) for name in declared})
        chosen = replace(chosen, datasets=datasets, layers=layers)
        return spec.study(spec, chosen, {model.name: model for model in models}, context)

    def _use_stand_ins(self) -> None:
        for name, study in self.studies.items():
            if name not in self.stand_ins:
                is_moot = self.settings.dataset or self.settings.dry_run  # a dry run fetches no data
                self.stand_ins[name] = {} if is_moot else needed(study, self._claims(study.spec))
            datasets = dict.fromkeys(self.stand_ins[name].get(each, each) for each in study.settings.datasets)
            study.settings = replace(study.settings, datasets=list(datasets))

    def _model(self, given: str, with_revision: bool) -> Model:
        given = next((spelling for spelling in self.sources if same_folder(spelling, given)), given)
        if given not in self.sources:
            source = self._describe(given)
            self.sources[given] = replace(
                self._with_language(source),
                name=self.settings.name or (given if with_revision else source.name),
                objective=self.settings.objective or source.objective,
            )
        source = self.sources[given]
        if self._in_place:
            self._in_place.source = source
        return self.models.setdefault(source.name, self._in_place or CheckpointModel(source, self.runtime))

    def _describe(self, given: str) -> Source:
        if self._in_place:
            return self._in_place.describe(self.profile.models)
        try:
            return describe(given, self.profile.models, tokenizer=self.settings.tokenizer)
        except Unavailable as error:
            if self.settings.model:
                raise
            name, revision = split_revision(given)
            return Source(name, name, revision, unavailable=str(error), **self.profile.models.get(name, {}))

    def _with_language(self, source: Source) -> Source:
        if self.settings.language:
            return replace(source, language=[self.settings.language], language_from="option")
        # A baseline's model of unknown language ran every study, and all of those cases must go on being compared.
        was = self._baseline.run.models.values() if self._baseline else ()
        if source.language_from == "tokenizer" and any(model.weights and not model.language for model in was):
            return replace(source, language=None, language_from=None)
        return source

    def _check_layers(self) -> None:
        """Refuse a layer that no model has. One that only some have is not applicable to the others."""
        for study in self.studies.values():
            depths = {name: model.source.layers for name, model in study.models.items() if study.layers(name)}
            for layer in study.settings.layers if depths else ():
                wanted = {depth: layer_numbers([layer], depth) for depth in depths.values()}
                if not any(numbers[0] >= 0 and numbers[-1] <= depth for depth, numbers in wanted.items()):
                    has = "; ".join(f"{name} has layers 0 to {depth}" for name, depth in depths.items())
                    raise InputError(f"there is no layer {layer}: {has}")

    def _check_conditions(self) -> None:
        """Refuse a misspelt name in a `when`, which would never match. Only a study's cells can tell its facts."""
        for claim, cells in self.cells.items():
            if names := [name for when in self.catalog.claims[claim].conditions() for name in when]:
                refuse_unknown(f"a `when` for the claim {claim}", names, self.facts(cells[0]))
        for entry in self.catalog.known:
            if "claim" not in entry.when and self.studies.keys() == self.catalog.studies.keys():
                facts = {name: None for cells in self.cells.values() for name in self.facts(cells[0])}
                refuse_unknown(f"the `when` of the known failure {entry.reason!r}", entry.when, facts)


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

"""From settings to the studies and cells of a run. Whatever is wrong is refused here, before any long work."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from claimbench.core.claim import Claim, Facts
from claimbench.core.functions import Functions
from claimbench.core.registry import Catalog, Spec
from claimbench.core.study import Study
from claimbench.errors import InputError, NotApplicable, Unavailable
from claimbench.files import user_path
from claimbench.measures import Key
from claimbench.models.finding.source import Source
from claimbench.models.model import Model
from claimbench.models.on_disk import OnDisk
from claimbench.results import pairing
from claimbench.results.run import OWN_ITEMS, OWN_STUDY
from claimbench.runner.choices import Choices
from claimbench.runner.roster import Roster
from claimbench.runner.settings import RunSettings, study_options
from claimbench.schema import refuse_unknown, validating
from claimbench.support.layers import layer_numbers

StandIns = Mapping[str, Mapping[str, str]]  # study -> data set -> the one that is used instead
_UNNAMED = "your-fixtures"  # what a claim without a model has tested, unless --name says it


def _needed_stand_ins(study: Study, claims: Collection[str]) -> dict[str, str]:
    """Give the stand-in for each data set that cannot be had. This fetches them, unless no model could use them."""
    found = {}
    for name, stand_in in study.settings.stand_ins.items():
        if name in study.settings.datasets and _is_used(study, claims, name):
            try:
                study.data(name)
            except Unavailable:
                found[name] = stand_in
    return found


def _is_used(study: Study, claims: Collection[str], dataset: str) -> bool:
    for cell in (cell for claim in claims for cell in study.cells(claim) if cell.dataset == dataset):
        with suppress(NotApplicable, Unavailable):
            study.require(cell)
            return True
    return False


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
    With `only_own`, or a file of claims, the studies run only where they are named. The user's claims are added as
    they are collected, and then the plan is closed. `marked` are the studies that -m names.
    """

    def __init__(
        self,
        settings: RunSettings,
        catalog: Catalog,
        device: str | None = None,
        sources: Mapping[str, Source] | None = None,
        stand_ins: StandIns | None = None,
        in_place: Model | None = None,
        only_own: bool = False,
        marked: Collection[str] = (),
    ) -> None:
        self.settings, self.stand_ins, self.is_open = settings, dict(stand_ins or {}), True
        self._choices = choices = Choices.of(settings, catalog, in_place, marked)
        self._baseline, self.profile, self.context = choices.baseline, choices.profile, choices.context
        self.catalog = catalog = choices.catalog
        self.files, names_others = choices.files, settings.claim or settings.dataset or choices.files.by_name
        self.only_own = bool(only_own or settings.claims_file) and not names_others
        self._only_files = self.files.narrow_run or bool(self.files.by_name and (only_own or settings.claims_file))
        self.roster = Roster(settings, choices, device, sources or {}, in_place)
        self.models, self.sources, self.runtime = self.roster.by_name, self.roster.sources, self.roster.runtime
        self.added: list[tuple[str, tuple[Any, ...]]] = []  # the calls that added the user's claims, to repeat them
        self._stated_claims: dict[str, Claim] = {}
        self.own: Functions = self._study(catalog.studies[OWN_STUDY], [OWN_ITEMS])
        self.studies: dict[str, Study] = {}
        for name, spec in catalog.studies.items():
            if self._datasets(spec) and self._claims(spec) and (settings.model or self.profile.studies[name].models):
                self.studies[name] = self._study(spec, self._datasets(spec))
        self._use_stand_ins()
        self.cells = {
            claim: cells
            for study in self.studies.values()
            for claim in self._claims(study.spec)
            if (cells := [cell for cell in study.cells(claim) if self._is_wanted(cell)])
        }

    def add_claim(self, stated: Claim) -> bool:
        """Add a claim of the user's, and say whether the options select it."""
        self.added.append(("add_claim", (stated,)))
        if stated.id not in self.catalog.claims:
            with validating(self.profile.name):
                self.own.spec.claims[stated.id] = self.profile.rules.changed(stated)
            self._stated_claims[stated.id] = stated
        if self._stated_claims.get(stated.id) != stated:
            raise InputError(f"there is another claim called {stated.id}: rename the function")
        return stated.id in (self.settings.claim or [stated.id])

    def own_models(self) -> list[Model]:
        """Give the models that the user's claims get. None is looked up until a claim takes one."""
        if not any(model.source.location for model in self.own.models.values()):
            models, layers = self.roster.of_study(self.own.spec)
            self.own.models = {**self.own.models, **models}
            self.own.settings = replace(self.own.settings, more_layers=layers)
        return [model for model in self.own.models.values() if model.source.location]

    def own_cells(self, claim: str, takes_model: bool, takes_layer: bool) -> list[Key]:
        """List the cells of a claim of the user's, without their variants."""
        self.added.append(("own_cells", (claim, takes_model, takes_layer)))
        if takes_model:
            names, stated = [model.name for model in self.own_models()], self.catalog.claims[claim]
            layers = {name: self.own.layers_to_run(stated, name) if takes_layer else [None] for name in names}
            return [Key(claim, name, OWN_ITEMS, layer=layer) for name in names for layer in layers[name]]
        if (name := self.settings.name or _UNNAMED) not in self.models:
            if self.settings.name and self.settings.model:
                self.own_models()
            self.models.setdefault(name, Model(OnDisk(Source(name, location=""), self.runtime)))
        self.own.models = {**self.own.models, name: self.models[name]}
        return [Key(claim, name, OWN_ITEMS)]

    def add_cell(self, cell: Key) -> None:
        self.added.append(("add_cell", (cell,)))
        self.studies, self.cells[cell.claim] = {OWN_STUDY: self.own} | self.studies, self.own.cells(cell.claim)
        self.cells[cell.claim].append(cell)

    def close(self) -> None:
        """Refuse what is wrong, now that every claim is known."""
        self.is_open = False
        self._choices.check_claims(self.settings, self.catalog.claims)
        if (
            self.settings.name
            and not self.settings.model
            and any(each.source.location for each in self.models.values())
        ):
            raise InputError("--name is for one model, which --model names")
        if not self.cells:
            raise InputError(f"no case has this combination of claims and data sets{self._why_no_case()}")
        self._check_layers()
        self._check_conditions()

    @property
    def fixtures(self) -> dict[str, Any]:
        """What bench functions can take, by name: the studies, and those of their methods that they offer."""
        return self.studies | {name: getattr(each, name) for each in self.studies.values() for name in each.fixtures}

    def is_idle(self, study: str) -> bool:
        return study not in self.studies and not (study == OWN_STUDY and self.is_open)

    @property
    def every_cell(self) -> list[Key]:
        return [cell for cells in self.cells.values() for cell in cells]

    def study_of(self, cell: Key) -> Study:
        return self.studies[self.catalog.claims[cell.claim].study]

    def facts(self, cell: Key) -> Facts:
        on_own_data = not self.files.by_name.keys().isdisjoint(self.study_of(cell).datasets_of(cell))
        return {**self.study_of(cell).facts(cell), **cell._asdict(), "own_data": on_own_data}

    def turn(self, cell: Key) -> Turn:
        if (study := self.study_of(cell)) is self.own:  # they keep the order of their file
            return Turn(True, -self.models[cell.model].source.size, cell.model, (1, ""), "", 0, "", "")
        group = study.group(cell)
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

    def why_idle(self, study: str) -> str:
        """Say why one of the catalog's studies has no part in the run."""
        spec, own = self.catalog.studies[study], self.files.by_name
        if self._only_files and not self._datasets(spec):
            needs = spec.package and spec.package.own_data and spec.package.own_data.needs
            remedy = f". It needs {needs}" if needs else ""
            remedy += f". To run it on built-in data, add --dataset={spec.datasets[0]}" if spec.datasets else ""
            return f"the study {study} cannot read your data set {', '.join(own)}, which replaces all others{remedy}"
        if not spec.datasets and spec.package and spec.package.own_data:
            return f"the study {study} has no data of its own. Give it a file with {spec.package.own_data.flag}=FILE"
        lacking = "model" if self._datasets(spec) and self._claims(spec) else "claim or data set"
        return f"the profile and the options give the study {study} no {lacking}"

    def _why_no_case(self) -> str:
        was = self._baseline.run.datasets if self._baseline else {}
        missing = [name for name, info in was.items() if info.own and name not in self.files.by_name]
        if self._baseline and missing:
            renewal = pairing.how_to_renew(
                self._baseline, user_path(self.settings.baseline or self.settings.settings_from or "")
            )
            return f": the baseline was measured on your data set {missing[0]}, so give that file. {renewal}"
        idle = [
            study for claim in self.settings.claim if (study := self.catalog.claims[claim].study) not in self.studies
        ]
        return f": {self.why_idle(idle[0])}" if idle else ""

    def check_selection(self, cells: Collection[Key]) -> None:
        """Refuse an option of a study that the cells that are about to run cannot serve."""
        claims = {cell.claim for cell in cells}
        for option in study_options():
            if option.needs_claim and self.settings.of_studies.get(option.name) and option.needs_claim not in claims:
                raise InputError(f"{option.flag} needs the claim {option.needs_claim} in the run")
        for study in self.studies.values():
            study.check_options()

    def _claims(self, spec: Spec) -> list[str]:
        if self.only_own:
            return []
        if self.settings.claim:
            return [claim for claim in spec.claims if claim in self.settings.claim]
        return [claim for claim in spec.claims if claim not in self.profile.studies[spec.name].skip]

    def _is_wanted(self, cell: Key) -> bool:
        is_asked_for = cell.claim in self.settings.claim or cell.dataset in self.files.by_name
        return is_asked_for or not self.catalog.claims[cell.claim].for_own_data

    def _datasets(self, spec: Spec) -> Sequence[str]:
        named, own_data = self.settings.dataset, self.files.by_name
        own = list(self.files.for_study(spec))
        if not (named or own or self._only_files):
            return self.profile.studies[spec.name].datasets
        if set(named) & set(own_data):
            own = [name for name in own if name in named]
        return [*(name for name in spec.datasets if name in named), *own]

    def _study(self, spec: Spec, datasets: Sequence[str]) -> Any:
        settings, chosen = self.settings, self.profile.studies[spec.name]
        layers = chosen.layers if settings.layers is None else settings.layers.split(",")
        # A study sees only the options that its cache keys hold. One that is only a file can declare none.
        declared = [option.name for option in (spec.package.options if spec.package else study_options())]
        options = {name: settings.of_studies.get(name) for name in declared}
        context = replace(self.context, own_data=self.files.for_study(spec), options=options)
        chosen = replace(
            chosen, datasets=datasets, layers=layers, skip=[each for each in chosen.skip if each not in settings.claim]
        )
        models, more_layers = self.roster.of_study(spec) if spec.claims else ({}, {})
        return spec.study(spec, replace(chosen, more_layers=more_layers), models, context)

    def _use_stand_ins(self) -> None:
        for name, study in self.studies.items():
            if name not in self.stand_ins:
                is_moot = self.settings.dataset or self.settings.dry_run  # a dry run fetches no data
                self.stand_ins[name] = {} if is_moot else _needed_stand_ins(study, self._claims(study.spec))
            datasets = dict.fromkeys(self.stand_ins[name].get(each, each) for each in study.settings.datasets)
            study.settings = replace(study.settings, datasets=list(datasets))

    def _check_layers(self) -> None:
        """Refuse a layer that no model has. One that only some have is not applicable to the others."""
        for study in self.studies.values():
            if self.roster.pins_layers(study.spec):  # a model that has lost a layer is for the gate to judge
                continue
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
        has_all = all(name in self.studies for name, chosen in self.profile.studies.items() if chosen.datasets)
        for entry in self.catalog.known:
            if "claim" not in entry.when and has_all:
                facts = {name: None for cells in self.cells.values() for name in self.facts(cells[0])}
                refuse_unknown(f"the `when` of the known failure {entry.reason!r}", entry.when, facts)

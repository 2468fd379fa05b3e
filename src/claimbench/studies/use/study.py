"""The study's cells, and a measurement for each claim."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from claimbench.core.claim import Measurement
from claimbench.core.study import Study, Work, measured
from claimbench.errors import InputError, NotApplicable, NotApplicableHere
from claimbench.measures import Key
from claimbench.models.model import Model
from claimbench.studies.use import data
from claimbench.studies.use.protocol import UseProtocol

if TYPE_CHECKING:
    from claimbench.studies.use.experiment import Experiment

_TOKENS = 15  # in a prompt, for the forecast


class Use(Study):
    data_type = data.ContrastSet
    protocol_type = UseProtocol
    protocol: UseProtocol
    reads_options_and_layers = False

    def load(self, name: str) -> data.ContrastSet:
        return data.load(name)

    def layers(self, model: str) -> list[int]:
        source = self.models[model].source
        if self.settings.layers or source.unavailable:
            return super().layers(model)
        at_depths = {min(max(1, round(depth * source.layers)), source.layers - 1) for depth in self.protocol.depths}
        return sorted(at_depths.union(super().layers(model)))

    def cells(self, claim: str) -> Iterator[Key]:
        roles = ["rest"] if claim == "harmless" else data.ROLES  # the widest edit is the one to do harm
        for model in self.models:
            for dataset in self.settings.datasets:
                if claim == "behaves":
                    yield Key(claim, model, dataset)
                else:
                    layers: Sequence[int | None] = self.layers(model) or [None]
                    yield from (Key(claim, model, dataset, role, layer) for role in roles for layer in layers)

    def group(self, cell: Key) -> tuple[int, str]:
        return 5, cell.dataset

    def require(self, cell: Key) -> None:
        super().require(cell)
        source = self.models[cell.model].source
        if source.objective == "translation":
            raise NotApplicable("the study has no task for a translation model yet")
        if cell.layer == source.layers:
            raise NotApplicable("no layer above the last one reads its other words")

    def work(self, model: Model, cells: Sequence[Key]) -> Work:
        unedited = len({cell.dataset for cell in cells}) * (2 * self.protocol.fitted + 3 * self.protocol.edited)
        # A case takes about two passes, each through half of the layers.
        return Work(_TOKENS * (unedited + len(cells) * self.protocol.edited))

    @lru_cache(maxsize=1)  # noqa: B019 - a study lives as long as its process
    def _experiment(self, name: str, dataset: str) -> tuple["Experiment", dict[str, int]]:
        from claimbench.studies.use.experiment import Experiment
        from claimbench.studies.use.trials import divided

        try:
            predictor = self.models[name].predictor()
            every = predictor.loaded.layer_hooks
        except InputError as reason:  # this study must not decide whether a run passes
            raise NotApplicableHere(str(reason)) from reason
        self.models[name].on_unload(self._experiment.cache_clear)
        hooks = {layer: hook for layer, hook in enumerate(every) if hook and layer in self.layers(name)}
        pairs, sizes = self.data(dataset), (self.protocol.fitted, self.protocol.edited)
        try:
            fitted, edited, dropped = divided(predictor, pairs.items, *sizes, self.seed)
        except InputError as reason:
            raise NotApplicable(str(reason)) from reason
        return Experiment(predictor, hooks, fitted, edited, pairs.words_of_role, self.seed), dropped

    @measured
    def behaves(self, cell: Key) -> Measurement:
        experiment, dropped = self._experiment(cell.model, cell.dataset)
        return replace(experiment.behaves(), details={"dropped": dropped} if dropped else {})

    def _behaving(self, cell: Key) -> tuple["Experiment", str, int]:
        accuracy = self.behaves(Key("behaves", cell.model, cell.dataset)).values["accuracy"].value
        if accuracy < (least := self.spec.claims["behaves"].checks[0].at_least or 0):
            raise NotApplicable(f"on {cell.dataset} the unedited model's accuracy is {accuracy:.2f}, under {least:.2f}")
        experiment, _ = self._experiment(cell.model, cell.dataset)
        if cell.layer not in experiment.layers:
            raise NotApplicable("the layer cannot be edited: no module of its own gives it")
        return experiment, str(cell.role), cell.layer or 0

    def content(self, cell: Key) -> list[object]:
        return [*super().content(cell), self.spec.claims["behaves"].checks[0].at_least]

    @measured
    def used(self, cell: Key) -> Measurement:
        experiment, role, layer = self._behaving(cell)
        return experiment.used(role, layer)

    @measured
    def specific(self, cell: Key) -> Measurement:
        experiment, role, layer = self._behaving(cell)
        return experiment.specific(role, layer)

    @measured
    def harmless(self, cell: Key) -> Measurement:
        experiment, role, layer = self._behaving(cell)
        return experiment.harmless(role, layer)

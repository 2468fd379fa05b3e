"""The study's settings, its cells, and a measurement for each claim."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from claimbench.core.claim import Measurement
from claimbench.core.study import Study, Work, measured
from claimbench.errors import InputError, NotApplicable, NotApplicableHere
from claimbench.measures import Dependencies, Key
from claimbench.models.model import Model
from claimbench.schema import Typed
from claimbench.studies.use import data
from claimbench.studies.use.data import ContrastSet
from claimbench.support.layers import layer_numbers

if TYPE_CHECKING:
    from claimbench.studies.use.experiment import Experiment

_TOKENS = 15  # in a prompt, for the forecast
_RIVAL_PASSES = 3  # for a case of `specific`, on average: most have no effect to compare
ALL_LAYERS = "all layers"  # the variant of a case that edits them in one pass
# An effect is a share of the cue's change in log-odds. Random weights give a small one, which may go either way.
_LEAST_LOG_ODDS = math.log(2)
_CHANCE = 0.6  # an accuracy within 0.10 of a half, as for `erased`


class UseProtocol(Typed):
    """cases/use.toml has the values, and the reasons for them."""

    fitted: Annotated[int, Field(ge=6)]
    edited: Annotated[int, Field(ge=6)]
    depths: Annotated[list[Annotated[float, Field(ge=0, lt=1)]], Field(min_length=1)]


class Use(Study):
    data_type = ContrastSet
    protocol_type = UseProtocol
    protocol: UseProtocol
    reads_options_and_layers = False

    def load(self, name: str) -> ContrastSet:
        return data.load(name)

    def layers(self, model: str) -> list[int]:
        source = self.models[model].source
        if self.settings.layers or source.unavailable:
            return super().layers(model)
        return sorted({*layer_numbers(self.protocol.depths, source.layers), *super().layers(model)})

    def _inner_layers(self, model: str) -> range:
        return range(1, self.models[model].source.layers)

    def cells(self, claim: str) -> Iterator[Key]:
        for model in self.models:
            for dataset in self.settings.datasets:
                if claim == "behaves":
                    yield Key(claim, model, dataset)
                    continue
                pairs = self.data(dataset)
                # The widest edit is the one to do harm.
                by_claim: dict[str, Sequence[str | None]] = {"harmless": ["rest"], "specific": [pairs.main_role]}
                roles = (by_claim | {"erasure-cost": [None]}).get(claim, pairs.roles)
                layers: Sequence[int | None] = self.layers(model) or [None]
                yield from (Key(claim, model, dataset, role, layer) for role in roles for layer in layers)
                if claim == "used":
                    yield Key(claim, model, dataset, pairs.main_role, variant=ALL_LAYERS)

    def _edited_layers(self, cell: Key) -> list[int]:
        return list(self._inner_layers(cell.model)) if cell.variant == ALL_LAYERS else [cell.layer or 0]

    def rests_on(self, cell: Key) -> Dependencies:
        edited = [cell._replace(layer=layer) for layer in self._inner_layers(cell.model) if cell.variant == ALL_LAYERS]
        return Dependencies.of([cell, *edited])

    def group(self, cell: Key) -> tuple[int, str]:
        return 5, cell.dataset

    def require(self, cell: Key) -> None:
        super().require(cell)
        source = self.models[cell.model].source
        if source.objective == "translation":
            raise NotApplicable("the study has no task for a translation model yet")
        if cell.layer == source.layers or not self._edited_layers(cell):
            raise NotApplicable("no layer above the last one reads its other words")

    def work(self, model: Model, cells: Sequence[Key]) -> Work:
        unedited = len({cell.dataset for cell in cells}) * (2 * self.protocol.fitted + 3 * self.protocol.edited)
        # A case takes about two passes, each through half of the layers.
        passes = sum(_RIVAL_PASSES if cell.claim == "specific" else 1 for cell in cells)
        return Work(_TOKENS * (unedited + passes * self.protocol.edited))

    @lru_cache(maxsize=1)  # noqa: B019 - a study lives as long as its process
    def _experiment(self, name: str, dataset: str) -> tuple["Experiment", dict[str, int]]:
        from claimbench.studies.use.experiment import Experiment
        from claimbench.studies.use.trials import divided

        model, pairs, sizes = self.models[name], self.data(dataset), (self.protocol.fitted, self.protocol.edited)
        try:
            fitted, edited, dropped = divided(model, pairs.items, *sizes, self.seed, pairs.is_matched)
        except NotApplicable:
            raise
        except InputError as reason:  # this study must not decide whether a run passes
            raise NotApplicableHere(str(reason)) from reason
        return Experiment(model, fitted, edited, pairs.words_of_role, self.seed), dropped

    @measured
    def behaves(self, cell: Key) -> Measurement:
        if not (pairs := self.data(cell.dataset)).is_matched:
            from claimbench.studies.use.trials import on_every_pair

            return on_every_pair(self.models[cell.model], pairs.items)
        experiment, dropped = self._experiment(cell.model, cell.dataset)
        return experiment.behaves().with_details(dropped=dropped)

    @property
    def _least_contrast(self) -> float:
        return self.spec.claims["behaves"].checks[0].at_least or 0

    @property
    def _least_effect(self) -> float:
        return self.spec.claims["specific"].needs[0].at_least

    def _responding(self, cell: Key) -> "Experiment":
        """Give the experiment, if the cue moves the unedited model the right way, whichever word it prefers."""
        found = self.behaves(Key("behaves", cell.model, cell.dataset)).values
        if (contrast := found["contrast"].value) < self._least_contrast:
            raise NotApplicable(
                f"on {cell.dataset} the cue moves the prediction the right way in {contrast:.2f} of the pairs, "
                f"under {self._least_contrast:.2f}"
            )
        if (log_odds := found["log_odds"].value) < _LEAST_LOG_ODDS:
            raise NotApplicable(
                f"on {cell.dataset} the cue changes the odds of the two words by a factor of {math.exp(log_odds):.2f}, "
                f"under {math.exp(_LEAST_LOG_ODDS):.0f}"
            )
        experiment, _ = self._experiment(cell.model, cell.dataset)
        if any(layer not in experiment.layers for layer in self._edited_layers(cell)):
            raise NotApplicable("the layer cannot be edited: no module of its own gives it")
        return experiment

    def content(self, cell: Key) -> list[object]:
        return [*super().content(cell), self._least_contrast, self._least_effect]

    @measured
    def used(self, cell: Key) -> Measurement:
        found = self._responding(cell).used(str(cell.role), *self._edited_layers(cell))
        dropped = self._experiment(cell.model, cell.dataset)[1]
        accuracy = self.behaves(Key("behaves", cell.model, cell.dataset)).values["accuracy"]
        if accuracy.high <= _CHANCE and found.values["effect"].high < self._least_effect:
            found = replace(found, doubt="the unedited model is at chance on this task, so a small effect says little")
        return found if cell.dataset in data.NAMES else found.with_details(dropped=dropped)

    @measured
    def erasure_cost(self, cell: Key) -> Measurement:
        return self._responding(cell).erasure_cost(cell.layer or 0)

    @measured
    def specific(self, cell: Key) -> Measurement:
        return self._responding(cell).specific(str(cell.role), cell.layer or 0, self._least_effect)

    @measured
    def harmless(self, cell: Key) -> Measurement:
        return self._responding(cell).harmless(str(cell.role), cell.layer or 0)

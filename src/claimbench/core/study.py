"""What every study extends: a grid of cells, with measurements that are cached by their content."""

import functools
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar, NamedTuple, TypeVar

from claimbench.core.claim import Facts, Measurement
from claimbench.core.grid import Grid
from claimbench.core.registry import Spec
from claimbench.errors import InputError, NotApplicable, NotApplicableHere
from claimbench.measures import Case, Items, Key, Value
from claimbench.models.model import Model
from claimbench.support.fingerprint import file_code, measuring_code

TOKEN_CHARACTERS = 4  # on average, for the forecast


class Work(NamedTuple):
    """An estimate of what one model's cells take, with nothing cached."""

    read: int = 0  # tokens that go through the network
    trained: int = 0  # tokens that it is trained on
    seconds: float = 0.0  # of one core, for all the rest


class Study(Grid):
    """One paper's claims (docs/studies.md). A subclass may override the members of `Grid` too."""

    # False promises that no value depends on the study's options or the run's other layers, and spares the cache.
    reads_options_and_layers: ClassVar[bool] = True
    fixtures: ClassVar[Sequence[str]] = ()  # methods that its bench functions get as fixtures of the same name

    @property
    def code_module(self) -> str:
        """The module whose package the cache's keys follow."""
        return type(self).__module__

    def work(self, model: Model, cells: Sequence[Key]) -> Work:
        """Estimate the cells' work for --dry-run, without fetching anything."""
        return Work(seconds=0.3 * len(cells))

    def measure(self, cell: Key) -> Measurement:
        """Measure a case of a study without bench functions. By default, with the method named after its claim."""
        if not callable(method := getattr(self, name := cell.claim.replace("-", "_"), None)):
            raise InputError(f"the claim {cell.claim} needs a bench function, or a method {name} in its study")
        return method(cell)

    def content(self, cell: Key) -> list[Any]:
        """List all that a number measured for this cell depends on."""
        models = self.rests_on(cell).models
        inputs = self.inputs(models, self.datasets_of(cell))
        if not self.reads_options_and_layers:
            return inputs
        options = json.dumps(self.context.options, sort_keys=True, default=repr)
        return [*inputs, options, self.settings.layers, [self.layers(model) for model in models]]

    def inputs(self, models: Sequence[str], datasets: Sequence[str]) -> list[Any]:
        """Give a cache key for anything that the study computes from these."""
        used = [self.models[name] for name in models]
        return [
            measuring_code(self.code_module, self.spec.package and self.spec.package.views),
            [
                [model.identity, model.source.objective, model.source.targets, model.source.only_language]
                for model in used
            ],
            [[self.data(name).digest, self.language_of(name)] for name in datasets],
            self.settings.plain_protocol,
            self.seed,
        ]

    def shared(self, cell: Key, name: str, compute: Callable[[], Any]) -> Any:
        """Compute plain JSON once for all cases of the cell's model and data set that ask for it under this name."""
        key = [type(self).__qualname__, name, self.content(cell._replace(role=None, layer=None, variant=None))]
        return self.models[cell.model].cache.json("fits", key, compute)

    def cached(self, cell: Key, measure: Callable[[], Measurement]) -> Measurement:
        """Check that the cell applies, then call `measure` once for each content and code. No verdict is cached."""

        def compute() -> dict[str, Any]:
            try:
                found = measure()
                return asdict(replace(found, items=None)) | {"items": found.items and vars(found.items)}
            except NotApplicableHere:
                raise
            except NotApplicable as reason:
                return {"not_applicable": str(reason)}

        self.require(cell)
        key = [measure.__qualname__, file_code(inspect.getfile(inspect.unwrap(measure))), cell, self.content(cell)]
        stored = self.models[cell.model].cache.json("measurements", key, compute)
        if "not_applicable" in stored:
            raise NotApplicable(stored["not_applicable"])
        values = {name: Value(**value | {"noise": tuple(value["noise"])}) for name, value in stored["values"].items()}
        items = Items.from_json(stored["items"]) if stored["items"] else None
        return Measurement(values, stored["details"], stored["doubt"], items)

    def check_options(self) -> None:
        """Raise InputError for an option that cannot be served. It is called once in a run, before any work."""

    @classmethod
    def across_models(cls, spec: Spec, models: Mapping[str, Facts], cases: Sequence[Case]) -> Sequence[Case]:
        """Judge anew, on a merged record, the claims that compare models."""
        return cases


S = TypeVar("S", bound=Study)


def measured(method: Callable[[S, Key], Measurement]) -> Callable[[S, Key], Measurement]:
    """Make a study's method go through `Study.cached`."""

    @functools.wraps(method)
    def cached(study: S, cell: Key) -> Measurement:
        return study.cached(cell, functools.wraps(method)(lambda: method(study, cell)))

    return cached

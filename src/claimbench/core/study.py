"""What every paper's study has: a grid of cells, data, and measurements that are cached by content."""

import functools
import inspect
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar

from pydantic import Field, create_model

from claimbench.core.claim import Facts, Measurement
from claimbench.core.dataset import Dataset, rows_beside
from claimbench.core.spec import Spec
from claimbench.corpora.downloading import RemoteFile
from claimbench.corpora.pinned_corpus import PinnedCorpus
from claimbench.errors import InputError, NotApplicable, NotApplicableHere, Unavailable
from claimbench.measures import Case, Dependencies, Items, Key, Value
from claimbench.models.model import Model
from claimbench.reasons import Reason
from claimbench.schema import Typed
from claimbench.support.fingerprint import file_code, measuring_code
from claimbench.support.layers import layer_numbers
from claimbench.support.suite import data_folder

TOKEN_CHARACTERS = 4  # on average, for the forecast


@dataclass(frozen=True)
class Settings:
    """What a profile and the options choose for one study."""

    models: Sequence[str]
    datasets: Sequence[str]
    layers: Sequence[int | str]
    skip: Sequence[str]  # claims that run only when --claim names them
    protocol: Any  # the study's `protocol_type`, or a dict if it has none
    stand_ins: Mapping[str, str] = field(default_factory=dict)  # a data set -> the one to use if it cannot be had
    more_layers: Mapping[str, Sequence[int]] = field(default_factory=dict)  # by model: those that a baseline has

    @property
    def plain_protocol(self) -> dict[str, Any]:
        return self.protocol.plain() if isinstance(self.protocol, Typed) else dict(self.protocol)


@dataclass(frozen=True)
class Context:
    """What a run gives a study beside its settings."""

    seed: int = 0
    data_dir: Path | None = None
    own_data: Mapping[str, Dataset] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)  # the values of the study's own options, by name


class Work(NamedTuple):
    """An estimate of what one model's cells take, with nothing cached."""

    read: int = 0  # tokens that go through the network
    trained: int = 0  # tokens that it is trained on
    seconds: float = 0.0  # of one core, for all the rest


class Study:
    """One paper's claims: their cases, their data and their measurements (docs/studies.md)."""

    data_type: ClassVar[type] = Dataset  # of its data sets; with a subclass, it gets the user's data of that class
    protocol_type: ClassVar[type[Typed] | None] = None  # without one, each setting has the type of its default
    # False promises that no value depends on the study's options or the run's other layers, and spares the cache.
    reads_options_and_layers: ClassVar[bool] = True
    has_layers: ClassVar[bool] = True  # False for a study of behaviour, on which --layers has no bearing
    fixtures: ClassVar[Sequence[str]] = ()  # methods that its bench functions get as fixtures of the same name
    protocol: Any

    def __init__(self, spec: Spec, settings: Settings, models: Mapping[str, Model], context: Context) -> None:
        self.spec, self.settings, self.models, self.context = spec, settings, models, context
        self.protocol, self.seed = settings.protocol, context.seed
        self._data: dict[str, Dataset | Unavailable] = {
            name: data.in_content_order() if hasattr(data, "in_content_order") else data
            for name, data in context.own_data.items()
        }

    @property
    def code_module(self) -> str:
        """The module whose package the cache's keys follow."""
        return type(self).__module__

    @classmethod
    def read_protocol(cls, spec: Spec, chosen: Mapping[str, Any]) -> Any:
        if cls.protocol_type:
            return cls.protocol_type.model_validate(chosen)
        # Under aliases, since a setting may have the name of one of pydantic's own attributes.
        fields: dict[str, Any] = {
            f"setting_{number}": (type(default), Field(alias=name, strict=True))
            for number, (name, default) in enumerate(spec.protocol.items())
        }
        create_model("Protocol", **fields).model_validate(chosen)
        return chosen

    def cells(self, claim: str) -> Iterable[Key]:
        """List the claim's cases, without doing any work. By default, by model, data set, layer and variant."""
        for model in self.models:
            layers: Sequence[int | None] = self.layers(model) if self._is_by_layer(claim) else []
            for dataset in self.settings.datasets:
                for layer, variant in product(layers or [None], self.variants(claim, dataset)):
                    yield Key(claim, model, dataset, layer=layer, variant=variant)

    def _is_by_layer(self, claim: str) -> bool:
        return self.spec.has_layers

    def variants(self, claim: str, dataset: str) -> Sequence[str | None]:
        """Name the claim's cases on one data set. None is the whole, and an empty list leaves the data set out."""
        return [None]

    def load(self, name: str) -> Dataset:
        """Give a built-in data set. By default, the rows of NAME.csv or NAME.tsv beside the study's TOML file."""
        return rows_beside(self.spec.folder or Path(), name, f"It comes with the study {self.spec.name}.")

    def public_files(self, corpus: str, files: Sequence[RemoteFile]) -> list[bytes]:
        """Give a public corpus's files from the data folder, and download those that it lacks."""
        found = {file: content for file, _, content in self._corpus(corpus).read(files)}
        return [found[file] for file in files]

    def has_public_files(self, corpus: str, files: Sequence[RemoteFile]) -> bool:
        return all(self._corpus(corpus).place(file.path) for file in files)

    def _corpus(self, name: str) -> PinnedCorpus:
        return PinnedCorpus(name, data_folder(self.context.data_dir))

    def measure(self, cell: Key) -> Measurement:
        """Measure a case of a study without bench functions. By default, with the method named after its claim."""
        if not callable(method := getattr(self, name := cell.claim.replace("-", "_"), None)):
            raise InputError(f"the claim {cell.claim} needs a bench function, or a method {name} in its study")
        return method(cell)

    def data(self, name: str) -> Any:
        """Give a data set of the class `data_type`, built in or the user's."""
        if name not in self._data:
            try:
                self._data[name] = self.load(name)
            except Unavailable as error:  # one try is enough
                self._data[name] = error
        if isinstance(found := self._data[name], Unavailable):
            raise found.with_traceback(None)
        return found

    def datasets_of(self, cell: Key) -> list[str]:
        """Name the data sets that must be there before the cell is measured."""
        return [cell.dataset]

    def rests_on(self, cell: Key) -> Dependencies:
        """Give the models, data sets and layers that the cell is measured from."""
        return Dependencies.of([cell], self.datasets_of(cell))

    def layers(self, model: str) -> list[int]:
        """List the layers that the run asks for. A model that could not be fetched has no known depth, and so none."""
        source = self.models[model].source
        wanted = [*self.settings.layers, *self.settings.more_layers.get(model, ())]
        return [] if source.unavailable or not self.has_layers else layer_numbers(wanted, source.layers)

    def facts(self, cell: Key) -> Facts:
        """Give what a `when` may ask about, beside the key. Every cell of a claim has the same names."""
        source = self.models[cell.model].source
        return {"objective": source.objective, "stands_for": source.stands_for}

    def group(self, cell: Key) -> tuple[int, str]:
        """Name the cell's group. Cells of one model and group go to one worker; a lower number starts earlier."""
        return 1, cell.dataset

    def work(self, model: Model, cells: Sequence[Key]) -> Work:
        """Estimate the cells' work for --dry-run, without fetching anything."""
        return Work(seconds=0.3 * len(cells))

    def download(self, dataset: str) -> str | None:
        """Say what a run would first fetch for this built-in data set."""
        return None

    def language_of(self, dataset: str) -> str | None:
        """Give the data's language, or None for a file of the user's that does not say. Any model may read that."""
        stated = getattr(self.context.own_data.get(dataset), "language", "")
        return self.spec.language if stated == "" else stated

    def require(self, cell: Key) -> None:
        """Raise NotApplicable, before anything is measured, unless the model can bear on the cell."""
        source, language = self.models[cell.model].source, self.language_of(cell.dataset)
        if language and source.lacks(language):
            is_studys = language == self.spec.language and cell.dataset not in self.context.own_data
            what = "the study" if is_studys else cell.dataset
            raise NotApplicable(Reason.of("other_language", data=what, language=language, of_model=source.language))
        if source.unavailable:
            raise Unavailable(source.unavailable)
        if self.spec.objective not in (None, source.objective):
            raise NotApplicable(f"the study is for {self.spec.objective} models")
        if cell.layer is not None and not 0 <= cell.layer <= source.layers:
            raise NotApplicable(Reason.of("no_such_layer", depth=source.layers))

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

    def texts(self, dataset: str) -> Mapping[str, str]:
        """Give the text of each of a data set's items, by the id that it has in a measurement."""
        has_data = self.spec.datasets or dataset in self.context.own_data
        return data.texts if has_data and isinstance(data := self.data(dataset), Dataset) else {}

    def lines(self, dataset: str) -> Mapping[str, int]:
        """Give the line of each item in the user's file, by its id."""
        return data.lines if isinstance(data := self.data(dataset), Dataset) else {}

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

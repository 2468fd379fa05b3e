"""A study's grid of cells: which cases it has, on which data, and what they rest on. Nothing is measured here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field, create_model

from claimbench.core.claim import Facts
from claimbench.core.dataset import Dataset, rows_beside
from claimbench.core.registry import Spec
from claimbench.corpora.downloading import PinnedCorpus, RemoteFile
from claimbench.errors import NotApplicable, Unavailable
from claimbench.measures import Dependencies, Key
from claimbench.models.model import Model
from claimbench.reasons import Reason
from claimbench.schema import Typed
from claimbench.support.layers import layer_numbers
from claimbench.support.suite import data_folder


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


class Grid:
    """The cases of one paper's claims, and their data."""

    data_type: ClassVar[type] = Dataset  # of its data sets; with a subclass, it gets the user's data of that class
    protocol_type: ClassVar[type[Typed] | None] = None  # without one, each setting has the type of its default
    has_layers: ClassVar[bool] = True  # False for a study of behaviour, on which --layers has no bearing
    protocol: Any

    def __init__(self, spec: Spec, settings: Settings, models: Mapping[str, Model], context: Context) -> None:
        self.spec, self.settings, self.models, self.context = spec, settings, models, context
        self.protocol, self.seed = settings.protocol, context.seed
        self._data: dict[str, Dataset | Unavailable] = {
            name: data.in_content_order() if hasattr(data, "in_content_order") else data
            for name, data in context.own_data.items()
        }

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

    def texts(self, dataset: str) -> Mapping[str, str]:
        """Give the text of each of a data set's items, by the id that it has in a measurement."""
        has_data = self.spec.datasets or dataset in self.context.own_data
        return data.texts if has_data and isinstance(data := self.data(dataset), Dataset) else {}

    def lines(self, dataset: str) -> Mapping[str, int]:
        """Give the line of each item in the user's file, by its id."""
        return data.lines if isinstance(data := self.data(dataset), Dataset) else {}

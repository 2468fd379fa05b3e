"""What every paper's study has: a grid of cells, data, and measurements that are cached by content."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar

from pydantic import Field, create_model

from claimbench.core.claim import Facts, Measurement
from claimbench.core.dataset import Dataset
from claimbench.core.fingerprint import measuring_code
from claimbench.core.layers import layer_numbers
from claimbench.core.spec import Spec
from claimbench.encoders.model import Model
from claimbench.errors import NotApplicable, NotApplicableHere, Unavailable
from claimbench.measures import Basis, Case, Key, Value
from claimbench.schema import Typed


@dataclass(frozen=True)
class Settings:
    """What a profile and the options choose for one study."""

    models: Sequence[str]
    datasets: Sequence[str]
    layers: Sequence[int | str]
    skip: Sequence[str]  # claims that run only when --claim names them
    protocol: Mapping[str, Any]
    stand_ins: Mapping[str, str] = field(default_factory=dict)  # a data set -> the one to use if it cannot be had


@dataclass(frozen=True)
class Context:
    seed: int = 0
    data_dir: Path | None = None
    own_data: Mapping[str, Dataset] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)  # the values of the studies' own options, by name

    def __getattr__(self, name: str) -> Any:
        """An option reads as an attribute too."""
        if name not in vars(self).get("options", ()):
            raise AttributeError(f"no installed study has the option --{name.replace('_', '-')}")
        return self.options[name]


class Work(NamedTuple):
    """Roughly what one model's cells take, with nothing cached."""

    read: int = 0  # pieces that go through the network
    trained: int = 0  # pieces that it is trained on
    seconds: float = 0.0  # of one core, for all the rest


class Study(ABC):
    data_type: ClassVar[type]  # the class of its data sets; it is given the user's data of that class
    protocol_type: ClassVar[type[Typed] | None] = None  # without one, each setting has the type of its default
    protocol: Any

    def __init__(self, spec: Spec, settings: Settings, models: Mapping[str, Model], context: Context) -> None:
        self.spec, self.settings, self.models, self.context = spec, settings, models, context
        self.protocol, self.seed = settings.protocol, context.seed
        self._data: dict[str, Dataset | Unavailable] = dict(context.own_data)

    @classmethod
    def read_protocol(cls, spec: Spec, chosen: Mapping[str, Any]) -> Mapping[str, Any]:
        if cls.protocol_type:
            return cls.protocol_type.model_validate(chosen)
        # Under aliases, since a setting may have the name of one of pydantic's own attributes.
        fields: dict[str, Any] = {
            f"setting_{number}": (type(default), Field(alias=name, strict=True))
            for number, (name, default) in enumerate(spec.protocol.items())
        }
        create_model("Protocol", **fields).model_validate(chosen)
        return chosen

    @abstractmethod
    def cells(self, claim: str) -> Iterable[Key]:
        """Every case of the claim, without running or downloading anything."""

    @abstractmethod
    def load(self, name: str) -> Dataset:
        """A built-in data set."""

    def data(self, name: str) -> Any:
        """A data set of the class `data_type`, built in or the user's."""
        if name not in self._data:
            try:
                self._data[name] = self.load(name)
            except Unavailable as error:  # one try is enough
                self._data[name] = error
        if isinstance(found := self._data[name], Unavailable):
            raise found.with_traceback(None)
        return found

    def datasets_of(self, cell: Key) -> list[str]:
        """Those that must be there before the cell is measured."""
        return [cell.dataset]

    def rests_on(self, cell: Key) -> Basis:
        return Basis.of([cell], self.datasets_of(cell))

    def layers(self, model: str) -> list[int]:
        """Those asked for; a model that could not be fetched has no known depth, and so none."""
        source = self.models[model].source
        return [] if source.unavailable else layer_numbers(self.settings.layers, source.layers)

    def facts(self, cell: Key) -> Facts:
        """What a `when` may ask about, beside the parts of the key. Every cell of a claim has the same names."""
        source = self.models[cell.model].source
        return {"objective": source.objective, "stands_for": source.stands_for}

    def group(self, cell: Key) -> tuple[int, str]:
        """Cells of one model and group go to one worker; a lower number starts earlier."""
        return 1, cell.dataset

    def work(self, model: Model, cells: Sequence[Key]) -> Work:
        """For --dry-run, so it must fetch nothing."""
        return Work(seconds=0.3 * len(cells))

    def download(self, dataset: str) -> str | None:
        """In words, what a run would first fetch for this built-in data set."""
        return None

    def language_of(self, dataset: str) -> str | None:
        """None for a file of the user's that could say its language, and does not. Any model may read it."""
        return getattr(self.context.own_data.get(dataset), "language", self.spec.language)

    def require(self, cell: Key) -> None:
        """Whether the model can bear on the cell, decided before anything is measured."""
        source, language = self.models[cell.model].source, self.language_of(cell.dataset)
        if language and source.lacks(language):
            what = cell.dataset if cell.dataset in self.context.own_data else "the study"
            raise NotApplicable(
                f"{what} is in {language} and the model in {', '.join(source.language or ())}; "
                f"--language={language} runs it anyway"
            )
        if source.unavailable:
            raise Unavailable(source.unavailable)
        if cell.layer is not None and not 0 <= cell.layer <= source.layers:
            raise NotApplicable(f"the model has layers 0 to {source.layers}")

    def content(self, cell: Key) -> list[Any]:
        """All that a number measured for this cell depends on."""
        return self.inputs(self.rests_on(cell).models, self.datasets_of(cell))

    def inputs(self, models: Sequence[str], datasets: Sequence[str]) -> list[Any]:
        """A cache key for anything that the study computes from these."""
        used = [self.models[name] for name in models]
        return [
            measuring_code(type(self).__module__),
            [[model.identity, model.source.objective, model.source.targets] for model in used],
            [self.data(name).digest for name in datasets],
            dict(self.protocol),
            self.seed,
        ]

    def check_options(self) -> None:  # noqa: B027 - most studies have nothing to check
        """Called once in a run, before any work: raise InputError for an option that cannot be served."""

    @classmethod
    def across_models(cls, spec: Spec, models: Mapping[str, Facts], cases: Sequence[Case]) -> Sequence[Case]:
        """Judge anew, on a merged record, the claims that compare models."""
        return cases


S = TypeVar("S", bound=Study)


def measured(method: Callable[[S, Key], Measurement]) -> Callable[[S, Key], Measurement]:
    """Check that the cell applies, then measure it once for each content. Verdicts are never cached."""

    @functools.wraps(method)
    def cached(study: S, cell: Key) -> Measurement:
        def compute() -> dict[str, Any]:
            try:
                return asdict(method(study, cell))
            except NotApplicableHere:
                raise
            except NotApplicable as reason:
                return {"not_applicable": str(reason)}

        study.require(cell)
        key = [method.__qualname__, cell, study.content(cell)]
        stored = study.models[cell.model].runtime.cache.json("measurements", key, compute)
        if "not_applicable" in stored:
            raise NotApplicable(stored["not_applicable"])
        values = {name: Value(**value | {"noise": tuple(value["noise"])}) for name, value in stored["values"].items()}
        return Measurement(values, stored["details"], stored["doubt"])

    return cached

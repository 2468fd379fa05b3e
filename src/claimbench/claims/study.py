"""What every paper's study has: a grid of cells, data, and measurements that are cached by content."""

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from claimbench.claims.catalog import Spec
from claimbench.claims.claim import Facts, Measurement
from claimbench.claims.profiles import Settings, layer_numbers
from claimbench.encoders.model import Model
from claimbench.errors import NotApplicable, Unavailable
from claimbench.files import code_digest, digest
from claimbench.measures import Case, Key, Value


@dataclass(frozen=True)
class Context:
    seed: int = 0
    data_dir: Path | None = None
    own_data: Mapping[str, Any] = field(default_factory=dict)
    save_tuned: Path | None = None


class Study(ABC):
    data_type: ClassVar[type]  # the kind of user's data that it takes: PairSet or TagSet

    def __init__(self, spec: Spec, settings: Settings, models: Mapping[str, Model], context: Context) -> None:
        self.spec, self.settings, self.models, self.context = spec, settings, models, context
        self.protocol, self.seed = settings.protocol, context.seed
        self._data: dict[str, Any] = dict(context.own_data)

    @abstractmethod
    def cells(self, claim: str) -> Iterable[Key]:
        """Every case of the claim, without running or downloading anything."""

    @abstractmethod
    def load(self, name: str) -> Any:
        """A built-in data set."""

    def data(self, name: str) -> Any:
        if name not in self._data:
            try:
                self._data[name] = self.load(name)
            except Unavailable as error:  # one try is enough
                self._data[name] = error
        if isinstance(self._data[name], Unavailable):
            raise self._data[name].with_traceback(None)
        return self._data[name]

    def datasets_of(self, cell: Key) -> list[str]:
        return [cell.dataset]

    def layers(self, model: str) -> list[int]:
        """Those asked for; a model that could not be fetched has no known depth, and so none."""
        source = self.models[model].source
        return [] if source.unavailable else layer_numbers(self.settings.layers, source.layers)

    def facts(self, cell: Key) -> Facts:
        source = self.models[cell.model].source
        return {"objective": source.objective, "stands_for": source.stands_for}

    def group(self, cell: Key) -> tuple[int, str]:
        """Cells of one model and group go to one worker; a lower number starts earlier."""
        return 1, cell.dataset

    def require(self, cell: Key) -> None:
        """Whether the model can bear on the cell, decided before anything is measured."""
        source = self.models[cell.model].source
        if source.language and self.spec.language not in source.language:
            raise NotApplicable(
                f"the study is in {self.spec.language} and the model in {', '.join(source.language)}; "
                f"--language={self.spec.language} runs it anyway"
            )
        if source.unavailable:
            raise Unavailable(source.unavailable)
        if cell.layer is not None and not 0 <= cell.layer <= source.layers:
            raise NotApplicable(f"the model has layers 0 to {source.layers}")

    def content(self, cell: Key) -> list[Any]:
        """All that a number measured for this cell depends on."""
        data = [self.data(name).digest for name in self.datasets_of(cell)]
        return [_code(type(self)), self.models[cell.model].identity, data, dict(self.protocol), self.seed]

    @classmethod
    def across_models(cls, spec: Spec, models: Mapping[str, Facts], cases: Sequence[Case]) -> Sequence[Case]:
        """Judge anew, on a merged record, the claims that compare models."""
        return cases


@functools.cache
def _code(study: type) -> str:
    """Any edit to the code that measures, or another version of its libraries, makes every measurement a miss."""
    package = Path(__file__).parents[1]
    places = [package / "analysis", package / "claims", package / "corpora" / "tags.py", Path(inspect.getfile(study))]
    libraries = [version(name) for name in ("numpy", "scipy", "scikit-learn", "concept-erasure")]
    return digest([code_digest(*places), libraries])


S = TypeVar("S", bound=Study)


def measured(method: Callable[[S, Key], Measurement]) -> Callable[[S, Key], Measurement]:
    """Check that the cell applies, then measure it once for each content. Verdicts are never cached."""

    @functools.wraps(method)
    def cached(study: S, cell: Key) -> Measurement:
        def compute() -> dict[str, Any]:
            try:
                return asdict(method(study, cell))
            except NotApplicable as reason:
                return {"not_applicable": str(reason)}

        study.require(cell)
        key = [method.__name__, cell, study.content(cell)]
        stored = study.models[cell.model].runtime.cache.json("measurements", key, compute)
        if "not_applicable" in stored:
            raise NotApplicable(stored["not_applicable"])
        values = {name: Value(**value | {"noise": tuple(value["noise"])}) for name, value in stored["values"].items()}
        return Measurement(values, stored["details"], stored["doubt"])

    return cached

"""A model as one run uses it. Nothing is downloaded or loaded until it is needed."""

from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from claimbench.cache import Cache
from claimbench.encoders.source import Source, content_digests, stamp
from claimbench.errors import InputError
from claimbench.files import code_digest

if TYPE_CHECKING:
    from claimbench.encoders.loading import Loaded

Pooling = Literal["mean", "first", "last"]
POOLINGS = get_args(Pooling)


@dataclass(frozen=True)
class Runtime:
    cache: Cache
    device: str = "cpu"
    dtype: str = "float32"
    trust_remote_code: bool = False


class Model:
    def __init__(self, source: Source, runtime: Runtime) -> None:
        self.source, self.runtime, self.name = source, runtime, source.name
        self._failure: InputError | None = None

    @cached_property
    def _files(self) -> tuple[Path, str, dict[str, str]]:
        if self._failure:
            raise self._failure.with_traceback(None)
        try:
            folder = self.source.folder()
        except InputError as error:
            self._failure = error
            raise
        return folder, stamp(folder), content_digests(folder, self.runtime.cache)

    @property
    def folder(self) -> Path:
        folder, files, _ = self._files
        if stamp(folder) != files:  # else new weights would be cached under the old ones' digest
            raise InputError(f"the files of model {self.name} changed during the run")
        return folder

    @cached_property
    def identity(self) -> list[Any]:
        """All that the model's outputs depend on, for cache keys. That includes the code of this package."""
        libraries = [version(name) for name in ("torch", "transformers", "tokenizers")]
        runtime = self.runtime
        setup = [runtime.dtype, runtime.device.partition(":")[0], runtime.trust_remote_code]
        return [self._files[2], self.source.prefix, setup, libraries, code_digest(Path(__file__).parent)]

    def encoder(self, untrained_seed: int | None = None) -> "Loaded":
        from claimbench.encoders.resident import resident

        setup = (self.runtime.device, self.runtime.dtype, self.runtime.trust_remote_code)
        return resident(self.name, self.folder, self._files[1], *setup, untrained_seed)

    def check(self) -> None:
        """Load it once, so that a broken checkpoint is one message and not an error in every case."""

        def loads() -> bool:
            from claimbench.encoders.loading import load_encoder

            return bool(load_encoder(self.name, self.folder, "cpu", self.runtime.dtype, self.runtime.trust_remote_code))

        self.runtime.cache.json("models", ["loads", self.identity], loads)

    def provenance(self) -> dict[str, Any]:
        private = ("name", "location", "size", "unavailable")
        facts = {key: value for key, value in vars(self.source).items() if key not in private}
        return facts | {"weights": self._files[2]["weights"] if "_files" in vars(self) else None}

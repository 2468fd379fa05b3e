"""A model as one run uses it. Nothing is downloaded or loaded until it is needed."""

from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import distributions, version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from claimbench.cache import Cache
from claimbench.encoders.checkpoint import Checkpoint
from claimbench.encoders.source import Source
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
    def _files(self) -> tuple[Checkpoint, str, dict[str, str]]:
        if self._failure:
            raise self._failure.with_traceback(None)
        try:
            checkpoint = self.source.checkpoint()
        except InputError as error:
            self._failure = error
            raise
        return checkpoint, checkpoint.stamp(), checkpoint.digests(self.runtime.cache)

    @property
    def checkpoint(self) -> Checkpoint:
        checkpoint, files, _ = self._files
        if checkpoint.stamp() != files:  # else new weights would be cached under the old ones' digest
            raise InputError(f"the files of model {self.name} changed during the run")
        return checkpoint

    @property
    def folder(self) -> Path:
        """The model's own. To load it, take `checkpoint`: an adapter's base and the tokenizer may lie elsewhere."""
        checkpoint = self.checkpoint
        return checkpoint.adapter or checkpoint.base

    @cached_property
    def identity(self) -> list[Any]:
        """All that the model's outputs depend on, for cache keys. That includes the code of this package."""
        libraries = [version(name) for name in ("torch", "transformers", "tokenizers")]
        if self._files[0].adapter:
            libraries += [each.version for each in distributions(name="peft")]
        runtime = self.runtime
        setup = [runtime.dtype, runtime.device.partition(":")[0], runtime.trust_remote_code]
        return [self._files[2], self.source.prefix, setup, libraries, code_digest(Path(__file__).parent)]

    def encoder(self, untrained_seed: int | None = None) -> "Loaded":
        from claimbench.encoders.resident import resident

        setup = (self.runtime.device, self.runtime.dtype, self.runtime.trust_remote_code)
        return resident(self.name, self.checkpoint, self._files[1], *setup, untrained_seed)

    def check(self) -> None:
        """Load it once, so that a broken checkpoint is one message and not an error in every case."""

        def loads() -> bool:
            from claimbench.encoders.loading import load_encoder

            runtime = self.runtime
            return bool(load_encoder(self.name, self.checkpoint, "cpu", runtime.dtype, runtime.trust_remote_code))

        self.runtime.cache.json("models", ["loads", self.identity], loads)

    def provenance(self) -> dict[str, Any]:
        private = ("name", "location", "size", "unavailable", "base", "tokenizer")
        facts = {key: value for key, value in vars(self.source).items() if key not in private}
        return facts | {"weights": self._files[2]["weights"] if "_files" in vars(self) else None}

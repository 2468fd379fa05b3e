"""A model that its files identify. Nothing is downloaded or loaded until it is needed, not even torch."""

import gc
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property, partial
from importlib.metadata import distributions, version
from typing import TYPE_CHECKING, Any

from claimbench.errors import InputError, NotApplicableHere
from claimbench.files import digest
from claimbench.models import devices
from claimbench.models.devices import Runtime, precision, quantized_bits
from claimbench.models.finding.checkpoint import Checkpoint
from claimbench.models.finding.source import Source
from claimbench.models.finding.task_head import of_checkpoint
from claimbench.support.cache import Cache, MemoryCache
from claimbench.support.fingerprint import model_code

if TYPE_CHECKING:
    from claimbench.models.inference.network import Network
    from claimbench.models.loading.from_files import Loader

_kept: dict[str, "Network"] = {}


def _keep(key: str, load: Callable[[], "Network"]) -> "Network":
    """Give the network of this key. Unless it was the last one used, that one is freed and this one loaded."""
    if key not in _kept:
        unload()
        _kept[key] = load()
    return _kept[key]


def unload() -> None:
    """Free the network, unless a patch is open on it: it would be loaded again without that."""
    if free := [key for key, network in _kept.items() if not network.patches]:
        for key in free:
            del _kept[key]
        _collect()


@contextmanager
def freeing_on_failure() -> Iterator[None]:
    """Free the networks of a block that fails. The error may be kept, and its traceback holds every local variable."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause:
            traceback.clear_frames(cause.__traceback__)
            cause = cause.__context__
        _collect()
        raise


def _collect() -> None:
    gc.collect()  # a network's modules and hooks may refer to each other
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()  # a device map goes by the memory that is free


class OnDisk:
    """The origin of a `Model` whose results are cached on disk. A process holds one such network at a time."""

    def __init__(self, source: Source, runtime: Runtime, untrained_seed: int | None = None) -> None:
        self.name, self.source, self.known_source, self._seed = source.name, source, source, untrained_seed
        self.runtime = replace(runtime, dtype=precision(runtime.dtype, source.stored, runtime.device))
        self.cache: Cache | MemoryCache | None = runtime.cache
        self.exposed: set[str] = set()
        self.quantized_bits = source.quantized_bits or quantized_bits(runtime.arguments.get("quantization_config"))
        self.tokenizer = cache(lambda: self.loader.tokenizer())
        self._failure: InputError | None = None

    @cached_property
    def _fetched(self) -> tuple[Checkpoint, str]:
        if self._failure:
            raise self._failure.with_traceback(None)
        try:
            checkpoint = self.source.checkpoint()
        except InputError as error:
            self._failure = error
            raise
        return checkpoint, checkpoint.stamp()

    def checkpoint(self) -> Checkpoint:
        """Give the files, and download those that are missing."""
        checkpoint, stamp = self._fetched
        if checkpoint.stamp() != stamp:  # else new weights would be taken for the old ones
            raise InputError(f"the files of model {self.name} changed while it was in use")
        return checkpoint

    @cached_property
    def _digests(self) -> dict[str, str]:
        return self.checkpoint().digests(self.runtime.cache)

    @property
    def weights(self) -> str | None:
        return self._digests["weights"] if "_fetched" in vars(self) and self._seed is None else None

    @property
    def task_head(self) -> str | None:
        key, digesting = (
            ["task head", self._digests, model_code()],
            partial(of_checkpoint, self.name, self.checkpoint()),
        )
        return self.runtime.cache.json("models", key, digesting)

    @cached_property
    def identity(self) -> list[Any]:
        libraries = [version(name) for name in ("torch", "transformers", "tokenizers")]
        if self.checkpoint().adapter:
            libraries += [each.version for each in distributions(name="peft")]
        runtime = self.runtime
        kinds = [device.partition(":")[0] for device in (runtime.device, runtime.probe_device)]
        setup = [runtime.dtype, kinds, runtime.trust_remote_code, runtime.output_arguments]
        files: dict[str, Any] = self._digests
        if self._seed is not None:  # random weights are the same for every version of a model
            files = files | {"weights": self.checkpoint().can_stay_in_bfloat16()}
        return [files, self.source.prefix, self._seed, setup, libraries, model_code()]

    @property
    def loader(self) -> "Loader":
        from claimbench.models.loading.from_files import Loader

        return Loader(self.name, self.checkpoint(), self.runtime, self._seed, saves_memory=True)

    def network(self, loader: "Loader | None" = None) -> "Network":
        chosen = loader or self.loader
        network = _keep(digest([repr(chosen), self._fetched[1]]), lambda: chosen.load(self.tokenizer()))
        network.tokenizer = self.tokenizer()
        return network

    @contextmanager
    def running(self) -> Iterator["Network"]:
        yield self.network()

    def untrained(self, seed: int) -> "OnDisk":
        runtime, needed = self.runtime, (4 if self.runtime.dtype == "float32" else 2) * self.source.size
        if (runtime.has_device_map or self.quantized_bits) and needed > devices.device_memory(runtime.device):
            raise NotApplicableHere(
                f"the untrained model is neither quantized nor spread over devices, and needs "
                f"{devices.size_in_words(needed)} on {runtime.device.partition(':')[0]}"
            )
        return OnDisk(self.source, runtime, seed)

    def load_apart(self, tokenizer: Any, **runtime: Any) -> "Network":
        """Load a network that may be edited, trained or saved, and so is not the one that the process shares."""
        return replace(self.loader, saves_memory=False).but(**runtime).load(tokenizer)

    def trainable_copy(self, dtype: str) -> "Network":
        unload()
        return self.load_apart(self.loader.tokenizer(), dtype=dtype)

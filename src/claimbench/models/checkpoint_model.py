"""A model that its files identify. Nothing is downloaded or loaded until it is needed, and results are cached."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from importlib.metadata import distributions, version
from typing import TYPE_CHECKING, Any

from claimbench.errors import InputError, NotApplicableHere
from claimbench.files import digest
from claimbench.models import capacity, model_args
from claimbench.models.devices import devices, precision
from claimbench.models.finding.checkpoint import LARGE, Checkpoint
from claimbench.models.finding.source import Source
from claimbench.models.loading import last_used
from claimbench.models.model import Model
from claimbench.models.runtime import Runtime
from claimbench.support.fingerprint import model_code

if TYPE_CHECKING:
    from claimbench.models.inference.loaded_model import LoadedModel
    from claimbench.models.loading.from_files import Loader


class CheckpointModel(Model):
    """The Model of a run that names a folder or a model on the hub. A process holds one such network at a time."""

    in_place = False

    def __init__(self, source: Source, runtime: Runtime) -> None:
        self.source, self.runtime, self.name = source, runtime, source.name
        self._failure: InputError | None = None

    @property
    def depth(self) -> int:
        return self.source.layers

    @property
    def dtype(self) -> str:
        return precision(self.runtime.dtype, self.source.stored, self.runtime.device)

    @property
    def quantized_bits(self) -> int | None:
        return self.source.quantized_bits or model_args.quantized_bits(
            self.runtime.arguments.get("quantization_config")
        )

    @property
    def bytes_per_weight(self) -> float:
        """The bytes that a weight takes in memory, as far as the config tells."""
        source = self.source
        if self.quantized_bits:
            return self.quantized_bits / 8
        stays_in_bfloat16 = source.stored == "bfloat16" and 2 * source.size >= LARGE and not source.base
        return 2 if self.dtype != "float32" or (stays_in_bfloat16 and not self.runtime.arguments) else 4

    def require_room(self) -> None:
        """Refuse, before any download, a model whose weights alone do not fit."""
        runtime, needed = self.runtime, self.bytes_per_weight * self.source.size
        if "offload_folder" in runtime.arguments:
            return
        holders = list(dict.fromkeys([*devices("auto"), "cpu"])) if runtime.has_device_map else [runtime.device]
        if needed <= (room := sum(map(capacity.memory, holders))):
            return
        remedies = {
            "--dtype=bfloat16": self.bytes_per_weight == 4 and needed / 2 <= room,
            "--model-arg=device_map=auto": not runtime.has_device_map and runtime.device != "cpu",
            "a quantized checkpoint": not self.quantized_bits,
            "--model-arg=device_map=auto with --model-arg=offload_folder=DIR, which is slow": True,
        }
        raise InputError(
            f"model {self.name} needs {capacity.size_in_words(needed)} for its weights, and there is "
            f"{capacity.size_in_words(room)} on {' and '.join(holders)}. "
            f"Try {'; or '.join(remedy for remedy, helps in remedies.items() if helps)}"
        )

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

    @property
    def checkpoint(self) -> Checkpoint:
        checkpoint, stamp = self._fetched
        if checkpoint.stamp() != stamp:  # else new weights would be cached under the old ones' digest
            raise InputError(f"the files of model {self.name} changed during the run")
        return checkpoint

    @cached_property
    def _digests(self) -> dict[str, str]:
        return self.checkpoint.digests(self.runtime.cache)

    @property
    def weights(self) -> str | None:
        return self._digests["weights"] if "_fetched" in vars(self) else None

    @cached_property
    def identity(self) -> list[Any]:
        libraries = [version(name) for name in ("torch", "transformers", "tokenizers")]
        if self.checkpoint.adapter:
            libraries += [each.version for each in distributions(name="peft")]
        runtime = self.runtime
        kinds = [device.partition(":")[0] for device in (runtime.device, runtime.probe_device)]
        setup = [self.dtype, kinds, runtime.trust_remote_code, model_args.without_placement(runtime.arguments)]
        return [self._digests, self.source.prefix, setup, libraries, model_code()]

    def fetch(self) -> None:
        _ = self.checkpoint

    def check(self) -> None:
        """Refuse a broken checkpoint now, with one message in place of an error in every case.

        A small model is loaded and tried, and stays for the first case. Of a large one no weight is read.
        """

        def loads() -> bool:
            loader = self._loader
            if loader.device != "cpu" and not self.quantized_bits:  # the trial is on the CPU, and a kernel may not be
                loader = replace(loader, arguments={**loader.arguments, "attn_implementation": "eager"})
            if not self.checkpoint.is_large():  # some quantizers work only on a GPU
                self._kept(loader if self.quantized_bits else replace(loader, device="cpu"))
            elif not self.quantized_bits:  # a quantizer needs real weights
                replace(loader, device="meta", arguments=model_args.without_placement(loader.arguments)).load()
            return True

        self.runtime.cache.json("models", ["loads", self.identity], loads)

    @property
    def parameter_count(self) -> int:
        return self.runtime.cache.json("models", ["parameters", self.identity], lambda: self._loader.count_parameters())

    def trainable_copy(self, dtype: str) -> "LoadedModel":
        from claimbench.models.inference.heads import require_head

        last_used.unload()
        return require_head(replace(self._loader, dtype=dtype, saves_memory=False).load())

    @property
    def _loader(self) -> "Loader":
        from claimbench.models.loading.from_files import Loader

        runtime = self.runtime
        setup = (runtime.device, self.dtype, runtime.trust_remote_code, runtime.arguments)
        return Loader(self.name, self.checkpoint, *setup, saves_memory=True)

    def _kept(self, loader: "Loader", untrained_seed: int | None = None) -> "LoadedModel":
        key = digest([repr(loader), self._fetched[1], untrained_seed])
        return last_used.keep(key, loader.load if untrained_seed is None else lambda: loader.untrained(untrained_seed))

    def _network(self) -> "LoadedModel":
        return self._kept(self._loader)

    @contextmanager
    def _ready(self) -> Iterator["LoadedModel"]:
        yield self._patched or self._network()

    def _untrained(self, seed: int) -> "LoadedModel":
        runtime, needed = self.runtime, (4 if self.dtype == "float32" else 2) * self.source.size
        if (runtime.has_device_map or self.quantized_bits) and needed > capacity.memory(runtime.device):
            raise NotApplicableHere(
                f"the untrained model is neither quantized nor spread over devices, and needs "
                f"{capacity.size_in_words(needed)} on {runtime.device.partition(':')[0]}"
            )
        return self._kept(self._loader, seed)

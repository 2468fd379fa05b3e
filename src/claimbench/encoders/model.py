"""A model as one run uses it. Nothing is downloaded or loaded until it is needed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import distributions, version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from claimbench.cache import Cache
from claimbench.encoders import capacity, model_args
from claimbench.encoders.checkpoint import LARGE, Checkpoint
from claimbench.encoders.devices import devices, precision
from claimbench.encoders.resident import resident, unload
from claimbench.encoders.source import Source
from claimbench.errors import InputError, NotApplicableHere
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
    arguments: Mapping[str, Any] = field(default_factory=dict, hash=False)  # for from_pretrained
    probes_on: str | None = None

    @property
    def probe_device(self) -> str:
        return self.probes_on or self.device

    @property
    def has_device_map(self) -> bool:
        return self.arguments.get("device_map") is not None


class Model:
    def __init__(self, source: Source, runtime: Runtime) -> None:
        self.source, self.runtime, self.name = source, runtime, source.name
        self._failure: InputError | None = None

    @cached_property
    def dtype(self) -> str:
        """The precision that it computes in, which is never "auto"."""
        return precision(self.runtime.dtype, self.source.stored, self.runtime.device)

    @property
    def quantized_bits(self) -> int | None:
        return self.source.quantized_bits or model_args.quantized_bits(
            self.runtime.arguments.get("quantization_config")
        )

    @property
    def bytes_a_weight(self) -> float:
        """In memory, as far as the config tells."""
        source = self.source
        if self.quantized_bits:
            return self.quantized_bits / 8
        is_compact = source.stored == "bfloat16" and 2 * source.size >= LARGE and not source.base
        return 2 if self.dtype != "float32" or (is_compact and not self.runtime.arguments) else 4

    def require_room(self) -> None:
        """Before anything is downloaded. Only the weights count, so that no model is refused that could run."""
        runtime, needed = self.runtime, self.bytes_a_weight * self.source.size
        if "offload_folder" in runtime.arguments:
            return
        places = list(dict.fromkeys([*devices("auto"), "cpu"])) if runtime.has_device_map else [runtime.device]
        if needed <= (room := sum(map(capacity.memory, places))):
            return
        remedies = {
            "--dtype=bfloat16": self.bytes_a_weight == 4 and needed / 2 <= room,
            "--model-arg=device_map=auto": not runtime.has_device_map and runtime.device != "cpu",
            "a quantized checkpoint": not self.quantized_bits,
            "--model-arg=device_map=auto with --model-arg=offload_folder=DIR, which is slow": True,
        }
        raise InputError(
            f"model {self.name} needs {capacity.size_in_words(needed)} for its weights, and there is "
            f"{capacity.size_in_words(room)} on {' and '.join(places)}. "
            f"Try {'; or '.join(remedy for remedy, helps in remedies.items() if helps)}"
        )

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
        kinds = [device.partition(":")[0] for device in (runtime.device, runtime.probe_device)]
        setup = [self.dtype, kinds, runtime.trust_remote_code, model_args.shaping(runtime.arguments)]
        return [self._files[2], self.source.prefix, setup, libraries, code_digest(Path(__file__).parent)]

    def encoder(self, untrained_seed: int | None = None) -> "Loaded":
        runtime = self.runtime
        if untrained_seed is not None and (runtime.has_device_map or self.quantized_bits):
            needed = (4 if self.dtype == "float32" else 2) * self.source.size
            if needed > capacity.memory(runtime.device):
                raise NotApplicableHere(
                    f"the untrained twin is neither quantized nor spread over devices, and needs "
                    f"{capacity.size_in_words(needed)} on {runtime.device.partition(':')[0]}"
                )
        return self._resident(runtime.device, untrained_seed)

    def _resident(self, device: str, twin: int | None) -> "Loaded":
        setup = (device, self.dtype, self.runtime.trust_remote_code, twin, self.runtime.arguments)
        return resident(self.name, self.checkpoint, self._files[1], *setup)

    def with_head(self, dtype: str | None = None, frozen: bool = False) -> "Loaded":
        """A fresh copy that predicts words, in place of whatever network the process held."""
        from claimbench.encoders.heads import load_with_head

        unload()
        runtime = self.runtime
        setup = (runtime.device, dtype or self.dtype, runtime.trust_remote_code, runtime.arguments, frozen)
        return load_with_head(self.name, self.checkpoint, *setup)

    def check(self) -> None:
        """So that a broken checkpoint is one message and not an error in every case.

        A small model is loaded and tried, and stays for the first case. Of a large one no weight is read.
        """
        runtime = self.runtime

        def loads() -> bool:
            from claimbench.encoders.loading import load_encoder

            if not self.checkpoint.is_large():  # some quantizers work only on a GPU
                return bool(self._resident(runtime.device if self.quantized_bits else "cpu", None))
            if not self.quantized_bits:  # a quantizer needs real weights
                setup = ("meta", self.dtype, runtime.trust_remote_code, None, model_args.shaping(runtime.arguments))
                load_encoder(self.name, self.checkpoint, *setup)
            return True

        runtime.cache.json("models", ["loads", self.identity], loads)

    def provenance(self) -> dict[str, Any]:
        private = ("name", "location", "size", "unavailable", "base", "tokenizer", "stored", "quantized_bits")
        facts = {key: value for key, value in vars(self.source).items() if key not in private}
        facts |= {"dtype": self.dtype, "arguments": model_args.shaping(self.runtime.arguments)}
        return facts | {"weights": self._files[2]["weights"] if "_files" in vars(self) else None}

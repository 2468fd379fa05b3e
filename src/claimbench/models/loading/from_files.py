"""Load a checkpoint: its tokenizer, and its network with the head that predicts words if it has one."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from claimbench.errors import InputError, NotApplicable, NotApplicableHere
from claimbench.models.devices import Runtime
from claimbench.models.finding import architecture
from claimbench.models.finding.checkpoint import Checkpoint
from claimbench.models.finding.tokenizer_files import load_tokenizer
from claimbench.models.inference.network import Network
from claimbench.models.inference.preserving import name_outputs
from claimbench.models.loading.adapters import merge_adapter, without_adapter
from claimbench.models.loading.bfloat16_weights import compute_in_float32, exact_buffers, stored_name
from claimbench.models.loading.untrained import untrained_network
from claimbench.models.quiet import explained
from claimbench.support.products import tensors_on_cpu


@dataclass(frozen=True)
class Loader:
    """Loads one checkpoint. On the device "meta" it checks as much as it can without reading a weight."""

    name: str
    checkpoint: Checkpoint
    runtime: Runtime
    untrained_seed: int | None = None  # with one, only the config is read, and the weights are random
    saves_memory: bool = False  # large bfloat16 weights may stay so; such a network cannot be trained or saved

    def but(self, **runtime: Any) -> "Loader":
        return replace(self, runtime=replace(self.runtime, **runtime))

    @property
    def _config(self) -> Any:
        return architecture.read_config(self.name, self.checkpoint.base, self.runtime.trust_remote_code)

    @property
    def _in_bfloat16(self) -> bool:
        return self.saves_memory and self.runtime.dtype == "float32" and self.checkpoint.can_stay_in_bfloat16()

    def tokenizer(self) -> Any:
        return load_tokenizer(self.name, self.checkpoint, self.runtime.trust_remote_code)

    def load(self, tokenizer: Any) -> Network:
        """Load it with the head that predicts words, else with the one that it was saved with, else with none."""
        if self.untrained_seed is not None:
            drawn = untrained_network(self.name, self._config, self.runtime, self.untrained_seed, self._in_bfloat16)
            return Network(self.name, tokenizer, *drawn, is_from_files=True)
        with tensors_on_cpu(), torch.random.fork_rng(devices=[]):  # a missing weight is drawn at random
            network, no_head = self._with_head()
            if no_head and (saved_as := architecture.task_class(self._config)):
                del network  # before the next one takes its memory
                network, missing = self._network(saved_as)
                network = self._encoder_of(network, missing) if missing else network
            if network is None:
                network = self._encoder_of(*self._network(architecture.headless_class(self._config)))
        name_outputs(network.modules())
        return self._checked(Network(self.name, tokenizer, network.eval(), no_head, is_from_files=True))

    def _network(self, auto_class: Any) -> tuple[Any, set[str]]:
        """Load the model with one of transformers' classes, merge any adapter, and name the weights that it lacks."""
        runtime, config, arguments = self.runtime, self._config, dict(self.runtime.arguments)
        if isinstance(limits := arguments.get("max_memory"), dict):  # accelerate numbers the GPUs, and JSON cannot
            arguments["max_memory"] = {int(key) if key.isdecimal() else key: limit for key, limit in limits.items()}
        failure = "cannot be loaded with these --model-arg" if arguments else "cannot be loaded"
        with explained(self.name, failure, runtime.device), without_adapter(self.checkpoint.base) as (folder, within):
            buffers = None
            if self._in_bfloat16 and not (arguments or architecture.task_class(config)):
                build = partial(auto_class.from_config, trust_remote_code=runtime.trust_remote_code)
                buffers = exact_buffers(config, build)
            settings = {
                "config": config,
                "dtype": getattr(torch, runtime.dtype) if buffers is None else torch.bfloat16,
                "trust_remote_code": runtime.trust_remote_code,
                "use_kernels": False,  # else transformers may download kernels, which are code, at any change of mode
                "device_map": None if runtime.device == "cpu" else {"": runtime.device},
                **arguments,
            }
            model, report = auto_class.from_pretrained(folder, output_loading_info=True, **settings | within)
        if self.checkpoint.adapter and runtime.device != "meta":
            merge_adapter(self.name, model, self.checkpoint.adapter)
        if buffers is not None:
            compute_in_float32(model, buffers)
        return model, set(report["missing_keys"])

    def _with_head(self) -> tuple[Any, NotApplicable | None]:
        """Give the network, or None if it must be loaded without a head; and why it cannot predict words."""
        try:
            network, missing = self._network(architecture.head_class(self.name, self._config))
        except NotApplicable as reason:
            return None, NotApplicable(str(reason))  # a new one, since a traceback would keep the network alive
        except InputError as reason:  # it may still give vectors, and memory may be free another time
            return None, NotApplicableHere(str(reason))
        if not missing:
            return network, None
        no_head = NotApplicable(f"{self.name} has no head that predicts words: its checkpoint lacks {min(missing)}")
        is_only_the_head = network.base_model is not network and not self._lacking(network, missing)
        return architecture.text_stack(network) if is_only_the_head else None, no_head

    def _encoder_of(self, network: Any, missing: set[str]) -> Any:
        if network.main_input_name != "input_ids":
            raise InputError(f"model {self.name} is not a text model: its input is {network.main_input_name}")
        if needed := self._lacking(network, missing):
            raise InputError(f"model {self.name} lacks {len(needed)} of its encoder's weights, such as {needed[0]}")
        return architecture.text_stack(network)

    @staticmethod
    def _lacking(network: Any, missing: set[str]) -> list[str]:
        """Name the missing weights that word vectors depend on."""
        stack = architecture.text_stack(network)
        # Marian's position table is computed, and left out of its checkpoints.
        tables = [module for module in stack.modules() if "Sinusoidal" in type(module).__name__]
        used = set(map(id, stack.parameters())) - {id(weight) for module in tables for weight in module.parameters()}
        weights = {stored_name(key): weight for key, weight in network.named_parameters(remove_duplicate=False)}
        return sorted(key for key in missing if id(weights.get(key)) in used and "pooler" not in key)

    def _checked(self, loaded: Network) -> Network:
        tokenizer, layers = loaded.tokenizer, architecture.depth(loaded.stack.config.get_text_config())
        if len(tokenizer) - len(tokenizer.added_tokens_decoder) > loaded.vocabulary_size:
            raise InputError(
                f"model {self.name} has embeddings for {loaded.vocabulary_size:,} tokens, and the tokenizer has "
                f"{len(tokenizer):,}: name the model's own with --tokenizer="
            )
        if self.runtime.device != "meta" and (found := len(loaded.layers.read) - 1) != layers:
            raise InputError(
                f"model {self.name} has {layers} layers, but gives {found + 1} states and not {layers + 1}"
            )
        return loaded

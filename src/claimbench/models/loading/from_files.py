"""Load a checkpoint: its tokenizer, and its network with the head that predicts words if it has one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from claimbench.errors import InputError, NotApplicable, NotApplicableHere
from claimbench.models.devices import tensors_on_cpu
from claimbench.models.finding.architecture import depth, head_class, headless_class, read_config, text_stack
from claimbench.models.finding.checkpoint import Checkpoint
from claimbench.models.finding.tokenizer_files import load_tokenizer
from claimbench.models.inference.loaded_model import LoadedModel
from claimbench.models.inference.preserving import name_outputs
from claimbench.models.loading.bfloat16_weights import stored_name
from claimbench.models.loading.networks import load_network, untrained_network
from claimbench.models.quiet import explained


@dataclass(frozen=True)
class Loader:
    """Loads one checkpoint. On the device "meta" it checks as much as it can without reading a weight."""

    name: str
    checkpoint: Checkpoint
    device: str = "cpu"
    dtype: str = "float32"
    trust_remote_code: bool = False
    arguments: Mapping[str, Any] = field(default_factory=dict)  # for from_pretrained
    saves_memory: bool = False  # large bfloat16 weights may stay so; such a network cannot be trained or saved

    @property
    def _config(self) -> Any:
        return read_config(self.name, self.checkpoint.base, self.trust_remote_code)

    @property
    def _in_bfloat16(self) -> bool:
        return self.saves_memory and self.dtype == "float32" and self.checkpoint.can_stay_in_bfloat16()

    def load(self) -> LoadedModel:
        """Load the whole language model; or only the part that reads the sentence, if it has no usable head."""
        tokenizer = load_tokenizer(self.name, self.checkpoint, self.trust_remote_code)
        with tensors_on_cpu(), torch.random.fork_rng(devices=[]):  # a missing weight is drawn at random
            network, no_head = self._with_head()
            if network is None:
                network = self._encoder_of(*self._network(headless_class(self._config)))
        name_outputs(network)
        return self._checked(LoadedModel(self.name, tokenizer, network.eval(), no_head, is_from_files=True))

    def untrained(self, seed: int) -> LoadedModel:
        """Build a model of the same shape with random weights, and without a head. It is never quantized."""
        build = partial(headless_class(self._config).from_config, trust_remote_code=self.trust_remote_code)
        network = untrained_network(self.name, self._config, build, self.dtype, self.device, seed, self._in_bfloat16)
        tokenizer = load_tokenizer(self.name, self.checkpoint, self.trust_remote_code)
        return LoadedModel(self.name, tokenizer, text_stack(network), is_from_files=True)

    def count_parameters(self) -> int:
        """Count them with the head, from the config alone."""
        auto_class = head_class(self.name, config := self._config)
        with explained(self.name), torch.device("meta"):
            return int(auto_class.from_config(config, trust_remote_code=self.trust_remote_code).num_parameters())

    def _network(self, auto_class: Any) -> tuple[Any, set[str]]:
        setup = (self.dtype, self.trust_remote_code, self.device, self.arguments)
        return load_network(self.name, self.checkpoint, auto_class, *setup, self._in_bfloat16 and not self.arguments)

    def _with_head(self) -> tuple[Any, NotApplicable | None]:
        """Give the network, or None if it must be loaded without a head; and why it cannot predict words."""
        try:
            network, missing = self._network(head_class(self.name, self._config))
        except NotApplicable as reason:
            return None, NotApplicable(str(reason))  # a new one, since a traceback would keep the network alive
        except InputError as reason:  # it may still give vectors, and memory may be free another time
            return None, NotApplicableHere(str(reason))
        if not missing:
            return network, None
        no_head = NotApplicable(f"{self.name} has no head that predicts words: its checkpoint lacks {min(missing)}")
        is_only_the_head = network.base_model is not network and not self._lacking(network, missing)
        return text_stack(network) if is_only_the_head else None, no_head

    def _encoder_of(self, network: Any, missing: set[str]) -> Any:
        if network.main_input_name != "input_ids":
            raise InputError(f"model {self.name} is not a text model: its input is {network.main_input_name}")
        if needed := self._lacking(network, missing):
            raise InputError(f"model {self.name} lacks {len(needed)} of its encoder's weights, such as {needed[0]}")
        return text_stack(network)

    @staticmethod
    def _lacking(network: Any, missing: set[str]) -> list[str]:
        """Name the missing weights that word vectors depend on."""
        stack = text_stack(network)
        # Marian's position table is computed, and left out of its checkpoints.
        tables = [module for module in stack.modules() if "Sinusoidal" in type(module).__name__]
        used = set(map(id, stack.parameters())) - {id(weight) for module in tables for weight in module.parameters()}
        weights = {stored_name(key): weight for key, weight in network.named_parameters(remove_duplicate=False)}
        return sorted(key for key in missing if id(weights.get(key)) in used and "pooler" not in key)

    def _checked(self, loaded: LoadedModel) -> LoadedModel:
        tokenizer, layers = loaded.tokenizer, depth(loaded.stack.config.get_text_config())
        if len(tokenizer) - len(tokenizer.added_tokens_decoder) > loaded.vocabulary_size:
            raise InputError(
                f"model {self.name} has embeddings for {loaded.vocabulary_size:,} tokens, and the tokenizer has "
                f"{len(tokenizer):,}: name the model's own with --tokenizer="
            )
        if self.device != "meta" and (found := loaded.behaviour.depth) != layers:
            raise InputError(
                f"model {self.name} has {layers} layers, but gives {found + 1} states and not {layers + 1}"
            )
        return loaded

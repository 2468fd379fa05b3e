"""A model's files -> a tokenizer and a network with all of its weights."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers

from claimbench.encoders.architecture import headless_class, is_masked, read_config, text_config
from claimbench.encoders.behaviour import Behaviour, examine
from claimbench.encoders.checkpoint import Checkpoint
from claimbench.encoders.compact import stored_name
from claimbench.encoders.networks import input_device, untrained_network
from claimbench.encoders.networks import load_network as load_network
from claimbench.encoders.onednn import accelerate
from claimbench.encoders.quiet import quietly as quietly
from claimbench.encoders.sparing import Sparing
from claimbench.encoders.tokenizing import load_tokenizer
from claimbench.errors import InputError, NotApplicable

_POSITION_KEYS = ("max_position_embeddings", "max_encoder_position_embeddings", "max_seq_len")


@dataclass(frozen=True)
class Loaded:
    name: str
    tokenizer: Any
    network: Any
    sparing: Sparing = field(default_factory=Sparing, compare=False)

    @property
    def device(self) -> torch.device:
        return input_device(self.network)

    @property
    def limit(self) -> int:
        """The most pieces that a sentence may have."""
        stated = (getattr(text_config(self.network.config), key, None) or 0 for key in _POSITION_KEYS)
        positions = next((count for count in stated if count > 0), sys.maxsize)  # XLNet says -1 for no limit
        embeddings = getattr(getattr(self.network, "base_model", self.network), "embeddings", None)
        # RoBERTa and its kin count positions from just past the padding index.
        skipped = getattr(getattr(embeddings, "position_embeddings", None), "padding_idx", None)
        return int(min(self.tokenizer.model_max_length, positions - (0 if skipped is None else skipped + 1)))

    @property
    def pieces(self) -> int:
        """How many pieces have an embedding. Tokens that were added to the tokenizer alone lie past them."""
        config = text_config(self.network.config)
        return int(getattr(config, "src_vocab_size", None) or config.vocab_size)

    @property
    def start_ids(self) -> list[int]:
        """What to put before a causal model's sentence. Empty if the tokenizer does so, or there is no such token."""
        tokenizer, config = self.tokenizer, text_config(self.network.config)
        if tokenizer("a")["input_ids"][:1] != tokenizer("a", add_special_tokens=False)["input_ids"][:1]:
            return []
        named = (getattr(owner, f"{role}_token_id", None) for owner in (tokenizer, config) for role in ("bos", "eos"))
        return [id_ for id_ in named if isinstance(id_, int) and 0 <= id_ < self.pieces][:1]

    @cached_property
    def behaviour(self) -> Behaviour:
        return examine(self.name, self.network, min(self.pieces, len(self.tokenizer)))


def with_sparing(loaded: Loaded, stack: Loaded) -> Loaded:
    """`stack` is the part of it that reads the sentence."""
    behaviour = stack.behaviour  # a network whose layers cannot be read is refused now
    sparing = Sparing.of(stack.network, behaviour.states, behaviour.ignores_padding)
    object.__setattr__(loaded, "sparing", sparing)  # not a copy, which would be examined again
    return loaded


def load_encoder(
    name: str,
    folder: Path | Checkpoint,
    device: str = "cpu",
    dtype: str = "float32",
    trust_remote_code: bool = False,
    untrained_seed: int | None = None,
    arguments: Mapping[str, Any] | None = None,
) -> Loaded:
    """The encoder of an encoder-decoder, or else the whole language model without its head.

    On the device "meta" it is checked as far as it can be without reading a weight.
    """
    checkpoint = Checkpoint.given(folder)
    tokenizer = load_tokenizer(name, checkpoint, trust_remote_code)
    auto_class = headless_class(read_config(name, checkpoint.base, trust_remote_code))
    setup = (name, checkpoint, auto_class, dtype, trust_remote_code, device)
    if untrained_seed is None:
        model, missing = load_network(*setup, arguments, frozen=True)
    else:
        model, missing = untrained_network(*setup, untrained_seed), set()
    if model.main_input_name != "input_ids":
        raise InputError(f"model {name} is not a text model: its input is {model.main_input_name}")
    network = text_stack(model)
    _require_weights(name, model, network, missing)
    network.config.use_cache = False
    if getattr(network, "pooler", None) is not None and network.config.model_type in ("bert", "roberta", "xlm-roberta"):
        network.pooler = None
    accelerate(network.eval().requires_grad_(False))

    loaded = Loaded(name, tokenizer, network)
    if len(tokenizer) - len(tokenizer.added_tokens_decoder) > loaded.pieces:
        raise InputError(
            f"model {name} has embeddings for {loaded.pieces:,} pieces, and the tokenizer has {len(tokenizer):,}: "
            "name the model's own with --tokenizer="
        )
    return loaded if device == "meta" else with_sparing(loaded, loaded)


def text_stack(model: Any) -> Any:
    has_halves = hasattr(model, "decoder") and isinstance(model.get_encoder(), transformers.PreTrainedModel)
    stack = model.get_encoder() if model.config.is_encoder_decoder or has_halves else model
    text = text_config(model.config)
    if text is model.config:
        return stack
    parts = (part for part in stack.modules() if isinstance(part, transformers.PreTrainedModel))
    return next((part.base_model for part in parts if type(part.config) is type(text)), stack)


def _require_weights(name: str, model: Any, network: Any, missing: set[str]) -> None:
    # Marian's position table is computed, and left out of its checkpoints.
    computed = [module for module in network.modules() if "Sinusoidal" in type(module).__name__]
    used = set(map(id, network.parameters())) - {id(weight) for module in computed for weight in module.parameters()}
    weights = {stored_name(key): weight for key, weight in model.named_parameters(remove_duplicate=False)}
    if needed := sorted(key for key in missing if id(weights.get(key)) in used and "pooler" not in key):
        raise InputError(f"model {name} lacks {len(needed)} of its encoder's weights, such as {needed[0]}")


def load_masked_lm(name: str, folder: Path, device: str = "cpu", trust_remote_code: bool = False) -> Loaded:
    """Always a fresh copy in float32, since the caller may train it. `heads.load_with_head` takes causal models too."""
    checkpoint = Checkpoint.given(folder)
    config = read_config(name, checkpoint.base, trust_remote_code)
    tokenizer = load_tokenizer(name, checkpoint, trust_remote_code)
    if not is_masked(config) or config.is_encoder_decoder or tokenizer.mask_token is None:
        raise NotApplicable(f"{name} has no masked-LM head")
    auto_class = transformers.AutoModelForMaskedLM
    network, missing = load_network(name, checkpoint, auto_class, "float32", trust_remote_code, device)
    if missing:
        raise NotApplicable(f"{name} has no masked-LM head: its checkpoint lacks {min(missing)}")
    return Loaded(name, tokenizer, network.eval())

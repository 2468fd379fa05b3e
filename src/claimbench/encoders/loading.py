"""A model's files -> a tokenizer and a network with all of its weights."""

import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers

from claimbench.encoders.adapters import merge_adapter, without_adapter
from claimbench.encoders.architecture import headless_class, is_masked, read_config, text_config
from claimbench.encoders.behaviour import Behaviour, examine
from claimbench.encoders.checkpoint import Checkpoint
from claimbench.encoders.onednn import accelerate
from claimbench.encoders.quiet import explained
from claimbench.encoders.quiet import quietly as quietly
from claimbench.encoders.tokenizing import load_tokenizer
from claimbench.errors import InputError, NotApplicable

_POSITION_KEYS = ("max_position_embeddings", "max_encoder_position_embeddings", "max_seq_len")


@dataclass(frozen=True)
class Loaded:
    name: str
    tokenizer: Any
    network: Any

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


def load_network(
    name: str, checkpoint: Checkpoint, auto_class: Any, dtype: str = "float32", trust_remote_code: bool = False
) -> tuple[Any, set[str]]:
    """The model as one of transformers' Auto classes builds it, with any adapter merged; and the weights it lacks."""
    config = read_config(name, checkpoint.base, trust_remote_code)
    settings = {"config": config, "dtype": getattr(torch, dtype), "trust_remote_code": trust_remote_code}
    with explained(name), without_adapter(checkpoint.base) as folder:
        model, report = auto_class.from_pretrained(folder, output_loading_info=True, **settings)
    if checkpoint.adapter:
        merge_adapter(name, model, checkpoint.adapter)
    return model, set(report["missing_keys"])


def load_encoder(
    name: str,
    folder: Path | Checkpoint,
    device: str = "cpu",
    dtype: str = "float32",
    trust_remote_code: bool = False,
    untrained_seed: int | None = None,
) -> Loaded:
    """The encoder of an encoder-decoder, or else the whole language model without its head."""
    checkpoint = Checkpoint.given(folder)
    tokenizer = load_tokenizer(name, checkpoint, trust_remote_code)
    config = read_config(name, checkpoint.base, trust_remote_code)
    if untrained_seed is None:
        model, missing = load_network(name, checkpoint, headless_class(config), dtype, trust_remote_code)
    else:
        # init_weights() changes nothing on a loaded model, so the twin is built from the config.
        settings = {"dtype": getattr(torch, dtype), "trust_remote_code": trust_remote_code}
        with explained(name), torch.random.fork_rng(devices=[]):
            torch.manual_seed(untrained_seed)
            model, missing = headless_class(config).from_config(config, **settings), set()
    if model.main_input_name != "input_ids":
        raise InputError(f"model {name} is not a text model: its input is {model.main_input_name}")
    network = text_stack(model)
    _require_weights(name, model, network, missing)
    network.config.use_cache = False
    if getattr(network, "pooler", None) is not None and network.config.model_type in ("bert", "roberta", "xlm-roberta"):
        network.pooler = None
    accelerate(network.eval().requires_grad_(False).to(device))

    loaded = Loaded(name, tokenizer, network)
    if len(tokenizer) - len(tokenizer.added_tokens_decoder) > loaded.pieces:
        raise InputError(
            f"model {name} has embeddings for {loaded.pieces:,} pieces, and the tokenizer has {len(tokenizer):,}: "
            "name the model's own with --tokenizer="
        )
    _ = loaded.behaviour  # a network whose layers cannot be read is refused now
    return loaded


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
    learned = (module for module in network.modules() if "Sinusoidal" not in type(module).__name__)
    used = {id(weight) for module in learned for weight in module.parameters(recurse=False)}
    weights = dict(model.named_parameters(remove_duplicate=False))
    if needed := sorted(key for key in missing if id(weights.get(key)) in used and "pooler" not in key):
        raise InputError(f"model {name} lacks {len(needed)} of its encoder's weights, such as {needed[0]}")


def load_masked_lm(name: str, folder: Path, device: str = "cpu", trust_remote_code: bool = False) -> Loaded:
    """Always a fresh copy in float32, since the caller may train it. `heads.load_with_head` takes causal models too."""
    checkpoint = Checkpoint.given(folder)
    config = read_config(name, checkpoint.base, trust_remote_code)
    tokenizer = load_tokenizer(name, checkpoint, trust_remote_code)
    if not is_masked(config) or config.is_encoder_decoder or tokenizer.mask_token is None:
        raise NotApplicable(f"{name} has no masked-LM head")
    network, missing = load_network(name, checkpoint, transformers.AutoModelForMaskedLM, "float32", trust_remote_code)
    if missing:
        raise NotApplicable(f"{name} has no masked-LM head: its checkpoint lacks {min(missing)}")
    return Loaded(name, tokenizer, network.eval().to(device))

"""A model folder -> the network with the head that predicts words, masked or causal."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import transformers

from claimbench.encoders.architecture import is_masked, offers, read_config
from claimbench.encoders.checkpoint import Checkpoint
from claimbench.encoders.continuing import CausalPredictor
from claimbench.encoders.loading import Loaded, load_network, text_stack, with_sparing
from claimbench.encoders.masking import MaskedPredictor
from claimbench.encoders.prediction import Predictor, anchor
from claimbench.encoders.quiet import explained
from claimbench.encoders.tokenizing import load_tokenizer
from claimbench.errors import NotApplicable


def predictor(loaded: Loaded) -> Predictor:
    return MaskedPredictor(loaded) if is_masked(loaded.network.config) else CausalPredictor(loaded)


def _auto_class(name: str, config: Any) -> Any:
    if config.is_encoder_decoder:
        raise NotApplicable(f"{name} is an encoder-decoder, whose encoder has no head that predicts words")
    if is_masked(config):
        return transformers.AutoModelForMaskedLM
    if offers(config, "AutoModelForCausalLM", transformers.MODEL_FOR_CAUSAL_LM_MAPPING):
        return transformers.AutoModelForCausalLM
    raise NotApplicable(f"{name} has no head that predicts words: its type is {config.model_type}")


def count_parameters(name: str, files: Path | Checkpoint, trust_remote_code: bool = False) -> int:
    """With the head, from the config alone."""
    config = read_config(name, Checkpoint.given(files).base, trust_remote_code)
    with explained(name), torch.device("meta"):
        return int(_auto_class(name, config).from_config(config, trust_remote_code=trust_remote_code).num_parameters())


def load_with_head(
    name: str,
    files: Path | Checkpoint,
    device: str = "cpu",
    dtype: str = "float32",
    trust_remote_code: bool = False,
    arguments: Mapping[str, Any] | None = None,
    frozen: bool = False,
) -> Loaded:
    """Always a fresh copy, since the caller may train it."""
    checkpoint = Checkpoint.given(files)
    config = read_config(name, checkpoint.base, trust_remote_code)
    auto_class, tokenizer = _auto_class(name, config), load_tokenizer(name, checkpoint, trust_remote_code)
    if is_masked(config) and tokenizer.mask_token is None:
        raise NotApplicable(f"{name} has no mask token")
    network, missing = load_network(name, checkpoint, auto_class, dtype, trust_remote_code, device, arguments, frozen)
    if missing:
        raise NotApplicable(f"{name} has no head that predicts words: its checkpoint lacks {min(missing)}")
    loaded = Loaded(name, tokenizer, network.eval())
    if not is_masked(config) and _looks_ahead(loaded):
        raise NotApplicable(f"{name} has no masked-LM head, and is not causal either: it sees the words that follow")
    return with_sparing(loaded, Loaded(name, tokenizer, text_stack(network.base_model)))


@torch.no_grad()
def _looks_ahead(loaded: Loaded) -> bool:
    """XLNet loads as a causal model, and would read the word that it is asked for."""
    token = anchor(loaded.tokenizer)[-1]
    ids = torch.tensor([[token, token], [token, token - 1 if token else 1]], device=loaded.device)
    one, other = loaded.network(input_ids=ids, use_cache=False).logits[:, 0]
    # Rounding may differ between the rows of a batch.
    return bool((one - other).abs().max() > max(1e-4, 4 * torch.finfo(loaded.network.dtype).eps) * one.abs().max())

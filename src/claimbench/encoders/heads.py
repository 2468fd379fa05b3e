"""A model folder -> the network with the head that predicts words, masked or causal."""

from pathlib import Path
from typing import Any

import torch
import transformers

from claimbench.encoders.continuing import CausalPredictor
from claimbench.encoders.loading import Loaded, _loading, _tokenizer
from claimbench.encoders.masking import MaskedPredictor
from claimbench.encoders.prediction import Predictor, anchor
from claimbench.errors import NotApplicable


def _offers(config: Any, auto_class: str, mapping: Any) -> bool:
    return type(config) in mapping or auto_class in getattr(config, "auto_map", {})


def is_masked(config: Any) -> bool:
    """BERT and its kin have both heads, and say which they were built for."""
    has_class = _offers(config, "AutoModelForMaskedLM", transformers.MODEL_FOR_MASKED_LM_MAPPING)
    return has_class and not getattr(config, "is_decoder", False)


def predictor(loaded: Loaded) -> Predictor:
    return MaskedPredictor(loaded) if is_masked(loaded.network.config) else CausalPredictor(loaded)


def _auto_class(name: str, config: Any) -> Any:
    if config.is_encoder_decoder:
        raise NotApplicable(f"{name} is an encoder-decoder, whose encoder has no head that predicts words")
    if is_masked(config):
        return transformers.AutoModelForMaskedLM
    if _offers(config, "AutoModelForCausalLM", transformers.MODEL_FOR_CAUSAL_LM_MAPPING):
        return transformers.AutoModelForCausalLM
    raise NotApplicable(f"{name} has no head that predicts words: its type is {config.model_type}")


def count_parameters(name: str, folder: Path, trust_remote_code: bool = False) -> int:
    """With the head, from the config alone."""
    with _loading(name), torch.device("meta"):
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=trust_remote_code)
        return int(_auto_class(name, config).from_config(config, trust_remote_code=trust_remote_code).num_parameters())


def load_with_head(
    name: str, folder: Path, device: str = "cpu", dtype: str = "float32", trust_remote_code: bool = False
) -> Loaded:
    """Always a fresh copy, since the caller may train it."""
    with _loading(name):
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=trust_remote_code)
        auto_class, tokenizer = _auto_class(name, config), _tokenizer(name, folder, trust_remote_code)
        if is_masked(config) and tokenizer.mask_token is None:
            raise NotApplicable(f"{name} has no mask token")
        network, report = auto_class.from_pretrained(
            folder, output_loading_info=True, dtype=getattr(torch, dtype), trust_remote_code=trust_remote_code
        )
    if missing := report["missing_keys"]:
        raise NotApplicable(f"{name} has no head that predicts words: its checkpoint lacks {min(missing)}")
    loaded = Loaded(name, tokenizer, network.eval().to(device))
    if not is_masked(config) and _looks_ahead(loaded):
        raise NotApplicable(f"{name} has no masked-LM head, and is not causal either: it sees the words that follow")
    return loaded


@torch.no_grad()
def _looks_ahead(loaded: Loaded) -> bool:
    """XLNet loads as a causal model, and would read the word that it is asked for."""
    token = anchor(loaded.tokenizer)[-1]
    ids = torch.tensor([[token, token], [token, token - 1 if token else 1]], device=loaded.network.device)
    one, other = loaded.network(input_ids=ids, use_cache=False).logits[:, 0]
    # Rounding may differ between the rows of a batch.
    return bool((one - other).abs().max() > max(1e-4, 4 * torch.finfo(loaded.network.dtype).eps) * one.abs().max())

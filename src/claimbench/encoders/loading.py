"""A model folder -> a tokenizer and a network with all of its weights."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers

from claimbench.encoders.onednn import accelerate
from claimbench.errors import InputError, NotApplicable


@dataclass(frozen=True)
class Loaded:
    name: str
    tokenizer: Any
    network: Any

    @property
    def limit(self) -> int:
        """The most pieces that a sentence may have."""
        positions = getattr(self.network.config, "max_position_embeddings", None) or self.tokenizer.model_max_length
        embeddings = getattr(getattr(self.network, "base_model", self.network), "embeddings", None)
        # RoBERTa and its kin count positions from just past the padding index.
        skipped = getattr(getattr(embeddings, "position_embeddings", None), "padding_idx", None)
        return int(min(self.tokenizer.model_max_length, positions - (0 if skipped is None else skipped + 1)))


@contextmanager
def quietly() -> Iterator[None]:
    """Without transformers' bars and its reports of unused heads; missing weights are checked here instead."""
    log = transformers.logging
    verbosity, bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Recommended: pip install sacremoses")  # unused when encoding
            yield
    finally:
        log.set_verbosity(verbosity)
        if bars:
            log.enable_progress_bar()


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        with quietly():
            yield
    except (InputError, NotApplicable, MemoryError):
        raise
    except Exception as error:  # transformers reports a bad checkpoint with any type of error
        if "trust_remote_code" in str(error):
            raise InputError(f"model {name} runs its own code: read it, then pass --trust-remote-code") from error
        raise InputError(f"model {name} cannot be loaded: {' '.join(str(error).split())[:300]}") from error


def _tokenizer(name: str, folder: Path, trust_remote_code: bool) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=trust_remote_code)
    # Without its files a tokenizer still loads, with the special tokens for a vocabulary.
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
        raise InputError(f"model {name} has no tokenizer files: save the tokenizer into the same folder")
    return tokenizer


def load_encoder(
    name: str,
    folder: Path,
    device: str = "cpu",
    dtype: str = "float32",
    trust_remote_code: bool = False,
    untrained_seed: int | None = None,
) -> Loaded:
    """The encoder of an encoder-decoder, or else the whole model without its head."""
    settings = {"dtype": getattr(torch, dtype), "trust_remote_code": trust_remote_code}
    with _loading(name):
        if untrained_seed is None:
            model, report = transformers.AutoModel.from_pretrained(folder, output_loading_info=True, **settings)
        else:
            # init_weights() changes nothing on a loaded model, so the twin is built from the config.
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=trust_remote_code)
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(untrained_seed)
                model, report = transformers.AutoModel.from_config(config, **settings), {"missing_keys": []}
        tokenizer = _tokenizer(name, folder, trust_remote_code)
    if model.main_input_name != "input_ids":
        raise InputError(f"model {name} is not a text model: its input is {model.main_input_name}")
    network = model.get_encoder() if model.config.is_encoder_decoder or hasattr(model, "decoder") else model

    # Marian's position table is computed, and left out of its checkpoints.
    learned = (module for module in network.modules() if "Sinusoidal" not in type(module).__name__)
    used = {id(weight) for module in learned for weight in module.parameters(recurse=False)}
    weights = dict(model.named_parameters(remove_duplicate=False))
    missing = sorted(key for key in report["missing_keys"] if id(weights.get(key)) in used and "pooler" not in key)
    if missing:
        raise InputError(f"model {name} lacks {len(missing)} of its encoder's weights, such as {missing[0]}")
    network.config.use_cache = False
    if getattr(network, "pooler", None) is not None and network.config.model_type in ("bert", "roberta", "xlm-roberta"):
        network.pooler = None
    accelerate(network.eval().requires_grad_(False).to(device))
    return Loaded(name, tokenizer, network)


def load_masked_lm(name: str, folder: Path, device: str = "cpu", trust_remote_code: bool = False) -> Loaded:
    """Always a fresh copy in float32, since the caller may train it."""
    with _loading(name):
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=trust_remote_code)
        tokenizer = _tokenizer(name, folder, trust_remote_code)
        has_class = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING or "AutoModelForMaskedLM" in getattr(
            config, "auto_map", {}
        )
        if not has_class or config.is_encoder_decoder or tokenizer.mask_token is None:
            raise NotApplicable(f"{name} has no masked-LM head")
        network, report = transformers.AutoModelForMaskedLM.from_pretrained(
            folder, output_loading_info=True, dtype=torch.float32, trust_remote_code=trust_remote_code
        )
    if report["missing_keys"]:
        raise NotApplicable(f"{name} has no masked-LM head: its checkpoint lacks {min(report['missing_keys'])}")
    return Loaded(name, tokenizer, network.eval().to(device))

"""What transformers makes of a model's config."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

from claimbench.errors import InputError, NotApplicable
from claimbench.models.devices import quantized_bits
from claimbench.models.finding.checkpoint import CONFIG, read_json
from claimbench.models.finding.task_head import TASKS
from claimbench.models.quiet import explained

TARGETS, TRAINING_NOTE = "target_languages", "training_note"  # what `claimbench train` adds to a config
# Transformers gives its own configs the first name of each. The others are for models that bring their code.
_LAYER_KEYS = ("num_hidden_layers", "encoder_layers", "n_layer", "n_layers", "num_layers")
_WIDTH_KEYS = ("hidden_size", "d_model", "n_embd", "dim")
_TRANSLATORS = ("marian", "m2m_100", "nllb-moe", "fsmt")  # it has no table of these
_MULTITASK = ("t5", "mt5", "umt5", "longt5")  # translation is at most one of their tasks, whatever a card says
_ROUGH_UP_TO = 4 * 10**8  # parameters
_CAUSAL = modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
_MASKED = modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
_READS_IMAGES_TOO = modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES


def read_config(name: str, folder: Path, trust_remote_code: bool = False) -> Any:
    stated = read_json(name, folder / CONFIG)
    with explained(name):
        if stated.get("model_type") or "auto_map" in stated:
            return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=trust_remote_code)
        return _untyped_class(name, stated).from_pretrained(folder)


def _untyped_class(name: str, stated: Mapping[str, Any]) -> Any:
    """Find the class of a config from before `model_type` existed. A wrong choice shows later, as missing weights."""
    for architecture in stated.get("architectures") or []:
        if hasattr(transformers, architecture):
            return getattr(transformers, architecture).config_class
    if "type_vocab_size" in stated:  # as BERT's first release wrote it
        return transformers.BertConfig
    raise InputError(f'model {name} does not say what it is: add a "model_type" to its {CONFIG}')


def text_config(config: Any) -> Any:
    """Give the config of the part that reads the sentence: an encoder, or the language model in a multimodal one."""
    return (config.encoder if "encoder" in config.sub_configs else config).get_text_config()


def headless_class(config: Any) -> Any:
    """Give the Auto class without a head. Two models that are joined as encoder and decoder have none."""
    joined = "encoder" in config.sub_configs and type(config) not in transformers.MODEL_MAPPING
    return transformers.AutoModelForSeq2SeqLM if joined else transformers.AutoModel


def offers(config: Any, auto_class: str, mapping: Any) -> bool:
    return type(config) in mapping or auto_class in getattr(config, "auto_map", {})


def is_masked(config: Any) -> bool:
    """Whether the head predicts at a mask. BERT and its kin have both heads, and say which they were built for."""
    has_class = offers(config, "AutoModelForMaskedLM", transformers.MODEL_FOR_MASKED_LM_MAPPING)
    return has_class and not (getattr(config, "is_decoder", False) or getattr(config, "causal", False))


def head_class(name: str, config: Any) -> Any:
    """Give the Auto class with the head that predicts words, or raise NotApplicable."""
    if config.is_encoder_decoder:
        raise NotApplicable(f"{name} is an encoder-decoder, whose encoder has no head that predicts words")
    if is_masked(config):
        return transformers.AutoModelForMaskedLM
    if offers(config, "AutoModelForCausalLM", transformers.MODEL_FOR_CAUSAL_LM_MAPPING):
        return transformers.AutoModelForCausalLM
    raise NotApplicable(f"{name} has no head that predicts words: its type is {config.model_type}")


def task_class(config: Any) -> Any:
    """Give the class that the model was saved as, if its head is for a task such as classification."""
    saved = next(iter(config.architectures or ()), "")
    return getattr(transformers, saved, None) if saved.endswith(TASKS) else None


def text_stack(model: Any) -> Any:
    """Find the module that reads the sentence: the encoder, or the language model without its head."""
    model = model.base_model
    has_halves = hasattr(model, "decoder") and isinstance(model.get_encoder(), transformers.PreTrainedModel)
    stack = model.get_encoder() if model.config.is_encoder_decoder or has_halves else model
    text = text_config(model.config)
    if text is model.config:
        return stack
    parts = (part for part in stack.modules() if isinstance(part, transformers.PreTrainedModel))
    return next((part.base_model for part in parts if type(part.config) is type(text)), stack)


def depth(text: Any) -> int:
    return _first_number(text, _LAYER_KEYS)


def outline(name: str, folder: Path) -> dict[str, Any]:
    """Give the fields of a Source that a folder's config tells. None of the model's own code runs."""
    stated = read_json(name, folder / CONFIG)
    if "auto_map" in stated and stated.get("model_type") not in transformers.CONFIG_MAPPING:
        config = SimpleNamespace(**{"model_type": None} | stated)
        text = SimpleNamespace(**{"model_type": None} | (stated.get("text_config") or stated))
        reads_text = hasattr(text, "vocab_size")
    else:
        config = read_config(name, folder)
        with explained(name):
            text = text_config(config)
            reads_text = _reads_text(config, text)
    if not reads_text or not (layers := depth(text)):
        raise InputError(f"model {name} is not a text model with layers (its type is {config.model_type})")
    width, words = _first_number(text, _WIDTH_KEYS), _first_number(text, ["vocab_size"])
    size = width * (12 * layers * width + words)
    # Only for a large model does the count decide anything, and only for experts is the rough one far too low.
    has_experts = any("expert" in key for key in vars(text))
    return {
        "layers": layers,
        "objective": objective(config, text, getattr(config, "architectures", None) or []),
        "targets": target_count(text),
        "multitask": is_multitask(config),
        "notes": {"": note} if isinstance(note := stated.get(TRAINING_NOTE), str) else {},
        "size": (_exact_size(name, config) if has_experts or size > _ROUGH_UP_TO else None) or size,
        "stored": _stored_precision(stated),
        "quantized_bits": quantized_bits(stated.get("quantization_config")),
    }


def target_count(text: Any) -> int | None:
    """Count the languages that an encoder was trained to translate into, if its own config lists them."""
    listed = getattr(text, TARGETS, None)
    return len(listed) if listed and isinstance(listed, list) else None


def is_multitask(config: Any) -> bool:
    return config.model_type in _MULTITASK


def _exact_size(name: str, config: Any) -> int | None:
    with suppress(InputError), explained(name), torch.device("meta"):
        return int(headless_class(config).from_config(config, trust_remote_code=False).num_parameters())
    return None


def _stored_precision(stated: Mapping[str, Any]) -> str | None:
    named = (part.get(key) for part in (stated, stated.get("text_config") or {}) for key in ("dtype", "torch_dtype"))
    return next((each for each in named if isinstance(each, str)), None)


def _first_number(config: Any, keys: tuple[str, ...] | list[str]) -> int:
    return next((value for key in keys if isinstance(value := getattr(config, key, None), int)), 0)


def _reads_text(config: Any, text: Any) -> bool:
    """Whether it is a language model. The text tower of a model such as CLIP is none."""
    if text is not config:
        models_language = text.model_type in _CAUSAL or text.model_type in _MASKED
        return models_language or config.model_type in _READS_IMAGES_TOO or "encoder" in config.sub_configs
    classes = transformers.MODEL_MAPPING.get(type(config), ())
    networks = classes if isinstance(classes, tuple) else [classes]
    return hasattr(config, "vocab_size") and all(network.main_input_name == "input_ids" for network in networks)


def objective(config: Any, text: Any, classes: Sequence[str]) -> str:
    """Tell "masked", "causal" or "translation". `text` is the `text_config`, and `classes` name the model's class."""
    if config.model_type in _TRANSLATORS or target_count(text):
        return "translation"
    if getattr(config, "is_encoder_decoder", False) or _told_to_look_ahead(text):
        return "masked"
    if getattr(text, "is_decoder", False) or getattr(text, "causal", False):
        return "causal"
    if text.model_type in _MASKED:  # such a model has a causal class too, which needs one of those two settings
        return "masked"
    generates = any(name.endswith(("CausalLM", "LMHeadModel")) for name in classes)
    return "causal" if generates or text.model_type in _CAUSAL or config.model_type in _READS_IMAGES_TOO else "masked"


def objective_of(network: Any) -> str:
    classes = [type(network).__name__, *(getattr(network.config, "architectures", None) or [])]
    return objective(network.config, text_config(network.config), classes)


def _told_to_look_ahead(text: Any) -> bool:
    """Whether attention goes both ways, as in XLNet and in decoders that were turned into embedding models."""
    return (
        getattr(text, "attn_type", None) == "bi"
        or getattr(text, "use_bidirectional_attention", None) in (True, "all")
        or getattr(text, "is_causal", None) is False
    )

"""Random models of real shapes, built with no download."""

from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from claimbench.studies.tags.data import tags_file
from claimbench.studies.traces.data import builtin
from claimbench.studies.use import data

_LLAMA = {"model_type": "llama", "vocab_size": 32000, "dtype": "bfloat16"}
_NARROW = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
SHAPES: dict[str, dict[str, Any]] = {
    "bert-base": {"model_type": "bert", "dtype": "float32"},
    "llama-1b": _LLAMA
    | {"hidden_size": 2048, "intermediate_size": 5632, "num_hidden_layers": 22, "num_key_value_heads": 4},
    "llama-7b": _LLAMA,
    "bert-tiny": {"model_type": "bert", "dtype": "float32", "vocab_size": 4000, "initializer_range": 0.2} | _NARROW,
    "llama-tiny": _LLAMA | {"vocab_size": 4000} | _NARROW,
}


def _tokenizer() -> Any:
    """Trained on the built-in sentences, so that they have about as many tokens as in a real vocabulary."""
    texts = [
        text for name in ("templ-pas", "templ-neg") for pair in builtin.load(name).items for text in (pair.a, pair.b)
    ]
    texts += [item.text for item in tags_file.standin().items]
    variants = [each for name in data.NAMES for pair in data.load(name).items for each in pair.variants]
    texts += [each.word.join(each.gap) for each in variants]
    tokens = Tokenizer(models.BPE())
    tokens.pre_tokenizer, tokens.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    special = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>", "mask_token": "<mask>"}
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=3900, special_tokens=list(special.values()), initial_alphabet=alphabet, show_progress=False
    )
    tokens.train_from_iterator(texts, trainer)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokens, **special)


def build(shape: str, parent: Path, device: str = "cpu") -> Path:
    """With its head. The weights are drawn on `device`."""
    config, folder = transformers.AutoConfig.for_model(**SHAPES[shape]), parent / shape
    auto = transformers.AutoModelForMaskedLM if config.model_type == "bert" else transformers.AutoModelForCausalLM
    torch.manual_seed(0)
    with torch.device(device):
        auto.from_config(config).save_pretrained(folder, max_shard_size="1GB")
    _tokenizer().save_pretrained(folder)
    return folder

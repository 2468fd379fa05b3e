"""A folder -> the tokenizer that its model was trained with."""

from pathlib import Path
from typing import Any

import transformers
from tokenizers import Tokenizer

from claimbench.errors import InputError
from claimbench.models.finding.architecture import read_config
from claimbench.models.finding.checkpoint import CONFIG, TOKENIZER_CONFIG, Checkpoint, has_vocabulary, read_json
from claimbench.models.quiet import explained

_DEFINITION = "tokenizer.json"
_CASED_SHARE = 0.02  # of the words with a capital; an uncased vocabulary has none, or a few added by hand


def load_tokenizer(name: str, checkpoint: Checkpoint, trust_remote_code: bool = False) -> Any:
    folder = checkpoint.tokenizer
    missing = InputError(
        f"model {name} has no tokenizer files in {folder}: save the tokenizer there, or name one with --tokenizer="
    )
    if not has_vocabulary(folder) and not (folder / TOKENIZER_CONFIG).exists():  # one of bytes needs no vocabulary
        raise missing
    config = read_config(name, folder if (folder / CONFIG).exists() else checkpoint.base, trust_remote_code)
    options = {"config": config, "trust_remote_code": trust_remote_code}
    with explained(name, "has a tokenizer that cannot be loaded"):
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **options)
        except Exception as error:  # each family misses its files in another way
            if has_vocabulary(folder) or "trust_remote_code" in str(error):
                raise
            raise missing from error
        # Without its files a tokenizer may still load, with the special tokens for a vocabulary.
        own_files = [folder / file for file in tokenizer.vocab_files_names.values()]
        lacks_files = own_files and not has_vocabulary(folder) and not any(map(Path.exists, own_files))
        if lacks_files or len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
            raise missing
        if tokenizer.is_fast and (folder / _DEFINITION).is_file():
            _follow(tokenizer, folder / _DEFINITION)
        elif _lowercases_unasked(name, folder, tokenizer) and _is_cased(tokenizer):
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, do_lower_case=False, **options)
    stop_sampling(tokenizer)
    return tokenizer


def _follow(tokenizer: Any, definition: Path) -> None:
    """Split texts as the file defines it. A family's class takes only its vocabulary, and rebuilds the other steps."""
    defined, backend = Tokenizer.from_file(str(definition)), tokenizer.backend_tokenizer
    for step in ("normalizer", "pre_tokenizer", "model", "decoder"):
        setattr(backend, step, getattr(defined, step))
    # The config may add a start token that the file lacks, or set the source language.
    if defined.num_special_tokens_to_add(False) and not hasattr(tokenizer, "src_lang"):
        backend.post_processor = defined.post_processor


def stop_sampling(tokenizer: Any) -> list[tuple[Any, str, Any]]:
    """Switch off what makes a tokenizer split at random, as for training. Give each owner, setting and old value."""
    model = getattr(getattr(tokenizer, "backend_tokenizer", None), "model", None)
    places = [(model, "dropout"), (model, "alpha")]
    places += [(part, "_enable_sampling") for part in getattr(tokenizer, "__dict__", {}).values()]  # SentencePiece's
    found = [(owner, setting, value) for owner, setting in places if (value := getattr(owner, setting, None))]
    for owner, setting, value in found:
        setattr(owner, setting, False if value is True else None)
    return found


def _lowercases_unasked(name: str, folder: Path, tokenizer: Any) -> bool:
    stated = read_json(name, folder / TOKENIZER_CONFIG) if (folder / TOKENIZER_CONFIG).exists() else {}
    return bool(getattr(tokenizer, "do_lower_case", False)) and "do_lower_case" not in stated


def _is_cased(tokenizer: Any) -> bool:
    tokens = (token.lstrip("▁") for token in tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys())
    words = [token for token in tokens if token.isalpha()]
    return sum(word != word.lower() for word in words) > _CASED_SHARE * len(words)

"""A folder -> the tokenizer that its model was trained with."""

from pathlib import Path
from typing import Any

import transformers

from claimbench.errors import InputError
from claimbench.models.finding.architecture import read_config
from claimbench.models.finding.checkpoint import CONFIG, TOKENIZER_CONFIG, Checkpoint, has_vocabulary, read_json
from claimbench.models.quiet import explained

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
        if _lowercases_unasked(name, folder, tokenizer) and _is_cased(tokenizer):
            return transformers.AutoTokenizer.from_pretrained(folder, do_lower_case=False, **options)
    return tokenizer


def _lowercases_unasked(name: str, folder: Path, tokenizer: Any) -> bool:
    stated = read_json(name, folder / TOKENIZER_CONFIG) if (folder / TOKENIZER_CONFIG).exists() else {}
    return bool(getattr(tokenizer, "do_lower_case", False)) and "do_lower_case" not in stated


def _is_cased(tokenizer: Any) -> bool:
    tokens = (token.lstrip("▁") for token in tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys())
    words = [token for token in tokens if token.isalpha()]
    return sum(word != word.lower() for word in words) > _CASED_SHARE * len(words)

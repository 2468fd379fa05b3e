"""A model that the user has loaded. Whatever is done here, it is left as it was."""

import copy
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import transformers

from claimbench.encoders.loading import Loaded, text_stack
from claimbench.encoders.quiet import explained
from claimbench.errors import InputError


def is_name(model: Any) -> bool:
    return isinstance(model, str | os.PathLike)


def _without_wrappers(model: Any) -> Any:
    """Those of torch.compile and of data parallelism."""
    for inner in ("_orig_mod", "module"):
        if inner in getattr(model, "_modules", ()) and not isinstance(model, transformers.PreTrainedModel):
            return _without_wrappers(getattr(model, inner))
    return model


def unwrapped(model: Any) -> Any:
    """The transformers model itself. peft's adapters stay in its layers."""
    model = _without_wrappers(model)
    if hasattr(model, "get_base_model"):
        if model.active_peft_config.is_prompt_learning:
            raise InputError("the model has an adapter that adds a prompt; only one that changes weights can run")
        model = model.get_base_model()
    if not isinstance(model, transformers.PreTrainedModel):
        raise InputError(f"a model is a name, a folder or a transformers model, not a {type(model).__name__}")
    return model


def name_of(model: Any) -> str:
    return str(unwrapped(model).name_or_path or type(unwrapped(model)).__name__)


def _check_tokenizer(tokenizer: Any) -> None:
    if not isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
        raise InputError("a loaded model needs its loaded tokenizer: pass tokenizer=")


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        yield
    finally:
        for module, mode in modes.items():
            module.training = mode


@contextmanager
def borrowed(model: Any, tokenizer: Any) -> Iterator[Loaded]:
    """Its encoder, without a copy."""
    model = unwrapped(model)
    _check_tokenizer(tokenizer)
    with evaluating(model):
        yield Loaded(name_of(model), tokenizer, text_stack(model.base_model))


def save_copy(model: Any, tokenizer: Any, folder: Path) -> None:
    """As a plain checkpoint, with the card of the folder that it came from."""
    plain, whole = unwrapped(model), _without_wrappers(model)
    _check_tokenizer(tokenizer)
    if whole is not plain:
        plain = copy.deepcopy(whole).merge_and_unload()
    elif getattr(plain, "peft_config", None):  # it would be saved as the adapter alone, whatever became of its base
        raise InputError("the model has an adapter from transformers' add_adapter: save it, and pass the folder")
    configs = [(each, dict(vars(each))) for each in (plain.config, plain.config.get_text_config())]
    try:
        with explained(name_of(model), "cannot be copied"):
            plain.save_pretrained(folder)
            tokenizer.save_pretrained(folder)
    finally:
        for config, settings in configs:  # saving writes the class and the precision into it
            vars(config).clear()
            vars(config).update(settings)
    if plain.name_or_path and (card := Path(plain.name_or_path, "README.md")).is_file():
        shutil.copyfile(card, folder / card.name)

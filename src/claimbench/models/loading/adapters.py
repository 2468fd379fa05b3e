"""Merge a peft adapter into the network that it was trained on."""

import re
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from claimbench.errors import InputError
from claimbench.models.finding.checkpoint import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from claimbench.models.quiet import explained

_PEFT_PREFIX = "base_model.model."
# Beside a resized matrix that was trained whole, peft saves it twice more under names that it never reads.
_SPARE_COPY = re.compile(r"\.(modules_to_save|original_module)\.")


@contextmanager
def without_adapter(folder: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Give a folder and arguments with which `from_pretrained` finds the weights, but not the adapter beside them.

    It would apply the adapter, and then hide any missing weights. So the weights are named as the subfolder
    of an empty one, where alone it looks for an adapter.
    """
    if not (folder / ADAPTER_CONFIG).exists():
        yield folder, {}
        return
    with tempfile.TemporaryDirectory() as elsewhere:
        for code in folder.glob("*.py"):
            shutil.copy(code, elsewhere)
        yield Path(elsewhere), {"subfolder": str(folder.absolute()), "adapter_kwargs": {"subfolder": ""}}


def merge_adapter(name: str, model: Any, folder: Path) -> None:
    """Merge in place. The adapter may have been trained with another head than the model has, or with none."""
    if not any((folder / file).exists() for file in ADAPTER_WEIGHTS):
        raise InputError(f"model {name} has an {ADAPTER_CONFIG}, but no {' or '.join(ADAPTER_WEIGHTS)}")
    if is_quantized_or_offloaded(model):
        raise InputError(f"model {name} is an adapter, which cannot be merged into quantized or offloaded weights")
    failure = "has an adapter that cannot be applied"
    # Peft first fills the adapter with random numbers, and warns of keys that are checked here.
    with explained(name, failure), torch.random.fork_rng(devices=[]), warnings.catch_warnings(action="ignore"):
        import peft

        config = peft.PeftConfig.from_pretrained(str(folder))
        if config.is_prompt_learning:
            raise InputError(f"model {name} has an adapter that adds a prompt; only one that changes weights can run")
        weights = peft.load_peft_weights(str(folder), device="cpu")
        _grow_embeddings(model, weights)
        host = _as_trained(model, weights)
        adapted = peft.PeftModel(host, config)
        report = adapted.load_adapter(str(folder), "default", torch_device="cpu")
        parts = tuple(f"{_PEFT_PREFIX}{part}." for part in _body_parts(host, model))
        unused = [key for key in report.unexpected_keys if key.startswith(parts) and not _SPARE_COPY.search(key)]
        if unfit := [*report.missing_keys, *unused]:
            raise InputError(f"model {name} has an adapter that does not fit its base, as at {min(unfit)}")
        untie_if_adapted(model)
        adapted.merge_and_unload()
    vars(model).pop("peft_config", None)


def untie_if_adapted(model: Any) -> None:
    """Give a tied head its own weights if LoRA is on it or on the embeddings, since a merge would change both."""
    ends = [model.get_input_embeddings(), model.get_output_embeddings()]
    table, head = (getattr(each, "base_layer", each) for each in ends)
    if any(hasattr(each, "lora_A") for each in ends) and getattr(head, "weight", None) is table.weight:
        head.weight = torch.nn.Parameter(head.weight.detach().clone())
        model.config.tie_word_embeddings = False


def _as_trained(model: Any, weights: Mapping[str, torch.Tensor]) -> Any:
    """Give the model under the names that the adapter knows: a head puts a prefix before all of them."""
    prefix = model.base_model_prefix
    parts = {key.removeprefix(_PEFT_PREFIX).partition(".")[0] for key in weights}
    of_head = {part for part, _ in model.named_children() if model.base_model is not model}
    if prefix not in parts and not parts <= of_head:
        return model.base_model
    if model.base_model is not model:
        return model
    host: Any = torch.nn.Module()
    host.add_module(prefix, model)
    host.config, host.base_model_prefix = model.config, prefix
    return host


def _body_parts(host: Any, model: Any) -> list[str]:
    """Name the parts below the head. An adapter's other weights belong to a head that this model need not have."""
    return [part for part, _ in host.named_children()] if host is model.base_model else [model.base_model_prefix]


def _grow_embeddings(model: Any, weights: Mapping[str, torch.Tensor]) -> None:
    """Resize the embeddings for an adapter that was trained with added tokens, and brings the larger matrix."""
    matrix = model.get_input_embeddings()
    path = next(path for path, module in model.base_model.named_modules() if module is matrix)
    for key, saved in weights.items():
        if key.endswith((f".{path}.weight", f".{path}.base_layer.weight")) and len(saved) != len(matrix.weight):
            model.resize_token_embeddings(len(saved), mean_resizing=False)


def is_quantized_or_offloaded(model: Any) -> bool:
    is_packed = any(type(module).__module__.startswith("torch.ao.nn.quantized") for module in model.modules())
    is_special = any(weight.is_meta or type(weight) is not torch.nn.Parameter for weight in model.parameters())
    return bool(getattr(model, "is_quantized", False)) or is_packed or is_special

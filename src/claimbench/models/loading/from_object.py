"""Take a model that the user has loaded as it is, with its hooks, adapters, device and precision."""

import hashlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

from claimbench.errors import InputError, NotApplicable
from claimbench.files import same_folder
from claimbench.models.devices import AUTO
from claimbench.models.finding import architecture, language
from claimbench.models.finding.source import Source, read_card, stated_facts
from claimbench.models.inference.loaded_model import LoadedModel
from claimbench.models.loading.networks import untrained_network

_WITH_HEAD = ("MaskedLM", "CausalLM", "LMHeadModel", "ConditionalGeneration")


def unwrapped(model: Any) -> Any:
    """Give the transformers model inside the wrappers of torch.compile, data parallelism and peft.

    peft's adapters stay in its layers, switched on or off as they are.
    """
    for inner in ("_orig_mod", "module"):
        if inner in getattr(model, "_modules", ()) and not isinstance(model, transformers.PreTrainedModel):
            return unwrapped(getattr(model, inner))
    if hasattr(model, "get_base_model"):
        if model.active_peft_config.is_prompt_learning:
            raise InputError("the model has an adapter that adds a prompt; only one that changes weights can run")
        return unwrapped(model.get_base_model())
    if not isinstance(model, transformers.PreTrainedModel):
        raise InputError(f"a model is a name, a folder or a transformers model, not a {type(model).__name__}")
    return model


def name_of(network: Any) -> str:
    return str(network.name_or_path or type(network).__name__)


def take(model: Any, tokenizer: Any) -> LoadedModel:
    network = unwrapped(model)
    if not isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
        raise InputError("a loaded model needs its loaded tokenizer: pass tokenizer=")
    name, no_head = name_of(network), None
    try:
        architecture.head_class(name, network.config)
        if not any(each.__name__.endswith(_WITH_HEAD) for each in type(network).__mro__):
            raise NotApplicable(
                f"{name} has no head that predicts words: it is a {type(network).__name__}. "
                "Load it with AutoModelForMaskedLM or AutoModelForCausalLM"
            )
    except NotApplicable as reason:
        no_head = NotApplicable(str(reason))
    return LoadedModel(name, tokenizer, network, no_head)


def objective_of(network: Any) -> str:
    classes = [type(network).__name__, *(getattr(network.config, "architectures", None) or [])]
    return architecture.objective(network.config, architecture.text_config(network.config), classes)


def device_of(loaded: LoadedModel) -> str:
    return str(loaded.device) if loaded.device.type == "cuda" else loaded.device.type


def dtype_of(loaded: LoadedModel) -> str:
    return str(loaded.stack.dtype).removeprefix("torch.")


def refuse_another_setup(loaded: LoadedModel, device: object, dtype: object) -> None:
    """Raise InputError if the caller states a device or a precision that is not the model's."""
    has_device, has_dtype = device_of(loaded), dtype_of(loaded)
    for what, stated, allowed in (
        ("device", device, [has_device, loaded.device.type, f"{loaded.device.type}:{loaded.device.index or 0}"]),
        ("dtype", dtype, [has_dtype]),
    ):
        if stated is not None and (text := str(stated).removeprefix("torch.")) not in (AUTO, *allowed):
            raise InputError(
                f"{what}={text} is not the {what} of the loaded model {loaded.name}, which is {allowed[0]}. "
                f"A loaded model is measured as it is: leave {what} out, or change the model with its .to()"
            )


def describe(loaded: LoadedModel, depth: int, listed: Mapping[str, Mapping[str, Any]], name: str) -> Source:
    """Describe the model under `name`. It has the facts of the model that it was loaded from, but not its figures."""
    origin = loaded.name
    inherited = [facts for each, facts in listed.items() if each == origin or same_folder(each, origin)]
    stated = [{key: facts[key] for key in facts.keys() - {"stands_for", "notes"}} for facts in inherited]
    stated += [dict(listed[name])] if name in listed and name != origin else []
    facts: dict[str, Any] = {"objective": objective_of(loaded.network)}
    facts["targets"] = architecture.target_count(architecture.text_config(loaded.network.config))
    card = read_card(Path(loaded.network.name_or_path)) if loaded.network.name_or_path else {}
    facts |= stated_facts(card, stated, lambda: language.of_vocabulary(loaded.tokenizer.get_vocab()))
    size, multitask = int(loaded.network.num_parameters()), architecture.is_multitask(loaded.network.config)
    return Source(name, origin, layers=depth, size=size, multitask=multitask, **facts)


def untrained_like(loaded: LoadedModel, depth: int, seed: int) -> LoadedModel:
    """Build a model of the same shape, device and precision from the config, with random weights and no edits."""
    config = loaded.network.config
    if depth != (stated := architecture.depth(architecture.text_config(config))):
        raise NotApplicable(f"{loaded.name} has {depth} layers, and an untrained model from its config has {stated}")
    build = type(loaded.network)._from_config
    if type(config).__module__.startswith("transformers."):  # the class that its folder would get, for the same weights
        build = partial(architecture.headless_class(config).from_config, trust_remote_code=False)
    network = untrained_network(loaded.name, config, build, dtype_of(loaded), device_of(loaded), seed)
    return LoadedModel(loaded.name, loaded.tokenizer, architecture.text_stack(network))


def weights_digest(network: Any) -> str:
    """Digest the plain tensors that the network holds. It tells versions apart in a record, and is no cache key."""
    found = hashlib.sha256()
    for name, tensor in (*network.named_parameters(), *network.named_buffers()):
        found.update(name.encode())
        if type(tensor.data) is torch.Tensor and not (tensor.is_meta or tensor.is_sparse or tensor.is_quantized):
            found.update(tensor.data.flatten().contiguous().cpu().view(torch.uint8).numpy().data)
    return found.hexdigest()

"""Copy a model of the user's in memory, so that training leaves the original alone."""

import copy
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from claimbench.errors import InputError, NotApplicable
from claimbench.models.inference.hooks import call, count_hooks
from claimbench.models.inference.network import Network
from claimbench.models.loading.adapters import is_quantized_or_offloaded, untie_if_adapted
from claimbench.models.quiet import quietly


class _Watching(TorchFunctionMode):
    """Notes whether any operation takes one of a network's parameters."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self._watched, self.saw_one = set(map(id, network.parameters())), False

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.saw_one |= not self._watched.isdisjoint(map(id, tree_leaves((args, kwargs))))
        return function(*args, **kwargs or {})


def require_trainable(loaded: Network) -> Network:
    if is_quantized_or_offloaded(loaded.module):
        raise NotApplicable("quantized or offloaded weights cannot be trained")
    return loaded


def trainable_copy(original: Network, dtype: str) -> Network:
    """Copy the network with its hooks and masks, and its tokenizer. Adapters are merged, and no weight is frozen.

    Raises NotApplicable unless the copy predicts what the original does, from weights of its own.
    """
    original.head()
    network, refusal = require_trainable(original).module, f"{original.name} cannot be copied for fine-tuning"
    # A weight that a hook computes, as pruning does, is no leaf, and deepcopy refuses it.
    computed = (each for module in network.modules() for each in vars(module).values() if isinstance(each, Tensor))
    memo: dict[int, Any] = {id(each): each.detach().clone() for each in computed if not each.is_leaf}
    try:
        copied = Network(original.name, copy.deepcopy(original.tokenizer), copy.deepcopy(network, memo))
        _stop_kernels(copied.module)
        _merge_adapters(copied.module)
        with _Watching(network) as watching:
            theirs = _trial_logits(copied)
    except Exception as error:  # the user's objects may raise anything
        raise NotApplicable(f"{refusal}: {' '.join(str(error).split())[:300]}") from error
    if watching.saw_one:
        raise NotApplicable(f"{refusal}: a hook or a replaced method in the copy still uses the original's weights")
    ours = _trial_logits(original)
    if (ours - theirs).norm() > max(1e-3, 8 * torch.finfo(network.dtype).eps) * ours.norm():
        raise NotApplicable(f"{refusal}: the copy, with any adapter merged, gives other predictions")
    if copied.module.dtype != getattr(torch, dtype):
        copied.module.to(getattr(torch, dtype))
    copied.module.requires_grad_(True)
    return copied


def _stop_kernels(network: Any) -> None:
    """Keep each change of mode from downloading kernels, which are code. Those for inference may lack a gradient."""
    layers = (each for module in network.modules() for each in (module, *getattr(module, "_kernel_funcs", {}).values()))
    if any(vars(layer).get("_kernel_repo") for layer in layers):
        network.reset_kernels()
    network._use_kernels = False


def _merge_adapters(network: Any) -> None:
    """Replace peft's layers by plain ones. Its own merge_and_unload would merge a disabled adapter too."""
    if not vars(network).pop("peft_config", None):
        return
    untie_if_adapted(network)
    network._hf_peft_config_loaded = False
    for path, layer in reversed(list(network.named_modules())):
        if layer._modules.keys() & {"original_module", "token_adapter"}:  # it is trained whole, or some of its rows
            is_off = layer.disable_adapters
            plain = layer.original_module if is_off else layer.unload_and_optionally_merge_module(True, False, None)
            network.set_submodule(path, plain)
        elif "base_layer" in layer._modules and not path.endswith(".token_adapter"):
            if not (layer.disable_adapters or layer.merged):
                layer.merge()
            network.set_submodule(path, layer.get_base_layer())


@torch.no_grad()
def _trial_logits(loaded: Network) -> Tensor:
    torch.manual_seed(0)  # a hook may add noise
    return call(loaded.module, loaded.padded([[len(loaded.tokenizer) // 2] * 4]))[0].logits.float().cpu()


def require_savable(loaded: Network) -> None:
    """Raise InputError if `from_pretrained` would give another model than this one."""
    network = loaded.module
    with quietly(), torch.device("meta"):
        plain = type(network)(copy.deepcopy(network.config))
    if count_hooks(network) or plain.state_dict().keys() != network.state_dict().keys():
        raise InputError(f"{loaded.name} has hooks, masks or changed layers, which a saved model would lose")

"""Make a model ready to train: a copy that leaves the original alone, rows for new tokens, and low-rank adapters."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from claimbench.errors import InputError, NotApplicable
from claimbench.models.finding.architecture import is_masked
from claimbench.models.inference.hooks import call, count_hooks
from claimbench.models.inference.network import Network
from claimbench.models.loading.adapters import is_quantized_or_offloaded, untie_if_adapted
from claimbench.models.quiet import quietly

RANK, ALPHA = 16, 32
# Hugging Face's guide to peft in TRL advises about ten times the rate of full training.
LORA_RATE_FACTOR = 10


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


def add_tokens(loaded: Network, tokens: Sequence[str], seed: int = 0) -> list[int]:
    """Add the tokens, and give their ids. A token that the model already has keeps its rows."""
    tokenizer, network = loaded.tokenizer, loaded.module
    known = len(tokenizer)
    tokenizer.add_tokens(list(tokens), special_tokens=True)
    ids = list(tokenizer.convert_tokens_to_ids(list(tokens)))
    trained = min(known, network.get_input_embeddings().num_embeddings)
    # Many matrices are padded past the vocabulary; resizing to the tokenizer would shrink those.
    if len(tokenizer) > network.get_input_embeddings().num_embeddings:
        torch.manual_seed(seed)
        with quietly():
            network.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    if not is_masked(network.config):
        _draw_like_the_rest(loaded, [token for token in ids if token >= known], trained, seed)
    return ids


@torch.no_grad()
def _draw_like_the_rest(loaded: Network, ids: list[int], trained: int, seed: int) -> None:
    """Draw the rows from a normal distribution with the mean and covariance of the trained ones, in table and head.

    The usual start near zero does not suit a decoder, whose logits may all lie far from zero: the new tokens would
    take all of the probability, or none. Nor do a matrix's spare rows, which were trained never to be predicted.
    The mean alone would make the new tokens all alike.
    """
    noise = torch.randn(len(ids), trained, generator=torch.Generator().manual_seed(seed))
    mix = (noise - noise.mean(1, keepdim=True)) / trained**0.5 + 1 / trained
    table, head = loaded.module.get_input_embeddings(), loaded.module.get_output_embeddings()
    for rows in {table.weight, head.weight, getattr(head, "bias", None)}:  # tied weights are one
        if rows is not None:
            rows[ids] = (mix.to(rows.device) @ rows[:trained].float()).to(rows.dtype)


@contextmanager
def adapters(loaded: Network, tokens: Sequence[int], seed: int) -> Iterator[None]:
    """Freeze all but adapters on the linear layers and the rows of `tokens`, inside the block.

    At the end they are merged into the weights, so that what is measured and saved is a plain model.
    """
    import peft

    network = loaded.module
    table, head = network.get_input_embeddings(), network.get_output_embeddings()
    # peft follows a tie by itself. An untied head has rows of its own, and it is they that predict a token.
    holders = [table] if head.weight is table.weight else [table, head]
    rows = {name: list(tokens) for name, module in network.named_modules() if module in holders and tokens}
    config = peft.LoraConfig(
        r=RANK, lora_alpha=ALPHA, target_modules="all-linear", trainable_token_indices=rows or None
    )
    torch.manual_seed(seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # peft sets it right for GPT-2's transposed layers
        try:
            adapted = peft.get_peft_model(network, config)
        except ValueError as error:
            raise NotApplicable(
                f"peft cannot put LoRA on {loaded.name}: {' '.join(str(error).split())[:300]}"
            ) from error
    yield
    adapted.merge_and_unload().eval()

"""Run a network and its tokenizer, and leave both exactly as they were.

A forward pass changes more than it seems to. transformers leaves hooks on the layers, BigBird swaps its attention
modules on a short text, pruning recomputes a weight, and a tokenizer drops its padding and truncation.
"""

import operator
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from claimbench.models.finding.tokenizer_files import stop_sampling


@contextmanager
def preserved(network: torch.nn.Module, tokenizer: Any = None) -> Iterator[None]:
    """Put the network in evaluation mode, and afterwards restore its modules, its configs and the tokenizer."""
    modules = list(network.modules())
    with ExitStack() as stack:
        stack.enter_context(_attributes_kept([*modules, *_configs(modules), *filter(None, [tokenizer])]))
        if backend := getattr(tokenizer, "backend_tokenizer", None):
            stack.callback(_restore_backend, backend, backend.truncation, backend.padding)
            stack.callback(setattr, backend, "encode_special_tokens", backend.encode_special_tokens)
        for module in modules:
            if "layers_are_rescaled" in vars(module):
                stack.callback(_restore_scale, module, bool(module.layers_are_rescaled))
            if plain := vars(module).get("_original_forward"):  # a Trainer's mixed precision is not the model's own
                module.forward = plain
        for owner, setting, value in stop_sampling(tokenizer):
            stack.callback(setattr, owner, setting, value)
        name_outputs(modules)
        stack.enter_context(torch.compiler.set_stance("force_eager"))  # compiled code would pass a new hook by
        if any(module.training for module in modules):
            network.eval()
        yield


def name_outputs(modules: Iterable[torch.nn.Module]) -> None:
    """Switch off `return_dict=False`, with which many of transformers' own heads fail."""
    for config in _configs(modules):
        if getattr(config, "return_dict", None) is False:
            config.return_dict = True


def _configs(modules: Iterable[torch.nn.Module]) -> Iterable[Any]:
    return {id(config): config for each in modules if hasattr(config := vars(each).get("config"), "__dict__")}.values()


@contextmanager
def _attributes_kept(owners: Sequence[Any]) -> Iterator[None]:
    """Restore the objects' attributes, and the content of those that are dicts, such as hooks and children.

    Each dict is restored in place, since a hook's handle refers to the dict that holds it.
    """
    tables = [vars(each) for each in owners]
    # Parameters are left to the libraries that move them about, for offloading or sharding.
    tables += [each for own in tables for name, each in own.items() if isinstance(each, dict) and name != "_parameters"]
    # Most are empty tables of hooks. Copying those thousands would take a tenth of a short text's pass.
    empty, filled = [each for each in tables if not each], [(each, dict(each)) for each in tables if each]
    try:
        yield
    finally:
        for table in filter(None, empty):
            table.clear()
        for table, content in filled:
            if list(table) != list(content) or not all(map(operator.is_, table.values(), content.values())):
                table.clear()
                table.update(content)


def _restore_backend(backend: Any, truncation: Any, padding: Any) -> None:
    backend.enable_truncation(**truncation) if truncation else backend.no_truncation()
    backend.enable_padding(**padding) if padding else backend.no_padding()


def _restore_scale(module: Any, was_rescaled: bool) -> None:
    """Undo what RWKV does to its own weights, in place, when it changes to evaluation mode."""
    module.training = not was_rescaled
    module._rescale_layers()

"""Run a network and its tokenizer, and leave both exactly as they were.

A forward pass changes more than it seems to. transformers leaves hooks on the layers, BigBird swaps its attention
modules on a short text, pruning recomputes a weight, and a tokenizer drops its padding and truncation.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from claimbench.models.finding.tokenizer_files import stop_sampling


@contextmanager
def preserved(network: torch.nn.Module, tokenizer: Any = None) -> Iterator[None]:
    """Put the network in evaluation mode, and afterwards restore its modules, its configs and the tokenizer."""
    modules = list(network.modules())
    configs = {id(config): config for each in modules if hasattr(config := vars(each).get("config"), "__dict__")}
    with ExitStack() as stack:
        for owner in (*modules, *configs.values(), *filter(None, [tokenizer])):
            stack.callback(_restore, owner, *_attributes(owner))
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
        name_outputs(network)
        stack.enter_context(torch.compiler.set_stance("force_eager"))  # compiled code would pass a new hook by
        network.eval()
        yield


def name_outputs(network: torch.nn.Module) -> None:
    """Switch off `return_dict=False`, with which many of transformers' own heads fail."""
    for module in network.modules():
        config: Any = vars(module).get("config")
        if getattr(config, "return_dict", None) is False:
            config.return_dict = True


def _attributes(owner: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Copy an object's attributes, and the content of those that are dicts, such as a module's hooks and children."""
    attributes = dict(vars(owner))
    # Parameters are left to the libraries that move them about, for offloading or sharding.
    held = {name: dict(each) for name, each in attributes.items() if isinstance(each, dict) and name != "_parameters"}
    return attributes, held


def _restore(owner: Any, attributes: dict[str, Any], held: dict[str, Any]) -> None:
    for name in vars(owner).keys() - attributes.keys():
        del vars(owner)[name]
    vars(owner).update(attributes)
    for name, content in held.items():  # in place, since a hook's handle refers to the dict that holds it
        if list(map(id, attributes[name].values())) != list(map(id, content.values())):
            attributes[name].clear()
            attributes[name].update(content)


def _restore_backend(backend: Any, truncation: Any, padding: Any) -> None:
    backend.enable_truncation(**truncation) if truncation else backend.no_truncation()
    backend.enable_padding(**padding) if padding else backend.no_padding()


def _restore_scale(module: Any, was_rescaled: bool) -> None:
    """Undo what RWKV does to its own weights, in place, when it changes to evaluation mode."""
    module.training = not was_rescaled
    module._rescale_layers()

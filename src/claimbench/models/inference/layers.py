"""Find a network's layers and their parts by a trial pass, since families name and nest their modules differently."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from claimbench.errors import InputError
from claimbench.models.finding.architecture import depth
from claimbench.models.inference.hooks import Hook, Inputs, call, count_hooks, first_tensor
from claimbench.models.site import Site

# Within a block: the attention's output projection, and the module that gives the MLP's output.
_PARTS = (
    ("attn.c_proj", "mlp"),  # GPT-2
    ("attention.dense", "mlp"),  # GPT-NeoX
    ("self_attn.o_proj", "mlp"),  # Llama
    ("attention.output.dense", "output.dense"),  # BERT
    ("attention.attn.o", "output.dense"),  # MPNet
    ("attention.out_lin", "ffn"),  # DistilBERT
    ("attn.Wo", "mlp"),  # ModernBERT
)


@dataclass(frozen=True)
class Layers:
    """Where each layer's state is. Layer 0 is the embedding output, whatever the network's `hidden_states` holds."""

    name: str
    config: Any
    width: int
    read: list[Hook]
    edit: list[Hook | None]  # None where no module that runs only once has the state
    blocks: Sequence[torch.nn.Module]
    block_results: int  # the length of the tuple that a block gives, or 0 for a bare tensor
    parts: list[tuple[torch.nn.Module, torch.nn.Module]]  # for each block, as in _PARTS; none in another family
    head_width: int

    def number(self, layer: int) -> int:
        """Give a layer's number from 0, or raise InputError. Negative layers count from the top."""
        if not -len(self.read) <= layer < len(self.read):
            raise InputError(f"there is no layer {layer}: {self.name} has layers 0 to {len(self.read) - 1}")
        return layer % len(self.read)

    def hook(self, site: Site, to_edit: bool = False) -> Hook:
        layer = self.number(site.layer)
        if site.part == "output":
            if (found := (self.edit if to_edit else self.read)[layer]) is None:
                raise InputError(f"layer {layer} of {self.name} cannot be edited: no module of its own gives it")
            return found
        if not self.parts:
            raise InputError(
                f"the parts of a layer cannot be reached in {self.name}, whose family is {self.config.model_type}: "
                "only in the GPT-2, GPT-NeoX, Llama-like and BERT-like families"
            )
        if not layer:
            raise InputError(f"layer 0 is the embedding output, and has no {site.part}: the first block is layer 1")
        (projection, mlp), heads = self.parts[layer - 1], self.config.num_attention_heads
        if site.head is None:
            return Hook(mlp if site.part == "mlp" else projection)
        if not 0 <= site.head < heads:
            raise InputError(f"there is no head {site.head}: {self.name} has heads 0 to {heads - 1}")
        return Hook(projection, True, (site.head * self.head_width, (site.head + 1) * self.head_width))


def find_layers(name: str, stack: Any, inputs: Inputs) -> Layers:
    """Compare the `hidden_states` of the module that reads the sentence with all that passes its modules."""
    passing: list[tuple[Hook, Tensor]] = []
    results: dict[torch.nn.Module, int] = {}

    def note(module: torch.nn.Module, args: Any, named: dict[str, Any], output: Any) -> None:
        results[module] = len(output) if type(output) in (tuple, list) else 0
        for is_input, each in ((True, args or named.get("hidden_states")), (False, output)):
            if isinstance(each, Tensor | tuple | list) and isinstance(state := first_tensor(each), Tensor):
                passing.append((Hook(module, is_input), state.cpu()))

    with ExitStack() as hooks:
        for module in stack.modules():
            hooks.enter_context(module.register_forward_hook(note, with_kwargs=True))
        output, _ = call(stack, inputs, output_hidden_states=True)
    calls = Counter(hook for hook, _ in passing)
    once = {hook: state for hook, state in passing if calls[hook] == 1}
    listed = [state.cpu() if isinstance(state, Tensor) else state for state in output.hidden_states or ()]
    config = stack.config.get_text_config()
    blocks, states = _states(name, stack, depth(config), listed, once, inputs["input_ids"].shape)

    def hook_of(layer: int, state: Tensor) -> Hook | None:
        """Prefer the layer's own block, then the block that takes the state, then the outermost module."""
        own = [Hook(blocks[layer - 1])] if blocks and layer else []
        taking = [Hook(block, True) for block in blocks[layer : layer + 1]]
        outputs = (hook for hook in reversed(once) if not hook.is_input)
        return next((hook for hook in (*own, *taking, *outputs) if _same(state, once.get(hook))), None)

    edit = [hook_of(layer, state) for layer, state in enumerate(states)]
    read = [hook or Hook(stack, listed=("hidden_states", layer, len(states))) for layer, hook in enumerate(edit)]
    final = getattr(output, "last_hidden_state", None)
    if _same(states[-1], final) or (count_hooks(stack) and getattr(final, "shape", None) == states[-1].shape):
        read[-1] = Hook(stack)  # what the head reads, after any hook of the user's on the way there
    parts, head_width = _parts(blocks, once, states[0].shape, getattr(config, "num_attention_heads", 0))
    block_results = results.get(blocks[0], 0) if blocks else 0
    return Layers(name, config, states[0].shape[-1], read, edit, blocks, block_results, parts, head_width)


def _states(
    name: str, stack: Any, layers: int, states: list[Any], once: dict[Hook, Tensor], shape: torch.Size
) -> tuple[list[torch.nn.Module], list[Tensor]]:
    """Give the blocks, if the layers are such, and each layer's true state."""
    lists = [list(each) for each in stack.modules() if isinstance(each, torch.nn.ModuleList)]
    if all(len(each) != layers for each in lists) and any(len(each) == len(states) - 1 for each in lists):
        layers = len(states) - 1  # layers were dropped or added
    blocks = next((each for each in lists if len(each) == layers), [])
    first_input, *outputs = map(once.get, [Hook(blocks[0], True), *map(Hook, blocks)]) if blocks else [None]
    if states and outputs and all(each is not None for each in outputs):
        is_wrapped = not all(type(block).__module__.startswith("transformers.") for block in blocks)
        if (is_wrapped or count_hooks(stack)) and "hidden_states" in stack.can_record_outputs:
            states = [first_input, *outputs[:-1], states[-1]]  # the list may be from before the user's code
        if _same(states[0], outputs[0]) and not _same(states[0], first_input):
            states = [first_input, *states[:-2], states[-1]]  # Mamba and RWKV list the last block twice instead
        if getattr(states[-1], "shape", None) != getattr(states[0], "shape", None):
            states = [*states[:-1], outputs[-1]]  # opt-350m projects it
    if not states or any(not isinstance(state, Tensor) or state.shape[:-1] != shape for state in states):
        raise InputError(f"model {name} does not keep one vector for each token in every layer")
    if len(states) != layers + 1:
        raise InputError(f"model {name} has {layers} layers, but gives {len(states)} states and not {layers + 1}")
    if len({state.shape for state in states}) > 1:
        raise InputError(f"the layers of model {name} differ in width")
    return blocks, states


def _parts(
    blocks: Sequence[Any], once: dict[Hook, Tensor], shape: torch.Size, heads: int
) -> tuple[list[tuple[Any, Any]], int]:
    """Give each block's parts and a head's width, if every part runs once and writes to the residual stream."""
    for paths in _PARTS:
        with suppress(AttributeError, KeyError):
            parts = [(block.get_submodule(paths[0]), block.get_submodule(paths[1])) for block in blocks]
            widths = {once[Hook(projection, True)].shape[-1] for projection, _ in parts}
            # ConvBERT gives half of the projection's input to a convolution, and has fewer heads than it states.
            counts = {getattr(each, "num_attention_heads", heads) for block in blocks for each in block.modules()}
            shapes = {once[Hook(part)].shape for both in parts for part in both}
            if shapes == {shape} and counts == {heads} and len(widths) == 1:
                return parts, widths.pop() // heads
    return [], 0


def _same(state: Any, other: Any) -> bool:
    return isinstance(state, Tensor) and isinstance(other, Tensor) and torch.equal(state, other.cpu())

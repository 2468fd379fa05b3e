"""A network's state after each layer, with the embedding output as layer 0, whatever its `hidden_states` holds."""

import inspect
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor

from claimbench.errors import InputError
from claimbench.models.finding.architecture import depth, text_stack

Inputs = Mapping[str, Tensor]


class _Pass(NamedTuple):
    reported: list[Tensor]  # the network's own `hidden_states`
    final: Tensor | None  # what the head reads
    first_input: Tensor | None  # of the blocks
    outputs: list[Tensor]  # of the blocks


class _StackDone(Exception):
    """Ends a pass before it reaches the head or the decoder."""


@dataclass(frozen=True)
class LayerStates:
    """A function from a batch to the state after each layer. Each state is (sentences, tokens, width)."""

    stack: Any  # the module that reads the sentence
    entry: Any  # the module to call: the stack, or one around it on which the user has put a hook
    blocks: torch.nn.ModuleList | None = None
    lacks_embeddings: bool = False  # as in Mamba and RWKV, which list the last block before and after its norm
    last_is_projected: bool = False  # as in opt-350m
    is_edited: bool = False  # `hidden_states` may show a layer as it was before the user's hook or wrapper
    can_stop_early: bool = False  # every state but the last is a block's own input or output

    def __call__(self, inputs: Inputs, top: int | None = None) -> list[Tensor]:
        """Give the states from layer 0 to at least `top`. Where it can, the pass ends there."""
        if self.can_stop_early and top is not None and top < len(self.blocks or ()):
            found = self._run(inputs, max(top, 1))
            return cast("list[Tensor]", [found.first_input, *found.outputs])
        return self._states(self._run(inputs))

    def _states(self, found: _Pass) -> list[Any]:
        states: list[Any] = list(found.reported)
        if self.is_edited and "hidden_states" in self.stack.can_record_outputs and found.outputs:
            states = [found.first_input, *found.outputs[:-1], states[-1]]
        if self.lacks_embeddings:
            states = [found.first_input, *states[:-2], states[-1]]
        if self.last_is_projected:
            states[-1] = found.outputs[-1]
        elif self.is_edited and found.final is not None and found.final.shape == states[-1].shape:
            states[-1] = found.final
        return states

    def _run(self, inputs: Inputs, last_block: int | None = None) -> _Pass:
        block_inputs, outputs, results = [], [], []

        def at_block(_block: Any, args: tuple[Any, ...], options: dict[str, Any], output: Any) -> None:
            block_inputs.append(args[0] if args else options.get("hidden_states"))
            outputs.append(output if isinstance(output, Tensor) else output[0])
            if len(outputs) == last_block:
                raise _StackDone

        def at_stack(_stack: Any, _args: Any, output: Any) -> None:
            results.append(output)
            raise _StackDone

        options = {"output_hidden_states": True, "return_dict": True}
        if "use_cache" in inspect.signature(self.stack.forward).parameters:
            options["use_cache"] = False
        with ExitStack() as hooks, suppress(_StackDone):
            for block in self.blocks or ():
                hooks.enter_context(block.register_forward_hook(at_block, with_kwargs=True))
            if self.entry is not self.stack:
                hooks.enter_context(self.stack.register_forward_hook(at_stack))
            results.append(self.entry(**inputs, **options))
        reported = list(results[0].hidden_states or ()) if results else []
        final = getattr(results[0], "last_hidden_state", None) if results else None
        return _Pass(reported, final, next(iter(block_inputs), None), outputs)

    @classmethod
    def of(cls, name: str, network: Any, inputs: Inputs) -> "LayerStates":
        """Find out how to read a network, by comparing its `hidden_states` with what passes its blocks on `inputs`."""
        stack = text_stack(network)
        around = (each for each in network.modules() if each._forward_pre_hooks and stack in each.modules())
        reader, layers = cls(stack, next(around, stack)), depth(stack.config.get_text_config())
        lists = [each for each in stack.modules() if isinstance(each, torch.nn.ModuleList)]
        if all(len(each) != layers for each in lists):  # layers were dropped or added, or they are one, as in ALBERT
            count = len(reader(inputs)) - 1
            layers = count if any(len(each) == count for each in lists) else layers
        blocks = next((each for each in lists if len(each) == layers), None)
        is_edited = (
            _has_users_hook(stack) or any(map(_is_users, blocks or ())) or any(map(_has_users_hook, blocks or ()))
        )
        reader = replace(reader, blocks=blocks, is_edited=is_edited)
        found = reader._run(inputs)
        states = reader._states(found) if found.reported else []
        if not states or any(not isinstance(s, Tensor) or s.shape[:-1] != inputs["input_ids"].shape for s in states):
            raise InputError(f"model {name} does not keep one vector for each token in every layer")
        if len(states) != layers + 1:
            raise InputError(f"model {name} has {layers} layers, but gives {len(states)} states and not {layers + 1}")
        if found.outputs:
            shifted = _same(states[0], found.outputs[0]) and not _same(states[0], found.first_input)
            reader = replace(reader, lacks_embeddings=shifted, last_is_projected=states[-1].shape != states[0].shape)
        states, passing = reader._states(found), [found.first_input, *found.outputs]
        if len({state.shape for state in states}) > 1:
            raise InputError(f"the layers of model {name} differ in width")
        return replace(reader, can_stop_early=len(passing) == len(states) and all(map(_same, states[:-1], passing)))


def is_transformers_hook(hook: Any) -> bool:
    """Whether it is one of the hooks by which transformers collects `hidden_states`."""
    return str(getattr(hook, "__module__", "")).startswith("transformers.")


def _has_users_hook(module: torch.nn.Module) -> bool:
    return not all(map(is_transformers_hook, module._forward_hooks.values()))


def _is_users(module: torch.nn.Module) -> bool:
    return not type(module).__module__.startswith("transformers.")


def _same(state: Tensor, other: Tensor | None) -> bool:
    return isinstance(other, Tensor) and state.shape == other.shape and bool((state == other.to(state.device)).all())

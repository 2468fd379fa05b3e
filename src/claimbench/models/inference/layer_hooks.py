"""Change one layer's output inside a network, so that the layers above read the changed one."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from claimbench.errors import InputError
from claimbench.models.inference.behaviour import input_device
from claimbench.models.inference.layer_states import LayerStates, is_transformers_hook
from claimbench.models.inference.preserving import preserved

Edit = Callable[[Tensor], Tensor]  # of (sentences, tokens, width)
_TRIAL = (5, 9, 7, 11, 6)  # any tokens will do


@dataclass(frozen=True)
class LayerHook:
    """Where a hook must go to catch a layer's state: on a module's output, or on its input."""

    module: torch.nn.Module
    is_input: bool
    below: tuple[torch.nn.Module, ...] = ()  # for a block's output: the blocks up to and with it

    @contextmanager
    def editing(self, edit: Edit) -> Iterator[None]:
        """Inside the block, `edit` changes the state, after any hooks that are already there."""

        def checked(state: Tensor) -> Tensor:
            if not isinstance(changed := edit(state), Tensor) or changed.shape != state.shape:
                gave = tuple(changed.shape) if isinstance(changed, Tensor) else type(changed).__name__
                raise InputError(f"an edit must return a tensor of the shape it gets, {tuple(state.shape)}, not {gave}")
            return changed.to(state)

        def edited(given: Any) -> Any:
            return checked(given) if isinstance(given, Tensor) else type(given)([checked(given[0]), *given[1:]])

        if self.is_input:
            with self.module.register_forward_pre_hook(lambda _, given: edited(given)):
                yield
            return
        hooks: Any = self.module._forward_hooks
        order = list(hooks)
        try:
            with self.module.register_forward_hook(lambda _, __, output: edited(output)):
                for key in [key for key in order if is_transformers_hook(hooks[key])]:
                    hooks.move_to_end(key)  # so that `hidden_states` shows the change too
                yield
        finally:
            for key in reversed([key for key in order if key in hooks]):
                hooks.move_to_end(key, last=False)


@torch.no_grad()
def find_hooks(reader: LayerStates) -> list[LayerHook | None]:
    """Give each layer's hook, or None where no module that runs only once has that layer's state.

    They are found by a trial pass, since families name and nest their modules differently.
    """
    ids = torch.tensor([_TRIAL], device=input_device(reader.stack))
    passing: list[tuple[LayerHook, Tensor]] = []

    def note(module: torch.nn.Module, given: Any, output: Any) -> None:
        for is_input, each in ((True, given), (False, output)):
            first = each[0] if type(each) in (tuple, list) and each else each
            if isinstance(first, Tensor):
                passing.append((LayerHook(module, is_input), first.cpu()))

    with ExitStack() as hooks:
        for module in reader.stack.modules():
            hooks.enter_context(module.register_forward_hook(note))
        states = reader({"input_ids": ids, "attention_mask": torch.ones_like(ids)})
    calls = Counter(hook for hook, _ in passing)
    lists = (list(each) for each in reader.stack.modules() if isinstance(each, torch.nn.ModuleList))
    blocks = {block: tuple(each[: at + 1]) for each in lists for at, block in enumerate(each)}

    def hook_of(layer: int, state: Tensor) -> LayerHook | None:
        """Prefer the layer's own block, then a whole block that takes the state, then the outermost module."""
        same = [hook for hook, seen in passing if calls[hook] == 1 and torch.equal(seen, state)]
        outputs = [hook for hook in same if not hook.is_input]
        own = [hook for hook in outputs if len(blocks.get(hook.module, ())) == layer > 0]
        inputs = [hook for hook in same if hook.is_input and len(blocks.get(hook.module, ())) == layer + 1]
        return next(reversed([replace(hook, below=blocks[hook.module]) for hook in own] or inputs or outputs), None)

    return [hook_of(layer, state.cpu()) for layer, state in enumerate(states)]


def choose_hook(name: str, hooks: list[LayerHook | None], layer: int) -> LayerHook:
    """Give one layer's hook, or raise InputError. Negative layers count from the top."""
    if not -len(hooks) <= layer < len(hooks):
        raise InputError(f"there is no layer {layer}: {name} has layers 0 to {len(hooks) - 1}")
    if (found := hooks[layer]) is None:
        raise InputError(f"layer {layer} of {name} cannot be edited: no module of its own gives it")
    return found


def hook_in(name: str, network: Any, layer: int) -> LayerHook:
    """Give the hook for one layer of a transformers model, which is left as it was."""
    ids = torch.tensor([_TRIAL], device=input_device(network))
    with preserved(network), torch.no_grad():
        reader = LayerStates.of(name, network, {"input_ids": ids, "attention_mask": torch.ones_like(ids)})
        return choose_hook(name, find_hooks(reader), layer)

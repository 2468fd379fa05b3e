"""Change one layer's output inside a network, so that the layers above read the changed one."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from claimbench.encoders.in_memory import evaluating, name_of, unwrapped
from claimbench.encoders.layer_states import LayerStates
from claimbench.encoders.loading import text_stack
from claimbench.encoders.networks import input_device
from claimbench.errors import InputError

Edit = Callable[[Tensor], Tensor]  # of (sentences, pieces, width)
_TRIAL = (5, 9, 7, 11, 6)  # any pieces will do


@dataclass(frozen=True)
class Tap:
    """The place where a layer's state passes: out of a module, or into one."""

    module: torch.nn.Module
    is_input: bool
    below: tuple[torch.nn.Module, ...] = ()  # for a block's output: the blocks up to and with it

    @contextmanager
    def editing(self, edit: Edit) -> Iterator[None]:
        def edited(given: Any) -> Any:
            return edit(given) if isinstance(given, Tensor) else type(given)([edit(given[0]), *given[1:]])

        # First among the hooks, so that `hidden_states` shows the change too.
        if self.is_input:
            hook = self.module.register_forward_pre_hook(lambda _, given: edited(given), prepend=True)
        else:
            hook = self.module.register_forward_hook(lambda _, __, output: edited(output), prepend=True)
        with hook:
            yield


@torch.no_grad()
def taps(model: Any) -> list[Tap | None]:
    """For each layer as claimbench numbers them; None where no module that runs only once has that state.

    They are found by a trial pass, since families name and nest their modules differently.
    """
    model = unwrapped(model)
    stack = text_stack(model.base_model)
    ids = torch.tensor([_TRIAL], device=input_device(stack))
    inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    passing: list[tuple[Tap, Tensor]] = []

    def note(module: torch.nn.Module, given: Any, output: Any) -> None:
        for is_input, each in ((True, given), (False, output)):
            first = each[0] if type(each) in (tuple, list) and each else each
            if isinstance(first, Tensor):
                passing.append((Tap(module, is_input), first.cpu()))

    with evaluating(model), ExitStack() as hooks:
        reader = LayerStates.of(name_of(model), stack, inputs)
        for module in stack.modules():
            hooks.enter_context(module.register_forward_hook(note))
        states = reader(inputs)
    calls = Counter(tap for tap, _ in passing)
    lists = (list(each) for each in stack.modules() if isinstance(each, torch.nn.ModuleList))
    blocks = {block: tuple(each[: at + 1]) for each in lists for at, block in enumerate(each)}

    def tap_of(state: Tensor) -> Tap | None:
        """The outermost module that gives it ends last. One that takes it counts only if it is a whole block."""
        same = [
            tap for tap, seen in passing if calls[tap] == 1 and seen.shape == state.shape and torch.equal(seen, state)
        ]
        inputs = [tap for tap in same if tap.is_input and tap.module in blocks]
        outputs = [tap for tap in same if not tap.is_input]
        of_blocks = [replace(tap, below=blocks[tap.module]) for tap in outputs if tap.module in blocks]
        return next(reversed(of_blocks or inputs or outputs), None)

    return [tap_of(state.cpu()) for state in states]


def tap(model: Any, layer: int) -> Tap:
    """Negative layers count from the top."""
    every = taps(model)
    if not -len(every) <= layer < len(every):
        raise InputError(f"there is no layer {layer}: {name_of(model)} has layers 0 to {len(every) - 1}")
    if (found := every[layer]) is None:
        raise InputError(f"layer {layer} of {name_of(model)} cannot be edited: no module of its own gives it")
    return found

"""Read or change a state inside a network, and make one pass with such hooks."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from claimbench.errors import InputError

Edit = Callable[[Tensor], Tensor]  # of (sentences, tokens, width)
Inputs = Mapping[str, Tensor]
_LIBRARIES = ("transformers.", "torch.nn.", "kernels.", "accelerate.", "peft.", "claimbench.")


def first_tensor(given: Any) -> Any:
    """Give the state in a module's arguments or results."""
    return given if isinstance(given, Tensor) or not given else given[0]


@dataclass(frozen=True)
class Hook:
    """Where a state can be caught: in a module's output, or in its input."""

    module: torch.nn.Module
    is_input: bool = False
    columns: tuple[int, int] | None = None  # of one head
    # Where no module has a state of its own, a model may list it: the list's name, the index, and the list's length.
    listed: tuple[str, int, int] | None = None

    def reading(self, keep: Callable[[Any], None]) -> Any:
        """Give the context in which `keep` gets the state, as the hooks that are already there have left it."""

        def read(given: Any) -> None:
            if self.listed:
                name, index, length = self.listed
                keep(every[index] if len(every := getattr(given, name, None) or ()) == length else None)
            else:
                keep(first_tensor(given)[..., slice(*self.columns or [None])].clone())

        def read_input(_module: Any, args: Any, named: dict[str, Any]) -> None:
            read(args or named["hidden_states"])

        if self.is_input:
            return self.module.register_forward_pre_hook(read_input, with_kwargs=True)
        return self.module.register_forward_hook(lambda _, __, output: read(output))

    @contextmanager
    def editing(self, edit: Edit) -> Iterator[None]:
        """Inside the block, `edit` changes the state, after any hooks that are already there."""

        def edited(given: Any) -> Any:
            whole = first_tensor(given)
            state = whole[..., slice(*self.columns)] if self.columns else whole
            if not isinstance(changed := edit(state), Tensor) or changed.shape != state.shape:
                gave = tuple(changed.shape) if isinstance(changed, Tensor) else type(changed).__name__
                raise InputError(f"an edit must return a tensor of the shape it gets, {tuple(state.shape)}, not {gave}")
            changed = whole.slice_scatter(changed.to(state), -1, *self.columns) if self.columns else changed.to(state)
            return changed if isinstance(given, Tensor) else type(given)([changed, *given[1:]])

        def edited_input(_module: Any, args: Any, named: dict[str, Any]) -> Any:
            return (edited(args), named) if args else (args, named | {"hidden_states": edited(named["hidden_states"])})

        if self.is_input:
            with self.module.register_forward_pre_hook(edited_input, with_kwargs=True):
                yield
            return
        hooks: Any = self.module._forward_hooks
        order = list(hooks)
        try:
            with self.module.register_forward_hook(lambda _, __, output: edited(output)):
                for key in [key for key in order if _is_transformers_hook(hooks[key])]:
                    hooks.move_to_end(key)  # so that the network's own `hidden_states` shows the change too
                yield
        finally:
            for key in reversed([key for key in order if key in hooks]):
                hooks.move_to_end(key, last=False)


class _AllCaught(Exception):
    """Ends a pass that has nothing more to give."""


def call(
    module: Any, inputs: Inputs, hooks: Sequence[Hook] = (), to_end: bool = False, **options: Any
) -> tuple[Any, list[Any]]:
    """Call a network, which nothing else does. Give its output, and what each hook caught.

    Unless the pass runs `to_end`, it stops at the last hook and has no output.
    """
    caught: dict[int, Any] = {}

    def keep(number: int, state: Any) -> None:
        caught[number] = state
        if len(caught) == len(hooks) and not to_end:
            raise _AllCaught

    options |= {f"output_{hook.listed[0]}": True for hook in hooks if hook.listed}
    if "use_cache" in inspect.signature(module.forward).parameters:
        options["use_cache"] = False
    output = None
    with ExitStack() as stack, suppress(_AllCaught):
        for number, hook in enumerate(hooks):
            stack.enter_context(hook.reading(partial(keep, number)))
        output = module(**inputs, **options)
    return output, [caught.get(number) for number in range(len(hooks))]


@contextmanager
def skip_blocks(blocks: Sequence[torch.nn.Module], output: Any) -> Iterator[None]:
    """Make the blocks give this output and compute nothing."""
    replaced = [vars(block).get("forward") for block in blocks]
    try:
        for block in blocks:
            vars(block)["forward"] = lambda *_, **__: output
        yield
    finally:
        for block, earlier in zip(blocks, replaced, strict=True):
            vars(block).pop("forward", None)
            vars(block).update({"forward": earlier} if earlier else {})


def count_hooks(network: torch.nn.Module) -> int:
    """Count the hooks that take part in a pass, other than those by which transformers collects `hidden_states`."""
    return sum(not _is_transformers_hook(hook) for hook in _hooks(network.modules()))


def has_own_code(network: torch.nn.Module) -> bool:
    """Whether a module, a replaced method or a hook is the user's, and not a library's or ours."""
    modules = list(network.modules())
    code: list[Any] = [*set(map(type, modules)), *_hooks(modules)]
    for attributes in map(vars, modules):
        # Under a device map, accelerate keeps the method that it wraps, and the hook that moves the inputs.
        code += [attributes[name] for name in ("forward", "_old_forward", "_hf_hook") if name in attributes]
    code += [inner for each in code for inner in getattr(each, "hooks", ())]
    return not all(_home(each).startswith(_LIBRARIES) for each in code)


def _home(code: Any) -> str:
    """Name the Python module that holds the code. A wrapper's `__module__` may be that of what it wraps."""
    code = code.func if isinstance(code, partial) else code
    return str(code.__globals__.get("__name__") if hasattr(code, "__globals__") else getattr(code, "__module__", ""))


def _hooks(modules: Iterable[torch.nn.Module]) -> list[Any]:
    everywhere = torch.nn.modules.module
    tables = [everywhere._global_forward_hooks, everywhere._global_forward_pre_hooks]
    tables += [table for each in modules for table in (each._forward_hooks, each._forward_pre_hooks) if table]
    return [hook for table in tables for hook in table.values()]


def _is_transformers_hook(hook: Any) -> bool:
    return str(getattr(hook, "__module__", "")).startswith("transformers.")

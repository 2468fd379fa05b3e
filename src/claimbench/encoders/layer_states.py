"""A network's state after each layer, with the embedding output as layer 0, whatever its `hidden_states` holds."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from claimbench.encoders.architecture import depth
from claimbench.errors import InputError


@dataclass(frozen=True)
class LayerStates:
    network: Any
    blocks: torch.nn.ModuleList | None = None  # given if `hidden_states` needs one of these two repairs
    lacks_embeddings: bool = False  # as in Mamba and RWKV, which list the last block before and after its norm
    last_is_projected: bool = False  # as in opt-350m

    def __call__(self, inputs: Mapping[str, Tensor]) -> list[Tensor]:
        """Each is (sentences, pieces, width)."""
        states, seen = _watched(self.network, self.blocks, inputs)
        if self.lacks_embeddings:
            states = [seen["first input"], *states[:-2], states[-1]]
        if self.last_is_projected:
            states[-1] = seen["last output"]
        return states

    @classmethod
    def of(cls, name: str, network: Any, inputs: Mapping[str, Tensor]) -> "LayerStates":
        """Compares `hidden_states` with what enters and leaves the blocks, on these inputs."""
        layers = depth(network.config.get_text_config())
        lists = (each for each in network.modules() if isinstance(each, torch.nn.ModuleList) and len(each) == layers)
        blocks = next(lists, None)  # ALBERT has none: its layers are one block
        states, seen = _watched(network, blocks, inputs)
        if not states or any(not isinstance(s, Tensor) or s.shape[:-1] != inputs["input_ids"].shape for s in states):
            raise InputError(f"model {name} does not keep one vector for each piece in every layer")
        if len(states) != layers + 1:
            raise InputError(f"model {name} has {layers} layers, but gives {len(states)} states and not {layers + 1}")
        shifted = _same(states[0], seen.get("first output")) and not _same(states[0], seen.get("first input"))
        projected = states[-1].shape != states[0].shape and "last output" in seen
        found = cls(network, blocks, shifted, projected) if shifted or projected else cls(network)
        if len({state.shape for state in (found(inputs) if found.blocks else states)}) > 1:
            raise InputError(f"the layers of model {name} differ in width")
        return found


def _watched(
    network: Any, blocks: torch.nn.ModuleList | None, inputs: Mapping[str, Tensor]
) -> tuple[list[Tensor], dict[str, Tensor]]:
    seen: dict[str, Any] = {}

    def at_first(_block: Any, args: tuple[Any, ...], options: dict[str, Any], output: Any) -> None:
        seen.update({"first input": args[0] if args else options.get("hidden_states"), "first output": _main(output)})

    def at_last(_block: Any, _args: Any, output: Any) -> None:
        seen["last output"] = _main(output)

    with ExitStack() as hooks:
        if blocks:
            hooks.enter_context(blocks[0].register_forward_hook(at_first, with_kwargs=True))
            hooks.enter_context(blocks[-1].register_forward_hook(at_last))
        return list(network(**inputs, output_hidden_states=True, return_dict=True).hidden_states or ()), seen


def _main(output: Any) -> Any:
    return output if isinstance(output, Tensor) else output[0]


def _same(state: Tensor, other: Tensor | None) -> bool:
    return isinstance(other, Tensor) and state.shape == other.shape and bool((state == other.to(state.device)).all())

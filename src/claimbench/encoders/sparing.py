"""Skip the rows of linear layers that no wanted vector depends on: padding, and most of the last block."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.utils.parametrize import type_before_parametrizations
from transformers.pytorch_utils import Conv1D

_CANDIDATES, _LENGTH, _WANTED = 7, 3, 1  # a block has at most 7 linear layers; the trial's pieces, and the one it reads
_LINEAR = (torch.nn.Linear, Conv1D)  # not their subclasses, which may do anything
_ROUNDING = 1e-6
_NARROWEST = 256  # below this width, picking the rows costs what it saves


@dataclass(frozen=True)
class Sparing:
    without_padding: Sequence[Module] = ()
    at_wanted_only: Sequence[Module] = ()

    @classmethod
    @torch.no_grad()
    def of(cls, network: Any, run: Callable[[Mapping[str, Tensor]], list[Tensor]], ignores_padding: bool) -> "Sparing":
        """`run` gives the state after each block.

        In a trial on copies of one sentence, each copy has one of the last linear layers give noise everywhere but at
        one piece. If neither that piece's vector nor an earlier block's state changes, the layer is idle elsewhere.
        NaN would not do for noise: attention swallows it.
        """
        layers = [each for each in network.modules() if type_before_parametrizations(each) in _LINEAR]
        on_cpu = all(weight.is_cpu for weight in network.parameters())  # a GPU is not short of arithmetic
        if not on_cpu or not any(min(each.weight.shape) >= _NARROWEST for each in layers):
            return cls()
        ids = torch.arange(5, 5 + _LENGTH).repeat(_CANDIDATES + 1, 1)  # the last copy is left alone
        last, tried = layers[-_CANDIDATES:], set()

        def disturb(sentence: int, _layer: Module, _given: Any, output: Tensor) -> None:
            if output.shape[:-1] == ids.shape:
                noise = torch.randn(output.shape[1:], generator=torch.Generator().manual_seed(0)).to(output)
                noise[_WANTED] = 0
                output[sentence] += 10 * output[sentence].abs().max() * noise
                tried.add(sentence)

        with ExitStack() as hooks:
            for sentence, layer in enumerate(last):
                hooks.enter_context(layer.register_forward_hook(partial(disturb, sentence)))
            *below, top = run({"input_ids": ids, "attention_mask": torch.ones_like(ids)})
        sound = _as_in_the_last(top[:, _WANTED]) & _as_in_the_last(below[-1].flatten(1))
        idle = [layer for sentence, layer in enumerate(last) if sentence in tried and sound[sentence]]
        return cls([layer for layer in layers if layer not in idle] if ignores_padding else (), idle)

    @contextmanager
    def reading(self, mask: Tensor, wanted: Sequence[int]) -> Iterator[None]:
        """For one pass over a batch with this attention mask, of which only the flat positions `wanted` are read."""
        with ExitStack() as hooks:
            # In a square batch, a network that puts pieces before sentences would look like one that does not.
            if mask.is_cpu and mask.shape[0] != mask.shape[1]:
                _restrict(hooks, self.without_padding, mask.shape, mask.flatten().nonzero()[:, 0])
                _restrict(hooks, self.at_wanted_only, mask.shape, torch.tensor(sorted(set(wanted))))
            yield


def _as_in_the_last(rows: Tensor) -> Tensor:
    return (rows - rows[-1]).float().norm(dim=1) <= _ROUNDING * rows[-1].float().norm()


def _restrict(hooks: ExitStack, layers: Sequence[Module], shape: torch.Size, kept: Tensor) -> None:
    if len(kept) > 0.95 * shape.numel():
        return
    # A skipped row repeats the first kept one. Zeros could become NaN in a later division.
    sources = torch.zeros(shape.numel(), dtype=torch.long).index_copy_(0, kept, torch.arange(len(kept)))
    picked: set[Module] = set()

    def pick(layer: Module, given: tuple[Tensor, ...]) -> Tensor | None:
        if len(given) != 1 or given[0].shape[:-1] != shape:
            return None
        picked.add(layer)
        return given[0].flatten(0, 1).index_select(0, kept)

    def spread(layer: Module, _given: Any, output: Tensor) -> Tensor | None:
        if layer not in picked:
            return None
        picked.remove(layer)
        return output.index_select(0, sources).unflatten(0, shape)

    for layer in layers:
        hooks.enter_context(layer.register_forward_pre_hook(pick))
        hooks.enter_context(layer.register_forward_hook(spread, prepend=True))

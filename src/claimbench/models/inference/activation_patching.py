"""Activation patching: one set of prompts, predicted again and again with layers' states replaced."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from claimbench.errors import InputError
from claimbench.models.inference.layer_hooks import LayerHook
from claimbench.models.inference.prediction import Predictor, Prompt

_BATCH = 64
_ROUNDING = 1e-4  # of a log-probability


@dataclass
class _Batch:
    rows: list[int]
    scores: Tensor = field(default_factory=Tensor)
    states: dict[int, Tensor] = field(default_factory=dict)  # by layer
    outputs: dict[torch.nn.Module, Any] = field(default_factory=dict)  # of the blocks that give those states


class ActivationPatcher:
    """Predicts the prompts with a layer's state replaced, and skips the blocks below that layer where it can.

    `hooks` are those of the layers that will be wanted. A batch has one length, so padding plays no part.
    """

    def __init__(self, predictor: Predictor, hooks: Mapping[int, LayerHook], prompts: Sequence[Prompt]) -> None:
        self._predictor, self._hooks, self._prompts = predictor, hooks, prompts
        self._resumes: dict[int, bool] = {}

    @torch.no_grad()
    def _predict(self, batch: _Batch) -> Tensor:
        prompts = [self._prompts[row] for row in batch.rows]
        # Any word will do: the first token's scores do not depend on it.
        scores = self._predictor.log_probabilities(prompts, [(prompts[0].ids[-1],)]).first_token.cpu()
        if scores.isnan().any():
            raise InputError(f"the predictions of {self._predictor.loaded.name} are not numbers: check its weights")
        return scores

    def _first_pass(self, rows: list[int]) -> _Batch:
        batch = _Batch(rows)

        def keep(layer: int, state: Tensor) -> Tensor:
            batch.states[layer] = state.clone()
            return state

        def keep_output(module: torch.nn.Module, _given: Any, output: Any) -> None:
            batch.outputs[module] = output

        with ExitStack() as stack:
            for layer, hook in self._hooks.items():
                stack.enter_context(hook.editing(partial(keep, layer)))
                stack.enter_context(hook.module.register_forward_hook(keep_output))
            batch.scores = self._predict(batch)
        return batch

    @cached_property
    def _batches(self) -> list[_Batch]:
        def length(row: int) -> int:
            return len(self._prompts[row].ids)

        groups = [list(rows) for _, rows in groupby(sorted(range(len(self._prompts)), key=length), length)]
        return [self._first_pass(rows[at : at + _BATCH]) for rows in groups for at in range(0, len(rows), _BATCH)]

    @cached_property
    def _trial(self) -> _Batch:
        return self._first_pass([0])

    def _in_order(self, by_batch: Sequence[Tensor]) -> Tensor:
        found = {
            row: each
            for batch, own in zip(self._batches, by_batch, strict=True)
            for row, each in zip(batch.rows, own, strict=True)
        }
        return torch.nn.utils.rnn.pad_sequence([found[row] for row in range(len(found))], batch_first=True)

    @cached_property
    def scores(self) -> Tensor:
        """The log-probability of each first token with nothing edited, (prompts, vocabulary)."""
        return self._in_order([batch.scores for batch in self._batches])

    def state(self, layer: int) -> Tensor:
        """Give the layer's unedited state, (prompts, tokens, width), padded on the right."""
        return self._in_order([batch.states[layer] for batch in self._batches])

    def scores_with(self, layer: int, state: Tensor) -> Tensor:
        """Give the `scores` that result when the layer has this state."""
        if layer not in self._resumes:  # blocks may also share something else, such as keys and values
            self._resumes[layer] = self._resumes_exactly(self._trial, layer)
        replaced = (state[batch.rows, : batch.states[layer].shape[1]] for batch in self._batches)
        return self._in_order(
            [
                self._with(batch, layer, own, self._resumes[layer])
                for batch, own in zip(self._batches, replaced, strict=True)
            ]
        )

    def scores_editing(self, layers: Sequence[int], edit: Callable[[int, list[int], Tensor], Tensor]) -> Tensor:
        """Give the `scores` when each of the layers is edited in one pass, so that it reads the edits below it.

        `edit` takes a layer, the numbers of a batch's prompts, and their state, (prompts, tokens, width).
        """

        def edited(batch: _Batch) -> Tensor:
            with ExitStack() as stack:
                for layer in layers:
                    stack.enter_context(self._hooks[layer].editing(partial(edit, layer, batch.rows)))
                return self._predict(batch)

        return self._in_order(list(map(edited, self._batches)))

    def _resumes_exactly(self, batch: _Batch, layer: int) -> bool:
        try:
            return torch.allclose(
                self._with(batch, layer, batch.states[layer], True), batch.scores, rtol=0, atol=_ROUNDING
            )
        except (LookupError, TypeError, AttributeError):  # a later block missed what an earlier one would have left
            return False

    def _with(self, batch: _Batch, layer: int, state: Tensor, resumes: bool) -> Tensor:
        hook = self._hooks[layer]
        skipped = hook.below if resumes else ()
        with answering(skipped, batch.outputs.get(hook.module)), hook.editing(lambda own: state.to(own, copy=True)):
            return self._predict(batch)


@contextmanager
def answering(blocks: Sequence[torch.nn.Module], output: Any) -> Iterator[None]:
    """Make the blocks give this output and compute nothing."""
    patched = [vars(block).get("forward") for block in blocks]
    try:
        for block in blocks:
            vars(block)["forward"] = lambda *_, **__: output
        yield
    finally:
        for block, earlier in zip(blocks, patched, strict=True):
            vars(block).pop("forward", None)
            vars(block).update({"forward": earlier} if earlier else {})

"""Run the head that predicts words: only where a prediction is wanted, a few positions at a time, and in float32.

In bfloat16, logits near 100 lie half a unit apart, and tie. Where only some tokens are scored, it is enough that their
logits and the largest ones are exact, since the rounding of the many small ones averages out.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from claimbench.errors import NotApplicable, NotApplicableHere
from claimbench.models.devices import is_out_of_memory
from claimbench.models.inference.hooks import Hook, Inputs, call, skip_blocks
from claimbench.support import products

_HALVES = (torch.bfloat16, torch.float16)
_NEED_ONE_PRECISION = (functional.linear, functional.layer_norm, torch.matmul, Tensor.matmul, Tensor.__matmul__)
_WIDENED_AT_ONCE = 2**20  # weights: few enough to stay in the processor's cache
_EXACT_LOGITS = 16  # the largest at each position
_MOST_ROUNDING = 1 / 16  # of the other logits, as in bfloat16 under 32. Past it, all are computed in float32


class _Widening(TorchFunctionMode):
    """Gives each product and norm its arguments in float32. It works however the head is built.

    `scored` has the rows and the columns of the logits that will be read, or is None if all will be.
    """

    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self._vocabulary, self._is_too_coarse = vocabulary, False
        self.scored: Sequence[Sequence[int]] | None = None

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function not in _NEED_ONE_PRECISION:
            return function(*args, **kwargs or {})
        if function is functional.linear and not kwargs and type(args[1].data) is Tensor:
            return self._linear(*args)
        return function(*map(_wide, args), **{name: _wide(each) for name, each in (kwargs or {}).items()})

    def _linear(self, rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        is_last = len(weight) == self._vocabulary > weight.shape[1] and weight.dtype in _HALVES
        if self.scored is None or self._is_too_coarse or not is_last:
            return linear_in_float32(rows, weight, bias)
        flat = rows.flatten(0, -2)
        logits = functional.linear(
            flat.to(weight.dtype), weight, None if bias is None else bias.to(weight.dtype)
        ).float()

        def exact(at: Tensor, tokens: Tensor) -> Tensor:
            product = (weight[tokens].float() @ flat[at].float().mT)[..., 0]
            return product if bias is None else product + bias[tokens]

        rounded, largest = logits.topk(min(_EXACT_LOGITS, len(weight)))
        every_row = torch.arange(len(flat), device=largest.device)[:, None]
        logits[every_row, largest] = refined = exact(every_row, largest)
        # The lesser half of these shows how far the other logits are off.
        if not (refined - rounded)[:, rounded.shape[1] // 2 :].abs().max() <= _MOST_ROUNDING:
            self._is_too_coarse = True
            return linear_in_float32(rows, weight, bias)
        at, tokens = torch.tensor(self.scored, device=largest.device)[..., None]
        logits[at, tokens] = exact(at, tokens)
        return logits.view(*rows.shape[:-1], -1)


def _wide(given: Any) -> Any:
    return given.float() if isinstance(given, Tensor) and given.dtype in _HALVES else given


def linear_in_float32(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    parts = weight.split(max(1, _WIDENED_AT_ONCE // weight.shape[1]))
    multiply, rows = functional.linear if torch.is_grad_enabled() else products.linear, rows.float()
    product = torch.cat([multiply(rows, part.float()) for part in parts], dim=-1)
    return product if bias is None else product + bias


@dataclass(frozen=True)
class Head:
    """The logits come from the network's own forward pass, which may cap or scale them."""

    network: Any
    body: Any  # the module whose output the head reads
    is_by_position: bool = False  # it can be given some positions alone; any other runs on the whole batch
    vocabulary: int = 0  # the number of logits at a position, if it is by position

    def logits(
        self,
        inputs: Inputs,
        places: Sequence[int],
        step: int,
        hooks: Sequence[Hook] = (),
        scored: Sequence[Sequence[Sequence[int]]] | None = None,
    ) -> Iterator[tuple[Tensor, list[Any]]]:
        """Give the logits at `step` places at a time, (places, vocabulary), with what the hooks caught.

        A place counts the batch's tokens row by row. For each further part, the body's output is handed back to it.
        If only some logits will be read, `scored` has their rows and their columns in each part.
        """
        widening, kept = _Widening(self.vocabulary), list[Any]()
        parts = [places[at : at + step] for at in range(0, len(places), step)]

        def after_body(_body: Any, _args: Any, output: Any) -> None:
            if self.body.dtype in _HALVES:
                stack.enter_context(widening)
            if self.is_by_position:
                kept[:] = kept or [output, output.last_hidden_state.flatten(0, 1)]
                output.last_hidden_state = kept[1][None, part]

        for number, part in enumerate(parts):
            widening.scored = scored[number] if scored else None
            if self.is_by_position or not number:
                with ExitStack() as stack:
                    if kept:
                        stack.enter_context(skip_blocks([self.body], kept[0]))
                    stack.enter_context(self.body.register_forward_hook(after_body))
                    output, caught = call(self.network, inputs, () if number else hooks, to_end=True)
            if output.logits.shape[:-1] != ((1, len(part)) if self.is_by_position else inputs["input_ids"].shape):
                raise ValueError(f"its logits have the shape {tuple(output.logits.shape)}")
            yield (output.logits[0] if self.is_by_position else output.logits.flatten(0, 1)[part]).float(), caught

    def every_logit(self, inputs: Inputs) -> Tensor:
        """Give (rows, tokens, vocabulary), for a trial."""
        count = inputs["input_ids"].numel()
        [(logits, _)] = self.logits(inputs, list(range(count)), count)
        return logits.view(*inputs["input_ids"].shape, -1)


def find_head(name: str, network: Any, stack: Any, inputs: Inputs) -> Head | NotApplicable:
    """Try the head on a whole batch, and then on two of its positions. Give it, or why it cannot be run."""
    # Not every decoder calls its base model.
    bodies = [each for each in stack.modules() if isinstance(each, transformers.PreTrainedModel)]
    whole = Head(network, bodies[-1] if len(bodies) == 2 and hasattr(stack, "decoder") else stack)
    try:
        expected = whole.every_logit(inputs).flatten(0, 1)[[1, 3]]
    except Exception as error:  # each family fails in another way
        kind = NotApplicableHere if is_out_of_memory(error) else NotApplicable
        return kind(f"the head of {name}, a {type(network).__name__}, cannot be run: {str(error)[:300]}")
    with suppress(Exception):
        sliced = replace(whole, is_by_position=True, vocabulary=expected.shape[1])
        found = torch.cat([logits for logits, _ in sliced.logits(inputs, [1, 3], 1)])
        if (found - expected).abs().max() <= 1e-4 * expected.abs().max():
            return sliced
    return whole

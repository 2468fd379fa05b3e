"""The one way from tokens to numbers: batching, shared prefixes, running out of memory, and ending a pass early."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from claimbench.errors import InputError
from claimbench.models.devices import is_out_of_memory
from claimbench.models.inference import prefix_tree
from claimbench.models.inference.hooks import Hook, Inputs, call, count_hooks
from claimbench.models.inference.network import Network
from claimbench.models.inference.prefix_tree import Tree
from claimbench.models.site import Batch
from claimbench.models.text.tokens import Tokens

# On the CPU, larger arrays would come from the system anew in each pass, which costs a fifth of the time.
CPU_TOKENS, GPU_TOKENS, CPU_LOGITS, GPU_LOGITS = 1024, 32768, 8 * 10**6, 2**27
_MOST_STATE = 2**30  # numbers that the hooks of one pass hold
_FEWEST_TO_SHARE = 16  # sequences; for fewer, the trial would cost more than it saves
_ROUNDING = 1e-3  # of a log-probability, in float32
Within = Callable[[Sequence[Tree], int], AbstractContextManager[object]]  # of a batch's lines and their length


class Row(NamedTuple):
    """One sequence for the network, and the predictions that are wanted of it."""

    ids: tuple[int, ...]
    text: Tokens  # that it was made from
    number: int  # of that text among the caller's
    positions: Sequence[int] = ()
    targets: Sequence[int] | None = None  # the token to score at each position. None wants every token
    fork: int | None = None  # from this position on it shares nothing, since it is edited in a way of its own


class Output(NamedTuple):
    """The results of one batch."""

    rows: list[int]  # the indexes of the rows that it serves
    lines: list[int]  # for each of them, its line in the batch. Equal rows share one
    states: list[Tensor]  # for each hook, (lines, tokens, width), on the network's device
    logprobs: Sequence[Tensor]  # for each row, (positions,) or (positions, vocabulary), in float32 on the CPU


def forward(
    network: Network,
    rows: Sequence[Row],
    hooks: Sequence[Hook] = (),
    *,
    apart: bool = False,
    within: Within | None = None,
    spans_up_to: int | None = None,
) -> Iterator[Output]:
    """Run the rows, and give the results batch by batch. Without positions, a pass ends at the last hook.

    With `apart`, each row has a line of its own and no padding. `within` gives a context for each pass. With
    `spans_up_to`, the hooks' states are right only at the texts' spans, and up to that layer.
    """
    apart = apart or any(takes_batch for _, takes_batch in network.patches)
    served = defaultdict[object, list[int]](list)
    for index, row in enumerate(rows):
        served[index if apart or row.fork is not None else row.ids].append(index)
    job = _Job(network, rows, {indexes[0]: indexes for indexes in served.values()}, hooks, within, spans_up_to)
    longest = 0 if apart or hooks or len(served) < _FEWEST_TO_SHARE else prefix_tree.longest_shared(network)
    short = [index for index in job.served if len(rows[index].ids) <= longest]
    if short and network.trials.shares_prefixes is None:
        network.trials.shares_prefixes = _trees_are_exact(network, rows[short[0]], rows[short[-1]])
    in_trees = set(short if network.trials.shares_prefixes else ())
    yield from job.in_trees(in_trees)
    may_pad = len(served) > 1 and network.trials.ignores_padding and not (apart or count_hooks(network.module))
    yield from job.in_lines(job.served.keys() - in_trees, network.longest_mixed if may_pad else 0)


def in_order(outputs: Iterable[Output]) -> list[list[Tensor]]:
    """Give for each row its state at each hook and then its log-probabilities, if it has any, on the CPU."""
    found = {}
    for rows, lines, states, logprobs in outputs:
        states = [state.cpu() for state in states]
        for at, (row, line) in enumerate(zip(rows, lines, strict=True)):
            found[row] = [*(state[line] for state in states), *logprobs[at : at + 1]]
    return [found[row] for row in range(len(found))]


@dataclass(frozen=True)
class _Job:
    network: Network
    rows: Sequence[Row]
    served: dict[int, list[int]]  # by the first of some equal rows, all of them
    hooks: Sequence[Hook] = ()
    within: Within | None = None
    spans_up_to: int | None = None

    def in_trees(self, indexes: set[int]) -> Iterator[Output]:
        # What follows the last position that predicts is not fed.
        last = {index: max(max(self.rows[each].positions) for each in self.served[index]) for index in indexes}
        fed = {
            at: prefix_tree.keys(self.rows[at].ids[: last[at] + 1], self.rows[at].fork, at) for at in sorted(indexes)
        }
        trees = prefix_tree.packed(fed, min(prefix_tree.WIDTH, self.network.limit))
        return self._batches(trees, [prefix_tree.WIDTH] * len(trees), 0)

    def in_lines(self, indexes: set[int], longest_padded: int) -> Iterator[Output]:
        ordered = sorted(indexes, key=lambda index: (-len(self.rows[index].ids), index))
        lines = [Tree(list(ids := self.rows[index].ids), paths={index: range(len(ids))}) for index in ordered]
        return self._batches(lines, [len(line.tokens) for line in lines], longest_padded)

    @property
    def _places_at_once(self) -> int:
        return max(1, (CPU_LOGITS if self.network.device.type == "cpu" else GPU_LOGITS) // self.network.vocabulary_size)

    def _batches(self, lines: Sequence[Tree], lengths: Sequence[int], longest_padded: int) -> Iterator[Output]:
        tokens, start = CPU_TOKENS if self.network.device.type == "cpu" else GPU_TOKENS, 0
        if self.hooks:
            tokens = min(tokens, _MOST_STATE // (self.network.layers.width * len(self.hooks)))
        keeps_every_token = lines and self.rows[0].positions and self.rows[0].targets is None
        most = self._places_at_once if keeps_every_token else len(lines)
        while start < len(lines):
            size = _batch_size(lengths[start : start + min(most, tokens)], tokens, lengths[start] <= longest_padded)
            try:
                output = self._run(lines[start : start + size])
            except RuntimeError as error:
                if size == 1 or not is_out_of_memory(error):
                    raise
                tokens = max(1, size * lengths[start] // 2)
                continue
            yield output
            start += size

    def _run(self, lines: Sequence[Tree]) -> Output:
        network, firsts, device = self.network, [next(iter(line.paths)) for line in lines], self.network.device
        if lines[0].depths:
            inputs = prefix_tree.inputs(lines, device, network.stack.dtype)
        else:
            inputs = network.padded([line.tokens for line in lines])
        length = inputs["input_ids"].shape[1]
        placed = [
            (index, number, [number * length + path[at] for at in self.rows[index].positions])
            for number, line in enumerate(lines)
            for first, path in line.paths.items()
            for index in self.served[first]
        ]
        indexes, numbers, places = map(list, zip(*placed, strict=True))
        within = self.within(lines, length) if self.within else nullcontext()
        network.batch = Batch([self.rows[at].number for at in firsts], [self.rows[at].text for at in firsts], length)
        read = [] if self.hooks else [place for own in places for place in own]
        if self.spans_up_to:
            read = [number * length + at for index, number, _ in placed for at in self.rows[index].text.positions]
        few = read if 2 * len(read) < len(lines) * length else ()
        try:
            with network.measuring(), within, network.fast_products(None, self.spans_up_to or -1, few):
                if places[0]:
                    return Output(indexes, numbers, *self._predict(inputs, indexes, places))
                # A hook of the user's on a module around the stack may change the input.
                around = (each for each in network.module.modules() if each._forward_pre_hooks)
                entry = next((each for each in around if network.stack in each.modules()), network.stack)
                return Output(indexes, numbers, call(entry, inputs, self.hooks)[1], ())
        finally:
            network.batch = None

    def _predict(
        self, inputs: Inputs, indexes: Sequence[int], places: Sequence[list[int]]
    ) -> tuple[list[Tensor], Sequence[Tensor]]:
        distinct, which = np.unique(np.concatenate(places), return_inverse=True)
        targets = np.array([token for at in indexes for token in self.rows[at].targets or ()])
        step, states, parts = self._places_at_once, list[Tensor](), []
        by_part = (np.flatnonzero(which // step == number) for number in range(math.ceil(len(distinct) / step)))
        read = [[(which[own] % step).tolist(), *([targets[own].tolist()] if len(targets) else [])] for own in by_part]
        computed = self.network.head().logits(
            inputs, distinct.tolist(), step, self.hooks, read if len(targets) else None
        )
        for picked, (logits, caught) in zip(read, computed, strict=True):
            states = states or caught
            parts.append(logits.log_softmax(1)[tuple(picked)].cpu())
        found = torch.cat(parts)[np.argsort(np.argsort(which // step, kind="stable")).tolist()]
        if found.isnan().any():
            raise InputError(f"the predictions of {self.network.name} are not numbers: check its weights")
        return states, found.split(list(map(len, places)))


def _batch_size(lengths: Sequence[int], tokens: int, may_pad: bool) -> int:
    """Count the lines to take, longest first. Lengths mix only to fill a batch that would be too small."""
    size = 1
    while size < len(lengths) and (size + 1) * lengths[0] <= tokens:
        if lengths[size] != lengths[size - 1] and (not may_pad or size * lengths[0] >= tokens // 4):
            break
        size += 1
    return size


def _trees_are_exact(network: Network, one: Row, other: Row) -> bool:
    """Try them out, since a later release of transformers may read the mask in another way."""
    longest = min(network.limit, prefix_tree.longest_shared(network))
    made_up = [(one.ids[:6] + end)[:longest] for end in (other.ids[:6], other.ids[:6][::-1])]
    rows = [one._replace(ids=ids, fork=None, positions=range(len(ids)), targets=ids) for ids in made_up]
    job = _Job(network, rows, {0: [0], 1: [1]})
    try:
        shared, apart = in_order(job.in_trees({0, 1})), in_order(job.in_lines({0, 1}, 0))
    except (RuntimeError, ValueError, IndexError):
        return False
    rounding = max(_ROUNDING, 32 * torch.finfo(network.stack.dtype).eps)
    return all(torch.allclose(a, b, rtol=0, atol=rounding) for [a], [b] in zip(shared, apart, strict=True))

"""`claimbench.activation_patching`: how far a prediction moves when a site takes another text's activations."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from claimbench.errors import InputError
from claimbench.models.arguments import check_gaps
from claimbench.models.inference.forward import Row, forward, in_order
from claimbench.models.inference.gaps import prompts, spelt
from claimbench.models.inference.hooks import Hook, count_hooks
from claimbench.models.inference.network import Network
from claimbench.models.inference.prefix_tree import Tree
from claimbench.models.model import Model
from claimbench.models.site import Site
from claimbench.models.text.tokens import Tokens
from claimbench.support.progress import progress_bar
from claimbench.support.sequences import grouped

_HELD = 2**28  # activations of the texts and their counterfactuals that are held at once
Group = tuple[Site, ...]  # sites that are patched together


def activation_patching(
    model: Model,
    texts: Sequence[str],
    counterfactuals: Sequence[str],
    answers: Sequence[tuple[str, str]],
    sites: Sequence[Site | int | Sequence[Site | int]],
) -> np.ndarray:
    """Give the change in each text's log-odds when a site takes the counterfactual's activations, as (texts, sites).

    The log-odds are in nats, of the right word against the wrong one. The site is patched at every token, and all that
    follows is computed anew. A site that carries the difference between the two texts gives a negative change.

    Args:
        model: The `Model`. A masked one predicts at a mask after the text.
        texts: Each ends where the word is to follow.
        counterfactuals: One for each text, with as many tokens as that text.
        answers: For each text, the right word and the wrong one. Each must be one token, as `Model.word_ids` tells.
        sites: Each is a `Site`, a layer's number, or a list of those that are patched together.
    """
    if not isinstance(model, Model):
        raise InputError(f"activation_patching takes a claimbench.Model, not a {type(model).__name__}")
    if str in map(type, (texts, counterfactuals)) or not len(texts) == len(counterfactuals) == len(answers):
        raise InputError("texts, counterfactuals and answers must be three lists of the same length")
    if any(isinstance(pair, str) or len(pair) != 2 for pair in answers):
        raise InputError("each of the answers must be two words: the right one and the wrong one")
    listed: Iterator[Any] = (each if isinstance(each, list | tuple) else [each] for each in sites)
    groups = [tuple(site if isinstance(site, Site) else Site(site) for site in each) for each in listed]
    found = np.zeros((len(texts), len(groups)))
    with model.reading() as (network, reader):
        own, other = (
            prompts(network, reader, check_gaps([(text, "") for text in each])) for each in (texts, counterfactuals)
        )
        ids = spelt(reader, words := [word for pair in answers for word in pair])
        if long := next((word for word, each in zip(words, ids, strict=True) if len(each) > 1), None):
            raise InputError(f"{long!r} is not one token of {model.name}: choose the answers with model.word_ids")
        rows = [_row(at, own[at], other[at], ids[2 * at] + ids[2 * at + 1]) for at in range(len(own))]
        per_text = max((len(row.ids) for row in rows), default=1) * network.layers.width * 4 * len(network.layers.read)
        step = max(1, _HELD // per_text)
        with progress_bar(f"patching {model.name}", found.size, "patches") as progress:
            for part in (slice(at, at + step) for at in range(0, len(rows), step)):
                for columns, changes in _Patching(network, rows[part], other[part], groups).by_layer():
                    found[part, columns] = changes
                    progress.update(changes.size)
    return found


def _row(number: int, text: Tokens, other: Tokens, answers: Sequence[int]) -> Row:
    if len(text.fed) != len(other.fed):
        raise InputError(
            f"text {number}, counting from 0, has {len(text.ids)} tokens, and its counterfactual {len(other.ids)}"
        )
    differing = (at for at, (one, two) in enumerate(zip(text.fed, other.fed, strict=True)) if one != two)
    return Row(text.fed, text, number, (text.gap, text.gap), answers, fork=next(differing, text.gap))


class _Patching:
    """Runs some texts and their counterfactuals once, and then each text again from the layer that is patched."""

    def __init__(
        self, network: Network, rows: Sequence[Row], others: Sequence[Tokens], groups: Sequence[Group]
    ) -> None:
        self._network, self._rows, self._groups = network, rows, groups
        hooks = {site: network.layers.hook(site, to_edit=True) for group in groups for site in group}
        swapped = [row._replace(ids=other.fed, text=other) for row, other in zip(rows, others, strict=True)]
        self._donated = dict(zip(hooks, self._run(swapped, [*hooks.values()])[0], strict=True))
        # Under a hook of the user's, a stored state would be edited twice.
        starts = () if count_hooks(network.module) else {self._start(group) for group in groups} - {0}
        resumable = {
            layer: network.layers.hook(Site(layer), to_edit=True) for layer in starts if network.can_resume(layer)
        }
        states, self._odds = self._run(rows, [*resumable.values()])
        self._states = dict(zip(resumable, states, strict=True))

    def _start(self, group: Group) -> int:
        """Give the highest layer whose output the patches have not changed yet."""
        return min((self._network.layers.number(site.layer) - (site.part != "output") for site in group), default=0)

    def _run(self, rows: Sequence[Row], hooks: Sequence[Hook]) -> tuple[list[Tensor], np.ndarray]:
        *states, logprobs = zip(*in_order(forward(self._network, rows, hooks, apart=True)), strict=True)
        return [pad_sequence(list(each), batch_first=True) for each in states], _log_odds(logprobs)

    def by_layer(self) -> Iterator[tuple[list[int], np.ndarray]]:
        """Give the indexes of the groups that start at one layer, and their changes, (texts, groups)."""
        for layer, own in grouped(range(len(self._groups)), lambda at: self._start(self._groups[at])).items():
            rows, within = [row for row in self._rows for _ in own], partial(self._patched, layer, own)
            logprobs = [each for [each] in in_order(forward(self._network, rows, within=within))]
            yield own, _log_odds(logprobs).reshape(-1, len(own)) - self._odds[:, None]

    @contextmanager
    def _patched(self, layer: int, columns: Sequence[int], lines: Sequence[Tree], length: int) -> Iterator[None]:
        """Give the context for one pass. A line may hold a text's start once, and its end once for each group."""
        network = self._network
        texts, positions, groups = np.zeros((3, len(lines), length), int)
        groups -= 1
        for number, line in enumerate(lines):
            for index, path in line.paths.items():
                (text, column), nodes = divmod(index, len(columns)), list(path)
                texts[number, nodes], positions[number, nodes] = text, range(len(nodes))
                groups[number, nodes[(self._rows[text].fork or 0) * network.is_causal :]] = columns[column]
        places = torch.from_numpy(texts), torch.from_numpy(positions)

        def edit(site: Site, state: Tensor) -> Tensor:
            is_patched = np.isin(groups, [at for at in columns if site in self._groups[at]])[..., None]
            return self._donated[site][places].to(state).where(torch.from_numpy(is_patched).to(state.device), state)

        with ExitStack() as stack:
            if layer in self._states:
                stack.enter_context(network.resuming(layer, self._states[layer][places].to(network.device)))
            for site in dict.fromkeys(site for at in columns for site in self._groups[at]):
                stack.enter_context(network.patch(site, partial(edit, site)))
            yield


def _log_odds(logprobs: Sequence[Tensor]) -> np.ndarray:
    return np.subtract(*torch.stack(list(logprobs)).double().numpy().T)

"""What a network holds inside: a span's vector at some sites, and a layer's attention."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from claimbench.errors import InputError
from claimbench.models.inference.forward import Row, forward
from claimbench.models.inference.hooks import Hook, count_hooks
from claimbench.models.inference.network import Network
from claimbench.models.inference.preserving import preserved
from claimbench.models.quiet import quietly
from claimbench.models.site import Site
from claimbench.models.text.tokens import Tokens
from claimbench.support.progress import progress_bar

_POOLED = {"mean": slice(None), "first": slice(1), "last": slice(-1, None)}


def rows_of(network: Network, texts: Sequence[Tokens], echoed: Sequence[Tokens] = ()) -> list[Row]:
    """Give a row for each text without a problem, and then for each in its echo reading, numbered in that order.

    A plain text needs no pass of its own if the first of two copies is sure to give the same vectors.
    """
    rows = [Row(text.fed, text, number) for number, text in enumerate([*texts, *echoed])]
    if echoed and network.is_causal and not count_hooks(network.module):
        for number, (once, twice) in enumerate(zip(texts, echoed, strict=True)):
            read = len(once.opening) + once.scored.stop
            if not twice.problem and twice.fed[:read] == once.fed[:read] and len(twice.fed) <= network.longest_mixed:
                rows[number] = Row(twice.fed, once, number)
    return [row for row in rows if not row.text.problem]


def every_vector(network: Network, texts: Sequence[Tokens], site: Site | None, pooling: str) -> np.ndarray:
    """Give (texts, sites, width), at one site or else at every layer."""
    layers = network.layers
    sites = [site] if site else list(map(Site, range(len(layers.read))))
    width = layers.head_width if layers.hook(sites[0]).columns else layers.width
    found = np.empty((len(texts), len(sites), width), np.float32)
    for numbers, vectors in span_vectors(network, rows_of(network, texts), sites, pooling):
        found[numbers] = vectors
    return found


def span_vectors(
    network: Network, rows: Sequence[Row], sites: Sequence[Site], pooling: str
) -> Iterator[tuple[list[int], np.ndarray]]:
    """Give batches of the rows' numbers with their spans' vectors, (rows, sites, width), in float32."""
    precision = network.stack.dtype
    # T5 clamps what overflows to just under the largest float16, which is as wrong as infinity.
    ceiling = min(torch.finfo(precision).max, torch.finfo(torch.float32).max) * 0.98
    hooks, highest = list(map(network.layers.hook, sites)), max(network.layers.number(site.layer) for site in sites)
    with progress_bar(f"embedding with {network.name}", len(rows), "words") as progress:
        for indexes, lines, states, _ in forward(network, rows, hooks, spans_up_to=highest):
            length = max(len(rows[index].ids) for index in indexes)
            if any(state is None or state.shape[1] < length for state in states):
                raise InputError(f"model {network.name} does not keep one vector for each token in every layer")
            positions = [rows[index].text.positions[_POOLED[pooling]] for index in indexes]
            vectors = torch.stack(_pool([state[:, :length] for state in states], lines, positions), dim=1)
            checked = [vectors, *states] if precision == torch.float16 else [vectors]
            if not all(each.abs().max() < ceiling for each in checked):
                name = str(precision).removeprefix("torch.")
                advice = "check its weights" if name == "float32" else "use --dtype=float32"
                raise InputError(f"the activations of {network.name} overflow or are not numbers in {name}: {advice}")
            yield [rows[index].number for index in indexes], vectors.numpy()
            progress.update(len(indexes))


def _pool(states: Sequence[Tensor], lines: Sequence[int], positions: Sequence[list[int]]) -> list[Tensor]:
    """Average each span's positions in its line of each state, on that state's device: a device map spreads them."""
    places = [line * states[0].shape[1] + at for line, own in zip(lines, positions, strict=True) for at in own]
    flat = torch.tensor(places, device="cpu")
    starts = torch.tensor([0, *map(len, positions[:-1])], device="cpu").cumsum(0)
    bag = torch.nn.functional.embedding_bag
    return [bag(flat.to(each.device), each.flatten(0, 1).float(), starts.to(each.device)).cpu() for each in states]


def attention(network: Network, texts: Sequence[Tokens], layer: int) -> list[np.ndarray]:
    """Give each text's attention weights in a layer, (heads, tokens, tokens)."""
    layers, found = network.layers, dict[int, np.ndarray]()
    if not (layer := layers.number(layer)):
        raise InputError("layer 0 is the embedding output, and has no attention: the first block is layer 1")
    hook = Hook(network.stack, listed=("attentions", layer - 1, len(layers.read) - 1))
    rows = rows_of(network, texts)
    with preserved(network.module), quietly():
        network.stack.set_attn_implementation("eager")  # the faster ones never hold the weights
        for indexes, _, [weights], _ in forward(network, rows, [hook], apart=True):
            length, is_banded = len(rows[indexes[0]].ids), hasattr(layers.config, "attention_window")
            if weights is None or is_banded or (len(weights), *weights.shape[2:]) != (len(indexes), length, length):
                raise InputError(
                    f"{network.name}, whose family is {layers.config.model_type}, "
                    "does not give attention weights between all tokens in every layer"
                )
            found |= zip(indexes, weights.float().cpu().numpy(), strict=True)
    return [found[index] for index in range(len(texts))]

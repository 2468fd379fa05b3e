"""Compute each prefix that texts share once: a row holds a tree of tokens, in which each sees only its ancestors."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from claimbench.models.finding.architecture import text_config
from claimbench.models.inference.hooks import count_hooks, has_own_code
from claimbench.models.inference.network import Network

# A test shows for each of these that the tree changes no value. Others ignore the mask or the positions.
MODEL_TYPES = (
    "gemma2",
    "gemma3_text",
    "gpt2",
    "gpt_neox",
    "llama",
    "mistral",
    "olmo2",
    "opt",
    "phi3",
    "qwen2",
    "qwen3",
)
WIDTH = 96  # tokens in a row. Attention costs its square, and each row repeats one path
_FEW_ROWS, _PAST_EVERY_ID = 10, 2**32
_LONGEST = 64  # tokens of a text; beside a longer one, much of a row would stay empty


@dataclass
class Tree:
    """One line of a batch. For a sequence that has a line to itself, only `tokens` and `paths` are filled."""

    tokens: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)  # -1 for the root
    depths: list[int] = field(default_factory=list)
    paths: dict[int, Sequence[int]] = field(default_factory=dict)  # a sequence's index -> the nodes of its tokens


def longest_shared(network: Network) -> int:
    """Give the most tokens that a text in a tree may have, or 0 if this network, as it is now, must not get one."""
    config = text_config(network.module.config)
    is_fit = network.module.config.model_type in MODEL_TYPES and config._attn_implementation in ("sdpa", "eager")
    # A hook or the user's own module would take a row for one text.
    if not is_fit or count_hooks(network.module) or has_own_code(network.module):
        return 0
    window = getattr(config, "sliding_window", None) or WIDTH  # our mask replaces the window's
    return min(_LONGEST, window, network.longest_mixed)


def keys(ids: tuple[int, ...], fork: int | None, index: int) -> tuple[int, ...]:
    """Give the numbers by which a sequence's tokens are shared. From `fork` on, no other sequence has them."""
    return ids if fork is None else (*ids[:fork], *(id_ + (index + 1) * _PAST_EVERY_ID for id_ in ids[fork:]))


def packed(sequences: Mapping[int, tuple[int, ...]], widest: int) -> list[Tree]:
    """Pack the sequences into as few rows as `widest` allows. A few rows are filled evenly, which spares padding."""
    rows = list(trees(sequences, widest))
    if not 1 < len(rows) <= _FEW_ROWS:
        return rows
    width = bisect_left(range(widest), True, key=lambda width: len(list(trees(sequences, width))) <= len(rows))
    return list(trees(sequences, width))


def trees(sequences: Mapping[int, tuple[int, ...]], width: int) -> Iterator[Tree]:
    """Pack the sequences into rows. In sorted order, each shares its longest prefix with the one before it."""
    tree, last, path = Tree(), tuple[int, ...](), list[int]()
    for index in sorted(sequences, key=sequences.__getitem__):
        ids = sequences[index]
        shared = next((at for at, id_ in enumerate(last) if ids[at] != id_), len(last))
        if len(tree.tokens) + len(ids) - shared > width and tree.tokens:
            yield tree
            tree, shared = Tree(), 0
        path = path[:shared]
        for depth in range(shared, len(ids)):
            tree.parents.append(path[-1] if path else -1)
            path.append(len(tree.tokens))
            tree.tokens.append(ids[depth] % _PAST_EVERY_ID)
            tree.depths.append(depth)
        tree.paths[index], last = path, ids
    if tree.tokens:
        yield tree


def inputs(batch: Sequence[Tree], device: torch.device, dtype: torch.dtype) -> dict[str, torch.Tensor]:
    """Give a network's arguments for these rows. Padding sees only itself, and nothing sees it."""
    width = max(len(tree.tokens) for tree in batch)
    ids, positions = np.zeros((2, len(batch), width), np.int64)
    sees = np.tile(np.eye(width, dtype=bool), (len(batch), 1, 1))
    for row, tree in enumerate(batch):
        ids[row, : len(tree.tokens)], positions[row, : len(tree.tokens)] = tree.tokens, tree.depths
        for node, parent in enumerate(tree.parents):
            if parent >= 0:
                sees[row, node] |= sees[row, parent]
    fed, places, is_seen = (torch.from_numpy(array).to(device) for array in (ids, positions, sees[:, None]))
    mask = (~is_seen).to(dtype) * torch.finfo(dtype).min
    return {"input_ids": fed, "position_ids": places, "attention_mask": mask}

"""Compute each prefix that texts share once: a row holds a tree of tokens, in which each sees only its ancestors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from claimbench.models.finding.architecture import text_config
from claimbench.models.inference.layer_states import is_transformers_hook
from claimbench.models.inference.loaded_model import LoadedModel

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
WIDTH = 128  # tokens in a row. Attention costs its square, and each row repeats one path
_LIBRARIES = ("transformers.", "torch.nn.", "peft.")


@dataclass
class Tree:
    """One row of a batch."""

    tokens: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)  # -1 for the root
    depths: list[int] = field(default_factory=list)
    paths: dict[int, list[int]] = field(default_factory=dict)  # a sequence's index -> the nodes of its tokens


def longest_shared(loaded: LoadedModel) -> int:
    """Give the most tokens that a text in a tree may have, or 0 if this network, as it is now, must not get one."""
    config = text_config(loaded.network.config)
    is_fit = loaded.network.config.model_type in MODEL_TYPES and config._attn_implementation in ("sdpa", "eager")
    # In half precision, sums in another order would round differently.
    if not (is_fit and loaded.stack.dtype == torch.float32) or _is_edited(loaded.network):
        return 0
    return min(WIDTH // 2, getattr(config, "sliding_window", None) or WIDTH)  # our mask replaces the window's


def _is_edited(network: Any) -> bool:
    """Whether code of the user's takes part in a pass. It would take a row for one text."""

    def has_own_code(module: torch.nn.Module) -> bool:
        hooks = (*module._forward_hooks.values(), *module._forward_pre_hooks.values())
        kind, forward = type(module), getattr(vars(module).get("forward"), "func", vars(module).get("forward"))
        is_ours = kind.__module__.startswith("claimbench.") or forward is None
        is_ours |= str(getattr(forward, "__module__", "")).startswith("claimbench.")
        is_library = kind.__module__.startswith((*_LIBRARIES, "claimbench."))
        return not (is_library and is_ours and all(map(is_transformers_hook, hooks)))

    everywhere = torch.nn.modules.module._global_forward_hooks or torch.nn.modules.module._global_forward_pre_hooks
    return bool(everywhere) or any(map(has_own_code, network.modules()))


def trees(sequences: Sequence[tuple[int, ...]], width: int) -> Iterator[Tree]:
    """Pack the sequences into rows. In sorted order, each shares its longest prefix with the one before it."""
    tree, last, path = Tree(), tuple[int, ...](), list[int]()
    for index in sorted(range(len(sequences)), key=sequences.__getitem__):
        ids = sequences[index]
        shared = next(
            (at for at, (a, b) in enumerate(zip(ids, last, strict=False)) if a != b), min(len(ids), len(last))
        )
        if len(tree.tokens) + len(ids) - shared > width and tree.tokens:
            yield tree
            tree, shared = Tree(), 0
        path = path[:shared]
        for depth in range(shared, len(ids)):
            tree.parents.append(path[-1] if path else -1)
            path.append(len(tree.tokens))
            tree.tokens.append(ids[depth])
            tree.depths.append(depth)
        tree.paths[index], last = path, ids
    if tree.tokens:
        yield tree


def inputs(batch: Sequence[Tree], device: torch.device) -> dict[str, torch.Tensor]:
    """Give a network's arguments for these rows. Padding sees only itself, and nothing sees it."""
    width = max(len(tree.tokens) for tree in batch)
    ids, positions = np.zeros((2, len(batch), width), np.int64)
    sees = np.tile(np.eye(width, dtype=bool), (len(batch), 1, 1))
    for row, tree in enumerate(batch):
        ids[row, : len(tree.tokens)], positions[row, : len(tree.tokens)] = tree.tokens, tree.depths
        for node, parent in enumerate(tree.parents):
            if parent >= 0:
                sees[row, node] |= sees[row, parent]
    mask = np.where(sees[:, None], np.float32(0), np.finfo(np.float32).min)
    arrays = {"input_ids": ids, "position_ids": positions, "attention_mask": mask}
    return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}

"""The four distances of Celikkanat et al. (equations 1 to 4), on held-out pairs."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from claimbench.analysis.paired import PairedVectors
from claimbench.analysis.probe import Projection

NAMES = ("pairwise", "global_inter", "same_word", "global_intra")


@dataclass(frozen=True)
class Distance:
    """A distance before and after erasure. Each array is (splits, pairs), in the vectors' own units."""

    before: np.ndarray
    after: np.ndarray
    counted: np.ndarray


def distances(data: PairedVectors, train: np.ndarray, erased: Projection) -> dict[str, Distance]:
    _, member, sizes = np.unique(data.lemmas, return_inverse=True, return_counts=True)
    words = torch.from_numpy(member).to(data.pairs.device)
    # A lemma is held out whole, so its other instances are the same in every split.
    sums = data.pairs.new_zeros(len(sizes), *data.pairs.shape[1:]).index_add_(0, words, data.pairs)
    others = (sums[words] - data.pairs) / data.rows.tensor(np.maximum(sizes - 1, 1)[member])[:, None, None]
    from_word = data.pairs - others

    found = np.zeros((len(NAMES), 2, *train.shape))
    for split, test in enumerate(~train):
        held_out = torch.from_numpy(np.flatnonzero(test)).to(words.device)
        pairs = data.pairs[held_out]
        centroids = pairs.mean(0)
        gaps = (pairs[:, :1] - pairs[:, 1:], pairs - centroids.flip(0), from_word[held_out], pairs - centroids)
        for index, gap in enumerate(gaps):
            after = gap - gap @ erased.reads[split].T @ erased.writes[split]
            found[index, :, split][:, test] = torch.stack([_length(gap), _length(after)]).cpu().numpy()
    found *= data.rows.radius
    return {
        name: Distance(before, after, ~train & (sizes[member] > 1) if name == "same_word" else ~train)
        for name, (before, after) in zip(NAMES, found, strict=True)
    }


def _length(gaps: Tensor) -> Tensor:
    return gaps.norm(dim=2).mean(1)


def distortion(data: PairedVectors, train: np.ndarray, erased: Projection) -> list[float]:
    """Give how far held-out vectors move at each rank from 0, as a share of their spread (root mean squares)."""
    test = data.rows.tensor(~train.repeat(2, axis=1))
    # The directions are orthonormal, so the squared moves along them add up.
    moves = ((erased.reads @ data.rows.matrix.T).square() * test[:, None]).sum(2).cumsum(1)
    spread = test @ data.rows.squares
    return [0.0, *(moves / spread).sqrt().mean(0).tolist()]

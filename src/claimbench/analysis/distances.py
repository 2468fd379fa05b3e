"""What an eraser does to vectors: the four distances of Celikkanat et al. (equations 1 to 4), and its overlap."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from claimbench.analysis.estimate import Estimate, combine, jackknife, over_fits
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


def overlap(data: PairedVectors, erased: Projection, seed: int = 0) -> Estimate:
    """The share of its squared length, as a mean over the eraser's splits: for one direction, a squared cosine.

    A sample's mean difference is lengthened by its noise, which would lower the share. So each squared length is a
    product of means from different lemmas, as in a split-half correction that takes every split at once.
    """
    names, member, sizes = np.unique(data.words, return_inverse=True, return_counts=True)
    gaps = data.pairs[:, 1] - data.pairs[:, 0]
    sums = gaps.new_zeros(len(names), gaps.shape[1]).index_add_(0, torch.from_numpy(member).to(gaps.device), gaps)
    # A lemma counts once, as its own mean, or a few frequent ones would decide.
    means = sums / data.rows.tensor(sizes)[:, None]
    whole, by_split = _products(means[None]), _products(means @ erased.writes.mT)

    def estimate(products: np.ndarray) -> Estimate:
        each, count = products.mean(axis=0), len(names)
        value = float(each.sum() / (count * (count - 1)))
        without = (each.sum() - 2 * each) / ((count - 1) * (count - 2))
        shifts = jackknife(value, names.tolist(), without)
        fits = [f"split {index} of seed {seed}" for index in range(len(products))]
        shifts |= over_fits(value, fits, products.sum(axis=1) / (count * (count - 1)))
        return Estimate(value, shifts, count - 1)

    return combine(lambda part, all_: part / np.maximum(all_, 1e-12), estimate(by_split), estimate(whole))


def _products(vectors: torch.Tensor) -> np.ndarray:
    """Give each lemma's dot product with the sum of all the others, (splits, lemmas)."""
    rows = vectors.cpu().double()
    return (rows * (rows.sum(1, keepdim=True) - rows)).sum(2).numpy()

"""How much of one data set's mean difference lies in the subspace that another's eraser removes."""

import numpy as np
import torch

from claimbench.analysis.estimate import Estimate, combine, jackknife, over_fits
from claimbench.analysis.paired import PairedVectors
from claimbench.analysis.probe import Projection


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

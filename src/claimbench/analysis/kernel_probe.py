"""A small nonlinear probe: ridge regression on a Gaussian kernel. It has one solution, and so no training luck."""

import numpy as np
import torch
from torch import Tensor

from claimbench.analysis.paired import PairedVectors
from claimbench.analysis.probe import Projection
from claimbench.support.products import linear

MOST_PAIRS = 500  # to train on; the cost grows with their cube
RIDGE = 1.0


def kernel_scores(data: PairedVectors, train: np.ndarray, test: np.ndarray, erased: Projection | None) -> np.ndarray:
    """Give the share of each `test` pair that a probe fitted on `train` gets right, (splits, pairs)."""
    scores = np.zeros(train.shape)
    for split, (seen, asked) in enumerate(zip(train, test, strict=True)):
        chosen = np.flatnonzero(seen)
        chosen = np.random.default_rng(split).permutation(chosen)[:MOST_PAIRS]
        rows = data.pairs[[*chosen.tolist(), *np.flatnonzero(asked).tolist()]].flatten(0, 1)
        if erased:
            rows = rows - rows @ erased.reads[split].T @ erased.writes[split]
        right = margins(rows, 2 * len(chosen)).sign().unflatten(0, (-1, 2)).cpu().numpy() * [-1, 1]
        scores[split, asked] = (right.mean(axis=1) + 1) / 2
    return scores


def margins(rows: Tensor, trained: int) -> Tensor:
    """Give the margins of the rows after the first `trained`, whose classes alternate.

    The kernel's width is their total variance.
    """
    rows = rows - rows[:trained].mean(0)
    lengths = rows.square().sum(1)
    closeness = linear(rows, rows[:trained]).mul_(2).sub_(lengths[:, None]).sub_(lengths[:trained])
    kernel = closeness.div_(lengths[:trained].mean().clamp_min(1e-12)).exp_().add_(1)  # the 1 is an intercept
    labels = torch.tensor([-1.0, 1.0], device=rows.device).repeat(trained // 2)
    factor = torch.linalg.cholesky(kernel[:trained] + RIDGE * torch.eye(trained, device=rows.device))
    halfway = torch.linalg.solve_triangular(factor, labels[:, None], upper=False)  # MPS has no cholesky_solve
    return kernel[trained:] @ torch.linalg.solve_triangular(factor.mT, halfway, upper=True)[:, 0]

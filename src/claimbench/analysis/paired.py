"""Probes that tell a word's vector in one sentence from its vector in the paired sentence."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from claimbench.analysis.probe import Probes, Projection, Rows
from claimbench.support.products import linear

MOST_PAIRS = 500  # to train on; the cost grows with their cube
RIDGE = 1.0


class PairedVectors:
    """Vectors (pairs, 2, width) with each pair's lemma. Masks and scores here are (splits, pairs)."""

    def __init__(
        self,
        vectors: np.ndarray,
        words: Sequence[str],
        c: float,
        scale: float | None,
        device: str = "cpu",
        lemmas: Sequence[str] | None = None,
    ) -> None:
        """`words` name the groups that no split parts. They are the `lemmas`, unless some of those are joined."""
        self.words, self.lemmas, self.c, self.scale = words, words if lemmas is None else lemmas, c, scale
        self.rows = Rows(vectors.reshape(-1, vectors.shape[2]), device)
        self.labels = self.rows.tensor(np.tile([0, 1], len(vectors)))

    @property
    def pairs(self) -> Tensor:
        return self.rows.matrix.unflatten(0, (-1, 2))

    def _mask(self, pairs: np.ndarray) -> Tensor:
        return self.rows.tensor(pairs.repeat(2, axis=1))

    def fit(self, train: np.ndarray, erased: Projection | None = None, labels: Tensor | None = None) -> Probes:
        mask = self._mask(train)
        strength = self.rows.strength(mask, self.c, self.scale)
        return self.rows.fit(self.labels if labels is None else labels, mask, strength, erased)

    def scores(self, probes: Probes, labels: Tensor | None = None) -> np.ndarray:
        correct = probes.correct(self.labels if labels is None else labels)
        return (correct[:, 0::2] + correct[:, 1::2]) / 2

    def probe(self, train: np.ndarray, erased: Projection | None = None) -> np.ndarray:
        return self.scores(self.fit(train, erased))

    def labels_when(self, swapped: np.ndarray) -> Tensor:
        return (self.labels - self._mask(swapped)).abs()

    def probe_swapped(self, train: np.ndarray, swapped: np.ndarray) -> np.ndarray:
        labels = self.labels_when(swapped)
        return self.scores(self.fit(train, labels=labels), labels)

    def code_length(self, c: float, seed: int, orders: int = 4) -> np.ndarray:
        """Bits a label in the online code of Voita and Titov (2020); 1 is no compression. Gives (orders, pairs).

        Lemmas arrive in random order, in blocks that double; each block is coded by a probe fitted on those before.
        """
        names, member = np.unique(self.words, return_inverse=True)
        ends = np.unique(np.ceil(len(names) / 2.0 ** np.arange(1, 7)))
        rng = np.random.default_rng([seed, 2])
        arrival = np.stack([rng.permutation(len(names))[member] for _ in range(orders)])
        seen = arrival[:, None] < ends[:, None]
        mask = self._mask(seen.reshape(-1, len(member)))
        # Both ends of the code know all the vectors, so one scale serves; an early block's own could be near 0.
        margins = self.rows.fit(self.labels, mask, self.rows.strength(torch.ones_like(mask), c, self.scale)).margins
        nats = torch.nn.functional.softplus(margins * (1 - 2 * self.labels)).cpu().numpy()
        bits = nats.reshape(orders, len(ends), -1, 2).mean(axis=3) / np.log(2)
        # The first block has no probe yet, and costs one bit a label.
        bits = np.concatenate([np.ones_like(bits[:, :1]), bits], axis=1)
        return np.take_along_axis(bits, (~seen).sum(axis=1, keepdims=True), axis=1)[:, 0]


def kernel_scores(data: PairedVectors, train: np.ndarray, test: np.ndarray, erased: Projection | None) -> np.ndarray:
    """Give the share of each `test` pair that a nonlinear probe fitted on `train` gets right, (splits, pairs).

    The probe is ridge regression on a Gaussian kernel. It has one solution, and so no training luck.
    """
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

"""Remove what tells a pair's two vectors apart: INLP, the mean difference, or LEACE."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from claimbench.analysis.eraser import MAX_RANK, METHODS, UNTIL_CHANCE, Eraser
from claimbench.analysis.paired import PairedVectors
from claimbench.analysis.probe import Projection
from claimbench.analysis.splits import by_group
from claimbench.errors import InputError, one_of
from claimbench.support.products import exact_float32, tensors_on_cpu
from claimbench.support.progress import progress_bar

CHANCE = 0.52  # on the training rows: stopping on held-out accuracy would decide the claim that it is to test
_NOTHING_TO_ERASE = 1e-6  # the length of the whitened d
_BLOCK = 256


@dataclass(frozen=True, eq=False)
class Erasure:
    """What `erase` gives. `train` is a mask (splits, pairs), and `directions` is (splits, rank, width)."""

    method: str
    train: np.ndarray  # (splits, pairs) bool
    scores: np.ndarray  # (steps + 1, splits, pairs): the share of a pair that the probe after that step gets right
    directions: np.ndarray  # (splits, rank, width), orthonormal; a row is 0 where nothing was left to remove
    reads: np.ndarray  # like directions, and equal to them except for LEACE, which is oblique
    centres: np.ndarray  # (splits, width)

    @property
    def accuracy(self) -> np.ndarray:
        """The probe's accuracy on held-out pairs, (splits, steps + 1)."""
        return ((self.scores * ~self.train).sum(axis=2, dtype=np.float64) / (~self.train).sum(axis=1)).T

    def eraser(self, split: int = 0) -> Eraser:
        """Give the eraser that was fitted on this split."""
        return Eraser(self.method, self.directions[split], self.reads[split], self.centres[split])

    def rescaled(self, factors: np.ndarray) -> "Erasure":
        """The same erasers, for vectors whose dimensions have each been multiplied by its factor."""
        basis, mix = np.linalg.qr((self.directions * factors).transpose(0, 2, 1))
        directions = basis.transpose(0, 2, 1) * self.directions.any(axis=2, keepdims=True)
        return replace(self, directions=directions, reads=mix @ (self.reads / factors), centres=self.centres * factors)

    def projection(self, data: PairedVectors) -> Projection:
        return Projection(data.rows.tensor(self.reads), data.rows.tensor(self.directions))


def erase(
    vectors: ArrayLike,
    words: Sequence[str],
    *,
    method: str = "inlp",
    iterations: int | str = 2,
    splits: int = 20,
    c: float = 1e-4,
    scale: float | None = 15.0,
    seed: int = 0,
    device: str = "cpu",
) -> Erasure:
    """Probe, erase and probe again, over splits by lemma.

    Args:
        vectors: (pairs, 2, width): a word's vector in each sentence of a pair.
        words: Each pair's lemma. No lemma is on both sides of a split.
        method: "inlp", "mean" or "leace".
        iterations: The number of INLP steps, or "until-chance".
        splits: The number of splits, each of which gets its own eraser.
        c: The probes' inverse penalty, as in scikit-learn.
        scale: The root mean square distance to the training centroid that the probes see. None leaves the vectors
            as they are.
        seed: Of the splits.
        device: Where the probes are fitted.
    """
    vectors = np.asarray(vectors)
    if vectors.ndim != 3 or vectors.shape[1] != 2 or not vectors.size or vectors.dtype.kind not in "fiu":
        raise InputError(f"vectors must be numbers of shape (pairs, 2, width), not {vectors.dtype} {vectors.shape}")
    if not np.isfinite(vectors).all():
        raise InputError("vectors contain NaN or infinity")
    if len(words) != len(vectors):
        raise InputError(f"{len(words)} words for {len(vectors)} pairs")
    if len(set(words)) < 2:
        raise InputError("a split by lemma needs at least 2 different words")
    one_of(METHODS, "method", method)
    if iterations != UNTIL_CHANCE and not (
        isinstance(iterations, Integral) and 0 <= int(iterations) <= vectors.shape[2]
    ):
        raise InputError(f"iterations must be 0 to {vectors.shape[2]} or {UNTIL_CHANCE!r}, not {iterations!r}")
    if not (splits >= 1 and 0 < c < np.inf and (scale is None or 0 < scale < np.inf) and seed >= 0):
        raise InputError(f"splits, c and scale must be positive and seed not negative: {splits}, {c}, {scale}, {seed}")
    vectors = vectors.astype(np.result_type(vectors, np.float32), copy=False)
    with tensors_on_cpu(), exact_float32():
        data = PairedVectors(vectors, list(words), c, scale, device)
        return fit_erasure(data, by_group(data.words, splits, seed), method, iterations)


def fit_erasure(
    data: PairedVectors, train: np.ndarray, method: str, iterations: int | str, swapped: np.ndarray | None = None
) -> Erasure:
    """Pairs that are `swapped` in a split have each other's labels there."""
    swapped = np.zeros_like(train) if swapped is None else swapped
    labels = data.labels_when(swapped)
    width = data.pairs.shape[2]
    nothing = data.rows.tensor(np.zeros((len(train), 0, width)))
    erased, probes = Projection(nothing, nothing), data.fit(train, labels=labels)
    scores = [data.scores(probes, labels)]
    for step in range(min(MAX_RANK, width) if iterations == UNTIL_CHANCE else int(iterations)):
        if iterations == UNTIL_CHANCE and step and (method != "inlp" or scores[-1][train].mean() <= CHANCE):
            break
        if method == "inlp":
            # Twice, because one pass of Gram-Schmidt leaves rounding that builds up over many steps.
            basis = torch.cat([erased.writes, _unit(erased(erased(probes.weights)))[:, None]], dim=1)
            erased = Projection(basis, basis)
            probes = data.fit(train, erased, labels)
        elif step == 0:  # these two make the class means equal, so a second step finds nothing
            erased = _mean_difference(data, train, swapped) if method == "mean" else leace(data, train, labels)
            probes = data.fit(train, erased, labels)
        scores.append(data.scores(probes, labels))

    centres = np.zeros((len(train), width), np.float32)
    if method == "leace":
        means = data.rows.tensor(train / train.sum(axis=1, keepdims=True)) @ data.pairs.mean(1)
        centres[:] = means.cpu().numpy() * data.rows.radius + data.rows.centre
    return Erasure(method, train, np.stack(scores), erased.writes.cpu().numpy(), erased.reads.cpu().numpy(), centres)


def _unit(vectors: Tensor) -> Tensor:
    return torch.nn.functional.normalize(vectors, dim=-1, eps=1e-30)


def _mean_difference(data: PairedVectors, train: np.ndarray, swapped: np.ndarray) -> Projection:
    signs = data.rows.tensor(train * (1 - 2 * swapped) / train.sum(axis=1, keepdims=True))
    direction = _unit(signs @ (data.pairs[:, 1] - data.pairs[:, 0]))[:, None]
    return Projection(direction, direction)


def leace(data: PairedVectors, train: np.ndarray, labels: Tensor) -> Projection:
    """Fit LEACE (Belrose et al., 2023) for two classes in every split, as the package concept-erasure defines it.

    With one label, the eraser writes along the covariance d of vectors and label, and reads along C^-1 d, where C is
    the vectors' shrunk covariance. So one linear solve replaces the package's eigendecomposition, and with fewer rows
    than dimensions that solve is among the rows.
    """
    # The package's tolerances are absolute, so each dimension gets unit variance on average. In float32, small
    # eigenvalues would be lost, and part of the mean difference left in place.
    rows = data.rows.matrix.cpu().double() * data.pairs.shape[2] ** 0.5
    among_rows = 2 * train.sum(axis=1).max() < rows.shape[1]
    products = _products(rows if among_rows else rows.T)
    reads, writes = [], []
    with progress_bar("fitting LEACE", len(train), "splits") as progress:
        for mask, own in zip(torch.from_numpy(train.repeat(2, axis=1)), labels.cpu().double(), strict=True):
            read, write = _fit_leace(rows, products, mask, own, among_rows) or _by_the_package(rows[mask], own[mask])
            reads.append(read * write.norm())
            writes.append(torch.nn.functional.normalize(write, dim=0, eps=1e-30))
            progress.update()
    return Projection(*(data.rows.tensor(torch.stack(each)[:, None].numpy()) for each in (reads, writes)))


def _products(rows: Tensor) -> Tensor:
    """rows @ rows.T, of which each half is computed once."""
    found = rows.new_empty(len(rows), len(rows))
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK] @ rows[start:].T
        found[start : start + _BLOCK, start:], found[start:, start : start + _BLOCK] = block, block.T
    return found


def _fit_leace(
    rows: Tensor, products: Tensor, mask: Tensor, labels: Tensor, among_rows: bool
) -> tuple[Tensor, Tensor] | None:
    """What the eraser reads, and what it writes. None if the shrunk covariance cannot be inverted."""
    signal = mask * (labels - labels[mask].mean()) / (mask.sum() - 1)
    difference = signal @ rows
    solved = (
        _among_rows(rows, products, mask, signal) if among_rows else _among_dimensions(rows, products, mask, difference)
    )
    if solved is None:
        return None
    if (whitened := solved @ difference) <= _NOTHING_TO_ERASE**2:
        return torch.zeros_like(difference), torch.zeros_like(difference)
    return solved / whitened, difference


def _among_dimensions(rows: Tensor, products: Tensor, mask: Tensor, difference: Tensor) -> Tensor | None:
    count, held_out, total = int(mask.sum()), rows[~mask], mask.double() @ rows
    scatter = torch.addmm(products, held_out.T, held_out, alpha=-1).addr_(total, total, alpha=-1 / count)
    solved = _solve_shrunk(scatter, scatter.trace(), _square(scatter), count, rows.shape[1], difference[:, None])
    return None if solved is None else solved[:, 0]


def _among_rows(rows: Tensor, products: Tensor, mask: Tensor, signal: Tensor) -> Tensor | None:
    """Solve for the eraser among the rows. They are not centred; in place of that, their weights add up to 0."""
    count, chosen = int(mask.sum()), mask.nonzero()[:, 0]
    own = products.index_select(0, chosen).gather(1, chosen.expand(count, -1))
    means = own.mean(1)
    trace = own.trace() - means.sum()
    square = _square(own) - 2 * count * _square(means) + means.sum() ** 2
    right = torch.stack([signal[chosen], torch.ones_like(means)], dim=1)
    if (solved := _solve_shrunk(own, trace, square, count, rows.shape[1], right)) is None:
        return None
    weights, shift = solved.T
    return torch.zeros_like(signal).index_copy_(0, chosen, weights - shift * weights.sum() / shift.sum()) @ rows


def _square(numbers: Tensor) -> Tensor:
    return numbers.flatten() @ numbers.flatten()


def _solve_shrunk(
    matrix: Tensor, trace: Tensor, square: Tensor, count: int, width: int, right: Tensor
) -> Tensor | None:
    """Solve a system whose matrix is first shrunk in place, towards a multiple of the identity, by the package's rule.

    That needs only the `trace` and the `square`d norm of the centred products, which rows and dimensions share.
    """
    trace, square, tiny = trace / count, square / count**2, torch.finfo(matrix.dtype).eps
    target = trace**2 / width
    kept = 1 - (trace**2 * target / count + tiny) / (square * target - target**2 + tiny)
    matrix.mul_(kept / count).diagonal().add_((1 - kept) * trace / width)
    factor, failed = matrix.T, torch.empty((), dtype=torch.int32)
    torch.linalg.cholesky_ex(factor, out=(factor, failed))
    if failed:
        return None
    return torch.linalg.solve_triangular(
        factor.T, torch.linalg.solve_triangular(factor, right, upper=False), upper=True
    )


def _by_the_package(rows: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    from concept_erasure import LeaceEraser

    fitted = LeaceEraser.fit(rows, labels, svd_tol=_NOTHING_TO_ERASE, constrain_cov_trace=False)
    return fitted.proj_right[0], fitted.proj_left[:, 0]

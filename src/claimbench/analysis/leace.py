"""LEACE (Belrose et al., 2023) for two classes, as the package concept-erasure defines it, for all splits of a cell.

With one label, the eraser writes along the covariance d of vectors and label, and reads along C^-1 d, where C is the
vectors' shrunk covariance. So one linear solve replaces the package's eigendecomposition, and with fewer rows than
dimensions that solve is among the rows.
"""

import numpy as np
import torch
from torch import Tensor

from claimbench.analysis.paired import PairedVectors
from claimbench.analysis.probe import Projection
from claimbench.support.progress import progress_bar

_NOTHING_TO_ERASE = 1e-6  # the length of the whitened d
_BLOCK = 256


def leace(data: PairedVectors, train: np.ndarray, labels: Tensor) -> Projection:
    # The package's tolerances are absolute, so each dimension gets unit variance on average. In float32, small
    # eigenvalues would be lost, and part of the mean difference left in place.
    rows = data.rows.matrix.cpu().double() * data.pairs.shape[2] ** 0.5
    among_rows = 2 * train.sum(axis=1).max() < rows.shape[1]
    products = _products(rows if among_rows else rows.T)
    reads, writes = [], []
    with progress_bar("fitting LEACE", len(train), "splits") as progress:
        for mask, own in zip(torch.from_numpy(train.repeat(2, axis=1)), labels.cpu().double(), strict=True):
            read, write = _fit(rows, products, mask, own, among_rows) or _by_the_package(rows[mask], own[mask])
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


def _fit(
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

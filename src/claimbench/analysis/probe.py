"""L2 logistic regression for many splits of one matrix at once, by Newton-CG."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from claimbench.support.products import linear

TOLERANCE = 1e-4  # of the first gradient's length
_ROUNDING = 2e-6  # for each row: a gradient below this is float32 rounding, not signal
_NEWTON_STEPS = 200
_CG_STEPS = 250
_HALVINGS = 30
_STILL = 1e-5

Linear = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Projection:
    """x -> x - (x . reads) writes, for each split; both are (splits, rank, width). Orthogonal when they are equal."""

    reads: Tensor
    writes: Tensor

    def __call__(self, vectors: Tensor) -> Tensor:
        """Project one vector for each split."""
        return vectors - ((self.reads * vectors[:, None]).sum(2, keepdim=True) * self.writes).sum(1)

    @property
    def transposed(self) -> "Projection":
        return Projection(self.writes, self.reads)


@dataclass(frozen=True)
class Probes:
    weights: Tensor  # (splits, width)
    margins: Tensor  # (splits, rows); positive says class 1

    def correct(self, labels: Tensor) -> np.ndarray:
        """1 for a right answer and 0 for a wrong one; a tie counts a half."""
        return ((self.margins.sign() * (2 * labels - 1) + 1) / 2).cpu().numpy()


class Rows:
    """The matrix that all splits share, centred and of unit radius so that float32 serves at any scale."""

    def __init__(self, vectors: np.ndarray, device: str = "cpu") -> None:
        self.centre = vectors.mean(axis=0, dtype=np.float64)
        centred = torch.from_numpy(vectors - self.centre.astype(vectors.dtype))
        self.radius = float(torch.linalg.vector_norm(centred, dim=1).double().square().mean().sqrt()) or 1.0
        self.matrix = centred.div_(self.radius).to(device, torch.float32)
        self.squares = self.matrix.square().sum(1, keepdim=True)  # of each row's length

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.matrix.device)

    def strength(self, train: Tensor, c: float, scale: float | None) -> Tensor:
        """The C for each split that acts as `c` would once its training rows had radius `scale`."""
        if scale is None:
            return torch.full_like(train[:, :1], c * self.radius**2)
        share = train / train.sum(1, keepdim=True)
        variance = share @ self.squares - linear(share, self.matrix.T).square().sum(1, keepdim=True)
        return c * scale**2 / variance.clamp_min(1e-6)

    def fit(self, labels: Tensor, train: Tensor, strength: Tensor, erased: Projection | None = None) -> Probes:
        """Minimize |w|^2 / 2C + the log loss, with a free intercept. `train` (splits, rows) weighs each row."""
        # The intercept's column gets a size that puts its curvature among the weights'.
        unit = (train.sum(1, keepdim=True) * strength / 4).rsqrt().clamp_min(0.1)
        penalty = torch.cat([(1 / strength).expand(-1, self.matrix.shape[1]), torch.zeros_like(strength)], dim=1)

        def forward(point: Tensor) -> Tensor:
            weights = erased.transposed(point[:, :-1]) if erased else point[:, :-1]
            return linear(weights, self.matrix).add_(point[:, -1:] * unit)

        def backward(residuals: Tensor) -> Tensor:
            weights = linear(residuals, self.matrix.T)
            return torch.cat([erased(weights) if erased else weights, residuals.sum(1, keepdim=True) * unit], dim=1)

        signs = 1 - 2 * labels

        def errors(margins: Tensor) -> Tensor:
            return train * signs * (signs * margins).sigmoid()  # p - y, without losing small values to 1 - p

        point, margins = torch.zeros_like(penalty), torch.zeros_like(train)
        gradient = backward(errors(margins))
        length, rows = gradient.norm(dim=1, keepdim=True), train.sum(1, keepdim=True)
        # A weak penalty leaves a flat valley, where a small gradient says less about the distance to the optimum.
        goal = length * TOLERANCE / (rows * strength / 1000).clamp(1, 100)
        unfinished = length > _ROUNDING * rows
        for _ in range(_NEWTON_STEPS):
            if not unfinished.any():
                return Probes(point[:, :-1], margins)
            curvature = train * margins.sigmoid() * (-margins).sigmoid()
            enough = torch.maximum(0.1 * length, 0.5 * goal)
            step, moves = _newton_step(forward, backward, curvature, penalty, gradient * unfinished, enough)

            # Halve a step that overshoots. Slopes decide, since float32 cannot tell losses apart near the optimum.
            pace, tolerated = torch.ones_like(length), 0.25 * _dot(gradient, step).abs()
            for _ in range(_HALVINGS):
                shrink, residuals = penalty * (point + pace * step), errors(margins + pace * moves)
                overshot = _dot(shrink, step) + _dot(residuals, moves) > tolerated
                if not overshot.any():
                    break
                pace = torch.where(overshot, pace / 2, pace)
            point, margins = point + pace * step, margins + pace * moves
            gradient = shrink + backward(residuals)
            before, length = length, gradient.norm(dim=1, keepdim=True)
            # Where the goal lies below float32's rounding, the margins stop moving, or the gradient stops falling.
            moving = ((pace * moves).norm(dim=1) > _STILL * margins.norm(dim=1))[:, None]
            unfinished &= (length > goal) & moving & ((length < before) | (length > _ROUNDING * rows))
        raise ArithmeticError("a probe did not converge; rescale the vectors or lower C")


def _dot(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(1, keepdim=True)


def _newton_step(
    forward: Linear, backward: Linear, curvature: Tensor, penalty: Tensor, gradient: Tensor, enough: Tensor
) -> tuple[Tensor, Tensor]:
    """Conjugate gradients, until each split's residual is short `enough`. Gives the step and the margins' moves."""
    step, moves, residual = torch.zeros_like(gradient), torch.zeros_like(curvature), -gradient
    search, size, enough = residual, _dot(residual, residual), enough.square()
    for _ in range(_CG_STEPS):
        moved = forward(search)
        bent = torch.addcmul(backward(curvature * moved), penalty, search)
        pace = torch.where(size > enough, size / _dot(search, bent), 0)
        step.addcmul_(pace, search)
        moves.addcmul_(pace, moved)
        residual = torch.addcmul(residual, pace, bent, value=-1)
        previous, size = size, _dot(residual, residual)
        if not (size > enough).any():
            break
        search = torch.addcmul(residual, torch.where(size > enough, size / previous, 0), search)
    return step, moves

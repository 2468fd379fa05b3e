"""Vectors in few dimensions."""

from typing import Any

import numpy as np
from scipy.linalg import eigh

_MDS_STEPS, _MDS_GAIN = 300, 1e-5


def principal_components(vectors: np.ndarray, count: int | None = None) -> np.ndarray:
    """Coordinates on the principal axes, which is also classical MDS. With all axes, distances are unchanged."""
    centred = vectors - vectors.mean(axis=0, dtype=np.float64)
    size = min(centred.shape)
    wanted = (size - min(count or size, size), size - 1)
    if len(centred) <= centred.shape[1]:
        variances, axes = eigh(centred @ centred.T, subset_by_index=wanted)
        points = axes * np.sqrt(variances.clip(0))
    else:
        points = centred @ eigh(centred.T @ centred, subset_by_index=wanted)[1]
    points = points[:, ::-1]
    points = points * np.sign(points[np.abs(points).argmax(axis=0), np.arange(points.shape[1])])
    return np.pad(points, ((0, 0), (0, max(0, (count or 0) - size))))


def metric_mds(vectors: np.ndarray) -> np.ndarray:
    """Points in the plane whose distances are nearest to the vectors', by SMACOF from the principal components.

    These are scikit-learn's steps. Importing it for them would take as long as the probes of several cells.
    """
    from scipy.spatial.distance import pdist, squareform

    points = principal_components(vectors, 2)
    if not points.any():
        return points
    wanted, found, stress = pdist(vectors), pdist(points), np.inf
    for _ in range(_MDS_STEPS):
        pull = squareform(wanted / np.where(found == 0, 1e-5, found), checks=False)
        points = (pull.sum(axis=1, keepdims=True) * points - pull @ points) / len(points)
        found = pdist(points)
        before, stress = stress, np.square(found - wanted).sum()
        if before - stress < _MDS_GAIN * (found @ found):
            break
    return principal_components(points, 2)


def as_json(points: np.ndarray) -> list[Any]:
    """Rounded to a thousandth of the picture's size."""
    digits = 2 - int(np.floor(np.log10(np.abs(points).max() or 1)))
    return (points.round(digits) + 0.0).tolist()

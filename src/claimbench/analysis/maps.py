"""Vectors in few dimensions."""

from typing import Any

import numpy as np
from scipy.linalg import eigh


def principal_components(vectors: np.ndarray, count: int | None = None) -> np.ndarray:
    """Give coordinates on the principal axes, which is also classical MDS. With all axes, distances are unchanged."""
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
    """Find the points in the plane whose distances are nearest to the vectors', starting from the principal axes."""
    from scipy.spatial.distance import pdist, squareform
    from sklearn.manifold import smacof

    start = principal_components(vectors, 2)
    if not start.any():
        return start
    return principal_components(smacof(squareform(pdist(vectors)), init=start, n_init=1, eps=1e-5)[0], 2)


def as_json(points: np.ndarray) -> list[Any]:
    """Give the points as lists, rounded to a thousandth of the picture's size."""
    digits = 2 - int(np.floor(np.log10(np.abs(points).max() or 1)))
    return (points.round(digits) + 0.0).tolist()

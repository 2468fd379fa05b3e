"""A few huge dimensions, or a few huge rows, can decide every distance. These find and tame them."""

import numpy as np

OUTLYING = 5  # times the median length
_LEAST_SPREAD = 1e-3  # of the root mean square over all dimensions: anything less is rounding


def spreads(vectors: np.ndarray) -> np.ndarray:
    """What to divide each dimension by, to standardize it."""
    found = vectors.reshape(-1, vectors.shape[-1]).std(axis=0, dtype=np.float64)
    return np.maximum(found, _LEAST_SPREAD * np.sqrt(np.mean(found**2)) or 1.0).astype(vectors.dtype)


def top_share(vectors: np.ndarray, count: int = 3) -> float:
    """The share of the variance that the largest dimensions carry."""
    variances = np.sort(spreads(vectors).astype(np.float64) ** 2)
    return float(variances[-count:].sum() / variances.sum())


def outlying(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=-1)
    return lengths > OUTLYING * np.median(lengths)

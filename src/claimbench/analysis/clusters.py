"""k-means, and how well its clusters follow a labelling."""

import warnings
import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.special import entr
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.cluster import expected_mutual_information

from claimbench.analysis.estimate import Estimate, jackknife

SCORES = ("ami", "v_measure", "homogeneity", "completeness")
_BLOCKS = 20  # sentences are left out in blocks, since AMI is too slow to repeat for each


def cluster(points: np.ndarray, ks: Sequence[int], starts: int, repeats: int) -> np.ndarray:
    """(repeats, ks, rows). k-means has many local optima; the repeats put that luck into the interval."""
    points = points.astype(np.float32)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct points than k: the scores show it
        return np.array(
            [[KMeans(k, n_init=starts, random_state=run).fit_predict(points) for k in ks] for run in range(repeats)]
        )


def _scores(table: np.ndarray, with_ami: bool = True) -> np.ndarray:
    """SCORES from a table of counts, labels by clusters; as scikit-learn's, without its checks on every call."""
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return np.zeros(len(SCORES))
    size = int(table.sum())
    labels, clusters, joint = (entr(counts / size).sum() for counts in (table.sum(1), table.sum(0), table))
    shared, either = labels + clusters - joint, (labels + clusters) / 2
    chance = expected_mutual_information(table, size) if with_ami else 0.0
    return np.array(
        [(shared - chance) / max(either - chance, 1e-12), shared / either, shared / labels, shared / clusters]
    )


def _table(labels: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    table = np.zeros((labels.max() + 1, clusters.max() + 1), np.int64)
    np.add.at(table, (labels, clusters), 1)
    return table


def agreement(clusterings: np.ndarray, labels: Sequence[object], texts: Sequence[str]) -> dict[str, Estimate]:
    """Each of SCORES as a mean over the repeats and ks."""
    codes = np.unique(np.array(labels, str), return_inverse=True)[1]
    blocks = np.array([zlib.crc32(text.encode()) % _BLOCKS for text in texts])

    def score(runs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.mean([_scores(_table(codes[rows], found[rows])) for found in runs], axis=0)

    by_repeat = np.array([score(runs, blocks >= 0) for runs in clusterings])
    value, present = by_repeat.mean(axis=0), np.unique(blocks)
    without = np.array([np.mean([score(runs, blocks != block) for runs in clusterings], axis=0) for block in present])
    others = (by_repeat.sum(axis=0) - by_repeat) / max(len(by_repeat) - 1, 1)
    return {
        name: Estimate(
            float(value[index]),
            jackknife(value[index], [f"block {block}" for block in present], without[:, index])
            | jackknife(value[index], [f"k-means {run}" for run in range(len(others))], others[:, index]),
            len(present) - 1,
        )
        for index, name in enumerate(SCORES)
    }


def permutation_null(clusterings: np.ndarray, labels: Sequence[object], shuffles: int = 199) -> np.ndarray:
    """The mean V-measure over the repeats and ks, for each shuffle of the labels."""
    codes = np.unique(np.array(labels, str), return_inverse=True)[1]
    runs, rng = clusterings.reshape(-1, len(codes)), np.random.default_rng(0)
    shuffled = (rng.permutation(codes) for _ in range(shuffles))
    return np.array([np.mean([_scores(_table(row, found), with_ami=False)[1] for found in runs]) for row in shuffled])


def impure_clusters(clusterings: np.ndarray, ks: Sequence[int], words: Sequence[str]) -> tuple[int, list[Counter[str]]]:
    """Clausen's rule: the highest k below 10 at which different tags share a cluster; else the lowest k, and none."""
    for k, found in sorted(zip(ks, clusterings, strict=True), key=lambda pair: -pair[0]):
        members = (Counter(np.asarray(words)[found == index].tolist()) for index in range(k))
        impure = [counts for counts in members if len(counts) > 1]
        if k < 10 and impure:
            return k, impure
    return min(ks), []

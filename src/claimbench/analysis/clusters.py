"""k-means, and how well its clusters follow a labelling."""

import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import entr
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.cluster import expected_mutual_information

from claimbench.analysis.estimate import Estimate, jackknife, over_fits

SCORES = ("ami", "v_measure", "homogeneity", "completeness")
_ALL_SCORES = (*SCORES, "adjusted_homogeneity")  # for chance, as AMI is; it does not mind a label cut into clusters
_BLOCKS = 20  # sentences are left out in blocks, since AMI is too slow to repeat for each


def cluster(points: np.ndarray, ks: Sequence[int], starts: int, repeats: int) -> np.ndarray:
    """Give each row's k-means cluster, (repeats, ks, rows).

    The repeats put the luck of local optima into the interval.
    """
    points = points.astype(np.float32)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct points than k: the scores show it
        return np.array(
            [[KMeans(k, n_init=starts, random_state=run).fit_predict(points) for k in ks] for run in range(repeats)]
        )


def _scores(table: np.ndarray) -> np.ndarray:
    """Compute _ALL_SCORES from a table of counts, labels by clusters.

    scikit-learn's functions give the same values, but take 15 times as long, and one interval needs hundreds of calls.
    """
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return np.zeros(len(_ALL_SCORES))
    size = int(table.sum())
    labels, clusters, joint = (entr(counts / size).sum() for counts in (table.sum(1), table.sum(0), table))
    shared, either = labels + clusters - joint, (labels + clusters) / 2
    chance = expected_mutual_information(table, size)
    ami, homogeneity = ((shared - chance) / max(most - chance, 1e-12) for most in (either, labels))
    return np.array([ami, shared / either, shared / labels, shared / clusters, homogeneity])


def _table(labels: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    table = np.zeros((labels.max() + 1, clusters.max() + 1), np.int64)
    np.add.at(table, (labels, clusters), 1)
    return table


def _codes(labels: Sequence[object]) -> np.ndarray:
    return np.unique(np.array(labels, str), return_inverse=True)[1]


def _by_blocks(score: Callable[[np.ndarray], np.ndarray], texts: Sequence[str]) -> list[Estimate]:
    """Estimate statistics by leaving out blocks of sentences and k-means runs.

    `score` gives (repeats, statistics) for a mask of rows.
    """
    blocks = np.array([zlib.crc32(text.encode()) % _BLOCKS for text in texts])
    by_repeat, present = score(blocks >= 0), np.unique(blocks)
    without = np.array([score(blocks != block).mean(axis=0) for block in present])
    runs = [f"k-means {run}" for run in range(len(by_repeat))]
    return [
        Estimate(
            float(value),
            jackknife(value, [f"block {block}" for block in present], without[:, index])
            | over_fits(value, runs, by_repeat[:, index], is_whole=True),
            len(present) - 1,
        )
        for index, value in enumerate(by_repeat.mean(axis=0))
    ]


def agreement(clusterings: np.ndarray, labels: Sequence[object], texts: Sequence[str]) -> dict[str, Estimate]:
    """Estimate each of SCORES and the adjusted homogeneity, as a mean over the repeats and ks."""
    codes = _codes(labels)

    def score(rows: np.ndarray) -> np.ndarray:
        return np.mean([[_scores(_table(codes[rows], found[rows])) for found in runs] for runs in clusterings], axis=1)

    return dict(zip(_ALL_SCORES, _by_blocks(score, texts), strict=True))


def _v_measures(labellings: np.ndarray, clusterings: np.ndarray) -> np.ndarray:
    """Give each labelling's V-measure as a mean over the ks, (labellings, repeats)."""
    labels, clusters = (np.eye(each.max() + 1, dtype=np.float32)[each] for each in (labellings, clusterings))
    shares = np.einsum("snl,rknc->srklc", labels, clusters, optimize=True).astype(float) / labellings.shape[1]
    apart = entr(shares.sum(axis=-1)).sum(axis=-1) + entr(shares.sum(axis=-2)).sum(axis=-1)
    return (2 * (apart - entr(shares).sum(axis=(-2, -1))) / np.maximum(apart, 1e-12)).mean(axis=2)


def _shuffled(codes: np.ndarray, strata: np.ndarray, count: int) -> np.ndarray:
    """Permute the codes within every stratum, `count` times. The result is (count, rows)."""
    rng, found = np.random.default_rng(0), np.tile(codes, (count, 1))
    for stratum in np.unique(strata):
        found[:, strata == stratum] = rng.permuted(found[:, strata == stratum], axis=1)
    return found


def permutation_null(clusterings: np.ndarray, labels: Sequence[object], shuffles: int = 199) -> np.ndarray:
    """The mean V-measure over the repeats and ks, for each shuffle of the labels."""
    return _v_measures(_shuffled(_codes(labels), np.zeros(len(labels)), shuffles), clusterings).mean(axis=1)


def excess_within(
    clusterings: np.ndarray, labels: Sequence[object], strata: Sequence[object], texts: Sequence[str]
) -> Estimate:
    """The V-measure minus its mean with the labels shuffled within each stratum: what the strata do not explain."""
    codes, within = _codes(labels), _codes(strata)

    def score(rows: np.ndarray) -> np.ndarray:
        labellings = np.concatenate([codes[rows][None], _shuffled(codes[rows], within[rows], 199)])
        found = _v_measures(labellings, clusterings[:, :, rows])
        return (found[0] - found[1:].mean(axis=0))[:, None]

    return _by_blocks(score, texts)[0]


def impure_clusters(clusterings: np.ndarray, ks: Sequence[int], words: Sequence[str]) -> tuple[int, list[Counter[str]]]:
    """Clausen's rule: the highest k below 10 at which different tags share a cluster; else the lowest k, and none."""
    for k, found in sorted(zip(ks, clusterings, strict=True), key=lambda pair: -pair[0]):
        if k < 10 and (mixed := impure(found, words)):
            return k, [Counter(np.asarray(words)[members].tolist()) for members in mixed]
    return min(ks), []


def impure(clustering: np.ndarray, words: Sequence[str]) -> list[np.ndarray]:
    """The rows of each cluster that holds more than one word."""
    members = (np.flatnonzero(clustering == index) for index in np.unique(clustering))
    return [rows for rows in members if len(set(np.asarray(words)[rows])) > 1]

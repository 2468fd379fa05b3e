"""Random splits that never part a lemma."""

from collections.abc import Sequence

import numpy as np

TEST_SHARE = 0.3
_OVERSHOOT = 1.05


def _take(sizes: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Random groups that hold about `share` of the rows: at least one, and never all."""
    wanted, held = share * sizes.sum(), 0
    taken = np.zeros(len(sizes), bool)
    shuffled = rng.permutation(np.flatnonzero(sizes))
    for group, size in zip(shuffled.tolist(), sizes[shuffled].tolist(), strict=True):
        if held + size <= wanted * _OVERSHOOT and abs(held + size - wanted) < abs(held - wanted):
            taken[group] = True
            held += size
    rest = shuffled[~taken[shuffled]]
    smallest = rest[sizes[rest].argmin()]
    if len(rest) > 1 and (not held or abs(held + sizes[smallest] - wanted) < abs(held - wanted)):
        taken[smallest] = True
    return taken


def by_group(groups: Sequence[str], splits: int, seed: int, test_share: float = TEST_SHARE) -> np.ndarray:
    """Split the rows by group, into a mask (splits, rows) that is true for training rows."""
    _, member, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    rng = np.random.default_rng(seed)
    return np.stack([~_take(sizes, test_share, rng)[member] for _ in range(splits)])


def swaps(train: np.ndarray, groups: Sequence[str], seed: int) -> np.ndarray:
    """Choose whole groups whose labels are swapped, with half the training rows and half the rest: (splits, rows).

    Equal halves cancel what all groups share. Left to chance, the excess of one half would keep some of it.
    """
    names, member = np.unique(groups, return_inverse=True)
    rng, swapped = np.random.default_rng([seed, 4]), np.zeros((len(train), len(names)), bool)
    for chosen, rows in zip(swapped, train, strict=True):
        trained, held_out = (np.bincount(member[part], minlength=len(names)) for part in (rows, ~rows))
        for sizes in filter(np.any, (trained, held_out * (trained == 0))):
            chosen |= _take(sizes, 0.5, rng)
    return swapped[:, member]


def thinned(rows: np.ndarray, groups: Sequence[str], shares: Sequence[float], seed: int) -> np.ndarray:
    """Keep each share of each split's groups, (shares, splits, rows). A smaller choice lies within a larger."""
    _, member = np.unique(groups, return_inverse=True)
    rng, kept = np.random.default_rng([seed, 6]), np.zeros((len(shares), *rows.shape), bool)
    for split, own in enumerate(rows):
        present = rng.permutation(np.unique(member[own]))
        for index, share in enumerate(shares):
            kept[index, split] = np.isin(member, present[: max(1, round(share * len(present)))])
    return kept


def halve(train: np.ndarray, groups: Sequence[str], seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Divide each split's training rows into two halves with no group in common."""
    names, member = np.unique(groups, return_inverse=True)
    rng = np.random.default_rng([seed, 1])
    first = np.stack([_take(np.bincount(member[rows], minlength=len(names)), 0.5, rng)[member] for rows in train])
    return first, train & ~first


def joined(groups: Sequence[str], keys: Sequence[object]) -> list[str]:
    """Merge the groups whose items share a key, such as a sentence. Each gets the lowest of its names."""
    from scipy.cluster.hierarchy import DisjointSet

    merged, first = DisjointSet(groups), dict[object, str]()
    for group, key in zip(groups, keys, strict=True):
        merged.merge(group, first.setdefault(key, group))
    names = {group: name for own in merged.subsets() for name in [min(own)] for group in own}
    return [names[group] for group in groups]

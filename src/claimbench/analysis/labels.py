"""`claimbench.probe`: whether vectors encode a label."""

import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from claimbench.analysis import splits
from claimbench.analysis.scores import Scores, as_array
from claimbench.errors import InputError, NotApplicable

_FOLDS = 5
_WORTH_THREADS = 10**7  # numbers in the vectors
_ERASER_PENALTY = 1e-4 * 15**2  # C times the vectors' squared length, as in `erase`


def probe(
    vectors: Any,
    labels: Sequence[Hashable],
    groups: Sequence[Hashable] | None = None,
    *,
    balanced: bool = False,
    erasures: int = 0,
    fresh: bool = False,
) -> Scores:
    """Say for each item whether a linear probe that was trained on other items gets its label right.

    The probe is a logistic regression on standardized vectors, with C = 1. Each item is held out once, in one of five
    folds. To guess the commonest label scores that label's share, so choose the threshold with it in mind.

    Args:
        vectors: An array (items, width), such as `model.activations(texts, layer)`.
        labels: Each item's class, in the order of the vectors. There may be any number of classes.
        groups: Each item's group, in that order. A group is never split, and items with equal vectors are one group.
        balanced: Whether each class weighs the same, in training and in the mean. Chance is then one over their number.
        erasures: The steps of INLP that are fitted on each fold's training items, and applied before the probe.
        fresh: Whether the eraser gets half of the training groups, and the probe the other half.
    """
    from scipy.linalg import orth
    from sklearn.model_selection import StratifiedGroupKFold
    from sklearn.preprocessing import StandardScaler
    from threadpoolctl import threadpool_limits

    rows, named = np.asarray(as_array(vectors), float), [str(label) for label in as_array(labels)]
    units = [f"{at:09}" for at in range(len(named))] if groups is None else [str(each) for each in as_array(groups)]
    if rows.ndim != 2 or not len(rows) == len(named) == len(units) or not np.isfinite(rows).all():
        raise InputError(
            f"probe needs finite vectors (items, width), and a label and any group for each item: it got the shape "
            f"{rows.shape}, {len(named)} labels and {len(units)} groups"
        )
    classes, answers = np.unique(named, return_inverse=True)
    units = splits.joined(units, [row.tobytes() for row in rows])
    if len(classes) < 2 or len(set(units)) < _FOLDS:
        has = f"{len(classes)} and {len(set(units))}"
        raise NotApplicable(f"a probe needs 2 classes and {_FOLDS} groups with different vectors, and has {has}")
    said = np.empty_like(answers)
    # The warnings are of a rare class, which some folds lack. On small products, threads make it ten times slower.
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1 if rows.size < _WORTH_THREADS else None):
        for train, test in StratifiedGroupKFold(_FOLDS, shuffle=True, random_state=0).split(rows, answers, units):
            for_eraser = train
            if fresh:
                halves = StratifiedGroupKFold(2, shuffle=True, random_state=0)
                for_eraser, train = (
                    train[at] for at in next(halves.split(train, answers[train], np.take(units, train)))
                )
            if len(set(answers[train])) < 2:
                said[test] = answers[train][0]
            elif len(test):
                scaled = StandardScaler().fit(rows[for_eraser]).transform(rows)
                for _ in range(erasures if len(set(answers[for_eraser])) > 1 else 0):
                    found = _fitted(scaled[for_eraser], answers[for_eraser], balanced, _ERASER_PENALTY / rows.shape[1])
                    basis = orth(found.coef_.T, rcond=1e-6)  # the weights of all classes add up to 0
                    scaled -= scaled @ basis @ basis.T
                said[test] = _fitted(scaled[train], answers[train], balanced).predict(scaled[test])
    are_grouped = groups is not None or len(set(units)) < len(units)
    weights = 1 / np.bincount(answers)[answers] if balanced else None
    return Scores(said == answers, groups=units if are_grouped else None, weights=weights)


def _fitted(rows: np.ndarray, answers: np.ndarray, balanced: bool, c: float = 1.0) -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=c, max_iter=1000, class_weight="balanced" if balanced else None).fit(rows, answers)

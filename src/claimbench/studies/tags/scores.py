"""Scores of tag word prediction (Clausen, section 7.2), and the probe for tag against no-tag."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from claimbench.analysis.estimate import Estimate, average, combine, mean, proportion
from claimbench.analysis.splits import by_group

WORD_COUNT = 4  # answers 0 to 3 are the words as tags, 4 to 7 the same words as no-tags, and -1 is any other token


@dataclass(frozen=True)
class Predictions:
    top: np.ndarray  # (items, 3) answers, best first
    probability: np.ndarray  # (items, 3)

    def score_equal(self, gold: np.ndarray) -> np.ndarray:
        return (self.probability * (self.top == gold[:, None])).sum(axis=1)

    def score_close(self, gold: np.ndarray) -> np.ndarray:
        return (self.probability * (self.top // WORD_COUNT == gold[:, None] // WORD_COUNT)).sum(axis=1)

    @classmethod
    def renormalized(cls, weights: np.ndarray) -> "Predictions":
        """The top three when only the answers in these columns are possible."""
        top = np.argsort(-weights, axis=1, kind="stable")[:, :3]
        return cls(top, np.take_along_axis(weights / weights.sum(axis=1, keepdims=True), top, axis=1))


def f1(predicted: np.ndarray, gold: np.ndarray, answer: int, texts: Sequence[str]) -> Estimate:
    said, meant, every = predicted == answer, gold == answer, np.ones(len(gold), bool)
    hits, either = mean(2.0 * (said & meant), every, texts), mean(1.0 * said + meant, every, texts)
    return replace(combine(lambda a, b: a / np.maximum(b, 1e-12), hits, either), trials=int(meant.sum()))


def lookup_table(seen: Sequence[str], answers: np.ndarray, asked: Sequence[str]) -> Predictions:
    """Predict from how often each answer went with the same key; an unseen key gets the overall counts."""
    counts: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for key, answer in zip(seen, answers.tolist(), strict=True):
        counts[key][answer] += 1
    overall = Counter(answers.tolist())
    rows = [[counts.get(key, overall)[answer] for answer in range(2 * WORD_COUNT)] for key in asked]
    return Predictions.renormalized(np.array(rows, float))


def balanced_accuracy(
    vectors: np.ndarray, is_tag: np.ndarray, texts: Sequence[str], c: float, scale: float, splits: int, seed: int
) -> Estimate:
    from claimbench.analysis.probe import Rows

    train, weights = np.zeros((splits, len(texts)), bool), np.zeros((splits, len(texts)))
    for members in (is_tag, ~is_tag):
        part = by_group(np.asarray(texts)[members].tolist(), splits, seed)
        train[:, members] = part
        weights[:, members] = part / part.sum(axis=1, keepdims=True)
    rows = Rows(vectors)
    labels, mask = rows.tensor(is_tag), rows.tensor(weights * train.sum(axis=1, keepdims=True) / 2)
    correct = rows.fit(labels, mask, rows.strength(mask, c, scale)).correct(labels)
    recalls = [proportion(correct, ~train & members, texts, seed) for members in (is_tag, ~is_tag)]
    return replace(average(recalls), trials=2 * int(min(is_tag.sum(), (~is_tag).sum())))

"""Scores of tag word prediction (Clausen, 7.2) with the luck of training, and the probe for tag against no-tag."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from claimbench.analysis.estimate import Estimate, average, combine, mean, over_trainings, proportion
from claimbench.analysis.splits import by_group
from claimbench.core.claim import Measurement
from claimbench.measures import Value

WORD_COUNT = 4  # answers 0 to 3 are the words as tags, 4 to 7 the same words as no-tags, and -1 is any other token
# A claim's `luck` is 3 standard deviations of the difference between two runs. It is from 11 runs, so t is 2.228.
MARGIN_PER_LUCK = 2.228 / (3 * math.sqrt(2))
_DIFFERENCES = ("gain", "lead")  # how their names start; every other value is a share
_HIGHEST_SHARE = 0.8  # about the highest at which luck is measured. Nearer to 0 or 1, a share has less room to vary


@dataclass(frozen=True)
class Predictions:
    top: np.ndarray  # (items, 3) answers, best first
    probability: np.ndarray  # (items, 3)
    answers: np.ndarray | None = None  # (items, 8): the probability of every answer

    def of(self, rows: slice) -> "Predictions":
        return Predictions(self.top[rows], self.probability[rows], None if self.answers is None else self.answers[rows])

    @property
    def tag_share(self) -> np.ndarray:
        """The tags' part of the probability that goes to any answer."""
        answers = self.answers
        if answers is None:
            answers = (self.probability[:, :, None] * (self.top[:, :, None] == np.arange(2 * WORD_COUNT))).sum(axis=1)
        return answers[:, :WORD_COUNT].sum(axis=1) / np.maximum(answers.sum(axis=1), 1e-300)

    def score_equal(self, gold: np.ndarray) -> np.ndarray:
        return (self.probability * (self.top == gold[:, None])).sum(axis=1)

    def score_close(self, gold: np.ndarray) -> np.ndarray:
        return (self.probability * (self.top // WORD_COUNT == gold[:, None] // WORD_COUNT)).sum(axis=1)

    @classmethod
    def renormalized(cls, weights: np.ndarray) -> "Predictions":
        """The top three when only the answers in these columns are possible."""
        top = np.argsort(-weights, axis=1, kind="stable")[:, :3]
        return cls(top, np.take_along_axis(weights / weights.sum(axis=1, keepdims=True), top, axis=1))


Runs = Predictions | Sequence[Predictions]  # of one model, or of each of its trainings


def each_of(runs: Runs) -> Sequence[Predictions]:
    return [runs] if isinstance(runs, Predictions) else runs


def over(runs: Runs, statistic: Callable[[Predictions], Estimate]) -> Estimate:
    return over_trainings([statistic(each) for each in each_of(runs)])


def auc(scores: np.ndarray, is_tag: np.ndarray, texts: Sequence[str]) -> Estimate:
    """How often a tag scores above a no-tag; a tie counts a half."""
    wins = (np.sign(scores[is_tag][:, None] - scores[~is_tag]) + 1) / 2
    placed = np.zeros(len(scores))
    placed[is_tag], placed[~is_tag] = wins.mean(axis=1), wins.mean(axis=0)
    # The AUC is the mean placement of either class, and errs by the errors of both.
    found = combine(lambda a, b: a + b - wins.mean(), *(mean(placed, members, texts) for members in (is_tag, ~is_tag)))
    return replace(found, trials=int(min(wins.shape)))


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


def with_luck(found: Measurement, luck: Mapping[str, float]) -> Measurement:
    """Widen each value's interval by its luck. The noise draws stay, since two runs with one seed share their luck."""

    def widened(name: str, value: Value) -> Value:
        margin, is_share = MARGIN_PER_LUCK * luck[name], not name.startswith(_DIFFERENCES)
        low, high = (
            _end(value.value, end, limit, margin, is_share)
            for end, limit in ((value.low, is_share - 1), (value.high, 1))
        )
        return replace(value, low=low, high=high)

    values = {name: widened(name, value) if name in luck else value for name, value in found.values.items()}
    return replace(found, values=values)


def _end(value: float, end: float, limit: float, margin: float, is_share: bool) -> float:
    """Move an interval's end towards its limit, to the furthest truth from which luck could have given the value."""
    truths = np.linspace(end, limit, 10_001)
    room = np.minimum(1, truths * (1 - truths) / (_HIGHEST_SHARE * (1 - _HIGHEST_SHARE))) if is_share else 1
    return round(float(truths[np.abs(truths - value) <= np.hypot(end - value, margin * room)][-1]), 5)

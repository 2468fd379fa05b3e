"""Clausen's sections 7 and 8: score what a model predicts for the masked word."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from claimbench.analysis import estimate, splits
from claimbench.analysis.estimate import Estimate
from claimbench.core.claim import Measurement
from claimbench.core.scores import items_of
from claimbench.errors import NotApplicable
from claimbench.measures import Items
from claimbench.studies.tags.data.sentences import WORDS, TagItem
from claimbench.studies.tags.scores import Predictions, Runs, auc, each_of, f1, lookup_table, over
from claimbench.studies.tags.tuning import ANSWERS, answer, gap

FEWEST_TEST_ITEMS = 20
TAGS_ALONE = "tags"
SCORES = ("score_equal", "score_close")
FEWEST_HELD_OUT = 10  # held-out items
_HALVINGS = 2  # of one tag's count in training
_FEWEST_TO_THIN = 20  # training items


@dataclass(frozen=True)
class Division:
    training: list[TagItem]
    evaluation: list[TagItem]
    test: list[TagItem]
    dropped: dict[str, int] = field(default_factory=dict)  # the sentences that the model cannot read, by reason


def divide(items: Sequence[TagItem], seed: int, most_training: int) -> Division:
    """80/20 for each corpus, then 80/20 of the 80. Sentences that read the same once masked stay together."""
    groups: dict[tuple[str, str], list[TagItem]] = {}
    for item in items:
        if item.is_tag is not None:
            groups.setdefault(gap(item), []).append(item)
    division = Division([], [], [])
    for corpus in sorted({group[0].corpus or "" for group in groups.values()}):
        rest = [item for group in groups.values() if (group[0].corpus or "") == corpus for item in group]
        for held_out in (division.test, division.evaluation):
            keys = ["_".join(gap(item)) for item in rest]
            stays = splits.by_group(keys, 1, seed, 0.2)[0] if len(set(keys)) > 1 else np.ones(len(rest), bool)
            held_out += [item for item, stay in zip(rest, stays, strict=True) if not stay]
            rest = [item for item, stay in zip(rest, stays, strict=True) if stay]
        division.training.extend(rest)
    kept = np.random.default_rng([seed, 5]).permutation(len(division.training))[:most_training]
    division.training[:] = [division.training[index] for index in kept]
    return division


def uniform(item: TagItem) -> tuple[str, str]:
    """The gap with no mark before the word and a full stop after it."""
    before = gap(item)[0]
    end = max((index + 1 for index, character in enumerate(before) if character.isalnum()), default=0)
    return before[:end] + " ", "."


def without_marks(item: TagItem) -> TagItem:
    """Give the item with no mark before the word and none after it."""
    before, word = uniform(item)[0], item.text[slice(*item.span)]
    return replace(item, text=before + word, span=(len(before), len(before + word)))


class Scoring:
    """Compares predictions on one test set."""

    def __init__(self, test: Sequence[TagItem]) -> None:
        self.test, self.texts = test, [item.text for item in test]
        self.gold = np.array([answer(item) for item in test], int)

    def rows(self, variant: str | None, among: np.ndarray | None = None) -> np.ndarray:
        """Select all items (or those `among`), the tags alone, or one tag. Too few are not applicable."""
        rows = np.ones(len(self.gold), bool) if among is None else among
        if variant:
            rows = rows & (self.gold < len(WORDS) if variant == TAGS_ALONE else self.gold == WORDS.index(variant))
        if rows.sum() < FEWEST_TEST_ITEMS:
            what = {None: "labelled items", TAGS_ALONE: "tags"}.get(variant, f"{variant} tags")
            raise NotApplicable(f"the test set has {rows.sum()} {what}; {FEWEST_TEST_ITEMS} are needed")
        return rows

    def share(self, runs: Runs, right: Callable[[Predictions], np.ndarray], rows: np.ndarray) -> Estimate:
        return over(runs, lambda each: estimate.proportion(right(each), rows, self.texts))

    def score(self, name: str, predictions: Runs, rows: np.ndarray) -> Estimate:
        return self.share(predictions, lambda each: getattr(each, name)(self.gold), rows)

    def by_item(self, name: str, runs: Runs) -> np.ndarray:
        return np.mean([getattr(each, name)(self.gold) for each in each_of(runs)], axis=0)

    def items(self, value: str, scores: np.ndarray, rows: np.ndarray) -> Items:
        ids, answers = [item.id for item in self.test], [ANSWERS[gold] for gold in self.gold]
        return items_of(value, np.where(rows, scores, np.nan), ids, answers, decimals=2)

    def gains(self, tuned: Runs, rival: Predictions, name: str, rows: np.ndarray) -> dict[str, Estimate]:
        ours = {score: self.score(score, tuned, rows) for score in SCORES}
        theirs = {score: self.score(score, rival, rows) for score in SCORES}
        gains = {score.replace("score", "gain"): ours[score] - theirs[score] for score in SCORES}
        return ours | {f"{name}_{score}": found for score, found in theirs.items()} | gains

    def f1(self, word: str, runs: Runs) -> Estimate:
        return over(runs, lambda each: f1(each.top[:, 0], self.gold, WORDS.index(word), self.texts))

    def by_answer(self, tuned: Runs, baseline: Predictions, rows: np.ndarray) -> dict[str, Any]:
        lines = []
        for gold in np.unique(self.gold[rows]).tolist():
            meant = rows & (self.gold == gold)
            for name, runs in (("fine-tuned", tuned), ("untouched", baseline)):
                figures = np.mean([self._figures(each, gold, rows) for each in each_of(runs)], axis=0)
                lines.append([ANSWERS[gold], name, int(meant.sum()), *(round(float(each), 3) for each in figures)])
        columns = ["Answer", "Model", "Items", *SCORES, "Precision", "Recall", "F1"]
        return {"title": "Prediction of each answer (the paper's tables 4 to 6)", "columns": columns, "rows": lines}

    def _figures(self, predictions: Predictions, gold: int, rows: np.ndarray) -> list[float]:
        """SCORES, precision, recall and F1 for one answer."""
        meant, said = rows & (self.gold == gold), rows & (predictions.top[:, 0] == gold)
        hits = (said & meant).sum()
        figures = [getattr(predictions, score)(self.gold)[meant].mean() for score in SCORES]
        return [*figures, hits / max(said.sum(), 1), hits / meant.sum(), 2 * hits / (said.sum() + meant.sum())]

    def class_certain(self, variant: str | None, tuned: Runs) -> Measurement:
        if (self.gold < len(WORDS)).all() or (self.gold >= len(WORDS)).all():
            raise NotApplicable(f"all {len(self.gold)} test items are of one class")
        items = self.items("score_close", self.by_item("score_close", tuned), rows := self.rows(variant))
        return Measurement({"score_close": self.score("score_close", tuned, rows).interval()}, items=items)

    def data_size(self, full: Runs, reduced: Runs, rows: np.ndarray) -> Measurement:
        ours, less = (self.score("score_equal", each, rows) for each in (full, reduced))
        close = self.score("score_close", reduced, rows)
        return Measurement(
            estimate.intervals(
                difference=ours - less, all_corpora_score_equal=ours, score_equal=less, score_close=close
            )
        )

    def places(self, runs: Runs, word: str, rows: np.ndarray) -> Estimate:
        """Estimate a tag's share of the top three places, as in the paper, so that none can pass a third."""
        return over(runs, lambda each: estimate.mean((each.top == WORDS.index(word)).mean(axis=1), rows, self.texts))

    def substitutes(self, tuned: Runs) -> Measurement:
        def share(word: str, gold: str) -> Estimate:
            return self.places(tuned, word, self.rows(gold))

        rare = {f"{word}_for_{gold}": (word, gold) for word, gold in (("oder", "ne"), ("ne", "oder"))}
        values = {name: share(*pair).interval() for name, pair in rare.items()}
        for word, gold in rare.values():
            values[f"lead_for_{gold}"] = estimate.least(
                [share(other, gold) - share(word, gold) for other in ("ja", "nicht")]
            )
        tops = np.stack([each.top for each in each_of(tuned)], axis=1)
        lines = [
            [
                gold,
                int(meant.sum()),
                *(round(float((tops[meant] == index).mean()), 3) for index in range(len(WORDS))),
            ]
            for gold, meant in self._tags.items()
            if meant.any()
        ]
        table = {"title": "Share of the top three predictions", "columns": ["Tag", "Items", *WORDS], "rows": lines}
        return Measurement(values, {"tables": [table]})

    @cached_property
    def _tags(self) -> dict[str, np.ndarray]:
        return {word: self.gold == index for index, word in enumerate(WORDS)}

    def accuracy(self, runs: Runs, rows: np.ndarray) -> Estimate:
        """Estimate the first prediction's accuracy.

        A table's frequencies and a network's confidence have no one scale.
        """
        return self.share(runs, lambda each: each.top[:, 0] == self.gold, rows)

    def beyond_prior(self, training: Sequence[TagItem], tuned: Runs, words: Predictions) -> Measurement:
        """Measure the gain over the commonest answer and over `words`, which cannot say no-tag."""
        rows, commonest = self.rows(None), np.bincount([answer(item) for item in training]).argmax()

        def right_word(predictions: Predictions) -> np.ndarray:
            said = predictions.top[:, 0]
            return (said >= 0) & (said % len(WORDS) == self.gold % len(WORDS))

        ours, prior = self.accuracy(tuned, rows), estimate.proportion(self.gold == commonest, rows, self.texts)
        our_word, their_word = (self.share(runs, right_word, rows) for runs in (tuned, words))
        values = estimate.intervals(
            gain_prior=ours - prior,
            gain_renormalized=our_word - their_word,
            accuracy=ours,
            prior_accuracy=prior,
            word_accuracy=our_word,
            renormalized_word_accuracy=their_word,
        )
        says = (
            f"the tuned model is right on {ours.value:z.2f} and the commonest answer on {prior.value:z.2f}; "
            f"it finds the word in {our_word.value:z.2f} and the untouched model in {their_word.value:z.2f}"
        )
        return Measurement(values, {"says": says})

    def _table_of_marks(self, training: Sequence[TagItem]) -> Predictions:
        seen, asked = ([item.punctuation for item in part] for part in (training, self.test))
        return lookup_table(seen, np.array([answer(item) for item in training]), asked)

    def _class_auc(self, runs: Runs) -> Estimate:
        is_tag = self.rows(TAGS_ALONE)
        self.rows(None, ~is_tag)
        return over(runs, lambda each: auc(each.tag_share, is_tag, self.texts))

    def certain_beyond_punctuation(self, training: Sequence[TagItem], tuned: Runs) -> Measurement:
        ours, marks = self._class_auc(tuned), self._class_auc(self._table_of_marks(training))
        says = f"the tuned model has an AUC of {ours.value:z.2f}, and punctuation alone {marks.value:z.2f}"
        return Measurement(estimate.intervals(gain=ours - marks, auc=ours, table_auc=marks), {"says": says})

    def beyond_punctuation(self, training: Sequence[TagItem], tuned: Runs, unmarked: Runs) -> Measurement:
        """Measure the gain over a table of marks. `unmarked` was trained and tested `without_marks`."""
        rows, table = self.rows(None), self._table_of_marks(training)
        ours, theirs = self.accuracy(tuned, rows), self.accuracy(table, rows)
        bare, marked, marks = map(self._class_auc, (unmarked, tuned, table))
        values = estimate.intervals(
            auc=bare, gain=ours - theirs, accuracy=ours, table_accuracy=theirs, auc_with_marks=marked, table_auc=marks
        )
        says = (
            f"the tuned model is right on {ours.value:z.2f} and punctuation alone on {theirs.value:z.2f}; "
            f"one trained without the marks tells tag from no-tag with an AUC of {bare.value:z.2f}"
        )
        return Measurement(values, {"says": says})


def commonest_tag(held_out: Scoring, training: Sequence[TagItem]) -> str:
    """Name the tag whose count is varied: the most frequent in training of those that can be scored."""
    seen = Counter(item.word for item in training if item.is_tag)
    usable = [
        word for word in WORDS if seen[word] >= _FEWEST_TO_THIN and _of_tag(held_out, word).sum() >= FEWEST_HELD_OUT
    ]
    if not usable:
        raise NotApplicable(f"no tag has {_FEWEST_TO_THIN} training items and {FEWEST_HELD_OUT} held-out ones")
    return max(usable, key=seen.__getitem__)


def thinned(training: Sequence[TagItem], word: str) -> list[TagItem]:
    """Keep a quarter of one tag's items, and all others. They are in random order already."""
    own = [at for at, item in enumerate(training) if item.is_tag and item.word == word]
    dropped = set(own[len(own) >> _HALVINGS :])
    return [item for at, item in enumerate(training) if at not in dropped]


def follows_frequency(held_out: Scoring, word: str, full: Runs, thin: Runs) -> Measurement:
    """Measure what a doubling of one tag's count gives it. Across tags, frequency would be mixed with difficulty."""
    more, less = (held_out.score("score_equal", runs, _of_tag(held_out, word)) for runs in (full, thin))
    slope = estimate.combine(lambda gain: gain / _HALVINGS, more - less)
    return Measurement(estimate.intervals(slope=slope, score_equal=more, thinned_score_equal=less))


def imperatives(held_out: Scoring) -> np.ndarray:
    rows = _of_tag(held_out, "ja") & np.array([item.clause_type == "imperative" for item in held_out.test], bool)
    if rows.sum() < FEWEST_HELD_OUT:
        raise NotApplicable(f"{rows.sum()} held-out imperatives have the tag ja; {FEWEST_HELD_OUT} are needed")
    return rows


def misses_imperatives(held_out: Scoring, tuned: Runs) -> Measurement:
    return Measurement({"recall": held_out.accuracy(tuned, imperatives(held_out)).interval()})


def ja_and_nicht(held_out: Scoring) -> dict[str, np.ndarray]:
    rows = {word: _of_tag(held_out, word) for word in ("ja", "nicht")}
    for word, own in rows.items():
        if own.sum() < FEWEST_HELD_OUT:
            raise NotApplicable(f"{own.sum()} held-out sentences have the tag {word}; {FEWEST_HELD_OUT} are needed")
    return rows


def next_best(held_out: Scoring, tuned: Runs) -> Measurement:
    """Compare the tags' shares of the top three, where the answer is ja or nicht."""
    rows, leads, own_leads = ja_and_nicht(held_out), [], []
    for gold, other in (("ja", "nicht"), ("nicht", "ja")):
        share = {word: held_out.places(tuned, word, rows[gold]) for word in WORDS}
        leads += [share[other] - share[rare] for rare in ("ne", "oder")]
        own_leads.append(share[gold] - share[other])
    return Measurement({"lead": estimate.least(leads), "own_lead": estimate.least(own_leads)})


def _of_tag(held_out: Scoring, word: str) -> np.ndarray:
    return held_out.gold == WORDS.index(word)

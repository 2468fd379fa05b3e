"""Clausen's sections 5 and 6: what the tag words' vectors show."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from claimbench.analysis import clusters, estimate, maps
from claimbench.analysis.estimate import Estimate
from claimbench.core.claim import Measurement
from claimbench.errors import NotApplicable
from claimbench.studies.tags.data.sentences import PROPERTIES, WORDS, TagItem
from claimbench.studies.tags.protocol import TagsProtocol
from claimbench.studies.tags.scores import balanced_accuracy

KS = range(4, 11)
KS_WITHIN_WORD = range(2, 5)
FEWEST_TO_CLUSTER = 3 * max(KS)
FEWEST_IN_CLASS = 20
_MAPPED = 800
_JUDGED = "adjusted_homogeneity"


class Geometry:
    def __init__(
        self,
        vectors: np.ndarray,
        items: Sequence[TagItem],
        protocol: TagsProtocol | Mapping[str, Any],
        seed: int = 0,
        dropped: Mapping[str, int] | None = None,
    ) -> None:
        self.vectors, self.items, self.seed, self.dropped = vectors, items, seed, dropped
        self.protocol = TagsProtocol.model_validate(protocol)
        self._clusterings: dict[tuple[Any, ...], np.ndarray] = {}
        self._by_word: dict[tuple[str, str], dict[str, Estimate]] = {}

    @cached_property
    def points(self) -> np.ndarray:
        """The full vectors, rotated into no more dimensions than there are sentences; every distance is kept."""
        return maps.principal_components(self.vectors)

    def of_corpus(self, corpus: str) -> "Geometry":
        """Keep one corpus's sentences, which then have principal components of their own."""
        rows = [row for row, item in enumerate(self.items) if item.corpus == corpus]
        return Geometry(self.vectors[rows], [self.items[row] for row in rows], self.protocol, self.seed)

    def _column(self, name: str, rows: Iterable[int]) -> list[Any]:
        return [getattr(self.items[row], name) for row in rows]

    def cluster(self, rows: Sequence[int], ks: range, dimensions: int | None = None) -> np.ndarray:
        key = (tuple(rows), ks, dimensions)
        if key not in self._clusterings:
            points = maps.principal_components(self.points[list(rows), :dimensions])
            self._clusterings[key] = clusters.cluster(points, ks, self.protocol.starts, self.protocol.repeats)
        return self._clusterings[key]

    def _agreement(self, found: np.ndarray, name: str, rows: Sequence[int]) -> dict[str, Estimate]:
        return clusters.agreement(found, self._column(name, rows), self._column("text", rows))

    def tags(self, corpus: str | None) -> list[int]:
        """List the rows of the tags. With no label column, every sentence counts as a tag."""
        labelled = any(item.is_tag is not None for item in self.items)
        rows = [
            row
            for row, item in enumerate(self.items)
            if (item.is_tag or not labelled) and corpus in (None, item.corpus)
        ]
        if len(rows) < FEWEST_TO_CLUSTER:
            raise NotApplicable(f"{len(rows)} tags are too few for k = {max(KS)}; {FEWEST_TO_CLUSTER} are needed")
        return rows

    def _word_scores(self, corpus: str | None) -> dict[str, Estimate]:
        rows = self.tags(corpus)
        return self._agreement(self.cluster(rows, KS), "word", rows)

    def _impure_table(self, rows: Sequence[int], k: int, clustering: np.ndarray) -> dict[str, Any]:
        totals, lines = Counter(self._column("word", rows)), list[list[Any]]()
        for members in clusters.impure(clustering, self._column("word", rows)):
            words, marks = (Counter(self._column(name, np.take(rows, members))) for name in ("word", "punctuation"))
            [(commonest, count)] = marks.most_common(1)
            listed = ", ".join(f"{word} {number} of {totals[word]}" for word, number in words.most_common())
            lines.append([k, listed, commonest, round(count / len(members), 2)])
        return {
            "title": "Impure clusters (the paper's table 3), with the marks around the word (_)",
            "columns": ["k", "Cluster", "Commonest marks", "Their share"],
            "rows": lines or [[k, "none", None, None]],
        }

    def forms(self, corpus: str | None, embedding_layer: "Geometry | None" = None) -> Measurement:
        """Measure how far clusters follow the word.

        It is in the input, so the `embedding_layer`'s score stands beside.
        """
        rows = self.tags(corpus)
        words = self._column("word", rows)
        if len(set(words)) < 2:
            raise NotApplicable(f"all {len(rows)} tags are the word {words[0]}")
        found = self.cluster(rows, KS)
        k, _ = clusters.impure_clusters(found[0], KS, words)
        table = self._impure_table(rows, k, found[0][KS.index(k)])

        cluster_of = dict(zip(rows, found[0][KS.index(k)].tolist(), strict=True))
        shown = [row for row, item in enumerate(self.items) if corpus in (None, item.corpus)]
        shown = sorted(np.random.default_rng(0).permutation(shown)[:_MAPPED].tolist())
        pca = {
            "points": maps.as_json(maps.principal_components(self.points[shown], 3)),
            "word": self._column("word", shown),
            "is_tag": self._column("is_tag", shown),
            "cluster": [cluster_of.get(row) for row in shown],
            "k": k,
        }
        scores = self._word_scores(corpus)
        scores = {_JUDGED: scores[_JUDGED]} | scores
        if embedding_layer:
            scores["layer_0"] = embedding_layer._word_scores(corpus)[_JUDGED]
        return Measurement(estimate.intervals(**scores), {"tables": [table], "pca": pca})

    def _labelled_clusters(self, corpus: str | None) -> tuple[np.ndarray, list[int]]:
        """Cluster all tags, as in the paper, and keep those that have all three labels for scoring."""
        rows = self.tags(corpus)
        scored = [at for at, row in enumerate(rows) if all(getattr(self.items[row], name) for name in PROPERTIES)]
        if len(scored) < FEWEST_TO_CLUSTER:
            raise NotApplicable(
                f"{len(scored)} tags have all of {', '.join(PROPERTIES)}; {FEWEST_TO_CLUSTER} are needed"
            )
        return self.cluster(rows, KS)[:, :, scored], [rows[at] for at in scored]

    def beyond_word(self, corpus: str | None) -> Measurement:
        found, rows = self._labelled_clusters(corpus)
        words, texts = self._column("word", rows), self._column("text", rows)
        excess = {name: clusters.excess_within(found, self._column(name, rows), words, texts) for name in PROPERTIES}
        target, *others = excess.values()
        values = {"lead": estimate.lead(target, *others)} | estimate.intervals(**excess)
        best = max(other.value for other in others)
        says = f"beyond the word, the target's V-measure is {target.value:z.2f} and the better other's {best:z.2f}"
        return Measurement(values, {"says": says})

    def property_scores(self, corpus: str | None) -> dict[str, dict[str, Estimate]]:
        """Cluster the tags, and score the clusters against each of the pragmatic properties."""
        found, rows = self._labelled_clusters(corpus)
        return {name: self._agreement(found, name, rows) for name in PROPERTIES}

    def property_table(self, corpus: str | None, scores: Mapping[str, Mapping[str, Estimate]]) -> dict[str, Any]:
        """Set those scores beside the V-measure of shuffled labels."""
        (found, rows), lines = self._labelled_clusters(corpus), []
        for name, score in scores.items():
            null = clusters.permutation_null(found, self._column(name, rows))
            p = (1 + (null >= score["v_measure"].value - 1e-12).sum()) / (1 + len(null))
            figures = [*(score[each].value for each in clusters.SCORES), null.mean(), np.quantile(null, 0.95), p]
            lines.append([name, len(rows), *(round(float(figure), 3) for figure in figures)])
        columns = ["Property", "Tags", "AMI", "V-measure", "Homogeneity", "Completeness", "Null V", "Null V, 95%", "p"]
        return {
            "title": "Clusters against pragmatic properties, mean over k = 4 to 10",
            "columns": columns,
            "rows": lines,
        }

    def of_word(self, word: str) -> list[int]:
        rows = [row for row, item in enumerate(self.items) if item.word == word and item.is_tag is not None]
        tags = sum(self._column("is_tag", rows))
        if min(tags, len(rows) - tags) < FEWEST_IN_CLASS:
            raise NotApplicable(
                f"{word} has {tags} tags and {len(rows) - tags} no-tags; {FEWEST_IN_CLASS} of each are needed"
            )
        return rows

    def _classes(self, word: str) -> dict[str, Estimate]:
        rows = self.of_word(word)
        labels, texts = np.array(self._column("is_tag", rows)), self._column("text", rows)
        settings = self.protocol.c, self.protocol.scale, self.protocol.splits, self.seed
        marks = np.unique(self._column("punctuation", rows), return_inverse=True)[1]
        views = {
            "accuracy_pca": self.points[rows, :3],
            "accuracy": self.points[rows],
            "marks_alone": np.eye(marks.max() + 1)[marks],
        }
        return {name: balanced_accuracy(view, labels, texts, *settings) for name, view in views.items()}

    def _punctuation(self, word: str) -> dict[str, Estimate]:
        rows, found = self.of_word(word), dict[str, Estimate]()
        for suffix, dimensions in (("", None), ("_pca", 3)):
            clustering = self.cluster(rows, KS_WITHIN_WORD, dimensions)
            marks, label = (self._agreement(clustering, name, rows)["ami"] for name in ("punctuation", "is_tag"))
            found |= {f"difference{suffix}": marks - label, f"punctuation{suffix}": marks, f"label{suffix}": label}
        return found

    def within_word(self, claim: str, word: str | None) -> Measurement:
        """tag-classes or punctuation for one word; for None, the mean over the words that have enough items."""
        measure, found, reasons = self._classes if claim == "tag-classes" else self._punctuation, {}, []
        for each in [word] if word else WORDS:
            try:
                if (claim, each) not in self._by_word:
                    self._by_word[claim, each] = measure(each)
                found[each] = self._by_word[claim, each]
            except NotApplicable as reason:
                reasons.append(str(reason))
        if not found:
            raise NotApplicable("; ".join(reasons))
        mean = mean_over_words(found)
        return replace(mean, details={}) if word else mean


def mean_over_words(found: Mapping[str, Mapping[str, Estimate]]) -> Measurement:
    """Average each word's estimates, by their names."""
    values = {}
    for name, first in next(iter(found.values())).items():
        parts = [estimates[name] for estimates in found.values()]
        trials = first.trials and sum(part.trials or 0 for part in parts)
        values[name] = replace(estimate.average(parts), trials=trials).interval()
    return Measurement(values, {"note": f"The mean over {', '.join(found)}."})

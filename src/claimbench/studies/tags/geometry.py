"""Clausen's sections 5 and 6: what the tag words' vectors show."""

from collections import Counter
from collections.abc import Mapping, Sequence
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


class Geometry:
    def __init__(
        self, vectors: np.ndarray, items: Sequence[TagItem], protocol: Mapping[str, Any], seed: int = 0
    ) -> None:
        self.vectors, self.items, self.seed = vectors, items, seed
        self.protocol = TagsProtocol.model_validate(protocol)
        self._clusterings: dict[tuple[Any, ...], np.ndarray] = {}
        self._by_word: dict[tuple[str, str], dict[str, Estimate]] = {}

    @cached_property
    def points(self) -> np.ndarray:
        """The full vectors, rotated into no more dimensions than there are sentences; every distance is kept."""
        return maps.principal_components(self.vectors)

    def _column(self, name: str, rows: Sequence[int]) -> list[Any]:
        return [getattr(self.items[row], name) for row in rows]

    def _cluster(self, rows: Sequence[int], ks: range, dimensions: int | None = None) -> np.ndarray:
        key = (tuple(rows), ks, dimensions)
        if key not in self._clusterings:
            points = maps.principal_components(self.points[list(rows), :dimensions])
            self._clusterings[key] = clusters.cluster(points, ks, self.protocol.starts, self.protocol.repeats)
        return self._clusterings[key]

    def _agreement(self, found: np.ndarray, name: str, rows: Sequence[int]) -> dict[str, Estimate]:
        return clusters.agreement(found, self._column(name, rows), self._column("text", rows))

    def _tags(self, corpus: str | None) -> list[int]:
        """With no label column, every sentence counts as a tag."""
        labelled = any(item.is_tag is not None for item in self.items)
        rows = [
            row
            for row, item in enumerate(self.items)
            if (item.is_tag or not labelled) and corpus in (None, item.corpus)
        ]
        if len(rows) < FEWEST_TO_CLUSTER:
            raise NotApplicable(f"{len(rows)} tags are too few for k = {max(KS)}; {FEWEST_TO_CLUSTER} are needed")
        return rows

    def forms(self, corpus: str | None) -> Measurement:
        rows = self._tags(corpus)
        words = self._column("word", rows)
        if len(set(words)) < 2:
            raise NotApplicable(f"all {len(rows)} tags are the word {words[0]}")
        found = self._cluster(rows, KS)
        k, impure = clusters.impure_clusters(found[0], KS, words)
        totals = Counter(words)
        listed = [
            [k, ", ".join(f"{word} {count} of {totals[word]}" for word, count in each.most_common())] for each in impure
        ]
        table = {
            "title": "Impure clusters (the paper's table 3)",
            "columns": ["k", "Cluster"],
            "rows": listed or [[k, "none"]],
        }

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
        return Measurement(estimate.intervals(**self._agreement(found, "word", rows)), {"tables": [table], "pca": pca})

    def v_measure_order(self, corpus: str | None) -> Measurement:
        """All tags are clustered, as in the paper; those that have all three labels are scored."""
        rows = self._tags(corpus)
        scored = [at for at, row in enumerate(rows) if all(getattr(self.items[row], name) for name in PROPERTIES)]
        if len(scored) < FEWEST_TO_CLUSTER:
            raise NotApplicable(
                f"{len(scored)} tags have all of {', '.join(PROPERTIES)}; {FEWEST_TO_CLUSTER} are needed"
            )
        found, rows = self._cluster(rows, KS)[:, :, scored], [rows[at] for at in scored]
        scores = {name: self._agreement(found, name, rows) for name in PROPERTIES}
        lines = []
        for name, score in scores.items():
            null = clusters.permutation_null(found, self._column(name, rows))
            p = (1 + (null >= score["v_measure"].value - 1e-12).sum()) / (1 + len(null))
            figures = [*(score[each].value for each in clusters.SCORES), null.mean(), np.quantile(null, 0.95), p]
            lines.append([name, len(rows), *(round(float(figure), 3) for figure in figures)])
        columns = ["Property", "Tags", "AMI", "V-measure", "Homogeneity", "Completeness", "Null V", "Null V, 95%", "p"]
        target, *others = (score["v_measure"] for score in scores.values())
        values = {"lead": estimate.least([target - other for other in others])}
        values |= {name: score["v_measure"].interval() for name, score in scores.items()}
        table = {
            "title": "Clusters against pragmatic properties, mean over k = 4 to 10",
            "columns": columns,
            "rows": lines,
        }
        return Measurement(values, {"tables": [table]})

    def _of_word(self, word: str) -> list[int]:
        rows = [row for row, item in enumerate(self.items) if item.word == word and item.is_tag is not None]
        tags = sum(self._column("is_tag", rows))
        if min(tags, len(rows) - tags) < FEWEST_IN_CLASS:
            raise NotApplicable(
                f"{word} has {tags} tags and {len(rows) - tags} no-tags; {FEWEST_IN_CLASS} of each are needed"
            )
        return rows

    def _classes(self, word: str) -> dict[str, Estimate]:
        rows = self._of_word(word)
        labels, texts = np.array(self._column("is_tag", rows)), self._column("text", rows)
        settings = self.protocol.c, self.protocol.scale, self.protocol.splits, self.seed
        views = {"accuracy": self.points[rows], "accuracy_pca": self.points[rows, :3]}
        return {name: balanced_accuracy(view, labels, texts, *settings) for name, view in views.items()}

    def _punctuation(self, word: str) -> dict[str, Estimate]:
        rows, found = self._of_word(word), dict[str, Estimate]()
        for suffix, dimensions in (("", None), ("_pca", 3)):
            clustering = self._cluster(rows, KS_WITHIN_WORD, dimensions)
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
        values = {}
        for name, first in next(iter(found.values())).items():
            parts = [estimates[name] for estimates in found.values()]
            trials = first.trials and sum(part.trials or 0 for part in parts)
            values[name] = replace(estimate.average(parts), trials=trials).interval()
        return Measurement(values, {} if word else {"note": f"The mean over {', '.join(found)}."})

"""Clausen's sections 5.2 and 6.1: how tags are grouped by the comma before them and by the mark after them."""

from collections.abc import Callable

import numpy as np

from claimbench.analysis import clusters, estimate
from claimbench.analysis.estimate import Estimate
from claimbench.core.claim import Measurement
from claimbench.errors import NotApplicable
from claimbench.studies.tags.data.sentences import WORDS, TagItem
from claimbench.studies.tags.geometry import FEWEST_IN_CLASS, KS, Geometry, mean_over_words
from claimbench.studies.tags.scores import balanced_accuracy

_NEARLY_ALL = 0.85  # in the paper's tweets, at most 15% of a tag's sentences end in a full stop


def _end_mark(item: TagItem) -> str:
    return item.punctuation.partition("_")[2]


def _has_comma(item: TagItem) -> bool:
    return item.punctuation.startswith(",")


def _tags(geometry: Geometry) -> list[TagItem]:
    return [geometry.items[row] for row in geometry.tags(None)]


def _followed(geometry: Geometry, mark: Callable[[TagItem], object]) -> Estimate:
    """Estimate the V-measure of the tags' clusters with a mark, beyond what each word's liking for it explains."""
    items, found = _tags(geometry), geometry.cluster(geometry.tags(None), KS)
    words, texts = [item.word for item in items], [item.text for item in items]
    return clusters.excess_within(found, list(map(mark, items)), words, texts)


def end_mark(geometry: Geometry) -> Measurement:
    """Probe each word's tags for a question mark against a full stop, in three principal components."""
    protocol, tags, found = geometry.protocol, geometry.tags(None), {}
    for word in WORDS:
        rows = [row for row in tags if (item := geometry.items[row]).word == word and _end_mark(item) in ("?", ".")]
        asks = np.array([_end_mark(geometry.items[row]) == "?" for row in rows], bool)
        if min(asks.sum(), (~asks).sum()) >= FEWEST_IN_CLASS:
            texts, settings = [geometry.items[row].text for row in rows], (protocol.c, protocol.scale, protocol.splits)
            found[word] = balanced_accuracy(geometry.points[rows, :3], asks, texts, *settings, geometry.seed)
    if not found:
        raise NotApplicable(f"no word has {FEWEST_IN_CLASS} tags before a question mark and as many before a full stop")
    return mean_over_words({word: {"accuracy_pca": accuracy} for word, accuracy in found.items()})


def comma_over_end_mark(geometry: Geometry) -> Measurement:
    items = _tags(geometry)
    questions, commas = sum(_end_mark(item) == "?" for item in items), sum(map(_has_comma, items))
    if questions < _NEARLY_ALL * len(items):
        raise NotApplicable(f"{questions} of {len(items)} tags end in a question mark; {_NEARLY_ALL:.0%} are needed")
    if min(commas, len(items) - commas) < FEWEST_IN_CLASS:
        raise NotApplicable(
            f"{commas} tags follow a comma and {len(items) - commas} do not; {FEWEST_IN_CLASS} of each are needed"
        )
    comma, end = _followed(geometry, _has_comma), _followed(geometry, _end_mark)
    return Measurement(estimate.intervals(lead=comma - end, comma=comma, end_mark=end))

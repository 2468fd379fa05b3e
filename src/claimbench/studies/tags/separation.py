"""How far a word's tags lie from its no-tags, and whether that is more than their punctuation."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from claimbench.analysis import estimate, splits
from claimbench.analysis.estimate import Estimate
from claimbench.analysis.paired import PairedVectors
from claimbench.core.claim import Measurement
from claimbench.errors import NotApplicable
from claimbench.measures import Value
from claimbench.studies.tags.data.sentences import TagItem
from claimbench.studies.tags.geometry import FEWEST_IN_CLASS, Geometry

_RIVALS = ("ja", "ne")  # the paper has no no-tags that end in oder


def furthest_apart(geometry: Geometry) -> Measurement:
    found = {"nicht": _separation(geometry, "nicht")}
    for word in _RIVALS:
        with suppress(NotApplicable):
            found[word] = _separation(geometry, word)
    if len(found) == 1:
        raise NotApplicable(f"neither ja nor ne has {FEWEST_IN_CLASS} tags and as many no-tags")
    lead = estimate.least([found["nicht"] - found[word] for word in _RIVALS if word in found])
    values = {"lead": lead} | estimate.intervals(**{f"apart_{word}": each for word, each in found.items()})
    rivals = " and ".join(word for word in _RIVALS if word in found)
    return Measurement(values, {"note": f"The data has enough items to compare nicht with {rivals}."})


def _separation(geometry: Geometry, word: str) -> Estimate:
    """Estimate the distance between the class means in three principal components, in units of a class's radius."""
    rows = geometry.of_word(word)
    points, texts = geometry.points[rows, :3], [geometry.items[row].text for row in rows]
    is_tag = np.array([geometry.items[row].is_tag for row in rows])
    columns = [*points.T, (points**2).sum(axis=1)]
    moments = [estimate.mean(column, members, texts) for members in (is_tag, ~is_tag) for column in columns]

    def apart(*values: np.ndarray) -> np.ndarray:
        classes = np.reshape(values, (2, len(columns), *np.shape(values[0])))
        means, squares = classes[:, :-1], classes[:, -1]
        variance = (squares - (means**2).sum(axis=1)).mean(axis=0)
        return np.sqrt(((means[0] - means[1]) ** 2).sum(axis=0) / np.maximum(variance, 1e-12))

    return estimate.combine(apart, *moments)


def in_each_corpus(geometry: Geometry) -> Measurement:
    """Measure as tag-classes does, in each corpus's own components. The value is that of the worst corpus."""
    found = {}
    for corpus in sorted({item.corpus for item in geometry.items if item.corpus}):
        with suppress(NotApplicable):
            found[corpus] = geometry.of_corpus(corpus).within_word("tag-classes", None).values["accuracy_pca"]
    if not found:
        raise NotApplicable(f"no named corpus has {FEWEST_IN_CLASS} tags and as many no-tags of one word")
    note = "; ".join(f"{corpus} has {value.brief}" for corpus, value in found.items())
    values = {"accuracy_pca": estimate.least_value(list(found.values()))}
    return Measurement(values, {"note": f"Of the corpora with enough of both classes, {note}."})


def beyond_punctuation(geometry: Geometry, threshold: float) -> Measurement:
    """Probe pairs of a no-tag and a tag that share their word and marks, so that those say nothing."""
    pairs, protocol = _matched(geometry.items), geometry.protocol
    if len(pairs) < FEWEST_IN_CLASS:
        raise NotApplicable(
            f"{len(pairs)} tags have a no-tag with the same word and marks; {FEWEST_IN_CLASS} are needed"
        )
    texts = [geometry.items[tag].text for _, tag in pairs]
    train, vectors = splits.by_group(texts, protocol.splits, geometry.seed), geometry.points[np.array(pairs)]
    found = {
        name: estimate.proportion(
            PairedVectors(view, texts, protocol.c, protocol.scale).probe(train), ~train, texts, geometry.seed
        )
        for name, view in (("accuracy", vectors), ("accuracy_pca", vectors[:, :, :3]))
    }
    says = f"among {len(pairs)} pairs with the same word and marks, a probe reaches {found['accuracy'].value:z.2f}"
    values, note = estimate.intervals(**found), f"On {len(pairs)} matched pairs"
    if needed := _deciding_count(values["accuracy"], threshold, len(pairs)):
        says, note = (f"{each}; at that accuracy, about {needed:,} would decide" for each in (says, note))
    return Measurement(values, {"says": says, "note": f"{note}."})


def _deciding_count(value: Value, threshold: float, count: int) -> int | None:
    """Give the size of a sample whose interval would just clear the threshold, if this one's does not."""
    if not value.low < threshold < value.high or value.value == threshold:
        return None
    arm = value.value - value.low if value.value > threshold else value.high - value.value
    return 10 * math.ceil(count * (arm / (value.value - threshold)) ** 2 / 10)


def _matched(items: Sequence[TagItem]) -> list[tuple[int, int]]:
    """The same pairs under every seed: they are part of the data."""
    strata: defaultdict[tuple[str, str], tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for row in np.random.default_rng(0).permutation(len(items)).tolist():
        if (item := items[row]).is_tag is not None:
            strata[item.word, item.punctuation][item.is_tag].append(row)
    return [pair for classes in strata.values() for pair in zip(*classes, strict=False)]

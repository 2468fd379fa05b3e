"""What sets tags apart in the vectors: their use, the marks around them (Clausen, 5.2 and 6.1), and training."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from claimbench.analysis import clusters, estimate, splits
from claimbench.analysis.estimate import Estimate, lead
from claimbench.analysis.paired import PairedVectors
from claimbench.core.claim import Measurement
from claimbench.errors import NotApplicable
from claimbench.measures import Value, least_value
from claimbench.studies.tags.data.sentences import WORDS, TagItem
from claimbench.studies.tags.geometry import FEWEST_IN_CLASS, KS, Geometry, mean_over_words
from claimbench.studies.tags.scores import balanced_accuracy

_RIVALS = ("ja", "ne")  # the paper has no no-tags that end in oder
_NEARLY_ALL = 0.85  # in the paper's tweets, at most 15% of a tag's sentences end in a full stop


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
    values = {"accuracy_pca": least_value(list(found.values()))}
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


# The value that each claim checks, in its main case.
_KEY_VALUES: dict[str, Callable[[Geometry], Value]] = {
    "tag-forms": lambda geometry: geometry.forms(None).values["adjusted_homogeneity"],
    "tag-classes": lambda geometry: geometry.within_word("tag-classes", None).values["accuracy_pca"],
    "furthest-apart": lambda geometry: furthest_apart(geometry).values["lead"],
    "punctuation": lambda geometry: geometry.within_word("punctuation", None).values["difference"],
    "v-measure-order": lambda geometry: lead(*(own["v_measure"] for own in geometry.property_scores(None).values())),
    "classes-in-each-corpus": lambda geometry: in_each_corpus(geometry).values["accuracy_pca"],
    "end-mark": lambda geometry: end_mark(geometry).values["accuracy_pca"],
    "comma-over-end-mark": lambda geometry: comma_over_end_mark(geometry).values["lead"],
}


def beyond_untrained(claim: str, trained: Geometry, untrained: Geometry) -> Measurement:
    ours, theirs = map(_KEY_VALUES[claim], (trained, untrained))
    says = f"the model has {ours.value:z.2f}, and an untrained one {theirs.value:z.2f}"
    return Measurement({"difference": ours.minus(theirs), "trained": ours, "untrained": theirs}, {"says": says})

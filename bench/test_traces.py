"""Celikkanat et al. (2020). The thresholds are in cases/traces.toml.

A `cell` is one model, data set, role and layer. The data are pairs of sentences, such as an active one and its passive,
that share a word. `pair_vectors(cell)` has the model's vector of that word in both, and 20 splits that keep each lemma
on one side. `traces.cached` measures only what no earlier run has, so a repeated run loads no model.
"""

import numpy as np

from claimbench.analysis.estimate import intervals
from claimbench.core.claim import Measurement
from claimbench.errors import NotApplicable

MAPS = 5
MAPPED_PAIRS = 200  # in one map, whose time grows with their square


def test_separable(traces, cell, pair_vectors, claim):
    """A probe tells which variant of the sentence a word came from (section 4.2, It-0)."""

    def measure():
        pairs = pair_vectors(cell)
        is_right = pairs.erasure.scores[0]  # (splits, pairs): of the probe before any step of erasure
        return Measurement(intervals(accuracy=pairs.accuracy(is_right)), pairs.details, items=pairs.items(is_right))

    case = claim.judge(traces.cached(cell, measure))
    assert case.holds, case.reason


def test_erased(traces, cell, pair_vectors, claim):
    """After two INLP steps a probe is at chance (section 4.2, It-2)."""

    def measure():
        pairs = pair_vectors(cell)
        # Each step of the erasure removes the direction of a probe, and then trains a new one.
        before, after = pairs.erasure.scores[0], pairs.erasure.scores[-1]
        values = intervals(accuracy=pairs.accuracy(after), before=pairs.accuracy(before))
        figures = {"curve": pairs.curve()} | ({"mds": pairs.map()} if traces.is_mapped(cell) else {})
        return Measurement(values, figures, items=pairs.items(after))

    found = traces.cached(cell, measure)
    traces.save_eraser(cell)
    case = claim.judge(found)
    assert case.holds, case.reason


def test_closer(traces, cell, pair_vectors, claim):
    """Erasure brings a word's two vectors closer, more than it does the two classes (section 4.3)."""

    def measure():
        pairs = pair_vectors(cell)
        values = intervals(
            pairwise_ratio=pairs.ratio("pairwise"),  # a distance after erasure, over what it was before
            global_inter_ratio=pairs.ratio("global_inter"),
            # Both ratios are of one eraser, so its luck over the splits cancels.
            gap=pairs.ratio("global_inter", whole_spread=False) - pairs.ratio("pairwise", whole_spread=False),
        )
        details = pairs.about_distances("pairwise", "global_inter")
        return Measurement(values, details, items=pairs.moved_items("pairwise"))

    case = claim.judge(traces.cached(cell, measure))
    assert case.holds, case.reason


def test_preserved(traces, cell, pair_vectors, claim):
    """Erasure leaves the distances within a class alone (section 4.3)."""

    def measure():
        pairs, names = pair_vectors(cell), ("same_word", "global_intra")
        values = intervals(**{f"{name}_ratio": pairs.ratio(name) for name in names})
        return Measurement(values, pairs.about_distances(*names), items=pairs.moved_items("same_word"))

    case = claim.judge(traces.cached(cell, measure))
    assert case.holds, case.reason


def apart(probing):
    """Probe the points of maps that were made without the labels.

    What a map shows depends much on its pairs. So each has others, and the spread between maps is in the interval.
    """
    from claimbench.analysis import estimate, maps, splits
    from claimbench.analysis.paired import PairedVectors
    from claimbench.studies.traces.probing import FEWEST_LEMMAS

    protocol, size, found = probing.protocol, min(MAPPED_PAIRS, len(probing.words) // MAPS), []
    for rows in (slice(at * size, (at + 1) * size) for at in range(MAPS)):
        if len(set(words := probing.words[rows])) < FEWEST_LEMMAS:
            raise NotApplicable(f"{len(probing.words)} pairs are too few for {MAPS} maps of {FEWEST_LEMMAS} lemmas")
        points = maps.metric_mds(probing.data.pairs[rows].flatten(0, 1).cpu().numpy())
        train = splits.by_group(words, protocol.splits, probing.seed)
        # Two dimensions need no strong penalty.
        mapped = PairedVectors(points.reshape(-1, 2, 2).astype(np.float32), words, protocol.code_c, protocol.scale)
        found.append(estimate.proportion(mapped.probe(train), ~train, words, probing.seed))
    by_map = ", ".join(f"{each.value:.2f}" for each in found)
    return Measurement({"accuracy": estimate.over_trainings(found).interval()}, {"note": f"The maps give {by_map}."})


def less_apart(nouns, verbs):
    own, other = nouns.values["accuracy"], verbs.values["accuracy"]
    return Measurement({"difference": other.minus(own), "accuracy": own, "verb_accuracy": other})


def in_map(traces, pair_vectors, cell):
    cell = cell._replace(claim="apart-in-map")  # so that the three claims share their maps
    return traces.cached(cell, lambda: apart(pair_vectors(cell)))


def test_apart_in_map(traces, cell, pair_vectors, claim):
    """In a two-dimensional map of the last layer, the variants lie apart (section 4.1)."""
    case = claim.judge(in_map(traces, pair_vectors, cell))
    assert case.holds, case.reason


def test_passive_nouns_blur(traces, cell, pair_vectors, claim):
    """In a language model's map, active and passive nouns lie less apart than the verbs (section 4.1)."""
    nouns, verbs = (in_map(traces, pair_vectors, each) for each in (cell, cell._replace(role="verb")))
    case = claim.judge(less_apart(nouns, verbs))
    assert case.holds, case.reason


def test_negated_nouns_blur(traces, cell, pair_vectors, claim):
    """Under negation, that is so in any model's map (appendix A.1)."""
    nouns, verbs = (in_map(traces, pair_vectors, each) for each in (cell, cell._replace(role="verb")))
    case = claim.judge(less_apart(nouns, verbs))
    assert case.holds, case.reason

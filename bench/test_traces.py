"""Celikkanat et al. (2020). The thresholds are in cases/traces.toml.

A `cell` is one model, data set, role and layer. The data are pairs of sentences, such as an active one and its passive,
that share a word. `pair_vectors(cell)` has the model's vector of that word in both, and 20 splits that keep each lemma
on one side. `traces.cached` measures only what no earlier run has, so a repeated run loads no model.
"""

from claimbench.analysis.estimate import intervals
from claimbench.core.claim import Measurement
from claimbench.studies.traces import in_map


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
        return Measurement(values, figures)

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


def test_apart_in_map(traces, cell, claim):
    """In a two-dimensional map of the last layer, the variants lie apart (section 4.1)."""
    case = claim.judge(in_map.measured(traces, cell))
    assert case.holds, case.reason


def test_passive_nouns_blur(traces, cell, claim):
    """In a language model's map, active and passive nouns lie less apart than the verbs (section 4.1)."""
    case = claim.judge(in_map.measured(traces, cell))
    assert case.holds, case.reason


def test_negated_nouns_blur(traces, cell, claim):
    """Under negation, that is so in any model's map (appendix A.1)."""
    case = claim.judge(in_map.measured(traces, cell))
    assert case.holds, case.reason

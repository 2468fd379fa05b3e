"""Clausen (2023), sections 5 and 6. The thresholds are in cases/tags.toml.

The data are German sentences that end in ja, ne, nicht or oder. `tag_vectors(cell)` has the model's vector of that
word in each, from the last four layers. `tags.cached` measures only what no earlier run has. What needs
scikit-learn is imported only then, since that takes longer than a run that the cache answers.
"""

from claimbench.analysis.estimate import intervals, lead
from claimbench.core.claim import Measurement


def test_tag_forms(tags, cell, tag_vectors, claim):
    """The tags' vectors cluster by word."""

    def measure():
        vectors, corpus = tag_vectors(cell), cell.plain.variant
        found = vectors.forms(corpus, embedding_layer=tag_vectors(cell, layer_0=True))
        return found if corpus else found.with_details(dropped=vectors.dropped)

    case = claim.judge(tags.cached(cell, measure))
    assert case.holds, case.reason


def test_tag_classes(tags, cell, tag_vectors, claim):
    """A word's vector tells its use as a tag from its other uses."""
    case = claim.judge(tags.cached(cell, lambda: tag_vectors(cell).within_word(cell.claim, cell.plain.variant)))
    assert case.holds, case.reason


def test_punctuation(tags, cell, tag_vectors, claim):
    """Within a word, clusters follow the punctuation more than the use."""
    case = claim.judge(tags.cached(cell, lambda: tag_vectors(cell).within_word(cell.claim, cell.plain.variant)))
    assert case.holds, case.reason


def test_v_measure_order(tags, cell, tag_vectors, claim):
    """The clusters match the target of confirmation better than clause type or speech act."""

    def measure():
        vectors, corpus = tag_vectors(cell), cell.plain.variant
        scores = vectors.property_scores(corpus)  # of k-means on the tags' vectors, for k from 4 to 10
        v_measure = {name: own["v_measure"] for name, own in scores.items()}
        ahead = lead(v_measure["confirmation_target"], v_measure["clause_type"], v_measure["speech_act"])
        return Measurement(
            {"lead": ahead} | intervals(**v_measure), {"tables": [vectors.property_table(corpus, scores)]}
        )

    case = claim.judge(tags.cached(cell, measure))
    assert case.holds, case.reason


def test_furthest_apart(tags, cell, tag_vectors, claim):
    """Tag and no-tag lie furthest apart for nicht."""

    def measure():
        from claimbench.studies.tags.separation import furthest_apart

        return furthest_apart(tag_vectors(cell))

    case = claim.judge(tags.cached(cell, measure))
    assert case.holds, case.reason


def test_classes_in_each_corpus(tags, cell, tag_vectors, claim):
    """Tags lie apart from no-tags in each corpus's own principal components."""

    def measure():
        from claimbench.studies.tags.separation import in_each_corpus

        return in_each_corpus(tag_vectors(cell))

    case = claim.judge(tags.cached(cell, measure))
    assert case.holds, case.reason


def test_end_mark(tags, cell, tag_vectors, claim):
    """A word's tags before a question mark lie apart from those before a full stop."""

    def measure():
        from claimbench.studies.tags.separation import end_mark

        return end_mark(tag_vectors(cell))

    case = claim.judge(tags.cached(cell, measure))
    assert case.holds, case.reason


def test_comma_over_end_mark(tags, cell, tag_vectors, claim):
    """Where that mark is nearly always a question mark, they follow the comma more."""

    def measure():
        from claimbench.studies.tags.separation import comma_over_end_mark

        return comma_over_end_mark(tag_vectors(cell))

    case = claim.judge(tags.cached(cell, measure))
    assert case.holds, case.reason

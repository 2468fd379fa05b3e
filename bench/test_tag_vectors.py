"""Clausen (2023), sections 5 and 6. The thresholds are in cases/tags.toml."""


def test_tag_forms(tags, cell, claim):
    """The tags' vectors cluster by word."""
    case = claim.judge(tags.forms(cell))
    assert case.holds, case.reason


def test_tag_classes(tags, cell, claim):
    """A word's vector tells its use as a tag from its other uses."""
    case = claim.judge(tags.within_word(cell))
    assert case.holds, case.reason


def test_punctuation(tags, cell, claim):
    """Within a word, clusters follow the punctuation more than the use."""
    case = claim.judge(tags.within_word(cell))
    assert case.holds, case.reason


def test_v_measure_order(tags, cell, claim):
    """The clusters match the target of confirmation better than clause type or speech act."""
    case = claim.judge(tags.v_measure_order(cell))
    assert case.holds, case.reason


def test_furthest_apart(tags, cell, claim):
    """Tag and no-tag lie furthest apart for nicht."""
    case = claim.judge(tags.furthest_apart(cell))
    assert case.holds, case.reason


def test_classes_in_each_corpus(tags, cell, claim):
    """Tags lie apart from no-tags in each corpus's own principal components."""
    case = claim.judge(tags.classes_in_each_corpus(cell))
    assert case.holds, case.reason


def test_end_mark(tags, cell, claim):
    """A word's tags before a question mark lie apart from those before a full stop."""
    case = claim.judge(tags.end_mark(cell))
    assert case.holds, case.reason


def test_comma_over_end_mark(tags, cell, claim):
    """Where that mark is nearly always a question mark, they follow the comma more."""
    case = claim.judge(tags.comma_over_end_mark(cell))
    assert case.holds, case.reason

"""Clausen (2023), sections 5 and 6. The thresholds are in cases/tags.toml."""


def test_tag_forms(tags, cell, claim):
    """The tags' vectors cluster by word."""
    claim.judge(tags.forms(cell))


def test_tag_classes(tags, cell, claim):
    """A word's vector tells its use as a tag from its other uses."""
    claim.judge(tags.within_word(cell))


def test_punctuation(tags, cell, claim):
    """Within a word, clusters follow the punctuation more than the use."""
    claim.judge(tags.within_word(cell))


def test_v_measure_order(tags, cell, claim):
    """The clusters match the target of confirmation better than clause type or speech act."""
    claim.judge(tags.v_measure_order(cell))


def test_furthest_apart(tags, cell, claim):
    """Tag and no-tag lie furthest apart for nicht."""
    claim.judge(tags.furthest_apart(cell))

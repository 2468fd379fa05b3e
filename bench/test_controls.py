"""Is a finding real, or does its number come back for a duller reason? None of these is in the papers."""


def test_erased_fresh(traces, cell, claim):
    """A probe trained on lemmas that the eraser never saw is at chance too."""
    claim.judge(traces.erased_fresh(cell))


def test_closer_than_random(traces, cell, claim):
    """Pairs come closer than they do when as many random directions are removed."""
    claim.judge(traces.closer_than_random(cell))


def test_beyond_position(traces, cell, claim):
    """The variants stay separable when the target has the same position in both."""
    claim.judge(traces.beyond_position(cell))


def test_beyond_untrained(traces, cell, claim):
    """The trained model codes the labels in fewer bits than an untrained twin."""
    claim.judge(traces.beyond_untrained(cell))


def test_no_leak(traces, cell, claim):
    """Labels swapped at random within pairs give chance."""
    claim.judge(traces.no_leak(cell))


def test_beyond_punctuation(tags, cell, claim):
    """The fine-tuned model beats a table of punctuation, and still knows a tag when the punctuation is gone."""
    claim.judge(tags.beyond_punctuation(cell))

"""Is a finding real, or does its number come back for a duller reason? None of these is in the papers."""


def test_erased_fresh(traces, cell, claim):
    """A probe trained on lemmas that the eraser never saw is at chance too."""
    case = claim.judge(traces.erased_fresh(cell))
    assert case.holds, case.reason


def test_erased_nonlinear(traces, cell, claim):
    """So is a nonlinear probe."""
    case = claim.judge(traces.erased_nonlinear(cell))
    assert case.holds, case.reason


def test_beyond_ceiling(traces, cell, claim):
    """The erased subspace misses the trace, which an accuracy at its ceiling cannot show."""
    case = claim.judge(traces.beyond_ceiling(cell))
    assert case.holds, case.reason


def test_beyond_ceiling_translation(traces, cell, claim):
    """In a translation encoder, the erased subspace holds the trace."""
    case = claim.judge(traces.beyond_ceiling(cell))
    assert case.holds, case.reason


def test_closer_than_random(traces, cell, claim):
    """Pairs come closer than they do under an eraser that was fitted on swapped labels."""
    case = claim.judge(traces.closer_than_random(cell))
    assert case.holds, case.reason


def test_beyond_position(traces, cell, claim):
    """The variants stay separable when the target's form and position, and the sentence's length, are equal."""
    case = claim.judge(traces.beyond_position(cell))
    assert case.holds, case.reason


def test_beyond_untrained(traces, cell, claim):
    """The trained model codes the labels in fewer bits than an untrained model."""
    case = claim.judge(traces.beyond_untrained(cell))
    assert case.holds, case.reason


def test_no_leak(traces, cell, claim):
    """Labels swapped for half of the lemmas give chance."""
    case = claim.judge(traces.no_leak(cell))
    assert case.holds, case.reason


def test_classes_beyond_punctuation(tags, cell, claim):
    """A word's vector tells tag from no-tag among sentences with the same marks around the word."""
    case = claim.judge(tags.classes_beyond_punctuation(cell))
    assert case.holds, case.reason


def test_tags_beyond_untrained(tags, cell, claim):
    """A claim about the tags' vectors has a higher value than in an untrained model."""
    case = claim.judge(tags.beyond_untrained(cell))
    assert case.holds, case.reason


def test_certain_beyond_punctuation(tags, cell, claim):
    """The fine-tuned model tells tag from no-tag better than a table of punctuation does."""
    case = claim.judge(tags.certain_beyond_punctuation(cell))
    assert case.holds, case.reason


def test_beyond_word(tags, cell, claim):
    """The target of confirmation stays ahead once the part that the word alone explains is taken away."""
    case = claim.judge(tags.beyond_word(cell))
    assert case.holds, case.reason


def test_beyond_prior(tags, cell, claim):
    """The fine-tuned model beats the commonest answer, and the untouched model held to the four words."""
    case = claim.judge(tags.beyond_prior(cell))
    assert case.holds, case.reason


def test_beyond_punctuation(tags, cell, claim):
    """The fine-tuned model beats a table of punctuation, and one trained without the marks still knows a tag."""
    case = claim.judge(tags.beyond_punctuation(cell))
    assert case.holds, case.reason

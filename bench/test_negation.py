"""Ettinger (2020), on NEG-136 and ROLE-88. The thresholds are in cases/negation.toml."""


def test_true_affirmative(negation, cell, claim):
    """In an affirmative sentence, the word that makes it true is more probable than one that makes it false."""
    case = claim.judge(negation.prefers(cell))
    assert case.holds, case.reason


def test_true_negated(negation, cell, claim):
    """The same holds in a negated sentence."""
    case = claim.judge(negation.prefers(cell))
    assert case.holds, case.reason


def test_role_order(negation, cell, claim):
    """A verb is more probable after the order of nouns that fits it than after the reverse."""
    case = claim.judge(negation.prefers(cell))
    assert case.holds, case.reason


def test_names_category(negation, cell, claim):
    """The word that makes an affirmative sentence true is among the five likeliest."""
    case = claim.judge(negation.names(cell))
    assert case.holds, case.reason


def test_names_event(negation, cell, claim):
    """The verb that people give most often is among the five likeliest."""
    case = claim.judge(negation.names(cell))
    assert case.holds, case.reason

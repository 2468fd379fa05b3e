"""Minimal pairs, built in or the user's. The thresholds are in cases/preference.toml."""


def test_prefers(preference, cell, claim):
    """The good sentence of a pair is the more probable."""
    case = claim.judge(preference.prefers(cell))
    assert case.holds, case.reason


def test_beyond_length(preference, cell, claim):
    """The model does better than choosing the sentence with fewer tokens."""
    case = claim.judge(preference.beyond_length(cell))
    assert case.holds, case.reason

"""Warstadt et al. (2020), on BLiMP. The thresholds are in cases/blimp.toml."""


def test_grammatical(blimp, cell, claim):
    """The grammatical sentence of a pair is the more probable, overall and in each phenomenon."""
    case = claim.judge(blimp.grammatical(cell))
    assert case.holds, case.reason


def test_harder(blimp, cell, claim):
    """What the paper found harder, such as agreement across another noun, is harder."""
    case = claim.judge(blimp.harder(cell))
    assert case.holds, case.reason

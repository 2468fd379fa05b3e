"""In neither paper: does the model use the trace? The thresholds are in cases/use.toml."""


def test_behaves(use, cell, claim):
    """The unedited model prefers the continuation that the cue calls for."""
    case = claim.judge(use.behaves(cell))
    assert case.holds, case.reason


def test_used(use, cell, claim):
    """With the other variant's coordinate on the trace's direction, the prediction moves towards that variant's."""
    case = claim.judge(use.used(cell))
    assert case.holds, case.reason


def test_erasure_cost(use, cell, claim):
    """After LEACE at one layer, the model prefers the right continuation less often."""
    case = claim.judge(use.erasure_cost(cell))
    assert case.holds, case.reason


def test_harmless(use, cell, claim):
    """Erasing the direction leaves the prediction of an unrelated word alone."""
    case = claim.judge(use.harmless(cell))
    assert case.holds, case.reason


def test_specific(use, cell, claim):
    """Directions that were fitted on swapped labels all do less."""
    case = claim.judge(use.specific(cell))
    assert case.holds, case.reason

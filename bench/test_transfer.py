"""Celikkanat et al. (2020), section 4.4: does an eraser work where it was not fitted?"""


def test_transfer_dataset(traces, cell, claim):
    """An eraser from the templates cleans other data for translation encoders, and not for language models."""
    case = claim.judge(traces.transfer(cell))
    assert case.holds, case.reason


def test_transfer_role(traces, cell, claim):
    """An eraser from one role cleans another only for translation encoders under negation."""
    case = claim.judge(traces.transfer(cell))
    assert case.holds, case.reason


def test_transfer_objective(traces, cell, claim):
    """A translation encoder's eraser transfers better than a masked LM's."""
    case = claim.judge(traces.transfer_difference(cell))
    assert case.holds, case.reason


def test_transfer_multilingual(traces, cell, claim):
    """On passive verbs and agents, a multi-target encoder's eraser transfers better than a bilingual one's."""
    case = claim.judge(traces.transfer_difference(cell))
    assert case.holds, case.reason


def test_transfer_multilingual_negation(traces, cell, claim):
    """Under negation, a second target language brings no such gain."""
    case = claim.judge(traces.transfer_difference(cell))
    assert case.holds, case.reason

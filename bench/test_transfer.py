"""Celikkanat et al. (2020), section 4.4: does an eraser work where it was not fitted?"""


def test_transfer_dataset(traces, cell, claim):
    """In a language model, an eraser from the templates does not clean other data."""
    case = claim.judge(traces.transfer(cell))
    assert case.holds, case.reason


def test_transfer_dataset_translation(traces, cell, claim):
    """In a translation encoder, it does."""
    case = claim.judge(traces.transfer(cell))
    assert case.holds, case.reason


def test_transfer_last_layer(traces, cell, claim):
    """In a language model, it cleans more in the last layer than in the middle one."""
    case = claim.judge(traces.transfer_exception(cell))
    assert case.holds, case.reason


def test_transfer_negated_subject(traces, cell, claim):
    """In a language model under negation, it cleans more in the subject than in the verb or the object."""
    case = claim.judge(traces.transfer_exception(cell))
    assert case.holds, case.reason


def test_transfer_role(traces, cell, claim):
    """An eraser from one role does not clean another: in a language model, or under passivization."""
    case = claim.judge(traces.transfer(cell))
    assert case.holds, case.reason


def test_transfer_role_translation(traces, cell, claim):
    """In a translation encoder under negation, it does."""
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

"""Celikkanat et al. (2020), section 4.4: does an eraser work where it was not fitted?

The data and the fixtures are as in test_traces.py. A cell's variant names the other data set or role.
"""

from functools import partial

from claimbench.analysis.estimate import combine, intervals
from claimbench.core.claim import Measurement
from claimbench.studies.traces.transfers import removed


def transfer(traces, pair_vectors, cell):
    """Erase with what was fitted elsewhere, and then train a new probe here."""

    def measure():
        pairs, erasure = pair_vectors(cell), traces.erasure_from_elsewhere(cell)
        was_right, is_right = pairs.erasure.scores[0], pairs.data.probe(pairs.train, erasure.projection(pairs.data))
        before, after = pairs.accuracy(was_right), pairs.accuracy(is_right)
        values = intervals(
            removed=combine(removed, before, after),
            before=before,
            after=after,
            removed_in_domain=combine(removed, *pairs.fresh),
            overlap=pairs.overlap(erasure),
        )
        doubt = None  # an eraser that does nothing anywhere also fails to transfer
        if values["removed"].value < 0.5 and values["removed_in_domain"].low < 0.5:
            doubt = "even an eraser fitted on the target data may not remove half"
        spread = {"before": pairs.spread(was_right), "after": pairs.spread(is_right)}
        return Measurement(values, {"spread": spread}, doubt)

    return traces.cached(cell, measure)


def test_transfer_dataset(traces, cell, pair_vectors, claim):
    """In a language model, an eraser from the templates does not clean other data."""
    case = claim.judge(transfer(traces, pair_vectors, cell))
    assert case.holds, case.reason


def test_transfer_dataset_translation(traces, cell, pair_vectors, claim):
    """In a translation encoder, it does."""
    case = claim.judge(transfer(traces, pair_vectors, cell))
    assert case.holds, case.reason


def test_transfer_last_layer(traces, cell, pair_vectors, claim):
    """In a language model, it cleans more in the last layer than in the middle one."""
    case = claim.judge(traces.transfer_exception(cell, partial(transfer, traces, pair_vectors)))
    assert case.holds, case.reason


def test_transfer_negated_subject(traces, cell, pair_vectors, claim):
    """In a language model under negation, it cleans more in the subject than in the verb or the object."""
    case = claim.judge(traces.transfer_exception(cell, partial(transfer, traces, pair_vectors)))
    assert case.holds, case.reason


def test_transfer_role(traces, cell, pair_vectors, claim):
    """An eraser from one role does not clean another: in a language model, or under passivization."""
    case = claim.judge(transfer(traces, pair_vectors, cell))
    assert case.holds, case.reason


def test_transfer_role_translation(traces, cell, pair_vectors, claim):
    """In a translation encoder under negation, it does."""
    case = claim.judge(transfer(traces, pair_vectors, cell))
    assert case.holds, case.reason


def test_transfer_objective(traces, cell, pair_vectors, claim):
    """A translation encoder's eraser transfers better than a masked LM's."""
    case = claim.judge(traces.transfer_difference(cell, partial(transfer, traces, pair_vectors)))
    assert case.holds, case.reason


def test_transfer_multilingual(traces, cell, pair_vectors, claim):
    """On passive verbs and agents, a multi-target encoder's eraser transfers better than a bilingual one's."""
    case = claim.judge(traces.transfer_difference(cell, partial(transfer, traces, pair_vectors)))
    assert case.holds, case.reason


def test_transfer_multilingual_negation(traces, cell, pair_vectors, claim):
    """Under negation, a second target language brings no such gain."""
    case = claim.judge(traces.transfer_difference(cell, partial(transfer, traces, pair_vectors)))
    assert case.holds, case.reason

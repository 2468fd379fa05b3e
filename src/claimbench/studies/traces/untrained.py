"""Whether a claim about the trace owes anything to training: its own experiment, on an untrained model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from claimbench.analysis.estimate import combine, intervals
from claimbench.core.claim import Measurement
from claimbench.errors import NotApplicable
from claimbench.measures import Check, Key, Value, least_value
from claimbench.results.gain import turned
from claimbench.studies.traces import in_map, transfers

if TYPE_CHECKING:
    from claimbench.studies.traces.probing import Probing

_DISTANCES = {"closer": "pairwise", "preserved": "same_word"}


def first_value(study: Any, cell: Key) -> Value:
    """Give the value that the cell's claim checks first, in the study's models. It raises where the claim would."""
    case = study.spec.claims[cell.claim].judge(cell, study.facts(cell), _measure(study, cell), first_only=True)
    if not case.checks or case.checks[0].name != study.spec.claims[cell.claim].checks[0].name:
        raise NotApplicable(case.reason)
    return case.values[case.checks[0].name]


def _measure(study: Any, cell: Key) -> Measurement:
    if cell.claim in transfers.EXCEPTIONS:
        return study.transfer_exception(cell, partial(_measure, study))
    if cell.claim in in_map.CLAIMS:
        return in_map.measured(study, cell)

    def measure() -> Measurement:
        source = study.erasure_from_elsewhere(cell) if cell.claim in transfers.HALVES else None
        return of_vectors(cell.claim, study.pair_vectors(cell), source)

    return study.cached(cell, measure)


def of_vectors(claim: str, pairs: "Probing", source: Any = None) -> Measurement:
    """Measure a claim's first value, and what it needs. `source` is the erasure of a transfer."""
    if distance := _DISTANCES.get(claim):
        return Measurement(intervals(**{f"{distance}_ratio": pairs.ratio(distance)}))
    before = pairs.accuracy(pairs.erasure.scores[0])
    if source is None:
        accuracy = before if claim == "separable" else pairs.accuracy(pairs.erasure.scores[-1])
        return Measurement(intervals(accuracy=accuracy, before=before))
    after = pairs.accuracy(pairs.data.probe(pairs.train, source.projection(pairs.data)))
    return Measurement(intervals(removed=combine(transfers.removed, before, after), before=before))


def compare(wanted: Check, trained: Sequence[Value], untrained: Sequence[Value]) -> Measurement:
    """Give how much further the trained model lies on the claim's side. Of several transfers, the least counts."""
    leads = [
        turned(wanted, ours).minus(turned(wanted, theirs)) for ours, theirs in zip(trained, untrained, strict=True)
    ]
    lead = least_value(leads)
    theirs = untrained[[each.value for each in leads].index(lead.value)]
    return Measurement({"difference": lead, "untrained": replace(theirs, noise=())})

"""The claims that compare models. They need only recorded transfers, so a merged record can be judged too."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from claimbench.core.claim import Claim, Facts, Measurement
from claimbench.core.registry import Spec
from claimbench.errors import NotApplicable
from claimbench.measures import Case, Key, Value, Verdict
from claimbench.studies.traces.transfers import BETWEEN_DATASETS, BETWEEN_MODELS, dependencies, is_stand_in, pairings


def difference(claim: str, transfers: Sequence[Key], removed: Callable[[Key], Value | None]) -> Measurement:
    if not transfers:
        raise NotApplicable(BETWEEN_MODELS[claim])
    first, second = map(removed, transfers)
    if first is None or second is None:
        raise NotApplicable(f"the transfer of {transfers[first is not None].model} is not applicable here")
    return Measurement({"difference": first.minus(second)})


def rejudge(spec: Spec, models: Mapping[str, Facts], cases: Sequence[Case]) -> list[Case]:
    transfers = {case.key: case for case in cases if case.key.claim in BETWEEN_DATASETS}
    claims = BETWEEN_MODELS.keys() & {case.key.claim for case in cases} if transfers else set()
    judged = [case for case in cases if case.key.claim not in claims]
    for claim in claims:
        for key, compared in pairings(claim, models, transfers).items():
            facts = {**models[key.model], "stand_in": any(is_stand_in(models[each.model]) for each in compared)}
            case = _judge(spec.claims[claim], key, facts, [transfers[each] for each in compared])
            judged.append(replace(case, rests_on=dependencies(key, compared)))
    return judged


def _judge(claim: Claim, key: Key, facts: Facts, transfers: Sequence[Case]) -> Case:
    for transfer in transfers:
        if transfer.verdict in (Verdict.NOT_RUN, Verdict.ERROR):
            return Case(key, transfer.verdict, transfer.reason)
    removed = {transfer.key: transfer.values.get("removed") for transfer in transfers}
    try:
        return claim.judge(key, facts, difference(claim.id, list(removed), removed.get))
    except NotApplicable as reason:
        return Case(key, Verdict.NOT_APPLICABLE, str(reason))

"""What a claim's cases add up to, after Holm's correction, and the doubt that its controls cast on that."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from fractions import Fraction
from statistics import NormalDist
from typing import NamedTuple

from claimbench.measures import JUDGED, Case, Key, Value, Verdict
from claimbench.results.run import ClaimInfo

LEVEL = 0.05  # that of the intervals
_NORMAL = NormalDist()
MOST = Fraction(2, 3)


def standing_after_holm(cases: Sequence[Case]) -> list[Case]:
    """List the judged cases that still hold or fail after Holm's correction."""
    kept = []
    for rank, case in enumerate(sorted(cases, key=p_value)):
        if p_value(case) > LEVEL / (len(cases) - rank):
            break
        kept.append(case)
    return kept


def p_value(case: Case) -> float:
    """Give the p-value of a case's verdict. To hold it must clear every threshold, and to fail it must miss one."""
    if case.verdict not in (Verdict.HOLDS, Verdict.FAILS):
        return 1.0
    if case.verdict is Verdict.HOLDS:
        found = max((_p(value, threshold) for value, threshold, _ in _thresholds(case)), default=0.0)
    else:
        found = min((_p(value, threshold) for value, threshold, is_met in _thresholds(case) if not is_met), default=0.0)
    return min(found, LEVEL)  # the verdict itself says so much


def _thresholds(case: Case) -> Iterator[tuple[Value, float, bool]]:
    for check in case.checks:
        if value := case.values.get(check.name):
            if check.at_least is not None:
                yield value, check.at_least, value.value >= check.at_least
            if check.at_most is not None:
                yield value, check.at_most, value.value <= check.at_most


def _p(value: Value, threshold: float) -> float:
    """Give a two-sided p-value, reading the interval's arm towards the threshold as a normal distribution's."""
    arm = value.value - value.low if threshold < value.value else value.high - value.value
    if arm <= 0:
        return 0.0
    return 2 * _NORMAL.cdf(_NORMAL.inv_cdf(LEVEL / 2) * abs(value.value - threshold) / arm)


class Answer(StrEnum):
    """An answer as it is stored. People are shown `in_words`."""

    HOLDS = "holds"
    FAILS = "fails"
    PARTLY = "partly"
    UNDECIDED = "undecided"
    MEASURED = "measured"
    NOT_APPLICABLE = "not applicable"
    NOT_RUN = "not run"
    ERROR = "error"


def answer_of(cases: Sequence[Case]) -> Answer:
    """Give one answer for the cases of a claim. The first line that fits decides."""
    verdicts = Counter(case.verdict for case in cases)
    judged = [case for case in cases if case.verdict in JUDGED]
    if not judged:
        others = Verdict.MEASURED, Verdict.ERROR, Verdict.NOT_RUN, Verdict.NOT_APPLICABLE
        return next(Answer(each) for each in others if verdicts[each])
    firm = {case.verdict for case in standing_after_holm(judged)}
    if verdicts[Verdict.HOLDS] >= MOST * len(judged) and Verdict.FAILS not in firm:
        return Answer.HOLDS
    if verdicts[Verdict.FAILS] >= MOST * len(judged) and Verdict.HOLDS not in firm:
        return Answer.FAILS
    return Answer.PARTLY if firm == {Verdict.HOLDS, Verdict.FAILS} else Answer.UNDECIDED


def in_words(answer: Answer, counts: Mapping[str, int]) -> str:
    """Say an answer in the words that a case's verdict has. `counts` are those of its cases, by verdict."""
    if answer is not Answer.PARTLY:
        return Verdict.INCONCLUSIVE.value if answer is Answer.UNDECIDED else answer.value
    judged = sum(counts.get(verdict, 0) for verdict in JUDGED)
    majority = (verdict for verdict in (Verdict.HOLDS, Verdict.FAILS) if 2 * counts.get(verdict, 0) > judged)
    return next((f"mostly {verdict}" for verdict in majority), "mixed")


class Doubt(NamedTuple):
    """A control that does not hold where its claim does."""

    control: str
    otherwise: str  # what is so where it fails
    fails: int
    inconclusive: int
    cases: int  # in which the claim holds, and the control was judged
    says: str | None  # what it measured, if it has one such case
    is_strong: bool  # it belongs in the answer itself


def bearing_on(cases: Iterable[Case], control_cases: Iterable[Case]) -> list[Case]:
    """Give each case's judged control case, if it has one. Its variant is the case's, the claim's id, or none."""
    by_place = {case.key._replace(claim=""): case for case in control_cases if case.verdict in JUDGED}

    def places(key: Key) -> Iterable[Key]:
        variants = dict.fromkeys([None, key.plain.variant, key.claim])
        return (key._replace(claim="", variant=variant).read_as(key.is_echo) for variant in variants)

    return [by_place[place] for case in cases for place in places(case.key) if place in by_place]


def doubt_from(control: str, about: ClaimInfo, holding: Sequence[Case], control_cases: Iterable[Case]) -> Doubt | None:
    """Give the doubt that a control casts on the main cases in which its claim holds.

    It is strong if the control fails in a third of them, or if it holds in hardly any, as on a random model.
    """
    if not (shared := bearing_on(holding, control_cases)) or answer_of(shared) is Answer.HOLDS:
        return None
    counts, says = Counter(case.verdict for case in shared), shared[0].details.get("says") if len(shared) == 1 else None
    fails, unclear = counts[Verdict.FAILS], counts[Verdict.INCONCLUSIVE]
    hardly_holds = 4 * counts[Verdict.HOLDS] <= len(shared) and 2 * (fails + unclear) >= len(holding)
    otherwise = about.otherwise or f"the control {control} fails"
    return Doubt(control, otherwise, fails, unclear, len(shared), says, 3 * fails >= len(holding) or hardly_holds)

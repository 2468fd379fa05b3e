"""What the verdicts of a claim's cases add up to."""

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import StrEnum
from fractions import Fraction

from claimbench.measures import JUDGED, Case, Verdict
from claimbench.results.correction import standing_after_holm

MOST = Fraction(2, 3)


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

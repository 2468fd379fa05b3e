"""What the verdicts of a claim's cases add up to, and the words for it."""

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
    NOT_APPLICABLE = "not applicable"
    NOT_RUN = "not run"
    ERROR = "error"


AS_REPLICATION = {
    "holds": "replicates",
    "mostly holds": "mostly replicates",
    "mostly fails": "mostly does not replicate",
    "fails": "does not replicate",
}


def answer_of(cases: Sequence[Case]) -> Answer:
    """Give one answer for the cases of a claim. The first line that fits decides."""
    verdicts = Counter(case.verdict for case in cases)
    judged = [case for case in cases if case.verdict in JUDGED]
    if not judged:
        return next(Answer(each) for each in (Verdict.ERROR, Verdict.NOT_RUN, Verdict.NOT_APPLICABLE) if verdicts[each])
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


def counted(counts: Mapping[str, int]) -> str:
    """Say how many judged cases have each verdict, such as "3 of 5 cases hold, 1 fails and 1 is inconclusive"."""
    forms = {
        "holds": ("holds", "hold"),
        "fails": ("fails", "fail"),
        "inconclusive": ("is inconclusive", "are inconclusive"),
    }
    total = sum(counts.get(verdict, 0) for verdict in JUDGED)
    parts = [(counts[name], words[counts[name] > 1]) for name, words in forms.items() if counts.get(name)]
    if len(parts) == 1:
        return f"{({1: 'its one case', 2: 'both cases'}).get(total, f'all {total} cases')} {parts[0][1]}"
    (first, verb), *others = parts
    return joined([f"{first} of {total} cases {verb}", *(f"{count} {words}" for count, words in others)])


def joined(names: Sequence[object]) -> str:
    *others, last = map(str, names)
    return f"{', '.join(others)} and {last}" if others else last

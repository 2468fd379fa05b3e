"""Which verdicts of a claim still stand once the number of its cases is allowed for (Holm's correction)."""

from collections.abc import Iterator, Sequence
from statistics import NormalDist

from claimbench.measures import Case, Value, Verdict

LEVEL = 0.05  # that of the intervals
_NORMAL = NormalDist()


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

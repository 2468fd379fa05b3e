"""An answer's key number: over all of its cases, and for each data set and role."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from claimbench.measures import Case, Check, Value
from claimbench.results.joint import joint_mean


class Part(NamedTuple):
    """A finding's key number on one data set and role."""

    dataset: str
    role: str | None
    layers: list[int]
    value: float
    low: float
    high: float
    paper: float | None

    @property
    def mean(self) -> Value:
        return Value(self.value, self.low, self.high)


class KeyNumber(NamedTuple):
    """The first value that a claim checks, in the cases that want it on the same side of a threshold."""

    name: str | None
    mean: Value | None
    parts: list[Part]
    wanted: dict[Check, int]  # each threshold's number of cases, the commonest first
    paper: float | None

    @classmethod
    def of(cls, judged: Sequence[Case], with_paper: bool) -> "KeyNumber":
        firsts = [(case, check) for case in judged if (check := _first_check(case)).name in case.values]
        if not firsts:
            return cls(None, None, [], {}, None)
        wanted = dict(Counter(check for _, check in firsts).most_common())
        commonest = next(iter(wanted))
        name, alike = commonest.name, [case for case, check in firsts if check.side == commonest.side]

        def paper(cases: Sequence[Case]) -> float | None:
            """A paper's figure is for a case's first value."""
            figures = [case.paper for case in cases if case.paper is not None and next(iter(case.values)) == name]
            return round(fmean(figures), 5) if with_paper and len(figures) == len(cases) else None

        by_part = defaultdict(list)
        for case in alike:
            by_part[case.key.dataset, case.key.role].append(case)
        parts = []
        for place, own in by_part.items():
            mean = joint_mean([case.values[name] for case in own])
            layers = sorted({case.key.layer for case in own if case.key.layer is not None})
            parts.append(Part(*place, layers, mean.value, mean.low, mean.high, paper(own)))
        stated = {check: count for check, count in wanted.items() if check != Check(check.name)}
        return cls(name, joint_mean([case.values[name] for case in alike]), parts, stated, paper(alike))


def _first_check(case: Case) -> Check:
    return case.checks[0] if case.checks else Check(next(iter(case.values), ""))

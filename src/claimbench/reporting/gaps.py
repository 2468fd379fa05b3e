"""What a record did not measure, with each reason once."""

from typing import NamedTuple

from claimbench.measures import JUDGED, Case, Verdict
from claimbench.reporting import lookups
from claimbench.results.record import Record

_WORST_FIRST = (Verdict.ERROR, Verdict.NOT_RUN, Verdict.NOT_APPLICABLE)
_NAMED = 4


class Gap(NamedTuple):
    verdict: Verdict
    reason: str
    cases: list[Case]

    def names(self, part: str) -> str:
        """The claims, models or data sets that it concerns."""
        return listed(list(dict.fromkeys(getattr(case.key, part) for case in self.cases)))

    @property
    def sentence(self) -> str:
        return f"{len(self.cases)} {self.verdict}: {self.reason}"


def listed(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")


def gaps(record: Record) -> list[Gap]:
    """Group the cases that were not measured by their reason. One with values is measured, even if not judged."""
    unmeasured = (case for case in record.cases if case.verdict not in JUDGED and not case.values)
    groups = lookups.grouped(unmeasured, lambda case: (case.verdict, case.reason or "the record gives no reason"))
    found = [Gap(verdict, reason, cases) for (verdict, reason), cases in groups.items()]
    return sorted(found, key=lambda gap: (_WORST_FIRST.index(gap.verdict), -len(gap.cases)))

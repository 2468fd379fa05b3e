"""Each claim's finding, with what a reader needs beside it. The terminal and the page both open with these."""

from dataclasses import dataclass
from statistics import median

from claimbench.measures import JUDGED, Check, Verdict
from claimbench.reporting import lookups
from claimbench.reporting.tables import Cell
from claimbench.reporting.views import brief
from claimbench.results.findings import Finding, caveat_of
from claimbench.results.record import Record

_CLUSTER_PARTS = {"model": "for {}", "layer": "at layer {}", "role": "for the role {}", "dataset": "on {}"}
_FEWEST_TO_CLUSTER, _TIMES_AS_OFTEN, _SHARE = 3, 1.5, 0.4


@dataclass(frozen=True)
class Answered:
    finding: Finding
    words: str
    wanted: str
    paper: str
    beside: list[str]  # what its controls measured, such as an untrained model's score
    doubts: dict[str, str]  # each control that does not hold -> its outcome

    @property
    def value(self) -> str:
        return "" if self.finding.value is None else f"{self.finding.value:z.2f}"

    @property
    def remarks(self) -> str:
        doubts = " and ".join(f"{control} ({outcome})" for control, outcome in self.doubts.items())
        return " ".join(
            filter(
                None,
                [self.finding.partial_data, self.finding.where, *self.beside, doubts and f"Qualified by {doubts}."],
            )
        )

    @property
    def cells(self) -> list[Cell]:
        return [self.finding.claim, self.words, self.finding.outcome, self.value, self.wanted, self.paper]


def answers(record: Record) -> list[Answered]:
    """List the answers of the claims that are no controls, and of controls whose claim is not in the record."""
    judged = lookups.grouped(
        (case for case in record.cases if case.verdict in JUDGED),
        lambda case: (case.key.claim, case.key.model, caveat_of(record.datasets_of(case))),
    )

    def answered(finding: Finding) -> Answered:
        place, own = (finding.model, finding.caveat), brief(record, finding.claim)
        controls = [name for name, about in record.run.claims.items() if about.qualifies == finding.claim]
        beside = [
            f"{words} {median(numbers):z.2f}."
            for control in controls
            for name, words in brief(record, control).beside.items()
            if (
                numbers := [
                    case.values[name].value for case in judged.get((control, *place), ()) if name in case.values
                ]
            )
        ]
        doubting = filter(
            None, (record.finding(control, *place) for control in finding.qualified_by if finding.is_judged)
        )
        paper = own.paper if finding.paper is None else f"{finding.paper:.2f}"
        if any(record.run.dataset(record.run.claim(finding.claim).study, name).own for name in finding.datasets):
            paper = ""  # the paper never measured those sentences
        wanted = _range(finding.wanted) + "*" * finding.other_thresholds if finding.wanted else ""
        words = own.words_for(finding.wanted)
        return Answered(finding, words, wanted, paper, beside, {each.claim: each.outcome for each in doubting})

    return [
        answered(finding)
        for finding in record.findings
        if not record.finding(record.run.claim(finding.claim).qualifies or "", finding.model, finding.caveat)
    ]


def _range(check: Check) -> str:
    if check.at_least is not None and check.at_most is not None:
        return f"{check.at_least:g}-{check.at_most:g}"
    return f">= {check.at_least:g}" if check.at_least is not None else f"<= {check.at_most:g}"


def failure_cluster(record: Record) -> str | None:
    """Say where the claims' cases fail much more often than elsewhere. Controls do not count."""
    judged = [
        case for case in record.cases if case.verdict in JUDGED and not record.run.claim(case.key.claim).qualifies
    ]
    failed = sum(case.verdict is Verdict.FAILS for case in judged)
    if failed < _FEWEST_TO_CLUSTER:
        return None
    places = []
    for part, words in _CLUSTER_PARTS.items():
        groups = lookups.grouped(judged, lambda case: getattr(case.key, part))  # noqa: B023 - it is used at once
        counts = {name: sum(case.verdict is Verdict.FAILS for case in own) for name, own in groups.items()}
        name = max(counts, key=counts.__getitem__)
        stands_out = counts[name] / len(groups[name]) >= _TIMES_AS_OFTEN * failed / len(judged)
        if name is not None and stands_out and counts[name] >= max(_FEWEST_TO_CLUSTER, _SHARE * failed):
            places.append(f"{counts[name]} {words.format(name)}")
    where = f": {', '.join(places)}" if places else ", in no one layer, role or data set"
    return f"Of the claims' {len(judged)} judged cases, {failed} fail{where}."

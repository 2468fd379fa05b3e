"""Each claim's finding, with what a reader needs beside it. The terminal and the page both open with these."""

from dataclasses import dataclass
from statistics import fmean

from claimbench.measures import JUDGED, Verdict
from claimbench.reporting import lookups
from claimbench.reporting.gaps import listed
from claimbench.reporting.views import brief
from claimbench.results import controls, main_cases
from claimbench.results.answer import Answer, joined
from claimbench.results.findings import Finding
from claimbench.results.key_number import Part
from claimbench.results.record import Record

_CLUSTER_PARTS = {"model": "for {}", "layer": "at layer {}", "role": "for the role {}", "dataset": "on {}"}
_FEWEST_TO_CLUSTER, _TIMES_AS_OFTEN, _SHARE = 3, 1.5, 0.4


@dataclass(frozen=True)
class Answered:
    finding: Finding
    words: str
    beside: list[str]  # what its controls measured, such as an untrained model's score

    @property
    def parts(self) -> list[Part]:
        return sorted(self.finding.parts, key=lambda part: (part.dataset, lookups.role_order(part.role)))

    @property
    def by_dataset(self) -> list[str]:
        """A line for each data set, with each role's value."""
        lines: dict[str, list[str]] = {}
        for part in self.parts if len(self.parts) > 1 else ():
            lines.setdefault(part.dataset, []).append(f"{part.role or ''} {part.mean.brief}".strip())
        return [f"{dataset}: {', '.join(own)}" for dataset, own in lines.items()]

    @property
    def is_uneven(self) -> bool:
        """Whether its cases differ so much that their mean would mislead."""
        return self.finding.answer in (Answer.PARTLY, Answer.UNDECIDED)

    @property
    def remarks(self) -> list[str]:
        """The sentences that belong to this answer alone."""
        return list(
            filter(None, [self.finding.where, *self.beside, *(doubt.sentence for doubt in self.finding.doubts)])
        )


def answers(record: Record) -> list[Answered]:
    """List the answers of the claims that are no controls, and of controls whose claim is not in the record."""
    by_claim = lookups.grouped(record.cases, lambda case: case.key[:2])

    def answered(finding: Finding) -> Answered:
        own_controls = [name for name, about in record.run.claims.items() if about.qualifies == finding.claim]
        sources = {} if record.run.claim(finding.claim).qualifies else {finding.claim: list(finding.cases)}
        sources |= {
            each: controls.bearing_on(finding.cases, by_claim.get((each, finding.model), ())) for each in own_controls
        }
        beside = []
        for claim, cases in sources.items():
            for name, words in brief(record, claim).beside.items():
                numbers = [case.values[name].value for case in cases if name in case.values]
                beside += [f"{words} {fmean(numbers):z.2f}."] if numbers else []
        if noun := brief(record, finding.claim).variants:
            others = [case for case in finding.every_case if case not in finding.cases and case.verdict in JUDGED]
            failing = [
                f"{c.key.variant} {c.values[c.checks[0].name].value:z.2f}" for c in others if c.verdict is Verdict.FAILS
            ]
            beside += [f"It fails in {len(failing)} of {len(others)} {noun}: {listed(failing)}."] if failing else []
        return Answered(finding, brief(record, finding.claim).words_for(finding.wanted), beside)

    return [
        answered(finding)
        for finding in record.findings
        if (record.run.claim(finding.claim).qualifies, finding.model) not in by_claim
    ]


def with_rows(record: Record, judged: list[Answered]) -> tuple[list[Answered], list[Answered]]:
    """Part the answers that come first from those on further built-in data, in a run that has the main data too."""
    has_main = {each.finding.model for each in judged if each.finding.is_main}
    measured = _measured_data(record)

    def is_further(each: Answered) -> bool:
        found = each.finding
        is_users = record.run.dataset(record.run.claim(found.claim).study, found.scope).own
        return found.model in has_main and _has_main_data(record, found, measured) and not (found.is_main or is_users)

    return [each for each in judged if not is_further(each)], list(filter(is_further, judged))


def _main_data(record: Record, found: Finding) -> list[str]:
    return [name for own in main_cases.main_datasets(record.run.claim(found.claim)).values() for name in own]


def _measured_data(record: Record) -> set[tuple[str, str]]:
    return {(case.key.model, case.key.dataset) for case in record.cases if case.values}


def _has_main_data(record: Record, found: Finding, measured: set[tuple[str, str]]) -> bool:
    return any((found.model, name) in measured for name in _main_data(record, found))


def shortfalls(record: Record, answered: list[Answered]) -> list[str]:
    """Say what the run left out of these answers. What several share is said once."""
    measured = _measured_data(record)
    claims: dict[str, dict[str, None]] = {}
    for found in (each.finding for each in answered):
        if missing := _main_answer_missing(record, found, measured) or found.missing:
            claims.setdefault(missing, {})[found.claim] = None
    parts = [(listed(list(own)), *missing.removeprefix("It ").split(". ", 1)) for missing, own in claims.items()]
    sentences = [f"The run of {names} {lacks}." for names, lacks, _ in parts]
    sentences = [" ".join([*sentences, *dict.fromkeys(remedy for _, _, remedy in parts)])] if parts else []
    not_run = dict.fromkeys(control for each in answered for control in each.finding.controls_not_run)
    return [*sentences, controls.not_run(list(not_run))] if not_run else sentences


def _main_answer_missing(record: Record, found: Finding, measured: set[tuple[str, str]]) -> str | None:
    """Say so, if an answer on further built-in data stands where the run has none of the main answer's."""
    study = record.run.claim(found.claim).study
    is_stand_in = found.scope in record.run.study(study).stand_ins.values()  # a warning says so
    if (
        found.is_main
        or is_stand_in
        or record.run.dataset(study, found.scope).own
        or _has_main_data(record, found, measured)
    ):
        return None
    return f"It lacks {joined(_main_data(record, found))}, and so its main answer. {main_cases.REMEDY}"


def failure_cluster(record: Record) -> str | None:
    """Say where the answers' cases fail much more often than elsewhere. Controls do not count."""
    of_claims = (finding for finding in record.findings if not record.run.claim(finding.claim).qualifies)
    judged = [case for finding in of_claims for case in finding.cases if case.verdict in JUDGED]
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

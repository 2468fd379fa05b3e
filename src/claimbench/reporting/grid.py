"""Claims by models: what each cell's many verdicts add up to."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from claimbench.measures import JUDGED, Case, Verdict, natural
from claimbench.reporting import lookups
from claimbench.results.findings import Finding, answer_of, caveat_of
from claimbench.results.record import Record

_PLURAL = {Verdict.HOLDS: "hold", Verdict.FAILS: "fail", Verdict.ERROR: "errors"}
_WORST_FIRST = (
    Verdict.ERROR,
    Verdict.FAILS,
    Verdict.INCONCLUSIVE,
    Verdict.NOT_RUN,
    Verdict.HOLDS,
    Verdict.NOT_APPLICABLE,
)


@dataclass(frozen=True)
class Tally:
    """Cases that may be counted together: those on data with the same caveats."""

    cases: list[Case]
    marks: str = ""  # the footnotes of those caveats; empty without any
    sentence: str = ""  # for a control
    finding: Finding | None = None

    @property
    def counts(self) -> dict[Verdict, int]:
        """The verdicts' counts among the cases that the answer rests on."""
        found = Counter(self.finding.counts if self.finding else [case.verdict for case in self.cases])
        return {verdict: found[verdict] for verdict in Verdict if found[verdict]}

    @property
    def others(self) -> int:
        """How many more there are: the parts of a whole, or variants of the main case."""
        return len(self.cases) - sum(self.counts.values())

    @property
    def outcome(self) -> str:
        return (self.finding.answer if self.finding else answer_of(self.cases)).value

    @property
    def counted(self) -> str:
        return ", ".join(f"{n} {_PLURAL.get(v, v.value) if n > 1 else v.value}" for v, n in self.counts.items())


@dataclass(frozen=True)
class Row:
    claim: str
    statement: str
    qualifies: str | None
    cells: dict[str, list[Tally]]  # by model; data without a caveat comes first


@dataclass(frozen=True)
class Grid:
    """One study's claims, on the models that it ran on."""

    study: str
    title: str
    paper: str
    models: list[str]
    rows: list[Row]
    notes: list[str]


def _slack(case: Case) -> float:
    """How far inside its thresholds a case lies; negative outside them."""
    distances = [math.inf]
    for check in case.checks:
        if measured := case.values.get(check.name):
            distances += [] if check.at_least is None else [measured.value - check.at_least]
            distances += [] if check.at_most is None else [check.at_most - measured.value]
    return min(distances)


def worst_first(cases: list[Case]) -> list[Case]:
    return sorted(cases, key=lambda case: (_WORST_FIRST.index(case.verdict), _slack(case)))


def control_sentence(claim: Tally, control: Tally) -> str:
    """What the control's worst case says. The claim's own outcome is not in it, or it would read as the control's."""
    judged = [case for case in control.cases if case.verdict in JUDGED]
    if not judged:
        return "This control was not judged."
    worst = worst_first(judged)[0]
    says = worst.details.get("says") or ", ".join(f"{name} is {value}" for name, value in worst.values.items())
    which = f"In the worst of this control's {len(judged)} cases ({lookups.where(worst)}),"
    sentence = f"{which if len(judged) > 1 else 'In this control,'} {says}."
    if claim.finding and worst.key.claim in claim.finding.qualified_by:
        return f"{sentence} So it qualifies the claim {claim.finding.claim}."
    return sentence


def _tallies(record: Record, cases: list[Case], marks: dict[str, str]) -> dict[str, Tally]:
    """Count the verdicts of one claim and model."""
    groups = lookups.grouped(cases, lambda case: "".join(sorted(marks[c] for c in lookups.caveats(record, [case]))))
    return {
        mark: Tally(own, mark, finding=record.finding(*own[0].key[:2], caveat_of(record.datasets_of(own[0]))))
        for mark, own in sorted(groups.items())
    }


def _row(record: Record, claim: str, models: list[str], marks: dict[str, str]) -> Row:
    info = record.run.claim(claim)
    qualifies, cells = info.qualifies, {}
    own, of_claim = (
        lookups.grouped(lookups.cases_of(record, name or ""), lambda case: case.key.model)
        for name in (claim, qualifies)
    )
    for model in models:
        tallies = _tallies(record, own.get(model, []), marks)
        if qualifies:
            qualified = _tallies(record, of_claim.get(model, []), marks)
            tallies = {
                mark: replace(tally, sentence=control_sentence(qualified.get(mark, Tally([], mark)), tally))
                for mark, tally in tallies.items()
            }
        cells[model] = list(tallies.values())
    return Row(claim, info.statement, qualifies, cells)


def left_out(record: Record, cases: list[Case]) -> list[str]:
    parts = []
    for dataset, own in sorted(lookups.grouped(cases, lambda case: case.key.dataset).items()):
        if count := sum(record.datasets_of(own[0])[dataset].dropped.values()):
            parts.append(f"{count} of {dataset}")
        for model, seen in lookups.grouped(own, lambda case: case.key.model).items():
            if count := max(sum((case.details.get("dropped") or {}).values()) for case in seen):
                parts.append(f"up to {count} a case of {dataset} for {model}")
    return [f"Items left out: {', '.join(parts)}."] * bool(parts) + _named_rows(cases)


def _named_rows(cases: list[Case], most: int = 12) -> list[str]:
    """Name the rows of the user's files that a model could not be asked about, by their lines or else their lemmas."""
    found = defaultdict(set)
    for case in cases:
        for reason, rows in (case.details.get("left_out") or {}).items():
            found[case.key.dataset, case.key.model, reason].update(rows)
    sentences = []
    for (dataset, model, reason), rows in sorted(found.items()):
        names = sorted(map(str, rows), key=natural)
        kind = ("line" if all(isinstance(row, int) for row in rows) else "lemma") + "s" * (len(names) > 1)
        shown = ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
        sentences.append(f"Left out of {dataset} for {model}, because {reason}: {kind} {shown}.")
    return sentences


def grids(record: Record) -> list[Grid]:
    marks = {caveat: f"[{i}]" for i, caveat in enumerate(lookups.caveats(record, record.cases), 1)}
    result = []
    for study, claims in lookups.claims_by_study(record).items():
        cases = lookups.cases_of(record, *claims)
        models = sorted({case.key.model for case in cases}, key=natural)
        footnotes = [f"{marks[c]} {', '.join(names)}: {c}" for c, names in lookups.caveats(record, cases).items()]
        info = record.run.study(study)
        rows = [_row(record, claim, models, marks) for claim in claims]
        notes = [*sorted(footnotes), *lookups.model_notes(record, cases), *left_out(record, cases)]
        notes += lookups.own_rule_notes(record, cases)
        result.append(Grid(study, info.title or study or "Claims", info.paper, models, rows, notes))
    return result

"""Claims by models: what each cell's many verdicts add up to."""

from collections import defaultdict
from dataclasses import dataclass

from claimbench.measures import JUDGED, Case, Verdict, natural
from claimbench.reporting import lookups
from claimbench.results.findings import Finding
from claimbench.results.joint import slack
from claimbench.results.record import Record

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
    """One answer, as the grid shows it."""

    finding: Finding
    sentence: str = ""  # for a control

    @property
    def counts(self) -> dict[Verdict, int]:
        """The verdicts' counts among the cases that the answer rests on."""
        return {Verdict(verdict): count for verdict, count in self.finding.counts.items()}

    @property
    def others(self) -> int:
        """How many more there are: at other layers, or the parts of a whole."""
        return len(self.finding.every_case) - len(self.finding.cases)


@dataclass(frozen=True)
class Row:
    claim: str
    statement: str
    qualifies: str | None
    cells: dict[str, list[Tally]]  # by model; the main answers come first


@dataclass(frozen=True)
class Grid:
    """One study's claims, on the models that it ran on."""

    study: str
    title: str
    paper: str
    models: list[str]
    rows: list[Row]
    notes: list[str]


def worst_first(cases: list[Case]) -> list[Case]:
    return sorted(cases, key=lambda case: (_WORST_FIRST.index(case.verdict), slack(case)))


def control_sentence(control: Finding) -> str:
    """Say what the control's worst case says. The claim's outcome is not in it, or it would read as the control's."""
    judged = [case for case in control.cases if case.verdict in JUDGED]
    if not judged:
        return "This control was not judged."
    worst = worst_first(judged)[0]
    says = worst.details.get("says") or ", ".join(f"{name} is {value}" for name, value in worst.values.items())
    which = f"In the worst of this control's {len(judged)} cases ({lookups.where(worst)}),"
    return f"{which if len(judged) > 1 else 'In this control,'} {says}."


def _row(record: Record, claim: str, models: list[str]) -> Row:
    info, cells = record.run.claim(claim), {model: list[Tally]() for model in models}
    for finding in (each for each in record.findings if each.claim == claim):
        cells[finding.model].append(Tally(finding, control_sentence(finding) if info.qualifies else ""))
    return Row(claim, info.statement, info.qualifies, cells)


def left_out(record: Record, cases: list[Case]) -> list[str]:
    parts = []
    for dataset, own in sorted(lookups.grouped(cases, lambda case: case.key.dataset).items()):
        if count := max(sum(record.datasets_of(case)[dataset].dropped.values()) for case in own):
            parts.append(f"{count} of {dataset}")
        for model, seen in lookups.grouped(own, lambda case: case.key.model).items():
            if count := max(sum((case.details.get("dropped") or {}).values()) for case in seen):
                parts.append(f"up to {count} a case of {dataset} for {model}")
    assumed = sorted(
        {f"{name}: {info.note}" for case in cases for name, info in record.datasets_of(case).items() if info.note}
    )
    return assumed + [f"Items left out: {', '.join(parts)}."] * bool(parts) + _named_rows(cases)


def _named_rows(cases: list[Case], most: int = 12) -> list[str]:
    """Name the rows of the user's files that a model could not be asked about, by their lines or else their lemmas."""
    found = defaultdict(set)
    for case in cases:
        where = f"{case.key.dataset} for {case.key.model}"
        for detail, opening in (("left_out", f"Left out of {where}, because"), ("remarkable", f"Scored in {where}")):
            for reason, rows in (case.details.get(detail) or {}).items():
                found[f"{opening} {reason}"].update(rows)
    sentences = []
    for what, rows in sorted(found.items()):
        names = sorted(map(str, rows), key=natural)
        kind = ("line" if all(isinstance(row, int) for row in rows) else "lemma") + "s" * (len(names) > 1)
        shown = ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
        sentences.append(f"{what}: {kind} {shown}.")
    return sentences


def grids(record: Record) -> list[Grid]:
    result = []
    for study, claims in lookups.claims_by_study(record).items():
        cases = lookups.cases_of(record, *claims)
        models = sorted({case.key.model for case in cases}, key=natural)
        footnotes = [f"{', '.join(names)}: {c}" for c, names in lookups.caveats(record, cases).items()]
        info = record.run.study(study)
        rows = [_row(record, claim, models) for claim in claims]
        notes = [*sorted(footnotes), *lookups.model_notes(record, cases), *left_out(record, cases)]
        notes += lookups.own_rule_notes(record, cases)
        result.append(Grid(study, info.title or study or "Claims", info.paper, models, rows, notes))
    return result

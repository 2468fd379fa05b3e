"""How a run, a merge and a sweep all end: save the record, gate it, report it, and give the status."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from claimbench.errors import InputError
from claimbench.measures import Case, Verdict
from claimbench.reporting import comparison
from claimbench.reporting.summary import summary
from claimbench.reporting.tables import one_line
from claimbench.results import kept_runs
from claimbench.results.compare import check_tolerance, compare
from claimbench.results.matching import describe
from claimbench.results.output import Output
from claimbench.results.record import Record, load

PASSED, FAILED = 0, 1
_CAUSES, _FAILURES = 5, 20  # lines at most


@dataclass(frozen=True)
class Ending:
    """What is to be done with the record."""

    output: Output
    report: bool = True
    baseline: Record | None = None
    tolerance: float | None = None
    save: str | None = None  # a name to keep it under for the history; "" for the time

    @classmethod
    def checked(
        cls,
        folder: Path,
        report: bool = True,
        baseline: Path | None = None,
        tolerance: float | None = None,
        save: str | None = None,
    ) -> "Ending":
        """Refuses now what would otherwise go wrong after the work."""
        check_tolerance(tolerance)
        kept_runs.check_name(save)
        if tolerance is not None and not baseline:
            raise InputError("--tolerance needs --baseline")
        return cls(Output(folder), report, load(baseline) if baseline else None, tolerance, save)


@dataclass(frozen=True)
class Outcome:
    record: Record
    status: int
    text: str  # for the terminal
    failures: str  # the cases that gave the status, for a front that has not listed them yet


def finish(record: Record, ending: Ending, warnings: Sequence[str] = ()) -> Outcome:
    folder, path = ending.output.folder, ending.output.write(record)
    lines = [summary(record), *_unmeasured(record), *(f"Warning: {one_line(each)}" for each in warnings)]
    lines.append(f"Results: {path}")
    if ending.save is not None and record.run.complete:
        lines.append(f"Kept as: {kept_runs.keep(record, ending.save or None, folder / 'history')}")
    if ending.report and path == ending.output.final:  # the report is always that of results.json
        from claimbench.reporting.report import write_report

        lines.append(f"Report: {write_report(record, folder)}")
    lines += shortfalls(record)
    failing = failures(record, gated=ending.baseline is not None)
    regressed = False
    if ending.baseline and record.run.complete:
        changes = compare(ending.baseline, record, ending.tolerance)
        lines += ["", comparison.render(changes)]
        comparison.publish(changes)
        regressed = bool(changes.regressions)
    status = FAILED if regressed or failing or shortfalls(record) else PASSED
    return Outcome(record, status, "\n".join(lines), _listed(failing))


def failures(record: Record, gated: bool = False) -> list[Case]:
    """Under a baseline, a claim that fails is the gate's business."""
    return [
        case
        for case in record.cases
        if case.verdict is Verdict.ERROR or (case.verdict is Verdict.FAILS and not case.known and not gated)
    ]


def shortfalls(record: Record) -> list[str]:
    """Why a record cannot pass, whatever its verdicts."""
    if not record.run.complete:
        return ["INCOMPLETE: some cases never reported. The same command does what is left."]
    return [] if _measured(record) else ["NOTHING WAS MEASURED, so this run does not pass."]


def _measured(record: Record) -> bool:
    return any(case.values for case in record.cases)


def _unmeasured(record: Record) -> list[str]:
    """Each cause once. Why cases were not applicable matters here only when all of them were."""
    shown = {Verdict.NOT_RUN, Verdict.ERROR}
    if not _measured(record):
        shown.add(Verdict.NOT_APPLICABLE)
    causes = Counter((case.verdict, case.reason) for case in record.cases if case.verdict in shown)
    return [one_line(f"{count} {verdict}: {reason}") for (verdict, reason), count in causes.most_common(_CAUSES)]


def _listed(cases: Sequence[Case]) -> str:
    lines = [one_line(f"{case.verdict}: {describe(case.key)}: {case.reason}") for case in cases[:_FAILURES]]
    if len(cases) > _FAILURES:
        lines.append(f"And {len(cases) - _FAILURES} more; the report lists them all.")
    return "".join(f"{line}\n" for line in lines)

"""How a run, a merge and a sweep all end: save the record, gate it, report it, and give the status."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from claimbench.core.options import FailOn
from claimbench.errors import InputError
from claimbench.measures import Case, Verdict
from claimbench.reporting import comparison
from claimbench.reporting.folder import check_folder
from claimbench.reporting.report import write_report, write_without_report
from claimbench.reporting.summary import summary, wrapped
from claimbench.reporting.tables import one_line
from claimbench.results import kept_runs
from claimbench.results.compare import Comparison, check_baseline, check_tolerance, compare
from claimbench.results.matching import describe
from claimbench.results.output import Output
from claimbench.results.record import Record, load

PASSED, FAILED, WRONG_INPUT = 0, 1, 4
GATED = "gated"  # the folder for a run whose baseline lies where its record would go
_CHANGES, _FAILURES = 10, 20  # lines at most


@dataclass(frozen=True)
class Ending:
    """What is to be done with the record."""

    output: Output
    report: bool = True
    baseline: Record | None = None
    tolerance: float | None = None
    save: str | None = None  # a name to keep it under for the history; "" for the time
    fail_on: FailOn = "controls"
    history: Path | None = None  # by default, in the output's folder

    @classmethod
    def checked(
        cls,
        folder: Path,
        report: bool = True,
        baseline: Path | None = None,
        tolerance: float | None = None,
        save: str | None = None,
        fail_on: FailOn = "controls",
    ) -> "Ending":
        """Refuses now what would otherwise go wrong after the work."""
        check_tolerance(tolerance)
        kept_runs.check_name(save)
        if tolerance is not None and not baseline:
            raise InputError("--tolerance needs --baseline")
        output, old = Output(folder), None
        if baseline:
            check_baseline(old := load(baseline))
            file = baseline / output.final.name if baseline.is_dir() else baseline
            if any(path.exists() and path.samefile(file) for path in output.files):
                output = Output(folder / GATED)
        output.check()
        check_folder(output.folder, whole=report, comparison=old is not None)
        return cls(output, report, old, tolerance, save, fail_on, folder / "history")


@dataclass(frozen=True)
class Outcome:
    record: Record
    status: int
    text: str  # for the terminal
    failures: str  # the cases that gave the status, for a front that has not listed them yet
    comparison: Comparison | None = None
    why: str = ""  # the status, in one line
    errors: Sequence[str] = ()  # what went wrong in saving, gating or reporting


def finish(record: Record, ending: Ending, remarks: Sequence[str] = ()) -> Outcome:
    """Whatever goes wrong in one step, the others are still done and shown."""
    lines = [summary(record), *(line for remark in remarks for line in wrapped(remark))]
    errors: list[str] = []
    changes = None
    if ending.baseline and record.run.complete:
        with _noting(errors):
            changes = compare(ending.baseline, record, ending.tolerance)
    with _noting(errors), ending.output.alone():
        lines.append(f"Results: {(path := ending.output.write(record))}")
        if ending.history and ending.history.parent != ending.output.folder:
            lines.append(f"They are in {GATED}/, so that the baseline stays where it is.")
        if path == ending.output.final:  # the report is always that of results.json
            lines += _report(record, changes, ending, errors)
    if ending.save is not None and record.run.complete:
        with _noting(errors):
            folder = ending.history or ending.output.folder / "history"
            lines.append(f"Kept as: {kept_runs.keep(record, ending.save or None, folder)}")
    lines += shortfalls(record)
    if changes:
        lines += ["", comparison.render(changes, most=_CHANGES)]
        comparison.publish(changes)
    failing = failures(record, ending.baseline is not None, ending.fail_on)
    failed = (changes and changes.regressions) or failing or shortfalls(record)
    status = FAILED if failed else WRONG_INPUT if errors else PASSED
    return Outcome(
        record, status, "\n".join([*lines, *errors]), _listed(failing), changes, _why(status, failing, changes), errors
    )


def _why(status: int, failing: Sequence[Case], changes: Comparison | None) -> str:
    errors = sum(case.verdict is Verdict.ERROR for case in failing)
    counts = {
        "regressions": len(changes.regressions) if changes else 0,
        "cases in error": errors,
        "cases that fail and are not known to": len(failing) - errors,
    }
    causes = "; ".join(f"{what}: {count}" for what, count in counts.items() if count)
    if status == PASSED:
        return "Status 0."
    is_only_a_result = len(failing) > errors == 0
    return f"Status {status}, FAILED ({causes or 'see above'}).{' --fail-on=errors would pass.' * is_only_a_result}"


@contextmanager
def _noting(errors: list[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        errors.append(f"ERROR: {error}")


def _report(record: Record, changes: Comparison | None, ending: Ending, errors: list[str]) -> list[str]:
    folder = ending.output.folder
    compared = [f"Comparison: {folder / comparison.TEXT_FILE}"] if changes else []
    if ending.report:
        with _noting(errors):
            return [f"Report: {write_report(record, folder, changes)}", *compared]
    had_page = write_without_report(record, folder, changes)
    return [*compared, f"The report of the earlier run in {folder} was removed."] if had_page else compared


def counts_as_failure(is_control: bool, gated: bool, fail_on: FailOn) -> bool:
    """For a claim that fails and is not known to. Under a baseline, that is the gate's business."""
    return not gated and (fail_on == "controls" or (fail_on == "claims" and not is_control))


def failures(record: Record, gated: bool = False, fail_on: FailOn = "controls") -> list[Case]:
    def counts(case: Case) -> bool:
        if case.verdict is not Verdict.FAILS or case.known:
            return case.verdict is Verdict.ERROR
        return counts_as_failure(bool(record.run.claim(case.key.claim).qualifies), gated, fail_on)

    return list(filter(counts, record.cases))


def shortfalls(record: Record) -> list[str]:
    """Why a record cannot pass, whatever its verdicts."""
    if not record.run.complete:
        return ["INCOMPLETE: some cases never reported. The same command does what is left."]
    return [] if _measured(record) else ["NOTHING WAS MEASURED, so this run does not pass."]


def _measured(record: Record) -> bool:
    return any(case.values for case in record.cases)


def _listed(cases: Sequence[Case]) -> str:
    lines = [one_line(f"{case.verdict}: {describe(case.key)}: {case.reason}") for case in cases[:_FAILURES]]
    if len(cases) > _FAILURES:
        lines.append(f"And {len(cases) - _FAILURES} more; the report lists them all.")
    return "".join(f"{line}\n" for line in lines)

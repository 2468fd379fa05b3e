"""How a run, a merge and a sweep all end: save the record, gate it, report it, and give the status."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from claimbench.errors import InputError
from claimbench.files import user_path
from claimbench.measures import JUDGED, SKIPPED, Case, Verdict
from claimbench.reporting import comparison
from claimbench.reporting.report import check_folder, write_report, write_without_report
from claimbench.reporting.summary import cautions, comparing, summary, wrapped
from claimbench.reporting.tables import one_line
from claimbench.results import output
from claimbench.results.compare import Comparison, compare
from claimbench.results.gate import check_baseline, check_tolerance
from claimbench.results.joint import slack
from claimbench.results.matching import describe
from claimbench.results.output import ResultsFolder
from claimbench.results.record import Record, load
from claimbench.results.run import OWN_STUDY
from claimbench.runner.settings import FailOn, RunSettings

PASSED, FAILED, WRONG_INPUT = 0, 1, 4
GATED = "gated"  # the folder for a run whose baseline lies where its record would go
_CHANGES, _FAILURES = 10, 20  # lines at most


@dataclass(frozen=True)
class OutputPlan:
    """Where the record goes, and what it is compared with."""

    settings: RunSettings
    results: ResultsFolder | None  # None: neither the record nor a report is written
    baseline: Record | None = None

    @property
    def baseline_path(self) -> Path | None:
        return user_path(self.settings.baseline) if self.settings.baseline else None

    @classmethod
    def checked(cls, settings: RunSettings, writes: bool = True) -> "OutputPlan":
        """Load the baseline, and refuse now what would otherwise go wrong after the work."""
        check_tolerance(settings.tolerance)
        output.check_kept_name(settings.save)
        if settings.tolerance is not None and not settings.baseline:
            raise InputError("--tolerance needs --baseline")
        results, baseline = ResultsFolder(settings.folder), None
        if settings.baseline:
            check_baseline(baseline := load(given := user_path(settings.baseline)))
            file = given / results.final.name if given.is_dir() else given
            if any(path.exists() and path.samefile(file) for path in results.files):
                results = ResultsFolder(settings.folder / GATED)
        if writes:
            results.check()
            check_folder(results.folder, whole=not settings.no_report, comparison=baseline is not None)
        return cls(settings, results if writes else None, baseline)


@dataclass(frozen=True)
class Outcome:
    """How a run ended."""

    record: Record
    status: int
    text: str  # for the terminal
    failures: str  # the cases that gave the status, for a front that has not listed them yet
    comparison: Comparison | None = None
    why: str = ""  # the status, in one line
    errors: Sequence[str] = ()  # what went wrong in saving, gating or reporting


def finish(
    record: Record, outputs: OutputPlan, remarks: Sequence[str] = (), report: bool = True, verbose: bool | None = None
) -> Outcome:
    """Save, gate and report a record. Whatever goes wrong in one step, the others are still done and shown.

    `verbose` adds each answer's evidence. None is for a front that has no -v.
    """

    record = record.without_text() if outputs.settings.no_text else record
    errors: list[str] = []
    settings, results, changes = outputs.settings, outputs.results, None
    if outputs.baseline and record.run.complete:
        with _noting(errors):
            changes = compare(outputs.baseline, record, settings.tolerance, outputs.baseline_path)
    record = _with_shown_texts(record, changes)
    # Under a baseline, the gate's result takes the place of the answers, which the report still has.
    lines = cautions(record) if changes and not verbose else [summary(record, bool(verbose))]
    lines += [line for remark in remarks for line in wrapped(remark)]
    lines += [] if changes else comparing(record, bool(verbose))
    if results:
        with _noting(errors), results.alone():
            path, page = results.write(record), None
            if results.folder != settings.folder:
                lines.append(f"The results are in {GATED}/, so that the baseline stays.")
            lines += [f"A record that was in the way is now {each}." for each in results.renamed]
            if path == results.final:  # the report is always that of results.json
                if report and not settings.no_report:
                    with _noting(errors):
                        page = write_report(record, results.folder, changes, settings.no_text)
                if not page and write_without_report(record, results.folder, changes):
                    lines.append(f"The report of the earlier run in {results.folder} was removed.")
            hint = " (add -v for the evidence here)" if verbose is False else ""
            lines.append(f"Report: {page}{hint}" if page else f"Results: {path}{hint}")
            lines += [f"Comparison: {results.folder / comparison.TEXT_FILE}"] if changes else []
    if settings.save is not None and record.run.complete:
        with _noting(errors):
            lines.append(f"Kept as: {output.keep(record, settings.save or None, settings.folder / 'history')}")
    lines += shortfalls(record)
    if changes:
        lines += ["", comparison.render(changes, most=_CHANGES, record=record)]
        comparison.publish(changes, record)
    failing = failures(record, outputs.baseline is not None, settings.fail_on)
    failed = (changes and not changes.passes) or failing or shortfalls(record)
    status = FAILED if failed else WRONG_INPUT if errors else PASSED
    why = _why(status, failing, changes, has_other_cause=bool(errors or shortfalls(record)))
    return Outcome(record, status, "\n".join([*lines, *errors]), _listed(failing), changes, why, errors)


def _with_shown_texts(record: Record, changes: Comparison | None) -> Record:
    """Keep of the user's own sentences only those that went wrong or changed most, since a report gets passed on."""
    changed = {each.key: each.worst_items for each in changes.regressions} if changes else {}

    def trimmed(case: Case) -> Case:
        is_users = record.study_of(case.key) == OWN_STUDY or any(each.own for each in record.datasets_of(case).values())
        if not (is_users and (items := case.items) and items.texts):
            return case
        shown = {items.ids[at] for at in case.wrong} | {item.id for item in changed.get(case.key, ())}
        return replace(case, items=replace(items, texts={id_: items.texts[id_] for id_ in shown & items.texts.keys()}))

    return replace(record, cases=tuple(map(trimmed, record.cases)))


def _why(status: int, failing: Sequence[Case], changes: Comparison | None, has_other_cause: bool) -> str:
    errors = sum(case.verdict is Verdict.ERROR for case in failing)
    counts = {
        "regressions": len(changes.regressions) if changes else 0,
        "cases in error": errors,
        "failing cases that are not listed as known": sum(case.verdict is Verdict.FAILS for case in failing),
        "inconclusive cases on the wrong side of their threshold": sum(
            case.verdict is Verdict.INCONCLUSIVE for case in failing
        ),
    }
    causes = "; ".join(f"{what}: {count}" for what, count in counts.items() if count)
    if status == PASSED:
        return "Status 0."
    hint = " --fail-on=errors would pass." if failing and not (errors or has_other_cause) else ""
    return f"Status {status}, FAILED ({causes or 'see above'}).{hint}"


@contextmanager
def _noting(errors: list[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        errors.append(f"ERROR: {error}")


def counts_as_failure(is_control: bool, gated: bool, fail_on: FailOn) -> bool:
    """Whether a claim that fails, and is not known to, gives status 1. Under a baseline only the gate decides."""
    return not gated and (fail_on == "controls" or (fail_on == "claims" and not is_control))


def is_failing(case: Case, study: str) -> bool:
    """Whether it fails. A claim of the user's also does when it is inconclusive and its value misses the threshold."""
    return case.verdict is Verdict.FAILS or (study == OWN_STUDY and case.verdict in JUDGED and slack(case) < 0)


def failures(record: Record, gated: bool = False, fail_on: FailOn = "controls") -> list[Case]:
    """List the cases that give status 1. Of a claim of the user's, only those count that its answer rests on."""

    def counts(case: Case) -> bool:
        about = record.run.claim(case.key.claim)
        return (
            is_failing(case, about.study)
            and not case.known
            and counts_as_failure(bool(about.qualifies), gated, fail_on)
        )

    is_own = {claim for claim, about in record.run.claims.items() if about.study == OWN_STUDY}
    cases = [case for case in record.cases if case.key.claim not in is_own]
    cases += [case for each in (record.findings if is_own else ()) if each.claim in is_own for case in each.cases]
    return [*(case for case in record.cases if case.verdict is Verdict.ERROR), *filter(counts, cases)]


def shortfalls(record: Record) -> list[str]:
    """Say why a record cannot pass, whatever its verdicts."""
    if not record.run.complete:
        return ["INCOMPLETE: some cases never reported. The same command does what is left."]
    return [] if _measured(record) else ["NOTHING WAS MEASURED, so this run does not pass."]


def _measured(record: Record) -> bool:
    are_skipped = bool(record.cases) and all(case.details.get(SKIPPED) for case in record.cases)
    return are_skipped or any(case.values for case in record.cases)


def _listed(cases: Sequence[Case]) -> str:
    lines = [one_line(f"{case.verdict}: {describe(case.key)}: {case.reason}") for case in cases[:_FAILURES]]
    if len(cases) > _FAILURES:
        lines.append(f"And {len(cases) - _FAILURES} more; the report lists them all.")
    return "".join(f"{line}\n" for line in lines)

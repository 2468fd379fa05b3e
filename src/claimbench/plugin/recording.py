"""In the controller: gather the cases into a record, then report, gate and set the exit code."""

import json
import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pytest

from claimbench.claims.claim import matches
from claimbench.errors import InputError
from claimbench.measures import JUDGED, Case, Key, Verdict, order
from claimbench.plugin import provenance
from claimbench.plugin.judging import claim_of
from claimbench.plugin.plan import Plan
from claimbench.reporting import comparison
from claimbench.reporting.summary import summary
from claimbench.results import history
from claimbench.results.compare import check_comparable, check_tolerance, compare
from claimbench.results.output import Output
from claimbench.results.record import Record, load

_SAVE_EVERY = 2.0  # seconds


class Recording:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.options = plan, plan.options
        self.folder = Path(self.options.report_dir).expanduser()
        self.output = Output(self.folder)
        self.baseline = load(Path(self.options.baseline).expanduser()) if self.options.baseline else None
        self._check_options()
        self._by_id = {(cell.claim, id_): cell for cell, id_ in plan.ids.items()}
        self.run: dict[str, Any] = {}
        self.selected: list[Key] = []
        self.cases: dict[Key, Case] = {}
        self._died: set[Key] = set()
        self._saved = 0.0
        self._lines: list[str] = []

    def _check_options(self) -> None:
        check_tolerance(self.options.tolerance)
        history.check_name(self.options.save or None)
        if self.options.tolerance is not None and not self.baseline:
            raise InputError("--tolerance needs --baseline")
        if self.options.save_tuned:
            folder = Path(self.options.save_tuned).expanduser()
            if folder.is_file() or any(folder.glob("*")):
                raise InputError(f"--save-tuned={folder} must be a new or empty folder")
            if "fine-tuned" not in self.plan.cells:
                raise InputError("--save-tuned needs the claim fine-tuned in the run")

    def _cell(self, nodeid: str) -> Key | None:
        found = re.search(r"::(test_\w+)\[(.*)\]", nodeid)
        return self._by_id.get((claim_of(found[1]), found[2])) if found else None

    def _start(self, nodeids: Iterable[str]) -> None:
        if self.selected or not (selected := list(filter(None, map(self._cell, nodeids)))):
            return
        try:
            self.plan.runtime.cache.check_writable()
            run = provenance.describe_run(self.plan, selected)
            run["datasets"] = provenance.fetch_datasets(self.plan, selected)
            if self.baseline:
                check_comparable(self.baseline.run, run)
            run["models"] = provenance.fetch_models(self.plan, selected)
            self.output.write(Record(run, tuple(_not_run(cell) for cell in selected)))
        except InputError as error:
            pytest.exit(str(error), returncode=pytest.ExitCode.USAGE_ERROR)
        self.run, self.selected = run, sorted(selected, key=order)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._start(item.nodeid for item in session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._start(ids)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if text := getattr(report, "claimbench_case", None):
            case = Case.from_json(json.loads(text))
            self.cases[case.key] = case
            if time.monotonic() - self._saved > _SAVE_EVERY:
                self._save_progress()
        elif report.failed and (cell := self._cell(report.nodeid)):
            self._died.add(cell)

    def _save_progress(self) -> None:
        try:
            self.output.write(self._record(complete=False))
        except InputError as error:
            pytest.exit(str(error), returncode=pytest.ExitCode.TESTS_FAILED)
        self._saved = time.monotonic()

    def _record(self, complete: bool) -> Record:
        cases = (self.cases.get(cell) or _not_run(cell, cell in self._died) for cell in self.selected)
        return Record(self.run | {"complete": complete}, tuple(cases))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self.selected:
            return
        try:
            passed = self._finish()
        except InputError as error:
            self._lines.append(f"ERROR: {error}")
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        else:
            if not passed and session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _finish(self) -> bool:
        missing = len(self.selected) - len(self.cases)
        record = self._record(complete=not missing)
        path = self.output.write(record)
        self._lines += [summary(record), *_unmeasured(record), *self._stale_entries(), f"Results: {path}"]
        if missing:
            self._lines.append(f"INCOMPLETE: {missing} cases never reported. The same command does what is left.")
            return False
        if self.options.save is not None:
            self._lines.append(f"Kept as: {history.keep(record, self.options.save or None, self.folder / 'history')}")
        if not self.options.no_report:
            from claimbench.reporting.report import write_report

            self._lines.append(f"Report: {write_report(record, self.folder)}")
        measured = any(case.values for case in record.cases)
        if not measured:
            self._lines.append("NOTHING WAS MEASURED, so this run does not pass.")
        if not self.baseline:
            return measured
        changes = compare(self.baseline, record, self.options.tolerance)
        self._lines += ["", comparison.render(changes)]
        comparison.publish(changes)
        return measured and not changes.regressions

    def _stale_entries(self) -> list[str]:
        """Known non-replications that held in every case of theirs that this run judged."""
        judged = [case for case in self.cases.values() if case.verdict in JUDGED]
        facts = {case.key: {**self.plan.study_of(case.key).facts(case.key), **case.key._asdict()} for case in judged}
        return [
            f"Warning: this known non-replication of {entry['when']['claim']} holds in this run: {entry['reason']}."
            for entry in self.plan.catalog.known
            if {case.verdict for case in judged if matches(entry["when"], facts[case.key])} == {Verdict.HOLDS}
        ]

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._lines:
            terminalreporter.section("claimbench")
            terminalreporter.write_line("\n".join(self._lines))


def _not_run(cell: Key, died: bool = False) -> Case:
    return Case(cell, Verdict.NOT_RUN, "its worker died" if died else "the run ended before this case")


def _unmeasured(record: Record) -> list[str]:
    """Each cause once. Why cases were not applicable matters here only when all of them were."""
    shown = [Verdict.NOT_RUN, Verdict.ERROR] + [Verdict.NOT_APPLICABLE] * (
        not any(case.values for case in record.cases)
    )
    causes = Counter((case.verdict, case.reason) for case in record.cases if case.verdict in shown)
    return [f"{count} {verdict}: {reason}" for (verdict, reason), count in causes.most_common(5)]

"""In the controller: hand pytest's reports to the recorder, and its outcome back to pytest."""

import json
import signal
import threading
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import pytest

from claimbench.errors import InputError
from claimbench.measures import Key, Verdict
from claimbench.models.on_disk import unload
from claimbench.plugin import display, options
from claimbench.plugin.display import TimeLeft
from claimbench.plugin.planning import CELL
from claimbench.reporting.comparison import describe
from claimbench.reporting.remedies import next_step
from claimbench.reporting.tables import one_line
from claimbench.results import matching
from claimbench.results.gate import Change
from claimbench.results.run import OWN_STUDY
from claimbench.results.storage import case_from_json
from claimbench.runner import forecast, repeats
from claimbench.runner.finish import OutputPlan
from claimbench.runner.plan import Plan
from claimbench.runner.recorder import Recorder


class Recording:
    def __init__(self, plan: Plan, outputs: OutputPlan, config: pytest.Config) -> None:
        self._plan, self._outputs = plan, outputs
        self._cells: Mapping[str, Key] = {}  # by pytest's ids
        self._deliberate = options.is_deliberate(config)
        self._recorder: Recorder | None = None
        self._regressions = Regressions()
        self._text = ""
        # `make bench` passes -q, which would cancel a -v of the user's.
        is_given = bool({"-v", "--verbose"} & {*config.invocation_params.args})
        self._is_verbose = is_given or config.get_verbosity() > 0
        self._config, self._display = config, config.pluginmanager.get_plugin(display.NAME)
        config.pluginmanager.register(self._regressions, "claimbench-regressions")
        if threading.current_thread() is threading.main_thread():
            # CI and Slurm stop a job with SIGTERM. As an interrupt, it lets the run write what it has measured.
            earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
            config.add_cleanup(lambda: _restore(earlier))

    def begin(self, cells: Mapping[str, Key]) -> None:
        self._cells = cells
        if selected := list(cells.values()):
            self._announce(selected)
            try:
                self._recorder = Recorder(self._plan, selected, self._outputs, self._deliberate)
            except InputError as error:
                self._exit(error, pytest.ExitCode.USAGE_ERROR)
            if self._display:
                is_for_this_device = self._plan.runtime.device == "cpu" and OWN_STUDY not in self._plan.studies
                self._display.expect(TimeLeft(forecast.seconds_by_case(self._plan, selected), is_for_this_device))
            if self._config.getoption("tx", None):
                unload()  # the model that was checked; the workers load their own

    def _exit(self, error: InputError, status: pytest.ExitCode) -> NoReturn:
        if self._display:
            self._display.refusal = str(error)
        pytest.exit(str(error), returncode=status)

    def _announce(self, cells: Sequence[Key]) -> None:
        header = forecast.header(self._plan, cells, len(self._config.getoption("tx", None) or ()))
        if self._display:
            self._display.begin(header, len(cells))
        elif self._config.get_verbosity() >= 0 and (
            terminal := self._config.pluginmanager.get_plugin("terminalreporter")
        ):
            terminal.write_line("\n".join(header))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None]:
        """Record the case, and turn a regression into a failure before the terminal and JUnit see the report."""
        if self._recorder and (text := getattr(report, "claimbench_case", None)):
            case = case_from_json(json.loads(text))
            if self._display:
                self._display.advance(case.key)
            try:
                self._recorder.add(case)
            except InputError as error:
                self._exit(error, pytest.ExitCode.TESTS_FAILED)
            if change := self._recorder.regression(case):
                self._regressions.fail(report, change)
        elif self._recorder and report.failed and (cell := self._cells.get(report.nodeid)):
            self._recorder.lose(cell)
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        result = yield
        if not self._recorder:
            if self._plan.settings.baseline:
                why = "--baseline compared nothing, since no claim was selected. Check the paths, -k and -m."
                self._regressions.add_failure(session, "baseline", why, is_listed=True)
            return result
        changes, obstacles = self._recorder.still_unreported()
        for change in changes:
            self._regressions.fail_without_test(session, change)
        for case in self._recorder.failing_at_every_layer():
            why = f"{case.key.claim} holds at no layer. At the best one, {case.key.where}: {case.reason}"
            self._regressions.add_failure(session, case.key.claim, why, is_listed=True)
        if obstacles:
            self._regressions.add_failure(session, "baseline", " ".join(obstacles))
        return result

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._recorder:
            outcome = self._recorder.finish(self._is_verbose)
            self._text, cases = outcome.text, outcome.record.cases
            is_whole = len(cases) == len(self._plan.every_cell) and self._config.getoption("tx", None)
            if is_whole and not any(case.verdict in (Verdict.ERROR, Verdict.NOT_RUN) for case in cases):
                with suppress(InputError):  # a full disk; the results are written, and this only saves time
                    repeats.remember(self._plan)
            session.exitstatus = session.exitstatus or outcome.status
            if self._display:
                why = outcome.why if session.exitstatus == outcome.status else f"Status {int(session.exitstatus)}."
                is_first_look = not (session.exitstatus > 1 or self._plan.settings.baseline or self._plan.only_own)
                hint = next_step(outcome.record) if is_first_look else []
                self._display.closing = "\n".join(["", outcome.text, *hint, why])

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._text and not self._display:
            terminalreporter.section("claimbench")
            terminalreporter.write_line(self._text)


def _restore(handler: Any) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL if handler is None else handler)


class Regressions:
    """Under --baseline, a regression is a failed test: in the last line, in JUnit, and for -x."""

    def fail(self, report: pytest.TestReport, change: Change) -> None:
        self._fail(report, "; ".join(filter(None, [f"regression: {describe(change)}", change.items])))

    def _fail(self, report: pytest.TestReport, why: str) -> None:
        if not report.failed:  # an error keeps its traceback
            report.outcome, report.longrepr = "failed", one_line(why)
            vars(report).pop("wasxfail", None)
            vars(report)["claimbench_regression"] = True

    def fail_without_test(self, session: pytest.Session, change: Change) -> None:
        """Report a failed test for a case that this run lacks, or that regressed only together with others."""
        place = one_line(matching.describe(change.key)).replace("::", ":")
        self.add_failure(session, f"baseline[{place}]", f"regression: {describe(change)}")

    def add_failure(self, session: pytest.Session, name: str, why: str, is_listed: bool = False) -> None:
        """Report a failed test. Unless it `is_listed` by pytest, the gate's summary tells of it."""
        session.testscollected += 1
        for when in ("setup", "call", "teardown"):
            report = pytest.TestReport(f"bench::{name}", ("bench", None, name), {}, "passed", None, when)
            if when == "call":
                self._fail(report, why)
            if is_listed:
                vars(report).pop("claimbench_regression", None)
            session.config.hook.pytest_runtest_logreport(report=report)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        """Keep regressions out of pytest's two lists, since the gate's summary groups them.

        They still count in the last line.
        """
        failed = terminalreporter.stats.get("failed", [])
        every = list(failed)
        failed[:] = [report for report in every if not hasattr(report, "claimbench_regression")]
        try:
            return (yield)
        finally:
            failed[:] = every


class DryRun:
    """Under --dry-run, let pytest select the cases, and then only tell what they would take."""

    def __init__(self, plan: Plan, worker_count: int) -> None:
        self._plan, self._workers, self._text = plan, worker_count, ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        cells = [item.stash[CELL] for item in session.items if CELL in item.stash]
        self._text = "\n".join(forecast.dry_run(self._plan, cells, self._workers, forecast.cores()))
        if shown := session.config.pluginmanager.get_plugin(display.NAME):
            shown.closing = self._text
        return True

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.write_line(self._text)

"""In the controller: hand pytest's reports to the recorder, and its outcome back to pytest."""

import json
import signal
import threading
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import pytest

from claimbench.errors import InputError
from claimbench.measures import Case, Key, Verdict
from claimbench.models.loading.last_used import unload
from claimbench.plugin import display, selecting
from claimbench.plugin.gating import Regressions
from claimbench.reporting.remedies import next_step
from claimbench.runner import forecast, repeats
from claimbench.runner.finish import OutputPlan
from claimbench.runner.plan import Plan
from claimbench.runner.recorder import Recorder


class Recording:
    def __init__(self, plan: Plan, outputs: OutputPlan, config: pytest.Config) -> None:
        self._plan, self._outputs = plan, outputs
        self._cells: Mapping[str, Key] = {}  # by pytest's ids
        self._deliberate = selecting.is_deliberate(config)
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
                self._display.expect(forecast.time_left(self._plan, selected, forecast.cores()))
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
            case = Case.from_json(json.loads(text))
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

"""In the controller: hand pytest's reports to the recorder, and its outcome back to pytest."""

import json
from collections.abc import Iterable, Sequence

import pytest

from claimbench.core.finish import Ending
from claimbench.core.plan import Plan
from claimbench.core.recorder import Recorder
from claimbench.errors import InputError
from claimbench.measures import Case
from claimbench.plugin.ids import Ids


class Recording:
    def __init__(self, plan: Plan, ending: Ending) -> None:
        self._plan, self._ending, self._ids = plan, ending, Ids(plan)
        self._recorder: Recorder | None = None
        self._text = ""

    def _start(self, nodeids: Iterable[str]) -> None:
        if not self._recorder and (selected := list(filter(None, map(self._ids.cell, nodeids)))):
            try:
                self._recorder = Recorder(self._plan, selected, self._ending)
            except InputError as error:
                pytest.exit(str(error), returncode=pytest.ExitCode.USAGE_ERROR)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._start(item.nodeid for item in session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._start(ids)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not self._recorder:
            return
        if text := getattr(report, "claimbench_case", None):
            try:
                self._recorder.add(Case.from_json(json.loads(text)))
            except InputError as error:
                pytest.exit(str(error), returncode=pytest.ExitCode.TESTS_FAILED)
        elif report.failed and (cell := self._ids.cell(report.nodeid)):
            self._recorder.lose(cell)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._recorder:
            return
        try:
            outcome = self._recorder.finish()
        except InputError as error:
            self._text, session.exitstatus = f"ERROR: {error}", pytest.ExitCode.USAGE_ERROR
        else:
            self._text = outcome.text
            session.exitstatus = session.exitstatus or outcome.status

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._text:
            terminalreporter.section("claimbench")
            terminalreporter.write_line(self._text)

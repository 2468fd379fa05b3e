"""Under --baseline, a regression is a failed test: in the last line, in JUnit, and for -x."""

from collections.abc import Generator

import pytest

from claimbench.reporting.comparison import describe
from claimbench.reporting.tables import one_line
from claimbench.results import matching
from claimbench.results.gate import Change


class Regressions:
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

"""--dry-run: let pytest select the cases, and then only tell what they would take."""

import pytest

from claimbench.plugin import display
from claimbench.plugin.planning import CELL
from claimbench.runner import forecast
from claimbench.runner.plan import Plan


class DryRun:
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

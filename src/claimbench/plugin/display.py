"""What `claimbench run` shows in place of pytest's output: a header, one line of progress, and the closing table."""

import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TextIO

import pytest
from tqdm import tqdm

from claimbench.measures import Key
from claimbench.reporting.tables import one_line
from claimbench.support import progress

_TRUST = 0.25  # the forecast's own pace weighs as much as having seen this share of the run
NAME = "claimbench-display"
_BAR = "[{bar:10}] {n}/{total} cases, {elapsed}"
_WIDEST = 160  # characters
_TICK = 0.5  # seconds


class TimeLeft:
    """How long a run still takes: the forecast for its cases, corrected by its pace so far.

    `forecast` has each case's seconds. Unless it `is_for_this_device`, only their proportions count.
    """

    def __init__(self, forecast: Mapping[Key, float], is_for_this_device: bool = True) -> None:
        self._forecast, self._total, self._done = forecast, sum(forecast.values()), 0.0
        self._prior = _TRUST * self._total * is_for_this_device
        self._end = self._total if is_for_this_device else 0.0

    def finish(self, case: Key, elapsed: float) -> None:
        self._done += self._forecast.get(case, 0.0)
        if self._done + self._prior >= _TRUST * self._total > 0:
            pace = (elapsed + self._prior) / (self._done + self._prior)
            self._end = elapsed + pace * (self._total - self._done)

    def in_words(self, elapsed: float) -> str | None:
        """Give None while there is no estimate, and once it has run out."""
        if (left := self._end - elapsed) <= 0:
            return None
        return "under a minute left" if left < 60 else f"roughly {round(left / 60)} min left"


class Display:
    """A plugin that the command hands to pytest. pytest's own text is shown only if it has news that ours lacks."""

    __name__ = NAME

    def __init__(self, out: TextIO) -> None:
        self._out, self._total, self._done = out, 0, 0
        self._left, self._started, self._measuring_since = TimeLeft({}), 0.0, 0.0
        self._stopped = threading.Event()
        self._ticker = threading.Thread(target=self._tick, daemon=True)
        self._board = tempfile.TemporaryDirectory()
        self.board = Path(self._board.name)
        self.closing: str | None = None
        self.refusal: str | None = None
        self.needs_pytests_text = False

    def begin(self, header: list[str], total: int) -> None:
        print(*header, sep="\n", file=self._out, flush=True)
        self._total, self._started = total, time.monotonic()
        self._ticker.start()

    def expect(self, left: TimeLeft) -> None:
        """Start the estimate, once the downloads are done."""
        self._left, self._measuring_since = left, time.monotonic()

    def advance(self, case: Key) -> None:
        self._done += 1
        self._left.finish(case, time.monotonic() - self._measuring_since)

    def stop(self) -> None:
        self._stopped.set()
        if self._ticker.is_alive():
            self._ticker.join()
        self._board.cleanup()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        is_ours = hasattr(report, "claimbench_case") or hasattr(report, "claimbench_regression")
        self.needs_pytests_text |= report.failed and not is_ours

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.needs_pytests_text |= report.failed

    def pytest_internalerror(self) -> None:
        self.needs_pytests_text = True

    def _line(self, seconds: float, width: int) -> str:
        doing = []
        with suppress(OSError):
            doing = [path.read_text(encoding="utf-8", errors="replace") for path in sorted(self.board.iterdir())]
        if self._done == self._total:
            doing = ["writing the results"]
        meter = tqdm.format_meter(self._done, self._total, seconds, bar_format=_BAR, ascii=" #")
        left = self._left.in_words(time.monotonic() - self._measuring_since) if self._done < self._total else None
        return one_line("; ".join(filter(None, [", ".join(filter(None, [meter, left])), *doing])))[:width]

    def _tick(self) -> None:
        stream, due = progress.stream or sys.stderr, progress.EVERY
        is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
        width = min(_WIDEST, shutil.get_terminal_size().columns - 1)
        while not self._stopped.wait(_TICK):
            seconds = time.monotonic() - self._started
            if is_terminal:
                # Blanks wipe the line, since an old console on Windows would print an escape sequence.
                print(f"\r{self._line(seconds, width):{width}}", end="", file=stream, flush=True)
            elif seconds >= due:
                due += progress.EVERY
                print(self._line(seconds, _WIDEST), file=stream, flush=True)
        if is_terminal:
            print("\r" + " " * width + "\r", end="", file=stream, flush=True)

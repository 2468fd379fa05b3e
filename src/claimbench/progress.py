"""Progress of long work, as whole lines, so that several workers can share one terminal or log."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from tqdm import tqdm

stream: TextIO | None = None  # the plugin points this past pytest's capture
board: Path | None = None  # under one display: a folder where each process posts what it is doing
_FIRST, _EVERY = 3.0, 15.0  # seconds


def say(message: str) -> None:
    print(f"\nclaimbench: {message}", file=stream or sys.stderr, flush=True)


class Progress:
    def __init__(self, label: str, total: int, unit: str) -> None:
        self.label, self.total, self.unit, self.done = label, total, unit, 0
        self._started = time.monotonic()
        self._due = self._started + _FIRST

    def advance(self, count: int) -> None:
        self.done += count
        now = time.monotonic()
        if board:
            with suppress(OSError):
                doing = f"{self.label} {self.done / self.total:.0%}" if self.done < self.total else ""
                (board / str(os.getpid())).write_text(doing, encoding="utf-8")
        elif now >= self._due:
            self._due = now + _EVERY
            meter = tqdm.format_meter(self.done, self.total, now - self._started, ncols=0, unit=f" {self.unit}")
            say(f"{self.label}: {meter.strip()}")

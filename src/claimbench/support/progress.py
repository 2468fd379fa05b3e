"""Progress of long work, as whole lines, so that several workers can share one terminal or log."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TextIO

from tqdm import tqdm

stream: TextIO | None = None  # the plugin points this past pytest's capture
board: Path | None = None  # under one display: a folder where each process posts what it is doing
EVERY = 30.0  # seconds between lines in a log
_is_part = ContextVar("is_part", default=False)  # of longer work, which has the bar


def say(message: str) -> None:
    print(f"\nclaimbench: {message}", file=stream or sys.stderr, flush=True)


class _Lines(io.StringIO):
    """Takes what tqdm would draw over its last line."""

    def write(self, text: str) -> int:
        if board:
            with suppress(OSError):
                (board / str(os.getpid())).write_text(text.strip(), encoding="utf-8")
        elif text.strip():
            say(text.strip())
        return len(text)


def progress_bar(label: str, total: int, unit: str) -> "tqdm[Any]":
    """Give a tqdm bar, to be used in a `with` block. Work that ends soon prints nothing."""
    pause = EVERY * int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))  # the workers share one log
    look: dict[str, Any] = {"delay": EVERY, "mininterval": pause, "ncols": 0}
    if board:
        look = {"bar_format": "{desc} {percentage:.0f}%, {remaining} left", "delay": 0.1}
    look["disable"] = _is_part.get()
    return tqdm(desc=label, total=total, unit=f" {unit}", file=_Lines(), leave=False, position=0, miniters=1, **look)


@contextmanager
def progress_over_parts(label: str, total: int, unit: str) -> Iterator["tqdm[Any]"]:
    """Give one bar for work whose parts would each start a bar of their own."""
    with progress_bar(label, total, unit) as bar:
        earlier = _is_part.set(True)
        try:
            yield bar
        finally:
            _is_part.reset(earlier)

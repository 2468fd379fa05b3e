"""All that is wrong with a file's rows, in one message, so that one round of corrections is enough."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType

from claimbench.errors import InputError

SHOWN = 20


class BadRow(InputError):
    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line

    @classmethod
    def at(cls, path: Path, line: int, cause: str) -> "BadRow":
        return cls(f"{path}, line {line}: {cause}", line)


class BadRows:
    """Leaving its `with` block raises those that were noted."""

    def __init__(self) -> None:
        self._messages: dict[int, str] = {}  # by line: a row's first fault is often the cause of its others

    def note(self, row: BadRow) -> None:
        self._messages.setdefault(row.line, str(row))

    def forget(self) -> None:
        self._messages.clear()

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Around the work on one row."""
        try:
            yield
        except BadRow as row:
            self.note(row)

    def __enter__(self) -> "BadRows":
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: TracebackType | None) -> None:
        if isinstance(error, BadRow):
            self.note(error)
        # Any other InputError, such as that no row is left, may well follow from the bad ones.
        if self._messages and (error is None or isinstance(error, InputError)):
            messages = [self._messages[line] for line in sorted(self._messages)]
            first = f"; these are the first {SHOWN}" if len(messages) > SHOWN else ""
            heading = [f"{len(messages):,} rows cannot be read{first}:"] if len(messages) > 1 else []
            raise InputError("\n  ".join(heading + messages[:SHOWN])) from None

"""All that is wrong with a file's rows, in one message, so that one round of corrections is enough."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType

from claimbench.corpora.reading import Reading
from claimbench.errors import InputError

SHOWN = 20
HEADER_WITHIN = 50  # lines
SKIPPED = "cannot be read"


class BadRow(InputError):
    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line

    @classmethod
    def at(cls, path: Path, line: int, cause: str) -> "BadRow":
        return cls(f"{path}, line {line}: {cause}", line)


class NoHeader(InputError):
    """A table lacks the columns that a reader needs. One that has most of them is told what is `missing`."""

    def __init__(
        self, path: Path, forms: Sequence[tuple[str, ...]], headings: str = "", missing: str = "", nearness: float = 0
    ) -> None:
        self.path, self.forms, self.headings, self.nearness = path, forms, headings, nearness
        wanted = " or ".join(",".join(form) for form in forms)
        super().__init__(
            missing
            or f"{path}: no header with the columns {wanted} in the first {HEADER_WITHIN} lines, only {headings}. "
            "Name your own headings with --column=OURS=THEIRS"
        )

    @classmethod
    def best_of(cls, refusals: Sequence["NoHeader"]) -> "NoHeader":
        """Give one message for a file that none of several readers takes."""
        if (nearest := max(refusals, key=lambda each: each.nearness)).nearness:
            return nearest
        return cls(nearest.path, [form for each in refusals for form in each.forms], nearest.headings)


class BadRows:
    """Leaving its `with` block raises those that were noted, or under --skip-bad-rows hands them to `reading`.

    A BadRow that is raised and not noted is the whole file's fault, and is never skipped.
    """

    def __init__(self, reading: Reading | None = None) -> None:
        self._reading = reading
        self._messages: dict[int, str] = {}  # by line: a row's first fault is often the cause of its others

    def note(self, row: BadRow) -> None:
        self._messages.setdefault(row.line, str(row))

    def __contains__(self, line: int) -> bool:
        return line in self._messages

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
        if self._reading and self._reading.skips_bad_rows and error is None:
            self._reading.skipped.update(self._messages)
            return
        if isinstance(error, NoHeader) and error.headings:  # for another reader, the rows may be sound
            return
        # Any other InputError, such as that no row is left, may well follow from the bad ones.
        if self._messages and (error is None or isinstance(error, InputError)):
            messages = [self._messages[line] for line in sorted(self._messages)]
            first = f"; these are the first {SHOWN}" if len(messages) > SHOWN else ""
            heading = [f"{len(messages):,} rows cannot be read{first}:"] if len(messages) > 1 else []
            remedy = "\nMend the file, or drop such rows with --skip-bad-rows" * bool(self._reading and error is None)
            raise InputError("\n  ".join(heading + messages[:SHOWN]) + remedy) from None

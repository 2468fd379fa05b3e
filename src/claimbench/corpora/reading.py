"""What every reader of a user's file shares: its options, its errors, and what it offers to `claimbench prepare`."""

import codecs
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import TracebackType
from typing import Protocol

from claimbench.corpora.languages import is_code, language_code
from claimbench.errors import InputError
from claimbench.packages import own_data_kinds

SHOWN = 20
HEADER_WITHIN = 50  # lines
SKIPPED = "cannot be read"


class ReadingOptions(Protocol):
    """The settings of a run that bear on reading a file."""

    encoding: str
    column: list[str]
    label: list[str]
    language: str | None
    data_language: str | None
    stanza_dir: str | None
    skip_bad_rows: bool


@dataclass(frozen=True)
class Reading:
    """How to read a file of the user's."""

    encoding: str = "utf-8"
    columns: Mapping[str, str] = field(default_factory=dict)  # our column -> the file's heading
    labels: Mapping[str, str] = field(default_factory=dict)  # the file's value -> ours; many may share one
    stanza_dir: Path | None = None
    language: str = "en"  # in which sentences are parsed if nothing says what they are in
    data_language: str | None = None
    skips_bad_rows: bool = False
    skipped: dict[int, str] = field(default_factory=dict, compare=False)  # filled while reading: a line -> its fault

    @classmethod
    def from_options(cls, options: "ReadingOptions") -> "Reading":
        try:
            "".encode(options.encoding)  # codecs.lookup alone also knows base64 and the like
            encoding = codecs.lookup(options.encoding).name
        except (LookupError, UnicodeError):
            raise InputError(f"--encoding={options.encoding} is no text encoding: try cp1252 or utf-16") from None
        columns = _unique("--column", _assignments("--column", options.column))
        known = dict.fromkeys(column for kind in own_data_kinds() for column in kind.columns)
        if unknown := [ours for ours in columns if ours not in known]:
            raise InputError(f"--column=OURS=THEIRS: {unknown[0]!r} is none of our columns ({', '.join(known)})")
        labels = _unique("--label", [(theirs, ours) for ours, theirs in _assignments("--label", options.label)])
        stanza_dir = Path(options.stanza_dir).expanduser().resolve() if options.stanza_dir else None
        if stanza_dir and not stanza_dir.is_dir():
            raise InputError(f"--stanza-dir={options.stanza_dir} is not a folder")
        stated = options.data_language
        if stated and not is_code(language_code(stated)):
            raise InputError(f"--data-language={stated} is no language code, such as en or de")
        parsed_in = options.language or "en"
        language = language_code(stated) if stated else None
        return cls(encoding, columns, labels, stanza_dir, parsed_in, language, options.skip_bad_rows)


def folded(name: str) -> str:
    """A heading or label without the differences that nobody means: "Word A", "word-a" and "word_a" are one."""
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def _assignments(flag: str, values: Iterable[str] | None) -> list[tuple[str, str]]:
    found = []
    for value in values or ():
        ours, _, theirs = (part.strip() for part in value.partition("="))
        if not ours or not theirs:
            raise InputError(f"{flag}={value} needs two names: {flag}=OURS=THEIRS")
        found.append((ours, theirs))
    return found


def _unique(flag: str, assignments: Iterable[tuple[str, str]]) -> dict[str, str]:
    found: dict[str, str] = {}
    for key, value in assignments:
        if folded(found.setdefault(folded(key), value)) != folded(value):
            raise InputError(f"{flag} ties {key!r} to both {found[folded(key)]!r} and {value!r}")
    return found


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
    """All that is wrong with a file's rows, in one message, so that one round of corrections is enough.

    Leaving its `with` block raises those that were noted, or under --skip-bad-rows hands them to `reading`.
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
            remedy = "\nMend the file, or drop such rows with --skip-bad-rows" if self._reading and not error else ""
            raise InputError("\n  ".join(heading + messages[:SHOWN]) + remedy) from None


@dataclass(frozen=True)
class Prepared:
    rows: Sequence[dict[str, str]]  # of the file to write
    dropped: Mapping[str, int]
    wrote: str  # such as "12 sentences"
    read: str | None = None  # such as "20 records"


@dataclass(frozen=True)
class Preparer:
    takes: str  # a plural noun, such as "records"
    help: str
    prepare: Callable[[str, Reading], Prepared]
    forms: Sequence[tuple[str, ...]]  # a table with any of these sets of columns is its input
    suffixes: tuple[str, ...] = ()  # and so is a file that ends in one of these

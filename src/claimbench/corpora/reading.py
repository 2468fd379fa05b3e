"""How the user's files are to be read: the options that `run` and `prepare` share."""

import codecs
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from claimbench.corpora.languages import is_code, language_code
from claimbench.errors import InputError
from claimbench.packages import own_data_kinds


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

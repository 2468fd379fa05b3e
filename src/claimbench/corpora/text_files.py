"""The limits on a user's file, and its text."""

import codecs
import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from claimbench.errors import InputError

MAX_BYTES = 100_000_000
MAX_ROWS = 200_000
MAX_SENTENCE = 2_000  # characters
MAX_LINE = 100_000  # characters, in a file that is streamed

_BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u200b\ufeff"


def _check_exists(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path}: {'not a file' if path.exists() else 'no such file'}")


def check_size(path: Path) -> None:
    _check_exists(path)
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(f"{path}: {size:,} bytes is over the limit of {MAX_BYTES:,}")


def read_text(path: Path, encoding: str) -> str:
    """The file's text, with its line ends as they are."""
    check_size(path)
    try:
        content = path.read_bytes()
        text = content.decode(encoding)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise _wrong_encoding(path, line, encoding, f"the byte {content[error.start]:#x}") from None
    if control := _controls(encoding).search(text):
        raise _wrong_encoding(path, text.count("\n", 0, control.start()) + 1, encoding, f"the character {control[0]!r}")
    _refuse_garbling(path, content, encoding)
    return text.removeprefix("\ufeff")


def stream_lines(path: Path, encoding: str) -> Iterator[str]:
    """Give the lines of a file of any size, as they are. Only a line feed ends one, as for `wc -l`."""
    _check_exists(path)
    controls, number = _controls(encoding), 0
    with path.open("rb") as file:
        opening = file.read(MAX_LINE)
    if opening.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise InputError(f"{path} is compressed, or is no plain text; unpack it, or save it as text")
    _refuse_garbling(path, opening.rpartition(b"\n")[0], encoding)
    with path.open(encoding=encoding, errors="surrogateescape", newline="\n") as file:
        try:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), start=1):
                if control := controls.search(line):
                    code = ord(control[0])
                    found = f"the byte {code - 0xDC00:#x}" if code > 0xFF else f"the character {control[0]!r}"
                    raise _wrong_encoding(path, number, encoding, found)
                if len(line) > MAX_LINE:
                    raise InputError(
                        f"{path}, line {number}: over {MAX_LINE:,} characters. End each sentence with a line feed"
                    )
                yield line
        except UnicodeError as error:
            raise _wrong_encoding(path, number + 1, encoding, "here or soon after") from error


def tidy(cell: str) -> str:
    """A cell without the differences that a reader cannot see: outer blanks, kinds of space, decomposed accents."""
    return unicodedata.normalize("NFC", re.sub(r"\r\n|[\r\n\t\u00a0\u2007\u202f]", " ", cell.strip(_BLANKS)))


def _is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith("utf-8")


def _controls(encoding: str) -> re.Pattern[str]:
    """Match what no text holds. Some encodings accept any bytes, so a wrong one shows only in what comes out."""
    return re.compile("[\x00\udc80-\udcff]" if _is_utf8(encoding) else "[\x00\x80-\x9f\udc80-\udcff]")


def _refuse_garbling(path: Path, content: bytes, encoding: str) -> None:
    if not _is_utf8(encoding) and not content.isascii() and content.decode(errors="ignore").encode() == content:
        raise InputError(f"{path}: the file is UTF-8, and --encoding={encoding} would garble it")


def _wrong_encoding(path: Path, line: int, encoding: str, found: str) -> InputError:
    return InputError(
        f"{path}, line {line}: not {encoding} text ({found}). Save the file as UTF-8, or name its encoding: "
        "--encoding=cp1252 for Excel's CSV, --encoding=utf-16 for its Unicode text"
    )

"""The limits on a user's file, and its text."""

import codecs
import re
import unicodedata
from pathlib import Path

from claimbench.errors import InputError

MAX_BYTES = 100_000_000
MAX_ROWS = 200_000
MAX_SENTENCE = 2_000  # characters

_BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u200b\ufeff"


def check_size(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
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
    # Some encodings accept any bytes, so a wrong --encoding shows only in what comes out.
    if control := re.search("[\x00]" if _is_utf8(encoding) else "[\x00\x80-\x9f]", text):
        raise _wrong_encoding(path, text.count("\n", 0, control.start()) + 1, encoding, f"the character {control[0]!r}")
    if not _is_utf8(encoding) and not content.isascii() and content.decode(errors="ignore").encode() == content:
        raise InputError(f"{path}: the file is UTF-8, and --encoding={encoding} would garble it")
    return text.removeprefix("\ufeff")


def tidy(cell: str) -> str:
    """A cell without the differences that a reader cannot see: outer blanks, kinds of space, decomposed accents."""
    return unicodedata.normalize("NFC", re.sub(r"\r\n|[\r\n\t\u00a0\u2007\u202f]", " ", cell.strip(_BLANKS)))


def _is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith("utf-8")


def _wrong_encoding(path: Path, line: int, encoding: str, found: str) -> InputError:
    return InputError(
        f"{path}, line {line}: not {encoding} text ({found}). Save the file as UTF-8, or name its encoding: "
        "--encoding=cp1252 for Excel's CSV, --encoding=utf-16 for its Unicode text"
    )

"""The few ways in which claimbench stops."""

import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import SkipTest

from claimbench.credentials import masked
from claimbench.reasons import Reason

_QUOTED = re.compile(r"""(?<!\w)(['"])(\\.|(?!\1).)*\1""")


class InputError(ValueError):
    """Wrong usage or input. The message names the cause; commands exit with 4."""

    def __init__(self, message: object = "", *more: object) -> None:
        super().__init__(masked(message) if isinstance(message, str) else message, *more)


class GateError(InputError):
    """No case regressed, and yet the gate fails. `comparison` covers the cases that could be compared."""

    def __init__(self, message: str, comparison: Any = None) -> None:
        super().__init__(message)
        self.comparison = comparison


class Unavailable(InputError):
    """A model or data set could not be downloaded."""


class NotApplicable(Exception):
    """The model or the data cannot bear on the claim."""


class NotApplicableHere(NotApplicable):
    """The claim does not apply for a reason that may pass, such as a lack of memory. It is never cached."""


class NoHead(InputError, NotApplicable):
    """The model cannot predict words. To a caller that is wrong input, and in a run the claim does not apply."""


class RegressionWarning(UserWarning):
    """The gate of `evaluate` fails: the model did worse than its baseline, or could not be compared in full."""


class DoesNotHold(AssertionError):
    """A claim was measured and fails. Only this type is ever an expected failure."""


def is_skip(error: BaseException) -> bool:
    """Whether it is how unittest or pytest skips a test."""
    pytest = sys.modules.get("pytest")
    return isinstance(error, (SkipTest, pytest.skip.Exception, pytest.xfail.Exception) if pytest else SkipTest)


def without_quotes(message: str) -> str:
    """Give a message without what it quotes, unless that is one short word."""
    return _QUOTED.sub(lambda quote: quote[0] if re.fullmatch(r"['\"][!-~]{0,40}['\"]", quote[0]) else "'...'", message)


def is_ours(error: BaseException) -> bool:
    """Whether claimbench's own code raised it, whose messages have a sentence only in quotes."""
    frames = traceback.extract_tb(error.__traceback__)
    is_explained = isinstance(error, InputError | NotApplicable)
    return is_explained and bool(frames) and Path(__file__).parent in Path(frames[-1].filename).parents


def said(error: BaseException, no_text: bool) -> str:
    """Give an error's message. Under --no-text, one that may hold a sentence of the user's is left out."""
    if error.args and isinstance(error.args[0], Reason):
        return error.args[0]
    if not no_text:
        return masked(str(error))
    return without_quotes(masked(str(error))) if is_ours(error) else "--no-text leaves out the message"


def line_in(error: BaseException, file: Path) -> int | None:
    """Give the last line of this file that the error came through."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) == file]
    return lines[-1] if lines else None


def where_and_what(error: BaseException, file: Path, no_text: bool) -> str:
    """Name an error in the user's code. A quoted sentence is left out, since the record holds none."""
    line, message = line_in(error, file), without_quotes(said(error, no_text)).partition("\n +")[0]
    return (
        f"{type(error).__name__}{f' in line {line} of {file.name}' if line else ''}{f': {message}' if message else ''}"
    )


def one_of(allowed: Sequence[str], what: str, value: str) -> str:
    """Give the value, or raise InputError if it is not allowed."""
    if value not in allowed:
        raise InputError(f"{what} must be one of {', '.join(allowed)}, not {value!r}")
    return value


@contextmanager
def trying_to(action: str) -> Iterator[None]:
    """Turn an OSError inside the block into an InputError that says "cannot ACTION: cause"."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot {action}: {error.strerror or error}") from error

"""The few ways in which claimbench stops."""

import re
import sys
from typing import Any
from unittest import SkipTest

from claimbench.credentials import masked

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

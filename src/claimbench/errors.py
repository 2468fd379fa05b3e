"""The few ways in which claimbench stops."""


class InputError(ValueError):
    """Wrong usage or input. The message names the cause; commands exit with 4."""


class Unavailable(InputError):
    """A model or data set could not be downloaded."""


class NotApplicable(Exception):
    """The model or the data cannot bear on the claim."""


class NotApplicableHere(NotApplicable):
    """The claim does not apply for a reason that may pass, such as a lack of memory. It is never cached."""


class RegressionWarning(UserWarning):
    """A model did worse than its baseline in `evaluate`."""


class DoesNotHold(AssertionError):
    """A claim was measured and fails. Only this type is ever an expected failure."""

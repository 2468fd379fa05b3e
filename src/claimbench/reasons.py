"""Why a case does not hold, or was not measured: a code with arguments, and the one place that words it."""

from collections.abc import Callable, Sequence
from typing import Any, Self


def _missed(misses: Sequence[Sequence[str]], doubt: str | None, in_paper: str | None) -> str:
    parts = [f"{name} is {value}, wanted {wanted}" for name, value, wanted in misses]
    return "; ".join(filter(None, [*parts, doubt, in_paper]))


def _other_language(data: str, language: str, of_model: Sequence[str]) -> str:
    return f"{data} is in {language} and the model in {', '.join(of_model)}; --language={language} runs it anyway"


_SENTENCES: dict[str, Callable[..., str]] = {
    "missed": _missed,
    "precondition": "{name} is {value}, and the claim needs {wanted}".format,
    "other_language": _other_language,
    "no_such_layer": "the model has layers 0 to {depth}".format,
    "worker_died": "its worker died".format,
    "run_ended": "the run ended before this case".format,
}


class Reason(str):
    """A sentence that still has the `code` and the `arguments` that it was made from, for code to read.

    What a study or a user says in an exception is a plain string, and so is a reason from release 0.3.0 or earlier.
    """

    code: str
    arguments: dict[str, Any]

    @classmethod
    def of(cls, code: str, **arguments: Any) -> Self:
        return cls.stored(_SENTENCES[code](**arguments), code, arguments)

    @classmethod
    def stored(cls, words: str, code: str, arguments: dict[str, Any]) -> Self:
        """Give a reason of a record, with the words that it was saved with."""
        reason = cls(words)
        reason.code, reason.arguments = code, arguments
        return reason


def arguments_of(reason: str | None, code: str) -> dict[str, Any] | None:
    """Give the reason's arguments if it has this code."""
    return reason.arguments if isinstance(reason, Reason) and reason.code == code else None

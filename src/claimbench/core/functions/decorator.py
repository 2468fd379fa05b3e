"""`claimbench.claim`, which makes a function a claim."""

import functools
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from claimbench.core.claim import Claim, Threshold
from claimbench.errors import InputError
from claimbench.packages import claim_id
from claimbench.results.run import DEFAULT_TOLERANCE, OWN_STUDY
from claimbench.schema import validating

VALUE = "score"

Groups = Sequence[Hashable] | Mapping[Any, Hashable] | Callable[[Any], Hashable]


class ClaimFunction:
    """A function with its claim. It can still be called as the function that it was."""

    __test__ = False  # without the plugin, pytest must not take it for a test, whatever its name

    def __init__(self, function: Callable[..., Any], stated: Claim, groups: Groups | None) -> None:
        functools.update_wrapper(self, function)
        self.function, self.claim, self.groups, self.name = function, stated, groups, function.__name__
        self.by_layer = "layer" in inspect.signature(function).parameters

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<claim {self.claim.id}>"


def claim(
    *unnamed: object,
    at_least: float | None = None,
    at_most: float | None = None,
    groups: Groups | None = None,
    qualifies: ClaimFunction | None = None,
    tolerance: float | None = None,
    version: int = 1,
) -> Callable[[Callable[..., Any]], ClaimFunction]:
    """Make a function a claim about the mean of the scores that it returns.

    The function takes a `Model`, and with a parameter `layer` it is called for each layer. It returns a number or a
    truth value for each item, as a sequence or as a mapping from the item's text. Its docstring states the claim.

    Args:
        at_least: The claim holds if the mean's whole 95% interval is at or above this.
        at_most: The same, at or below this. One or both are needed.
        groups: Each item's group, such as its lemma, as a sequence, or as a mapping or function from the item's text.
            The interval then counts groups and not items.
        qualifies: Another claim, of which this one is a control.
        tolerance: How far the mean may get worse before the gate fails. By default 0.02, or a tenth of the threshold
            if that is less.
        version: Raise it when the function starts to measure something else, so that no older baseline is compared.
    """
    if unnamed or (at_least is None and at_most is None):
        raise InputError("a claim needs its threshold by name, as in @claimbench.claim(at_least=0.7)")
    if not isinstance(qualifies, ClaimFunction | None):
        raise InputError("qualifies must be a function that has @claimbench.claim")
    if isinstance(groups, str | set | frozenset):
        raise InputError("groups must have each item's group: a list, or a mapping or a function from the item's text")

    def decorate(function: Callable[..., Any]) -> ClaimFunction:
        name = _checked_name(function)
        statement = " ".join((inspect.getdoc(function) or "").partition("\n\n")[0].split()).removesuffix(".")
        with validating(f"the claim {name}"):
            threshold = Threshold(name=VALUE, at_least=at_least, at_most=at_most)
            tenths = [abs(bound) / 10 for bound in (at_least, at_most) if bound]
            stated = Claim(
                id=claim_id(name),
                study=OWN_STUDY,
                statement=statement or claim_id(name).replace("-", " ").capitalize(),
                criterion=f"a mean score of {threshold.check}",
                checks=[threshold],
                tolerance=min([DEFAULT_TOLERANCE, *tenths]) if tolerance is None else tolerance,
                qualifies=qualifies.claim.id if qualifies else None,
                version=version,
            )
        return ClaimFunction(function, stated, groups)

    return decorate


def _checked_name(function: Callable[..., Any]) -> str:
    name = str(getattr(function, "__name__", ""))
    if not (callable(function) and name.isidentifier() and claim_id(name)):
        raise InputError("a claim is named after its function, so write it with def")
    signature = inspect.signature(function)
    try:
        signature.bind("model", **{"layer": 0} if "layer" in signature.parameters else {})
    except TypeError:
        raise InputError(f"the claim {name}{signature} must take a model, and may take `layer` after it") from None
    return name

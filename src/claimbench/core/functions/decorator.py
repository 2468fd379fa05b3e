"""`claimbench.claim`, which makes a function a claim."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from claimbench.analysis.scores import Groups
from claimbench.core.claim import Claim, Main, Threshold
from claimbench.errors import InputError
from claimbench.packages import CLAIM, claim_id, claim_of
from claimbench.results.run import DEFAULT_TOLERANCE, OWN_STUDY
from claimbench.schema import validating

VALUE = "score"
Function = Callable[..., Any]


def claim(
    *unnamed: object,
    at_least: float | None = None,
    at_most: float | None = None,
    groups: Groups | None = None,
    layers: int | str | Sequence[int | str] | None = None,
    at_any_layer: bool = False,
    qualifies: Function | None = None,
    tolerance: float | None = None,
    version: int = 1,
) -> Callable[[Function], Function]:
    """Make a function a pytest test, and a claim about the mean of the scores that it returns.

    It returns `Scores`, or a plain list of numbers or truth values, and its docstring states the claim. A parameter
    `model` gets each `Model` of the run, and `layer` each of that model's layers. Any other is a fixture.

    Args:
        at_least: The claim holds if the mean's whole 95% interval is at or above this.
        at_most: The same, at or below this. One or both are needed.
        groups: As in `Scores`, for scores that have none of their own.
        layers: Those that the answer and the exit status rest on, as in -1 or [6, "last"]. By default, all. If this or
            `at_any_layer` is given, they run even if `--layers` leaves them out.
        at_any_layer: Whether it is enough to hold at one of those layers. The intervals allow for their number.
        qualifies: Another claim, of which this one is a control.
        tolerance: How far the mean may get worse before the gate fails. By default 0.02, or a tenth of the threshold
            if that is less.
        version: Raise it when the function starts to measure something else, so that no older baseline is compared.
    """
    if unnamed or (at_least is None and at_most is None):
        raise InputError("a claim needs its threshold by name, as in @claimbench.claim(at_least=0.7)")
    if qualifies is not None and not claim_of(qualifies):
        raise InputError("qualifies must be a function that has @claimbench.claim")
    if isinstance(groups, str | set | frozenset):
        raise InputError("groups must have each item's group: a list, or a mapping or a function from the item's text")

    def decorate(function: Function) -> Function:
        name = str(getattr(function, "__name__", ""))
        if not (inspect.isroutine(function) and callable(function) and name.isidentifier() and claim_id(name)):
            raise InputError("a claim is named after its function, so write it with def")
        signature = inspect.signature(function)
        if (layers is not None or at_any_layer) and not {"model", "layer"} <= signature.parameters.keys():
            raise InputError(f"the claim {name} says something of layers, so it must take `model` and `layer`")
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
                qualifies=qualifies and claim_of(qualifies).id,
                version=version,
                main=Main(layer="all" if layers is None else [layers] if isinstance(layers, int | str) else [*layers]),
                at_any_layer=at_any_layer,
            )

        @functools.wraps(function)
        def claimed(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            return function(*args, **kwargs)

        # pytest passes nothing for a parameter that has a default, and without the plugin it must see no test.
        given = [
            each.replace(default=each.empty, kind=each.KEYWORD_ONLY) if each.name == "layer" else each
            for each in signature.parameters.values()
        ]
        taken = signature.replace(parameters=sorted(given, key=lambda each: each.kind))
        vars(claimed).update({CLAIM: stated, "groups": groups, "__signature__": taken, "__test__": False})
        return claimed

    return decorate

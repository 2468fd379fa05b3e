"""`claimbench.claim`, which makes a function a claim."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Literal

from claimbench.analysis.scores import Groups
from claimbench.core.claim import Claim, Main, Threshold
from claimbench.errors import InputError, one_of
from claimbench.packages import CLAIM, claim_id, claim_of
from claimbench.results.run import OWN_STUDY
from claimbench.schema import validating

Function = Callable[..., Any]


def claim(
    *unnamed: object,
    at_least: float | None = None,
    at_most: float | None = None,
    better: Literal["higher", "lower"] | None = None,
    value: str = "score",
    relative_to: str | None = None,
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

    For more than one value, it returns a dict of them by name, with `Scores` under the name `value`. The others are
    reported beside it. Each is `Scores`, a number, or an array (layers, heads), which gets a figure. The entry
    "dropped" may count the items that were left out, by reason.

    Args:
        at_least: The claim holds if the mean's whole 95% interval is at or above this.
        at_most: The same, at or below this.
        better: "higher" or "lower", in place of a threshold. The claim is then measured and gated, and has no verdict.
        value: The name of the mean in the results.
        relative_to: The name of another value, such as "chance", from which the thresholds count.
        groups: As in `Scores`, for scores that have none of their own.
        layers: Those that the answer and the exit status rest on, as in -1 or [6, "last"]. By default, all. If this or
            `at_any_layer` is given, they run even if `--layers` leaves them out.
        at_any_layer: Whether it is enough to hold at one of those layers. The intervals allow for their number.
        qualifies: Another claim, of which this one is a control.
        tolerance: How far the mean may get worse before the gate fails. By default that is 2% of the scores' mean
            size. For truth values it is 0.02, or a tenth of the threshold if that is less. With 0, no item may get
            worse.
        version: Raise it when the function starts to measure something else, so that no older baseline is compared.
    """
    if unnamed or (at_least is None and at_most is None) == (better is None):
        raise InputError(
            "a claim needs either a threshold or a direction, by name: @claimbench.claim(at_least=0.7), "
            'or @claimbench.claim(better="higher")'
        )
    if better is not None and one_of(("higher", "lower"), "better", better) and (at_any_layer or qualifies):
        raise InputError("at_any_layer and qualifies are about a verdict, and so need a threshold")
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
        over = f" over {relative_to}" if relative_to else ""
        with validating(f"the claim {name}"):
            bounds: dict[str, Any] = {"at_least": at_least, "at_most": at_most, "relative_to": relative_to}
            checks = [] if better is not None else [Threshold(name=value, **bounds)]
            stated = Claim(
                id=claim_id(name),
                study=OWN_STUDY,
                statement=statement or claim_id(name).replace("-", " ").capitalize(),
                criterion=f"a mean {value} of {checks[0].check}{over}" if checks else f"none; {better} is better",
                checks=checks,
                watch={} if better is None else {value: better},
                tolerance=tolerance,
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

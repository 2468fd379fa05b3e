"""The two places in which the paper's section 4.4.1 saw an eraser carry over a little in BERT too."""

from collections.abc import Callable

from claimbench.analysis.estimate import least_value
from claimbench.core.claim import Measurement
from claimbench.errors import NotApplicable
from claimbench.measures import Key, Value
from claimbench.support.layers import layer_numbers

LAST_LAYER, NEGATED_SUBJECT = CLAIMS = "transfer-last-layer", "transfer-negated-subject"


def compared(cell: Key, depth: int) -> list[Key]:
    """List the case's own transfer, and then those that it should be ahead of."""
    own = cell._replace(claim="transfer-dataset")
    if cell.claim == NEGATED_SUBJECT:
        return [own, own._replace(role="verb"), own._replace(role="object")]
    return [own, own._replace(layer=cell.layer and layer_numbers(["middle"], depth)[0])]


def lead(transfers: list[Key], removed: Callable[[Key], Value | None]) -> Measurement:
    """Measure how much more is removed in the first transfer than in the best of the others."""
    found = {key: value for key in transfers if (value := removed(key))}
    if lacking := [key for key in transfers if key not in found]:
        raise NotApplicable(f"the transfer at {lacking[0].where} is not applicable")
    own, *others = found.values()
    elsewhere = max(others, key=lambda value: value.value)
    return Measurement(
        {"lead": least_value([own.minus(other) for other in others]), "removed": own, "removed_elsewhere": elsewhere}
    )

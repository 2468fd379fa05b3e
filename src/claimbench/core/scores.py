"""From a score for each item to a value with its interval."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from claimbench.analysis import splits
from claimbench.analysis.scores import WANTED, Scores, WrongScores, as_array
from claimbench.core.claim import Measurement
from claimbench.errors import InputError
from claimbench.files import digest, item_id, without_sentence
from claimbench.measures import HEAD, ITEMS_DIGEST, Items, Value
from claimbench.packages import claim_of

_FEWEST = 8  # items or groups. With fewer, scores that are no share do not show their spread


def mean_of(scores: ArrayLike, units: Sequence[str], is_share: bool | None = None, weights: ArrayLike = 1) -> Value:
    """Give the mean score with its 95% interval. Items of one unit, such as a lemma, may go right or wrong together.

    `is_share` and `weights` are as in `Scores`.
    """
    from claimbench.analysis import estimate

    return estimate.of_scores(np.asarray(scores), units, is_share, weights)


def items_of(
    value: str,
    scores: ArrayLike,
    ids: Sequence[str],
    groups: Sequence[str] = (),
    decimals: int | None = None,
    units: Sequence[str] = (),
    weights: ArrayLike = 1,
) -> Items:
    """Keep each item's score, on the scale of the value of this name. NaN stands for an item that was not scored.

    `units` and `weights` are those of the value's interval, which the gate follows. The default units are groups.
    """
    numbers = np.asarray(scores, float)
    numbers = numbers if decimals is None else numbers.round(decimals)
    kept = np.flatnonzero(np.isfinite(numbers)).tolist()
    names = {group: without_sentence(group) for group in set(groups)}
    items = Items(
        value,
        tuple(ids[at] for at in kept),
        tuple(float(f"{score:.6g}") + 0.0 for score in numbers[kept].tolist()),
        tuple(names[groups[at]] for at in kept) if any(names) else (),
        weights=tuple(np.asarray(weights)[kept].tolist()) if np.ndim(weights) else (),
    )
    stated = _first_members([units[at] for at in kept]) if units else ()
    return replace(items, units=stated) if stated and stated != _first_members(items.unit_names) else items


def _first_members(units: Sequence[str]) -> tuple[int, ...]:
    firsts: dict[str, int] = {}
    return tuple(firsts.setdefault(unit, at) for at, unit in enumerate(units))


def measurement(
    name: str,
    scores: ArrayLike,
    units: Sequence[str],
    is_share: bool | None = None,
    ids: Sequence[str] = (),
    weights: ArrayLike = 1,
) -> Measurement:
    """Give a measurement whose one value, `name`, is the mean of the scores. With `ids` it keeps the scores too.

    `scores`, `units`, `ids` and any `weights` have an entry for each item. The rest is as in `mean_of`.
    """
    items = items_of(name, scores, ids, () if list(units) == list(ids) else units, weights=weights) if ids else None
    count, doubt = len(set(units)), None
    if count == 1:
        doubt = "one item or group gives no interval"
    elif count < _FEWEST and not (np.isin(scores, (0, 0.5, 1)).all() if is_share is None else is_share):
        doubt = f"{count} items or groups are too few for a verdict, which needs {_FEWEST}"
    return Measurement({name: mean_of(scores, units, is_share, weights)}, doubt=doubt, items=items)


def of_scores(name: str, scores: Scores, groups: Sequence[str] | None) -> Measurement:
    """Measure a claim's `Scores`. An item is known by its text, or else by its place."""
    keys, seen, ids = list(map(item_id, scores.texts or ())) or list(map(str, range(len(scores)))), Counter[str](), []
    for key in keys:
        seen[key] += 1
        ids.append(f"{key}-{seen[key]}" if seen[key] > 1 else key)
    units = splits.joined(groups or keys, scores.sentences or keys)
    weights = 1 if scores.weights is None else scores.weights
    found = measurement(name, scores.values, units, scores.is_share, weights=weights)
    texts = dict(zip(ids, scores.texts or (), strict=False))
    items = items_of(name, scores.values, ids, groups or (), units=units, weights=weights)
    items = replace(items, texts=texts, margins=tuple(scores.margins), is_preference=bool(scores.margins))
    # The gate compares only scores of the same items.
    return replace(found, details={"count": len(ids), ITEMS_DIGEST: digest(sorted(ids))[:12]}, items=items)


def of_returned(function: Any, returned: Any) -> Measurement:
    """Measure what a function with `@claimbench.claim` has returned."""
    claim = claim_of(function)
    name = claim.checks[0].name if claim.checks else next(iter(claim.watch))
    is_named = isinstance(returned, Mapping) and any(isinstance(each, Scores) for each in returned.values())
    others = dict(returned) if is_named else {name: returned}
    if lacking := {name, *(each.relative_to for each in claim.checks)} - {None, *others}:
        raise InputError(f"{function.__name__} must return a dict that has the value {min(lacking)!r}")
    try:
        scores = main if isinstance(main := others.pop(name), Scores) else Scores(main)
        groups = scores.groups if scores.groups or function.groups is None else scores.groups_from(function.groups)
        found = of_scores(name, scores, groups)
    except WrongScores as error:
        raise InputError(f"{function.__name__} returned {error.what}. It must return {WANTED}") from None
    if any(each.relative_to and each.at_most is not None for each in claim.checks):
        found = replace(found, items=None)  # where a mean should stay near chance, no single item is wrong
    dropped, tables = {why: int(count) for why, count in others.pop("dropped", {}).items() if count}, []
    for other, given in others.items():
        if isinstance(given, Scores):
            found = found.with_values(**of_scores(other, given, given.groups).values)
        elif (numbers := np.asarray(as_array(given))).dtype.kind not in "iuf" or not np.isfinite(numbers).all():
            raise InputError(f"{function.__name__} returned {other!r}, which is neither Scores nor finite numbers")
        elif numbers.ndim == 2:
            columns = ["layer", *(f"{HEAD} {head}" for head in range(numbers.shape[1]))]
            rows = [[layer, *row] for layer, row in enumerate(numbers.astype(float).round(3).tolist(), 1)]
            tables.append({"title": other, "columns": columns, "rows": rows})
        elif numbers.ndim:
            raise InputError(f"{function.__name__} returned {other!r} as a list: wrap it in claimbench.Scores")
        else:
            found = found.with_values(**{other: Value(exact := round(float(numbers), 5), exact, exact)})
    return found.with_details(dropped=dropped, tables=tables)

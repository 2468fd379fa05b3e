"""Check what a claim's function returned, and measure it."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from claimbench.core.claim import Measurement
from claimbench.core.functions.decorator import VALUE, ClaimFunction
from claimbench.core.scores import measurement
from claimbench.errors import InputError
from claimbench.files import digest, item_id
from claimbench.measures import ITEMS_DIGEST

_WANTED = "a number or a truth value for each item, as a list, an array or a dict from the item's text"


def measure(claim: ClaimFunction, returned: Any) -> Measurement:
    """Give the mean score, or raise InputError with the function's name."""
    keys = list(returned) if isinstance(returned, Mapping) else None
    scores = _scores(claim.name, list(returned.values()) if keys is not None else returned)
    texts = dict(zip(map(item_id, map(_text, keys or ())), map(_text, keys or ()), strict=True))
    if keys and len(texts) < len(keys):
        raise InputError(f"{claim.name} returned two items whose keys read the same")
    ids = list(texts) or [str(at) for at in range(len(scores))]
    groups = None if claim.groups is None else _groups(claim, keys, len(scores))
    found = measurement(VALUE, scores, groups or ids, ids=ids)
    # The gate compares only scores of the same items.
    details = {"count": len(ids), ITEMS_DIGEST: digest(sorted(ids))[:12]}
    return replace(found, details=details, items=found.items and replace(found.items, texts=texts))


def _text(key: object) -> str:
    return " | ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _plain(given: Any) -> Any:
    torch = sys.modules.get("torch")
    return given.detach().cpu().double().numpy() if torch and isinstance(given, torch.Tensor) else given


def _scores(name: str, returned: Any) -> np.ndarray:
    def refusal(what: str) -> InputError:
        return InputError(f"{name} returned {what}. It must return {_WANTED}")

    if returned is None:
        raise refusal("nothing")
    is_list = isinstance(returned, Sequence | Iterator) and not isinstance(returned, str | bytes)
    try:
        scores = np.asarray([*map(_plain, returned)] if is_list else _plain(returned))
    except ValueError:
        raise refusal("scores of different shapes") from None
    if scores.ndim != 1:
        raise refusal(f"an array of shape {scores.shape}" if scores.ndim else f"one {type(returned).__name__}")
    if not scores.size:
        raise refusal("no item")
    if scores.dtype.kind not in "biuf":
        raise refusal("scores that are not numbers")
    if (wrong := np.flatnonzero(~np.isfinite(scores))).size:
        raise refusal(f"NaN or infinity for {wrong.size} of {scores.size} items, first at index {wrong[0]}")
    return scores.astype(float)


def _groups(claim: ClaimFunction, keys: Sequence[Any] | None, count: int) -> list[str]:
    given: Any = claim.groups
    if not (callable(given) or isinstance(given, Mapping)):
        if len(given) != count:
            merged = " A dict holds a repeated text once." * (keys is not None and len(given) > count)
            raise InputError(f"{claim.name} returned {count} scores, and has {len(given)} groups.{merged}".rstrip("."))
        return list(map(str, given))
    if keys is None:
        raise InputError(f"the groups of {claim.name} go by an item's text, so it must return a dict from the text")
    if isinstance(given, Mapping) and (lacking := [at for at, key in enumerate(keys) if key not in given]):
        raise InputError(f"the groups of {claim.name} lack {len(lacking)} of its items, first at index {lacking[0]}")
    return [str(given[key] if isinstance(given, Mapping) else given(key)) for key in keys]

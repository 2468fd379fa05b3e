"""Layers as people name them -> their numbers in one model."""

import re
from collections.abc import Sequence

from claimbench.errors import InputError


def layer_numbers(wanted: Sequence[int | str | float], depth: int) -> list[int]:
    """Give the layers' numbers. What a model of this depth lacks is left for the caller to refuse.

    Negatives count from the top. A fraction is a share of the depth, between the embeddings and the last layer.
    """
    words = {"all": "0..-1", "first": "1", "middle": str(max(1, depth // 2)), "last": "-1"}
    numbers: set[int] = set()
    for entry in wanted:
        is_share = isinstance(entry, float) and 0 <= entry < 1
        text = str(min(max(1, round(float(entry) * depth)), depth - 1) if is_share else entry).strip()
        if not (found := re.fullmatch(r"(-?\d{1,3})(?:\.\.(-?\d{1,3}))?", words.get(text, text))):
            raise InputError(f"layer {text!r} is not a number, a range such as 1..-1, or one of {', '.join(words)}")
        first, last = (int(end) + (depth + 1) * (int(end) < 0) for end in (found[1], found[2] or found[1]))
        numbers.update(range(min(first, last), max(first, last) + 1))
    return sorted(numbers)

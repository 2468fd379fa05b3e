"""An item is right if its formula over the surprisals of its sentences' regions is true."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

import claimbench
from claimbench import Model, Scores
from claimbench.core.dataset import Dataset
from claimbench.studies.syntaxgym import data as suites
from claimbench.studies.syntaxgym.formulas import is_true

load, FILES = suites.load, {suites.NAME: suites.FILES}
VARIANTS = {suites.NAME: [*dict.fromkeys(suites.CIRCUIT_OF.values()), *suites.CIRCUIT_OF]}
_BEFORE_PUNCTUATION = re.compile(r" (?=[,.;:!?](?!\w)|'s\b)")


def sentence(regions: Iterable[str], authors_scoring: bool) -> tuple[str, list[int]]:
    """Join the regions, and give where each one ends. The authors leave a space before punctuation."""
    parts = [f" {region}" if region else "" for region in regions]
    parts = parts if authors_scoring else [_BEFORE_PUNCTUATION.sub("", part) for part in parts]
    text = "".join(parts)
    return text.removeprefix(" "), [end - text.startswith(" ") for end in accumulate(map(len, parts))]


def are_right(model: Model, items: Sequence[suites.Item], authors_scoring: bool) -> list[bool]:
    joined = [sentence(regions.values(), authors_scoring) for item in items for regions in item.conditions.values()]
    scored = model.token_logprobs([text for text, _ in joined], start_token=False if authors_scoring else None)
    by_region = (
        np.bincount(np.searchsorted(ends, [end for _, end in tokens.spans]), -tokens.logprobs / math.log(2), len(ends))
        for (_, ends), tokens in zip(joined, scored, strict=True)
    )

    def is_right(item: suites.Item) -> bool:
        bits = {name: dict(zip(regions, next(by_region), strict=True)) for name, regions in item.conditions.items()}
        return bool(is_true(item.formula, bits))

    return list(map(is_right, items))


@claimbench.claim(at_least=0.7, value="accuracy")
def generalizes(
    model: Model, data: Dataset, variant: str | None, authors_scoring: bool, shared: Callable[..., Any]
) -> Scores:
    """The model's surprisals follow the syntax of the sentence."""
    every = zip(data.items, shared("right", lambda: are_right(model, data.items, authors_scoring)), strict=True)
    right = {item.text: (item.suite, is_right) for item, is_right in every if _belongs(item.suite, variant)}
    # Each suite weighs the same, however many items it has.
    sizes = Counter(suite for suite, _ in right.values())
    weights = [1 / sizes[suite] for suite, _ in right.values()]
    return Scores([is_right for _, is_right in right.values()], list(right), weights=weights)


def _belongs(suite: str, variant: str | None) -> bool:
    return variant in (None, suite, suites.CIRCUIT_OF.get(suite))

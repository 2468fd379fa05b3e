"""An item is right if its formula over the surprisals of its sentences' regions is true."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

import claimbench
from claimbench import Model, NotApplicable, Scores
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


def _scored(model: Model, items: Sequence[suites.Item], authors_scoring: bool) -> list[bool | str]:
    """Say for each item whether it is right, or why the model cannot read it."""
    texts = [sentence(regions.values(), authors_scoring)[0] for item in items for regions in item.conditions.values()]
    read = iter(model.tokenize(texts))
    problems = [max([next(read).problem or "" for _ in item.conditions]) for item in items]
    readable = [item for item, problem in zip(items, problems, strict=True) if not problem]
    right = iter(are_right(model, readable, authors_scoring))
    return [problem or next(right) for problem in problems]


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
) -> dict[str, Any]:
    """The model's surprisals follow the syntax of the sentence."""
    every = zip(data.items, shared("scored", lambda: _scored(model, data.items, authors_scoring)), strict=True)
    own = [(item, found) for item, found in every if variant in (None, item.suite, suites.CIRCUIT_OF.get(item.suite))]
    dropped = Counter(found for _, found in own if isinstance(found, str))
    if not (kept := [(item, found) for item, found in own if found not in dropped]):
        raise NotApplicable(f"no item can be scored: {dropped.most_common(1)[0][0]}")
    items, right = zip(*kept, strict=True)
    # Each suite weighs the same, however many items it has.
    sizes = Counter(item.suite for item in items)
    weights = [1 / sizes[item.suite] for item in items]
    return {"accuracy": Scores(right, [item.text for item in items], weights=weights), "dropped": dropped}

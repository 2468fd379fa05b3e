"""Probes of the user's labels. Each class weighs the same, so chance is one over their number."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import claimbench
from claimbench import Model, NotApplicable, Scores, Targets, VectorStore
from claimbench.core.dataset import Dataset

Shared = Callable[..., Any]
Values = dict[str, Any]
_MARGIN = 0.1  # of an accuracy over chance, as for the claim `erased`


def _probed(model: Model, data: Dataset, layer: int, layers: Sequence[int], **erasing: Any) -> Values:
    """Give as plain JSON what a probe makes of the rows that the model can read."""
    targets = Targets([each.sentence for each in data.items], [each.span or None for each in data.items])
    vectors, problems = VectorStore(model, layers).read(targets, layer, range(len(data.items)))
    kept = [at for at in range(len(data.items)) if at not in problems]
    if not kept:
        raise NotApplicable(f"no text can be read: {Counter(problems.values()).most_common(1)[0][0]}")
    labels, groups = [data.items[at].label for at in kept], [data.items[at].group for at in kept]
    found = claimbench.probe(vectors[kept], labels, groups, balanced=True, **erasing)
    return {"kept": kept, "right": found.values.tolist(), "groups": found.groups, "dropped": Counter(problems.values())}


def _scores(data: Dataset, found: Values, values: Any) -> Scores:
    """Give a value for each row that was probed its text and group, and each class the same weight."""
    items, groups = [data.items[at] for at in found["kept"]], found["groups"]
    sizes = Counter(each.label for each in items)
    weights = [1 / sizes[each.label] for each in items]
    return Scores(values, [each.text for each in items], groups if len(set(groups)) < len(groups) else None, weights)


def _values(data: Dataset, found: Values) -> Values:
    chance = 1 / len({data.items[at].label for at in found["kept"]})
    return {
        "accuracy": _scores(data, found, np.array(found["right"], bool)),
        "chance": chance,
        "dropped": found["dropped"],
    }


def _mean(scores: Scores) -> float:
    return float(np.average(scores.values, weights=scores.weights))


def _before(model: Model, data: Dataset, layer: int, layers: Sequence[int], shared: Shared) -> Values:
    return shared(f"layer {layer}", lambda: _probed(model, data, layer, layers))


def _after(model: Model, data: Dataset, layer: int, layers: Sequence[int], shared: Shared, fresh: bool) -> Values:
    before = _values(data, _before(model, data, layer, layers, shared))
    if _mean(before["accuracy"]) < before["chance"] + 2 * _MARGIN:
        raise NotApplicable(f"there is too little to erase: the probe is under {2 * _MARGIN} above chance")
    return _values(data, _probed(model, data, layer, layers, erasures=2, fresh=fresh)) | {"before": before["accuracy"]}


@claimbench.claim(at_least=_MARGIN, value="accuracy", relative_to="chance", at_any_layer=True)
def encoded(model: Model, data: Dataset, layer: int, layers: Sequence[int], shared: Shared) -> Values:
    """A linear probe reads the label from the model's vectors."""
    return _values(data, _before(model, data, layer, layers, shared))


@claimbench.claim(at_least=0.01, value="lead", qualifies=encoded, at_any_layer=True)
def label_learnt(
    model: Model, data: Dataset, layer: int, layers: Sequence[int], seed: int, untrained_models: int, shared: Shared
) -> Values:
    """The probe does better than on an untrained model."""
    trained = _before(model, data, layer, layers, shared)
    drawn = (_probed(model.untrained(seed + at), data, layer, layers) for at in range(max(1, untrained_models)))
    untrained = max((_values(data, found)["accuracy"] for found in drawn), key=_mean)
    return {"lead": _scores(data, trained, trained["right"] - untrained.values), "untrained": untrained}


@claimbench.claim(at_most=_MARGIN, value="accuracy", relative_to="chance")
def label_erased(model: Model, data: Dataset, layer: int, layers: Sequence[int], shared: Shared) -> Values:
    """After two steps of INLP, a probe is near chance."""
    return _after(model, data, layer, layers, shared, fresh=False)


@claimbench.claim(at_most=_MARGIN, value="accuracy", relative_to="chance", qualifies=label_erased)
def label_erased_fresh(model: Model, data: Dataset, layer: int, layers: Sequence[int], shared: Shared) -> Values:
    """After erasure, a probe that is trained on other rows than the eraser is near chance too."""
    return _after(model, data, layer, layers, shared, fresh=True)

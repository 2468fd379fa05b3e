"""A case for all of a data set's pairs, and one for each group of them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from claimbench.core.claim import Measurement
from claimbench.core.preferences import Preferences
from claimbench.core.scores import measurement
from claimbench.core.study import TOKEN_CHARACTERS, Study, Work, measured
from claimbench.corpora.sentence_pairs import ENOUGH_GROUPS
from claimbench.files import digest
from claimbench.measures import Key, Value
from claimbench.models.model import Model
from claimbench.studies.preference import data


class Preference(Study):
    data_type = data.MinimalPairs
    has_layers = reads_options_and_layers = False

    def load(self, name: str) -> data.MinimalPairs:
        return data.built_in()

    def variants(self, claim: str, dataset: str) -> list[str | None]:
        return [None, *self.data(dataset).groups] if claim == "prefers" else [None]

    def work(self, model: Model, cells: Sequence[Key]) -> Work:
        pairs = [pair for name in {cell.dataset for cell in cells} for pair in self.data(name).items]
        lengths = [2 + len(pair.good) // TOKEN_CHARACTERS for pair in pairs]
        return Work(sum(2 * length ** (1 if model.source.objective == "causal" else 2) for length in lengths))

    @lru_cache(maxsize=1)  # noqa: B019 - a study lives as long as its process
    def _scored(self, whole: Key) -> Preferences:
        good, bad, _ = zip(*self.data(whole.dataset).items, strict=True)
        return Preferences(
            **self.shared(whole, "pairs", lambda: vars(Preferences.of(self.models[whole.model], good, bad)))
        )

    def _preferences(self, cell: Key) -> tuple[Preferences, Sequence[int]]:
        """Give the scores of the cell's pairs, and those pairs' indexes."""
        pairs = self.data(cell.dataset)
        indexes = pairs.groups[cell.variant] if cell.variant else range(len(pairs.items))
        return self._scored(Key("", cell.model, cell.dataset)).pick(indexes), indexes

    @measured
    def _accuracy(self, cell: Key) -> Measurement:
        found, indexes = self._preferences(cell)
        kinds = {"as a tie, since both sentences have the same tokens": found.have_same_tokens}
        kinds["although a word is unknown to the model"] = found.have_unknown_token
        named: dict[str, dict[str, list[int]]] = {"left_out": defaultdict(list), "remarkable": defaultdict(list)}
        for at, index in enumerate(indexes if cell.variant is None else ()):
            if problem := found.problems[at]:
                named["left_out"][problem].append(index)
            for kind in (kind for kind, applies in kinds.items() if applies[at] and not problem):
                named["remarkable"][kind].append(index)
        pairs, details = self.data(cell.dataset), {name: dict(own) for name, own in named.items() if own}
        ids, own = [pairs.ids[at] for at in indexes], [pairs.items[at] for at in indexes]
        by_pair = found.accuracy(ids, [pair.group for pair in own], list(map(_unit, own)), **details)
        return allowing_for_groups(by_pair, found.scores[found.usable], [own[at] for at in found.usable], is_share=True)

    def prefers(self, cell: Key) -> Measurement:
        """Measure the accuracy, and name pairs by their lines. The file's order is no part of a cache key."""
        found, pairs = self._accuracy(cell), self.data(cell.dataset)
        named = {
            name: {why: sorted(pairs.lines[pairs.ids[at]] for at in own) for why, own in found.details[name].items()}
            for name in found.details.keys() & {"left_out", "remarkable"}
        }
        return replace(found, details=found.details | named)

    @measured
    def beyond_length(self, cell: Key) -> Measurement:
        found, indexes = self._preferences(cell)
        return beyond_length(found, [self.data(cell.dataset).items[at] for at in indexes])


def beyond_length(found: Preferences, pairs: Sequence[data.MinimalPair]) -> Measurement:
    """Compare the model with choosing the sentence of fewer tokens, which a sum of log-probabilities favours."""
    kept = [pairs[at] for at in found.usable]
    shorter = (1 - np.sign(np.subtract(*np.array(found.lengths)[found.usable].T))) / 2
    by_pair = measurement("lead", lead := found.scores[found.usable] - shorter, list(map(_unit, kept)), is_share=False)
    says = f"choosing the shorter sentence scores {shorter.mean():.2f}"
    return replace(allowing_for_groups(by_pair, lead, kept, is_share=False), details={"says": says})


def _unit(pair: data.MinimalPair) -> str:
    return digest(pair[:2])[:10]


def allowing_for_groups(
    by_pair: Measurement, scores: np.ndarray, pairs: Sequence[data.MinimalPair], is_share: bool
) -> Measurement:
    """Widen the interval as far as the groups differ, and by degrees, so that one more group makes no cliff.

    A few groups are the very things that the user asks about. Many are a sample, like lemmas.
    """
    from claimbench.analysis import estimate

    sizes = np.array([*Counter(pair.group for pair in pairs).values()])
    if (weight := min(1, 2 * sizes.sum() ** 2 / (sizes**2).sum() / ENOUGH_GROUPS - 1)) <= 0:
        return by_pair
    [(name, narrow)] = by_pair.values.items()
    by_group = estimate.mean(scores, np.ones(len(scores), bool), [pair.group or _unit(pair) for pair in pairs])
    wide = replace(by_group, trials=len(scores)).interval() if is_share else by_group.skewed_interval()
    low = narrow.low + weight * min(0, wide.low - narrow.low)
    high = narrow.high + weight * max(0, wide.high - narrow.high)
    value = Value(narrow.value, round(float(low), 5), round(float(high), 5), (wide if weight == 1 else narrow).noise)
    return by_pair.with_values(**{name: value})

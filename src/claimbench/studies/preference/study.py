"""A case for all of a data set's pairs, and one for each group of them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from claimbench.core.claim import Measurement
from claimbench.core.preferences import Preferences
from claimbench.core.scores import measurement
from claimbench.core.study import Study, Work, measured
from claimbench.corpora.sentence_pairs import ENOUGH_GROUPS
from claimbench.files import digest
from claimbench.measures import Key
from claimbench.models.model import Model
from claimbench.studies.preference import data

_CHARACTERS = 4  # in a token, for the forecast


class Preference(Study):
    data_type = data.MinimalPairs
    has_layers = reads_options_and_layers = False

    def load(self, name: str) -> data.MinimalPairs:
        return data.built_in()

    def variants(self, claim: str, dataset: str) -> list[str | None]:
        return [None, *self.data(dataset).groups] if claim == "prefers" else [None]

    def work(self, model: Model, cells: Sequence[Key]) -> Work:
        pairs = [pair for name in {cell.dataset for cell in cells} for pair in self.data(name).items]
        lengths = [2 + len(pair.good) // _CHARACTERS for pair in pairs]
        return Work(sum(2 * length ** (1 if model.source.objective == "causal" else 2) for length in lengths))

    def texts(self, dataset: str) -> dict[str, str]:
        pairs = self.data(dataset)
        return {id_: f"{pair.good} | {pair.bad}" for id_, pair in zip(pairs.ids, pairs.items, strict=True)}

    def lines(self, dataset: str) -> dict[str, int]:
        return dict(zip(self.data(dataset).ids, self.data(dataset).lines, strict=True))

    def _preferences(self, cell: Key) -> tuple[Preferences, list[int]]:
        """Give the scores of the cell's pairs, and those pairs' indexes."""
        pairs, model = self.data(cell.dataset).items, self.models[cell.model]
        good, bad, _ = zip(*pairs, strict=True)
        found = Preferences(**self.shared(cell, "pairs", lambda: vars(Preferences.of(model, good, bad))))
        indexes = [at for at, pair in enumerate(pairs) if cell.variant in (None, pair.group)]
        return found.pick(indexes), indexes

    def _units(self, cell: Key, indexes: Sequence[int]) -> list[str]:
        pairs = [self.data(cell.dataset).items[at] for at in indexes]
        sizes = np.array([*Counter(pair.group for pair in pairs).values()])
        # Many groups are a sample, like lemmas. A few are the very things that the user asks about.
        by_group = sizes.sum() ** 2 / (sizes**2).sum() >= ENOUGH_GROUPS
        return [pair.group if by_group and pair.group else digest(pair[:2])[:10] for pair in pairs]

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
        ids, groups = [pairs.ids[at] for at in indexes], [pairs.items[at].group for at in indexes]
        return found.accuracy(ids, groups, self._units(cell, indexes), **details)

    def prefers(self, cell: Key) -> Measurement:
        """Measure the accuracy, and name pairs by their lines. The file's order is no part of a cache key."""
        found, lines = self._accuracy(cell), self.data(cell.dataset).lines
        named = {
            name: {why: sorted(lines[at] for at in own) for why, own in found.details[name].items()}
            for name in found.details.keys() & {"left_out", "remarkable"}
        }
        return replace(found, details=found.details | named)

    @measured
    def beyond_length(self, cell: Key) -> Measurement:
        found, indexes = self._preferences(cell)
        return beyond_length(found, self._units(cell, indexes))


def beyond_length(found: Preferences, units: Sequence[str]) -> Measurement:
    """Compare the model with choosing the sentence of fewer tokens, which a sum of log-probabilities favours."""
    kept = [units[at] for at in found.usable]
    shorter = (1 - np.sign(np.subtract(*np.array(found.lengths)[found.usable].T))) / 2
    lead = measurement("lead", found.scores[found.usable] - shorter, kept, is_share=False)
    return replace(lead, details={"says": f"choosing the shorter sentence scores {shorter.mean():.2f}"})

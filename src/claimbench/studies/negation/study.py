"""A measurement for each claim. A sentence ends in the word that is scored, and a full stop."""

import numpy as np

from claimbench.core.claim import Measurement
from claimbench.core.dataset import Dataset
from claimbench.core.preferences import Marked, Preferences
from claimbench.core.scores import mean_of, measurement
from claimbench.core.study import Study, measured
from claimbench.measures import Key
from claimbench.studies.negation import data

_MARGIN = 0.01  # the paper's, in probability
_VARIANTS: dict[tuple[str, str], list[str | None]] = {
    ("true-affirmative", "neg-136"): [*data.KINDS],
    ("true-negated", "neg-136"): [*data.KINDS],
    ("role-order", "role-88"): [None],
    ("names-category", "neg-136"): [*data.KINDS],
    ("names-event", "role-88"): [*data.WITHOUT],
}


def _marked(completion: data.Completion) -> Marked:
    start = len(completion.context) + 1
    return f"{completion.context} {completion.word}.", (start, start + len(completion.word))


class Negation(Study):
    has_layers = reads_options_and_layers = False

    def load(self, name: str) -> Dataset:
        return data.read(name, self.public_files("ettinger", data.FILES[name]))

    def download(self, dataset: str) -> str | None:
        return None if self.has_public_files("ettinger", data.FILES[dataset]) else "NEG-136 and ROLE-88 (12 kB)"

    def variants(self, claim: str, dataset: str) -> list[str | None]:
        return _VARIANTS.get((claim, dataset), [])

    def texts(self, dataset: str) -> dict[str, str]:
        items = self.data(dataset).items
        return {item.id: f"{_marked(item.good)[0]} | {_marked(item.bad)[0]}" for item in items} | {
            f"{item.id} {number} {variant}": f"{data.without(context, variant)} [{' or '.join(words)}]."
            for item in items
            for number, (context, words) in enumerate(item.expected)
            for variant in (*data.KINDS, *data.WITHOUT)
        }

    def _items(self, cell: Key) -> list[data.Item]:
        wanted = (cell.variant if cell.variant in data.KINDS else "", cell.claim == "true-negated")
        return [item for item in self.data(cell.dataset).items if (item.kind, item.is_negated) == wanted]

    @measured
    def prefers(self, cell: Key) -> Measurement:
        items = self._items(cell)
        good, bad = [_marked(item.good) for item in items], [_marked(item.bad) for item in items]
        found, ids = Preferences.of(self.models[cell.model], good, bad), [item.id for item in items]
        is_clear = np.subtract(*np.exp(found.loglikelihoods).T)[found.usable] > _MARGIN
        return found.accuracy(ids).with_values(by_a_margin=mean_of(is_clear, [ids[at] for at in found.usable]))

    @measured
    def names(self, cell: Key) -> Measurement:
        asked = [(item.id, number, *each) for item in self._items(cell) for number, each in enumerate(item.expected)]
        units, _, contexts, expected = zip(*asked, strict=True)
        found = self.models[cell.model].likeliest([(f"{data.without(each, cell.variant)} ", ".") for each in contexts])
        hits = np.array([[word in own for word in top] for top, own in zip(found, expected, strict=True)])
        ids = [f"{id_} {number} {cell.variant}" for id_, number, *_ in asked]
        return measurement("top_5", hits.any(axis=1), units, ids=ids).with_values(top_1=mean_of(hits[:, 0], units))

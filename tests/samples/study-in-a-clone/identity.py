"""An example study: does a word stay nearer to itself across an alternation than to other words?"""

from collections.abc import Iterator

import numpy as np

from claimbench.analysis import estimate
from claimbench.core.claim import Measurement
from claimbench.core.study import Study, measured
from claimbench.encoders.store import VectorStore
from claimbench.measures import Key
from claimbench.studies.traces.data import builtin
from claimbench.studies.traces.data.pairs import PairSet
from claimbench.studies.traces.pair_vectors import PairVectors


class Identity(Study):
    data_type = PairSet

    def load(self, name: str) -> PairSet:
        return builtin.load(name, size=self.protocol["pairs"])

    def cells(self, claim: str) -> Iterator[Key]:
        for model in self.models:
            for dataset in self.settings.datasets:
                yield from (Key(claim, model, dataset, "verb", layer) for layer in self.layers(model))

    @measured
    def nearest_is_itself(self, cell: Key) -> Measurement:
        store = VectorStore(self.models[cell.model], self.layers(cell.model))
        vectors = PairVectors.read(store, self.data(cell.dataset), cell)
        unit, words = vectors.array / np.linalg.norm(vectors.array, axis=2, keepdims=True), np.array(vectors.words)
        nearest = (unit[:, 0] @ unit[:, 1].T).argmax(axis=1)
        share = estimate.proportion(words[nearest] == words, np.ones(len(words), bool), vectors.words)
        return Measurement({"share": share.interval()})

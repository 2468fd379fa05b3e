"""The study's one measurement."""

import numpy as np

from claimbench.core.claim import Measurement
from claimbench.core.scores import measurement
from claimbench.core.study import Study, measured
from claimbench.measures import Key

FRAMES = (("the ", " was there all day"), ("nobody had ever seen such a big ", " before"))  # around the noun


class Identity(Study):
    @measured
    def nearest_is_itself(self, cell: Key) -> Measurement:
        nouns = [row["noun"] for row in self.data(cell.dataset).items]
        texts = [before + noun + after for before, after in FRAMES for noun in nouns]
        spans = [(len(before), len(before + noun)) for before, _ in FRAMES for noun in nouns]
        vectors = self.models[cell.model].hidden_states(texts, spans)[:, cell.layer]
        here, there = np.split(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), 2)
        return measurement("share", (here @ there.T).argmax(axis=1) == np.arange(len(nouns)), nouns)

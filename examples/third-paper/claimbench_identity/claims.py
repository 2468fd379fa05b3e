"""The study's one claim."""

import numpy as np

import claimbench
from claimbench.core.dataset import Dataset

FRAMES = (("the ", " was there all day"), ("nobody had ever seen such a big ", " before"))  # around the noun


@claimbench.claim(at_least=0.5, value="share")
def nearest_is_itself(model: claimbench.Model, layer: int, data: Dataset) -> claimbench.Scores:
    """A noun's nearest neighbour in another sentence is the same noun."""
    nouns = [row["noun"] for row in data.items]
    texts = [before + noun + after for before, after in FRAMES for noun in nouns]
    spans = [(len(before), len(before + noun)) for before, _ in FRAMES for noun in nouns]
    vectors = model.activations(texts, layer, spans)
    here, there = np.split(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), 2)
    return claimbench.Scores((here @ there.T).argmax(axis=1) == np.arange(len(nouns)), nouns)

"""The study's protocol, cells and measurement."""

from collections.abc import Iterator, Sequence

import numpy as np

from claimbench.analysis import estimate
from claimbench.core.claim import Measurement
from claimbench.core.study import Study, measured
from claimbench.encoders.store import Targets, VectorStore
from claimbench.errors import NotApplicable
from claimbench.measures import Key
from claimbench.schema import Count, Typed
from claimbench_identity.nouns import Nouns, common_nouns

FRAMES = (("the ", " was there all day"), ("nobody had ever seen such a big ", " before"))  # around the noun
RIVALS = 10  # nouns for each neighbour that counts: with fewer, chance alone would come near the threshold


class IdentityProtocol(Typed):
    neighbours: Count


class Identity(Study):
    data_type = Nouns
    protocol_type = IdentityProtocol
    protocol: IdentityProtocol

    def load(self, name: str) -> Nouns:
        return common_nouns()

    def cells(self, claim: str) -> Iterator[Key]:
        for model in self.models:
            layers: Sequence[int | None] = self.layers(model) or [None]  # none if the model could not be fetched
            for dataset in self.settings.datasets:
                yield from (Key(claim, model, dataset, layer=layer) for layer in layers)

    @measured
    def nearest_is_itself(self, cell: Key) -> Measurement:
        nouns, model = self.data(cell.dataset).items, self.models[cell.model]
        texts = [before + noun + after for noun in nouns for before, after in FRAMES]
        spans = [(len(before), len(before + noun)) for noun in nouns for before, _ in FRAMES]
        store = VectorStore(model, [layer for layer in self.layers(cell.model) if 0 <= layer <= model.source.layers])
        vectors, problems = store.read(Targets(texts, spans), cell.layer or 0, range(len(texts)))
        kept = [index for index in range(len(nouns)) if not {2 * index, 2 * index + 1} & problems.keys()]
        pairs = vectors.reshape(len(nouns), len(FRAMES), -1)[kept]
        return share_nearest(pairs, [nouns[index] for index in kept], self.protocol.neighbours)


def share_nearest(pairs: np.ndarray, nouns: Sequence[str], neighbours: int) -> Measurement:
    """`pairs` is (nouns, 2, width): each noun's vector in both frames."""
    if len(nouns) < RIVALS * neighbours:
        raise NotApplicable(f"{len(nouns)} nouns are too few; {RIVALS * neighbours} are needed")
    unit = pairs / np.linalg.norm(pairs, axis=2, keepdims=True)
    similarity = unit[:, 0] @ unit[:, 1].T
    found = (similarity >= similarity.diagonal()[:, None]).sum(axis=1) <= neighbours
    return Measurement({"share": estimate.proportion(found, np.ones(len(nouns), bool), nouns).interval()})

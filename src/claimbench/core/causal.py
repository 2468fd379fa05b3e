"""The settings by which any study reads a causal model (docs/reference/models.md)."""

from collections.abc import Sequence
from typing import Literal

from claimbench.encoders.pooling import Pooling
from claimbench.encoders.store import VectorStore
from claimbench.measures import Key
from claimbench.models.model import Model
from claimbench.schema import Typed

UNTRAINED_SEED = 0  # the untrained model is part of the benchmark, like the data: --seed does not change it


class VectorProtocol(Typed):
    """The settings for word vectors. The defaults are those of `Model`."""

    pooling: Pooling
    start_token: bool = True
    echo: bool = False
    standardize: Literal["never", "causal", "always"] = "never"

    def echoes(self, model: Model) -> bool:
        return self.echo and model.source.objective == "causal"

    def standardizes(self, model: Model) -> bool:
        return self.standardize in ("always", model.source.objective)

    def input_formats(self, model: Model, cell: Key) -> list[Key]:
        """Give the cell, and for a causal model its echo reading too."""
        return [cell, cell.read_as(echo=True)] if self.echoes(model) else [cell]

    def store(
        self, model: Model, layers: Sequence[int], untrained_seed: int | None = None, language: str | None = None
    ) -> VectorStore:
        return VectorStore(model, layers, self.pooling, untrained_seed, self.start_token, self.echoes(model), language)

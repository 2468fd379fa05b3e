"""The settings by which any study reads a causal model (docs/models.md)."""

from collections.abc import Sequence
from typing import Literal

from claimbench.encoders.model import Model, Pooling
from claimbench.encoders.store import VectorStore
from claimbench.measures import Key
from claimbench.schema import Typed


class VectorProtocol(Typed):
    """The defaults are what runs did before these settings existed."""

    pooling: Pooling
    start_token: bool = False
    echo: bool = False
    standardize: Literal["never", "causal", "always"] = "never"

    def echoes(self, model: Model) -> bool:
        return self.echo and model.source.objective == "causal"

    def standardizes(self, model: Model) -> bool:
        return self.standardize in ("always", model.source.objective)

    def readings(self, model: Model, cell: Key) -> list[Key]:
        """The cell, and beside it its echo reading."""
        return [cell, cell.read_as(echo=True)] if self.echoes(model) else [cell]

    def store(self, model: Model, layers: Sequence[int], untrained_seed: int | None = None) -> VectorStore:
        return VectorStore(model, layers, self.pooling, untrained_seed, self.start_token, self.echoes(model))

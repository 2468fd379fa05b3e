"""The settings by which any study reads a causal model (docs/reference/models.md)."""

from collections.abc import Sequence
from typing import Literal

from claimbench.encoders.store import VectorStore
from claimbench.measures import Key
from claimbench.models.arguments import Pooling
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
        return self.echo and (model.source.objective == "causal" or model.echo)

    def needs_echo(self, model: Model, is_echo: bool) -> bool:
        """Whether this is the plain reading of a causal model, which has not seen the words that follow."""
        return self.echo and model.source.objective == "causal" and not is_echo

    def standardizes(self, model: Model) -> bool:
        return self.standardize in ("always", model.source.objective)

    def input_formats(self, model: Model, cell: Key) -> list[Key]:
        """Give the cell, and for a causal model its echo reading too."""
        return [cell, cell.read_as(echo=True)] if self.echoes(model) else [cell]

    def store(
        self, model: Model, layers: Sequence[int], untrained_seed: int | None = None, language: str | None = None
    ) -> VectorStore:
        read = model if untrained_seed is None else model.untrained(untrained_seed)
        return VectorStore(
            read, layers, self.pooling, start_token=self.start_token, echo=self.echoes(model), language=language
        )

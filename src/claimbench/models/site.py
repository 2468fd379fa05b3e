"""Where in a network a vector is read or edited, and what an edit is told."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

from claimbench.corpora.spans import Span
from claimbench.errors import InputError, one_of
from claimbench.models.text.tokens import Tokens

if TYPE_CHECKING:
    from torch import Tensor

PARTS = ("output", "attention", "mlp", "head")


@dataclass(frozen=True)
class Site:
    """A place in the network. Wherever one is wanted, a number stands for that layer's output.

    Parts other than the output need a model of the GPT-2, GPT-NeoX, Llama-like or BERT-like families.

    Args:
        layer: Layer 0 is the embedding output, so the head that papers call 9.6 is `Site(10, "head", 6)`. Negative
            layers count from the top.
        part: "output"; "attention" or "mlp", which is that sublayer's output before it joins the residual stream; or
            "head", which is one head's slice of the input to the attention's output projection.
        head: For the part "head", its number, from 0.
    """

    layer: int
    part: str = "output"
    head: int | None = None

    def __post_init__(self) -> None:
        one_of(PARTS, "a site's part", self.part)
        if (self.part == "head") != (self.head is not None):
            raise InputError('a site has a head\'s number if its part is "head", and only then')
        if not (isinstance(self.layer, Integral) and isinstance(self.head or 0, Integral)):
            raise InputError(f"a site's layer and head must be whole numbers: {self}")


@dataclass(frozen=True)
class Batch:
    """The texts whose states an edit gets. `indexes` says which of the caller's texts each row is."""

    indexes: list[int]
    tokens: Sequence[Tokens]  # of each row
    length: int
    device: Any = "cpu"

    def mask(self, spans: Sequence[Span | None]) -> "Tensor":
        """Give a boolean tensor (rows, tokens), which is true at the tokens of each text's span.

        `spans` has a (start, end) in characters, or None, for each of the caller's texts. For a gap it counts in the
        text before the gap.
        """
        import torch

        found = torch.zeros(len(self.indexes), self.length, dtype=torch.bool, device="cpu")
        for row, (index, tokens) in enumerate(zip(self.indexes, self.tokens, strict=True)):
            if index >= len(spans):
                raise InputError(f"batch.mask needs a span for each of the caller's texts, and text {index} has none")
            if (span := spans[index]) is not None:
                own = tokens.within((span[0], span[1]))
                if own.problem or not 0 <= span[0] < span[1] <= tokens.own[1] - tokens.own[0]:
                    raise InputError(f"the span {span} of text {index} has no mask: {own.problem or 'it is outside'}")
                found[row, own.positions] = True
        return found.to(self.device)

"""The settings that shape the study's numbers. cases/traces.toml has their values, and the reasons for them."""

from typing import Annotated

from pydantic import Field

from claimbench.analysis.eraser import MAX_RANK, UNTIL_CHANCE, Method, UntilChance
from claimbench.core.causal import VectorProtocol
from claimbench.schema import Count, Positive, must_be

_Steps = Annotated[int, Field(ge=1, le=MAX_RANK)]


class TracesProtocol(VectorProtocol):
    pairs: Count
    control_pairs: Count
    splits: Count
    c: Positive
    rescale: bool
    scale: Positive
    eraser: Method
    iterations: Annotated[_Steps | UntilChance, must_be(f"1 to {MAX_RANK}, or {UNTIL_CHANCE}")]
    code_c: Positive

"""The settings that shape the study's numbers. cases/use.toml has their values, and the reasons for them."""

from typing import Annotated

from pydantic import Field

from claimbench.schema import Typed


class UseProtocol(Typed):
    fitted: Annotated[int, Field(ge=6)]
    edited: Annotated[int, Field(ge=6)]
    depths: Annotated[list[Annotated[float, Field(ge=0, lt=1)]], Field(min_length=1)]

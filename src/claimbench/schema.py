"""What the typed record and the typed TOML files share: two base classes, and messages that name the cause."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, WrapValidator, model_validator

from claimbench.errors import InputError


class Fields(BaseModel):
    """Typed fields that cannot be changed."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def plain(self) -> dict[str, Any]:
        """Give the fields that were set as plain JSON, so that a file is written back as it was read."""
        return self.model_dump(mode="json", exclude_unset=True)

    def but(self, **changes: Any) -> Self:
        """Give a copy with these fields changed."""
        return self.model_validate(self.plain() | changes)


class Stored(Fields):
    """Part of a results file. Any field may be missing or null, and fields of a later release are kept."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _null_is_missing(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {} if given is None else given
        never_null = {name for name, field in cls.model_fields.items() if field.default is not None}
        return {name: content for name, content in given.items() if content is not None or name not in never_null}


class Typed(Fields):
    """A table that a person typed. A misspelt name is refused, and nothing is converted."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _only_known_names(cls, given: Any) -> Any:
        if isinstance(given, dict):
            refuse_unknown("", given, cls.model_fields)
        return given


def refuse_unknown(where: str, names: Iterable[Any], allowed: Collection[str]) -> None:
    """Raise InputError for a name that is not allowed. `where` is a flag, or a place in a file."""
    for name in names:
        if not isinstance(name, str) or name not in allowed:
            if where.startswith("--") and " " not in where:
                raise InputError(f"{where}={name} is unknown; choose from {', '.join(allowed)}")
            raise InputError(f"{where}: {name!r} is none of {', '.join(allowed)}".removeprefix(": "))


def must_be(wanted: str) -> WrapValidator:
    """Give a type one plain message, in place of one for each of its constraints."""

    def validate(given: Any, inner: Any) -> Any:
        try:
            return inner(given)
        except ValidationError:
            raise ValueError(f"Input should be {wanted}") from None

    return WrapValidator(validate)


Count = Annotated[int, Field(gt=0), must_be("a positive whole number")]
Positive = Annotated[float, Field(gt=0), must_be("a positive number")]
Names = Annotated[list[str], must_be("a list of names")]


def explain(error: ValidationError) -> str:
    first = error.errors()[0]
    place, message = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
    if first["type"] == "missing":
        return f"{place} is missing"
    if first["type"] in ("model_type", "dict_type"):
        message = "Input should be a table"
    if first["type"] == "literal_error":
        message = message.replace("'", "").replace(" or ", ", ").replace("should be", "should be one of")
    if message.startswith("Input should be "):
        return f"{place or 'it'} must be {message.removeprefix('Input should be ')}, not {repr(first['input'])[:60]}"
    return f"{place}: {message}".removeprefix(": ")


@contextmanager
def validating(where: object) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise InputError(f"{where}: {explain(error)}") from None

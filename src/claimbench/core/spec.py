"""The TOML files of cases/ and of outside studies: their types, and a study's file as read."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from claimbench.core.claim import Claim, Known, Published
from claimbench.errors import InputError
from claimbench.models.finding.source import Objective
from claimbench.packages import StudyPackage
from claimbench.schema import Count, Names, Typed, refuse_unknown


class ModelFacts(Typed):
    """What a model's card and config do not give."""

    objective: Objective | None = None
    language: Names | None = None
    targets: Count | None = None
    prefix: str = ""


class ListedModel(ModelFacts):
    aliases: Names = Field(default_factory=list)
    stands_for: str | None = None
    notes: dict[str, str] = Field(default_factory=dict)


class Heading(Typed):
    """The [study] table."""

    title: str
    paper: str
    code: str
    language: str
    datasets: Names
    model_note: str | None = None
    tested: Names = Field(default_factory=list)
    tolerance: NonNegativeFloat | None = None
    objective: Objective | None = None
    tokens: NonNegativeInt = 0


class CasesFile(Typed):
    """A TOML file of cases/. It may hold a study, facts about models, known non-replications, or all three."""

    study: Heading | None = None
    protocol: dict[str, Any] = Field(default_factory=dict)
    earlier: dict[str, Any] = Field(default_factory=dict)
    profiles: dict[str, dict[str, Any]] = Field(default_factory=dict)
    claims: dict[str, dict[str, Any]] = Field(default_factory=dict)
    published: list[Published] = Field(default_factory=list)
    models: dict[str, ListedModel] = Field(default_factory=dict)
    known: list[Known] = Field(default_factory=list)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.study and not ((self.claims or ":" not in self.study.code) and "standard" in self.profiles):
            raise ValueError("a study needs [profiles.standard] and at least one [claims.ID]")
        if self.claims and not self.study:
            raise ValueError("claims need a [study] table in the same file")
        refuse_unknown("earlier", self.earlier, self.protocol)
        return self


@dataclass(frozen=True)
class Spec:
    """One study's TOML file."""

    name: str
    title: str
    paper: str
    code: str  # module:Class, or a module of functions
    language: str
    datasets: Sequence[str]
    claims: dict[str, Claim]
    protocol: Mapping[str, Any]
    profiles: Mapping[str, Mapping[str, Any]]
    model_note: str | None = None  # for a model that cases/ has no note on
    package: StudyPackage | None = None  # None for a study that is only a file in cases/
    earlier: Mapping[str, Any] = field(default_factory=dict)  # a setting -> what runs did before it existed
    tested: Sequence[str] = ()  # the models that the paper tested
    folder: Path | None = None  # of the file
    objective: str | None = None  # that a model must have
    tokens: int = 0  # that a study of functions reads for each data set, for the forecast
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)  # by claim, in such a study

    @property
    def has_layers(self) -> bool:
        return any(profile.get("layers") for profile in self.profiles.values())

    @property
    def study(self) -> type[Any]:
        """The study's subclass of Study."""
        return (
            resolve_name("claimbench.core.functions.paper:Paper") if self.functions else code_of(self.name, self.code)
        )


def code_of(study: str, code: str) -> Any:
    try:
        return resolve_name(code)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"the code of the study {study}, {code}, cannot be imported: {error}") from error


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from error

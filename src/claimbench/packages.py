"""How a study joins claimbench: a `StudyPackage` under the entry point group `claimbench.studies`.

Every command reads these declarations, so they name their code as "module:name" and import nothing heavy.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

GROUP = "claimbench.studies"


@dataclass(frozen=True)
class Option:
    """An option of `claimbench run`. One that is named after a setting of the study's protocol overrides it."""

    flag: str
    arguments: Mapping[str, Any] = field(default_factory=dict)  # as for argparse's add_argument
    one_model: bool = False  # a sweep refuses it
    needs_claim: str | None = None  # a run without this claim refuses it

    @property
    def name(self) -> str:
        return self.flag.removeprefix("--").replace("-", "_")


def repeatable(flag: str, metavar: str, help: str) -> Option:
    return Option(flag, {"action": "append", "default": [], "metavar": metavar, "help": f"{help}; repeatable"})


@dataclass(frozen=True)
class OwnData:
    """A kind of file that users may bring in place of the built-in data."""

    flag: str
    help: str
    read: str  # a function (the option's value, a Reading) -> a Dataset
    columns: Sequence[str] = ()  # that --column may name
    prepare: str | None = None  # a `Preparer`, for `claimbench prepare`

    @property
    def option(self) -> Option:
        return repeatable(self.flag, "FILE", self.help)


@dataclass(frozen=True)
class StudyPackage:
    """A relative path lies in the suite that is being run, so that a clone's own cases/ and bench/ count."""

    toml: Path
    bench: Sequence[Path]
    options: Sequence[Option] = ()
    own_data: OwnData | None = None
    views: str | None = None  # a `Views`: its tables and figures
    earlier_basis: str | None = None  # a function (Key, Run) -> Basis, for stored cases that have no `rests_on`
    # Claim -> its `tested` and `main`, for stored records that have neither.
    earlier_claims: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


def installed() -> dict[str, StudyPackage]:
    """By the study's name. One that cannot be loaded is left out, so that the others still work."""
    return _load()[0]


def unloadable() -> list[str]:
    """A sentence on each study that was left out."""
    return _load()[1]


@functools.cache
def _load() -> tuple[dict[str, StudyPackage], list[str]]:
    problems = []
    found: dict[str, StudyPackage] = {}
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        try:
            package = entry.load()
            if not isinstance(package, StudyPackage):
                raise TypeError("it is not a StudyPackage")
            if found.setdefault(entry.name, package) is not package:
                raise ValueError("another installed study has this name")
        except Exception as error:
            problems.append(f"the study {entry.name} ({entry.value}) is left out: {error}")
    return found, problems


def own_data_kinds() -> list[OwnData]:
    return [package.own_data for package in installed().values() if package.own_data]

"""How a study joins claimbench: a `StudyPackage` under the entry point group `claimbench.studies`.

Every command reads these declarations, so they name their code as "module:name" and import nothing heavy.
"""

import functools
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from claimbench.files import without_sentence

GROUP = "claimbench.studies"
CLAIM = "claimbench_claim"  # the attribute in which a decorated function has its Claim
PAIRS_FLAG = "--pairs", "your own sentence pairs: a,b or a,b,next_a,next_b or good,bad; or A.conllu,B.conllu"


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


@dataclass(frozen=True)
class OwnData:
    """A kind of file that users may bring in place of the built-in data."""

    flag: str
    help: str
    read: str  # a function (the option's value, a Reading) -> a Dataset
    columns: Sequence[str] = ()  # that --column may name
    prepare: str | None = None  # a `Preparer`, for `claimbench prepare`
    # Studies may share a flag and its help. Each reader then raises NoHeader for a file that lacks its columns.
    question: str = ""  # what such a file answers
    needs: str = ""  # its columns, in words
    narrows_run: bool = True  # False: it replaces its own study's data alone, and the other studies still run

    @property
    def option(self) -> Option:
        return Option(
            self.flag, {"action": "append", "default": [], "metavar": "FILE", "help": f"{self.help}; repeatable"}
        )


@dataclass(frozen=True)
class StudyPackage:
    """Where a study's parts are. A relative path lies in the suite that is run, so that a clone's own files count."""

    toml: Path  # the study's TOML file
    bench: Sequence[Path] = ()  # without any, each claim is judged on the method of its name
    options: Sequence[Option] = ()  # their values are in the study's `context.options`
    own_data: OwnData | None = None
    views: str | None = None  # a `Views`: its tables and figures
    upgrade: str | None = None  # a function (run, cases) -> (run, cases), which adds what earlier records lack
    on_request: bool = False  # it runs only where -m, --claim, --dataset, a baseline or the user's profile names it
    earlier_quality: Sequence[str] | None = None  # if a record gives no kinds: its claims of quality. By default, all


def claim_id(function: str) -> str:
    """Name the claim of a function: two_words and test_two_words are the claim two-words."""
    return function.removeprefix("test_").strip("_").replace("_", "-")


def claim_of(function: object) -> Any:
    """Give the Claim of a function or method that has `@claimbench.claim`, and None for any other object."""
    if type(function) in (staticmethod, classmethod) or inspect.ismethod(function):
        function = function.__func__  # type: ignore[attr-defined]
    return vars(function).get(CLAIM) if inspect.isfunction(function) else None


def variant_of(ids: Sequence[str]) -> str | None:
    """Name a case of a decorated function after its classes and the ids of its parameters."""
    return "-".join(map(without_sentence, ids)) or None


def installed() -> dict[str, StudyPackage]:
    """Give the packages by their study's name. One that cannot be loaded is left out, so that the others still work."""
    return _load()[0]


def is_on_request(study: str) -> bool:
    return study in installed() and installed()[study].on_request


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

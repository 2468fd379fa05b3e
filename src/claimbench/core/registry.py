"""Read every study that a suite can run from its TOML file: those in cases/, and those of installed packages."""

import inspect
import tomllib
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from claimbench.core.claim import Claim, Known, Published
from claimbench.errors import InputError
from claimbench.measures import Case, order
from claimbench.models.finding.source import Objective
from claimbench.packages import StudyPackage, claim_of, installed
from claimbench.results.run import Run
from claimbench.schema import Count, Names, Typed, refuse_unknown, validating
from claimbench.support import suite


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
        return resolve_name("claimbench.core.functions:Paper") if self.functions else code_of(self.name, self.code)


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


@dataclass(frozen=True)
class Catalog:
    studies: Mapping[str, Spec]
    models: Mapping[str, Mapping[str, Any]]
    known: Sequence[Known]
    root: Path = suite.ROOT  # of the suite: the folder that holds cases/ and bench/
    files: Sequence[Path] = ()  # the TOML files that it was read from

    @cached_property
    def claims(self) -> Mapping[str, Claim]:
        """Every study's claims. It is a view, since the user's are added as they are collected."""
        return ChainMap(*(spec.claims for spec in reversed(list(self.studies.values()))))

    def controls_of(self, claim: str) -> list[Claim]:
        return [each for each in self.claims.values() if claim in (each.qualifies, *each.also_qualifies)]

    def bench_of(self, study: str) -> list[Path]:
        """The modules that hold the study's bench functions. Without any, each claim gets the default one."""
        if package := self.studies[study].package:
            return [self.root / path for path in package.bench]
        return [] if self.studies[study].functions else sorted((self.root / "bench").rglob("test_*.py"))


def load(folder: Path = suite.ROOT / "cases") -> Catalog:
    """Read the catalog. A file in the folder takes the place of an installed study of its name."""
    paths = {path.stem: path for path in sorted(folder.glob("*.toml"))}
    packages = {}
    for name, package in installed().items():
        if not package.toml.is_absolute():
            packages[name] = package
        elif name not in paths:
            paths[name], packages[name] = package.toml, package
    files = {name: _read(path) for name, path in paths.items()}
    headings = {name: file.study for name, file in files.items() if file.study}

    # Unless it says otherwise, an entry is about the built-in ones: it must not excuse a failure on a user's data.
    built_in = {"dataset": [name for heading in headings.values() for name in heading.datasets], "own_data": False}
    listed_known = (entry for file in files.values() for entry in file.known)
    known = [
        entry if entry.when.keys() & built_in.keys() else entry.but(when=built_in | entry.when)
        for entry in listed_known
    ]
    studies = {
        name: _spec(name, paths[name], headings[name], files[name], known, packages.get(name))
        for name in sorted(headings, key=lambda name: (paths[name].parent != folder, headings[name].paper))
    }
    _check_claims(studies, paths)
    listed = {
        alias: facts.model_dump(exclude_unset=True, exclude={"aliases"})
        for file in files.values()
        for name, facts in file.models.items()
        for alias in (name, *facts.aliases)
    }
    return Catalog(studies, listed, known, folder.parent, tuple(paths.values()))


def _read(path: Path) -> CasesFile:
    with validating(path):
        return CasesFile.model_validate(read_toml(path))


def _spec(
    name: str, path: Path, heading: Heading, file: CasesFile, known: Sequence[Known], package: StudyPackage | None
) -> Spec:
    functions, tables, claims = _functions(name, heading.code), file.claims, {}
    if functions:
        refuse_unknown(f"{path} [claims]", file.claims, functions)
        tables = {id_: _stated(function, file.claims.get(id_, {})) for id_, function in functions.items()}
    for published in file.published:
        refuse_unknown(f"{path}: published", published.by_claim, tables)
    for id_, table in tables.items():
        added: dict[str, Any] = {"id": id_, "study": name, "published": file.published, "known": known, "own": ()}
        refuse_unknown(f"{path} [claims.{id_}]", table, [each.name for each in fields(Claim) if each.name not in added])
        defaults: dict[str, Any] = {"tested": () if "qualifies" in table else heading.tested}
        defaults["tolerance"] = heading.tolerance
        with validating(f"{path} [claims.{id_}]"):
            claim = Claim(**added, **defaults | table)
            # So that no answer depends on --layers.
            if claim.main.layer is None and (layers := file.profiles["standard"].get("layers")):
                claim = replace(claim, main=claim.main.but(layer=layers))
        claims[id_] = claim
    return Spec(
        name,
        **heading.model_dump(exclude={"tolerance"}),
        claims=claims,
        protocol=file.protocol,
        profiles=file.profiles,
        earlier=file.earlier,
        package=package,
        folder=path.parent,
        functions=functions,
    )


def _functions(study: str, code: str) -> dict[str, Any]:
    """Give a study's functions by claim, or none if its code is a class."""
    if not inspect.ismodule(module := None if ":" in code else code_of(study, code)):
        return {}
    if not (found := {claim.id: each for each in vars(module).values() if (claim := claim_of(each))}):
        raise InputError(f"the code of the study {study}, {code}, has no function with @claimbench.claim")
    return found


def _stated(function: Any, added: Mapping[str, Any]) -> dict[str, Any]:
    """Join what the decorator and the docstring state with what the claim's table in the TOML file has `added`."""
    claim, takes = claim_of(function), inspect.signature(function).parameters
    names = ("statement", "criterion", "checks", "watch", "tolerance", "qualifies", "version", "at_any_layer")
    main = {"layer": claim.main.layer if "layer" in takes else None, "variant": "" if "variant" in takes else None}
    table = {name: value for name in names if (value := getattr(claim, name)) is not None}
    return {
        **table,
        **added,
        "main": {name: part for name, part in main.items() if part is not None} | added.get("main", {}),
    }


def _check_claims(studies: Mapping[str, Spec], paths: Mapping[str, Path]) -> None:
    homes: dict[str, str] = {}
    for name, spec in studies.items():
        for claim in spec.claims:
            if homes.setdefault(claim, name) != name:
                raise InputError(f"the claim {claim} is in both {paths[homes[claim]]} and {paths[name]}: rename one")
    for name, spec in studies.items():
        for claim, stated in spec.claims.items():
            qualified = filter(None, [stated.qualifies, *stated.also_qualifies])
            refuse_unknown(f"{paths[name]} [claims.{claim}] qualifies", qualified, homes)


def across_models(
    run: Run | Mapping[str, Any], cases: Sequence[Case], catalog: Catalog | None = None
) -> tuple[Case, ...]:
    """The cases of a merged record, with the claims that compare models judged anew."""
    models = {name: model.plain() for name, model in Run.model_validate(run).models.items()}
    for spec in (catalog or load()).studies.values():
        if any(case.key.claim in spec.claims for case in cases):
            cases = spec.study.across_models(spec, models, cases)
    stored = (replace(case, rests_on=case.rests_on and case.rests_on.beyond(case.key)) for case in cases)
    return tuple(sorted(stored, key=lambda case: order(case.key)))

"""What cases/ holds: studies with their claims and profiles, facts about models, and known non-replications."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from claimbench import suite
from claimbench.claims.claim import Claim
from claimbench.errors import InputError
from claimbench.measures import Case, order

if TYPE_CHECKING:
    from claimbench.claims.study import Study


@dataclass(frozen=True)
class Spec:
    """One study's TOML file."""

    name: str
    title: str
    paper: str
    code: str  # module:Class
    language: str
    datasets: Sequence[str]
    claims: Mapping[str, Claim]
    protocol: Mapping[str, Any]
    profiles: Mapping[str, Mapping[str, Any]]
    model_note: str | None = None  # for a model that cases/ has no note on

    @property
    def study(self) -> type["Study"]:
        return resolve_name(self.code)


@dataclass(frozen=True)
class Catalog:
    studies: Mapping[str, Spec]
    models: Mapping[str, Mapping[str, Any]]
    known: Sequence[Mapping[str, Any]]

    @cached_property
    def claims(self) -> dict[str, Claim]:
        return {id_: claim for spec in self.studies.values() for id_, claim in spec.claims.items()}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def load(folder: Path = suite.ROOT / "cases") -> Catalog:
    files = {path.stem: read_toml(path) for path in sorted(folder.glob("*.toml"))}
    builtin = [name for data in files.values() for name in data.get("study", {}).get("datasets", [])]
    entries = [entry for data in files.values() for entry in data.get("known", [])]
    known = [entry | {"when": {"dataset": builtin} | entry["when"]} for entry in entries]
    studies = {}
    for name, data in sorted(files.items(), key=lambda item: item[1].get("study", {}).get("paper", "")):
        if "study" in data:
            claims = {
                id_: Claim(id_, name, **fields, published=data.get("published", []), known=known)
                for id_, fields in data["claims"].items()
            }
            protocol = data.get("protocol", {})
            studies[name] = Spec(name, **data["study"], claims=claims, protocol=protocol, profiles=data["profiles"])
    listed = {
        alias: {key: value for key, value in facts.items() if key != "aliases"}
        for data in files.values()
        for name, facts in data.get("models", {}).items()
        for alias in (name, *facts.get("aliases", []))
    }
    return Catalog(studies, listed, known)


def across_models(run: Mapping[str, Any], cases: Sequence[Case]) -> tuple[Case, ...]:
    """The cases of a merged record, with the claims that compare models judged anew."""
    for spec in load().studies.values():
        if any(case.key.claim in spec.claims for case in cases):
            cases = spec.study.across_models(spec, run.get("models", {}), cases)
    return tuple(sorted(cases, key=lambda case: order(case.key)))

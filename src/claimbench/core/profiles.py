"""A profile: for each study, the grid to run and the protocol that shapes its numbers."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, TypeAdapter

from claimbench.core.registry import Catalog
from claimbench.core.spec import ModelFacts, Spec, read_toml
from claimbench.core.study import Settings
from claimbench.errors import InputError
from claimbench.schema import Names, Typed, must_be, refuse_unknown, validating

Name = Literal["smoke", "standard", "paper"]
NAMES = get_args(Name)


class _Grid(Typed):
    models: Names
    datasets: Names
    layers: Annotated[list[int | str], must_be("a list of layers")] = Field(default_factory=list)
    skip: Names = Field(default_factory=list)


class _OwnFile(Typed):
    """A user's profile, apart from its tables for the studies."""

    extends: Name = "standard"
    models: dict[str, ModelFacts] = Field(default_factory=dict)


@dataclass(frozen=True)
class Profile:
    name: str
    studies: Mapping[str, Settings]
    models: Mapping[str, Mapping[str, Any]]


def load(given: str, catalog: Catalog, overrides: Mapping[str, Any]) -> Profile:
    """`given` is a name, or a TOML file that extends one. `overrides` are the values of options, by name."""
    tables: dict[str, Any] = {"extends": given} if given in NAMES else _read(given)
    refuse_unknown(given, tables, [*_OwnFile.model_fields, *catalog.studies])
    with validating(given):
        own = _OwnFile.model_validate({name: tables.pop(name) for name in _OwnFile.model_fields if name in tables})
        TypeAdapter(dict[str, dict[str, Any]]).validate_python(tables)
    models = dict(catalog.models)
    for model, facts in own.models.items():
        models[model] = {**models.get(model, {}), **facts.plain()}
    studies = {}
    for name, spec in catalog.studies.items():
        base = spec.profiles.get(own.extends, spec.profiles["standard"])
        studies[name] = _settings(f"{given} [{name}]", spec, {**base, **tables.get(name, {})}, overrides)
    return Profile(given if given in NAMES else Path(given).stem, studies, models)


def _read(given: str) -> dict[str, Any]:
    if not Path(given).expanduser().is_file():
        raise InputError(f"--profile={given} is neither a file nor one of {', '.join(NAMES)}")
    return read_toml(Path(given).expanduser())


def _settings(where: str, spec: Spec, chosen: Mapping[str, Any], overrides: Mapping[str, Any]) -> Settings:
    refuse_unknown(where, chosen, [*_Grid.model_fields, *spec.protocol])
    grid_part = {name: chosen[name] for name in chosen if name in _Grid.model_fields}
    protocol = {name: chosen.get(name, default) for name, default in spec.protocol.items()}
    with validating(where):
        grid = _Grid.model_validate({"datasets": list(spec.datasets)} | grid_part)
        typed = spec.study.read_protocol(spec, protocol)
    refuse_unknown(where, grid.datasets, spec.datasets)
    refuse_unknown(where, grid.skip, spec.claims)
    if from_options := _overrides_for(spec, overrides):
        with validating(" ".join(f"--{name.replace('_', '-')}={value}" for name, value in from_options.items())):
            typed = spec.study.read_protocol(spec, protocol | from_options)
    return Settings(grid.models, grid.datasets, grid.layers, grid.skip, typed)


def _overrides_for(spec: Spec, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A package takes --pooling and its own options. A study that is only a file can declare none, so takes all."""
    names = ["pooling", *(option.name for option in spec.package.options)] if spec.package else overrides
    return {name: overrides[name] for name in names if name in spec.protocol and overrides.get(name) is not None}

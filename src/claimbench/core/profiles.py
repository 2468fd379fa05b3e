"""A profile: for each study, the grid to run and the protocol that shapes its numbers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, TypeAdapter

from claimbench.core.own_rules import OwnRules
from claimbench.core.pinning import pinned
from claimbench.core.registry import Catalog
from claimbench.core.spec import ModelFacts, Spec, read_toml
from claimbench.core.study import Settings
from claimbench.errors import InputError
from claimbench.packages import is_on_request
from claimbench.results.record import Record
from claimbench.schema import Names, Typed, must_be, refuse_unknown, validating

Name = Literal["smoke", "standard", "paper"]
NAMES = get_args(Name)


class _Grid(Typed):
    models: Names
    datasets: Names
    layers: Annotated[list[int | str], must_be("a list of layers")] = Field(default_factory=list)
    skip: Names = Field(default_factory=list)
    stand_ins: dict[str, str] = Field(default_factory=dict)


class _OwnFile(OwnRules):
    """A user's profile, apart from its tables for the studies."""

    extends: Name = "standard"
    models: dict[str, ModelFacts] = Field(default_factory=dict)


@dataclass(frozen=True)
class Profile:
    name: str
    studies: Mapping[str, Settings]
    models: Mapping[str, Mapping[str, Any]]
    own_models: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # the facts in the user's file
    rules: OwnRules = field(default_factory=OwnRules)
    pinned: Sequence[str] = ()  # the settings that a baseline changed, in words
    own_claims: Sequence[str] = ()  # that the user's file has rules for
    own_layers: Sequence[str] = ()  # the studies whose layers the user's file names


def load(
    given: str,
    catalog: Catalog,
    overrides: Mapping[str, Any],
    baseline: Record | None = None,
    named: Collection[str] = (),
) -> Profile:
    """Load the profile of this name, or a TOML file that extends one. `overrides` are options' values, by name.

    A setting comes from the first of these that has it: an option, the user's file, the baseline, our profile.
    `named` has the studies and the claims that the user has asked for.
    """
    tables: dict[str, Any] = {"extends": given} if given in NAMES else _read(given)
    refuse_unknown(given, tables, [*_OwnFile.model_fields, *catalog.studies])
    with validating(given):
        own = _OwnFile.model_validate({name: tables.pop(name) for name in _OwnFile.model_fields if name in tables})
        TypeAdapter(dict[str, dict[str, Any]]).validate_python(tables)
    models = {name: facts for name, facts in catalog.models.items() if name not in own.models}
    models |= {name: {**catalog.models.get(name, {}), **facts.plain()} for name, facts in own.models.items()}
    studies, changed = {}, []
    for name, spec in catalog.studies.items():
        ours = {**spec.protocol, **spec.profiles.get(own.extends, spec.profiles["standard"])}
        theirs, pins = tables.get(name, {}), pinned(spec, baseline, ours.get("skip", [])) if baseline else {}
        if is_on_request(name) and name not in tables and not {name, *spec.claims} & set(named):
            ours["datasets"] = []
        if "datasets" in pins | theirs:  # who names the data wants no other
            ours.pop("stand_ins", None)
        studies[name] = _settings(f"{given} [{name}]", spec, ours | pins | theirs, overrides)
        taken = (pins.keys() & spec.protocol.keys()) - theirs.keys() - _overrides_for(spec, overrides).keys()
        changed += [f"{name}.{each} = {pins[each]}" for each in sorted(taken) if pins[each] != ours[each]]
    rules = OwnRules.model_validate({name: part for name, part in own.plain().items() if name in OwnRules.model_fields})
    if baseline:
        with validating("the baseline's own_rules"):
            rules = rules.over(OwnRules.model_validate(baseline.run.own_rules), {*catalog.claims, *baseline.run.claims})
    own_models = {name: facts.plain() for name, facts in own.models.items()}
    own_layers = [name for name, table in tables.items() if "layers" in table]
    name = given if given in NAMES else Path(given).stem
    return Profile(name, studies, models, own_models, rules, changed, list(own.claims), own_layers)


def _read(given: str) -> dict[str, Any]:
    if not Path(given).expanduser().is_file():
        raise InputError(f"--profile={given} is neither a file nor one of {', '.join(NAMES)}")
    return read_toml(Path(given).expanduser())


def _settings(where: str, spec: Spec, chosen: Mapping[str, Any], overrides: Mapping[str, Any]) -> Settings:
    refuse_unknown(where, chosen, [*_Grid.model_fields, *spec.protocol])
    grid_part = {name: chosen[name] for name in chosen if name in _Grid.model_fields}
    protocol = {name: chosen[name] for name in spec.protocol}
    with validating(where):
        grid = _Grid.model_validate({"datasets": list(spec.datasets)} | grid_part)
        typed = spec.study.read_protocol(spec, protocol)
    refuse_unknown(where, [*grid.datasets, *grid.stand_ins, *grid.stand_ins.values()], spec.datasets)
    refuse_unknown(where, grid.skip, spec.claims)
    if from_options := _overrides_for(spec, overrides):
        with validating(" ".join(f"--{name.replace('_', '-')}={value}" for name, value in from_options.items())):
            typed = spec.study.read_protocol(spec, protocol | from_options)
    return Settings(grid.models, grid.datasets, grid.layers, grid.skip, typed, grid.stand_ins)


def _overrides_for(spec: Spec, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the options that set the protocol. A study that is only a file can declare none, and so takes all."""
    names = (
        ["pooling", "start_token", "echo", *(option.name for option in spec.package.options)]
        if spec.package
        else overrides
    )
    return {name: overrides[name] for name in names if name in spec.protocol and overrides.get(name) is not None}

"""A profile: for each study, the grid to run, the protocol that shapes its numbers, and the user's own rules."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, NonNegativeFloat, TypeAdapter

from claimbench.core.claim import Claim, Known, Threshold
from claimbench.core.grid import Settings
from claimbench.core.registry import Catalog, ModelFacts, Spec, read_toml
from claimbench.errors import InputError
from claimbench.measures import Case
from claimbench.packages import is_on_request
from claimbench.results.record import Record
from claimbench.results.run import OWN_EXPECTATION
from claimbench.schema import Names, Typed, must_be, refuse_unknown, validating

_BOUNDS = ("at_least", "at_most")
Name = Literal["smoke", "standard", "paper"]
NAMES = get_args(Name)


class OwnClaim(Typed):
    checks: list[Threshold] = Field(default_factory=list)
    tolerance: NonNegativeFloat | None = None


class OwnRules(Typed):
    """The user's own thresholds, tolerances and expected failures, laid over the catalog's."""

    claims: dict[str, OwnClaim] = Field(default_factory=dict)
    known: list[Known] = Field(default_factory=list)

    def over(self, earlier: "OwnRules", known_claims: Collection[str]) -> "OwnRules":
        """Give these rules, with the earlier ones wherever these say nothing."""
        claims = {id_: own.plain() for id_, own in earlier.claims.items() if id_ in known_claims}
        claims |= {id_: claims.get(id_, {}) | own.plain() for id_, own in self.claims.items()}
        known = [entry.plain() for entry in (*self.known, *(each for each in earlier.known if each not in self.known))]
        return self.but(**{name: part for name, part in {"claims": claims, "known": known}.items() if part})

    @property
    def _expected(self) -> list[Known]:
        return [entry.but(reason=OWN_EXPECTATION + entry.reason) for entry in self.known]

    def apply(self, catalog: Catalog) -> Catalog:
        studies = {
            name: replace(spec, claims={id_: self.changed(claim) for id_, claim in spec.claims.items()})
            for name, spec in catalog.studies.items()
        }
        return replace(catalog, studies=studies, known=[*self._expected, *catalog.known])

    def changed(self, claim: Claim) -> Claim:
        claim, own = replace(claim, known=[*self._expected, *claim.known]), self.claims.get(claim.id, OwnClaim())
        if own.tolerance is not None:
            claim = replace(claim, tolerance=own.tolerance, own=[*claim.own, "tolerance"])
        if not own.checks:
            return claim
        _check_bounds_exist(claim, own.checks)
        wanted = " and ".join(f"{threshold.name} {threshold.check}" for threshold in own.checks)
        return replace(
            claim,
            checks=_moved(claim.checks, own.checks),
            rules=[rule.but(checks=_moved(rule.checks, own.checks)) if rule.checks else rule for rule in claim.rules],
            criterion=f"{wanted}, by the user's profile. claimbench's own criterion is: {claim.criterion}",
            own=[*claim.own, "threshold"],
        )


def _check_bounds_exist(claim: Claim, own: Sequence[Threshold]) -> None:
    stated = [*claim.checks, *(threshold for rule in claim.rules for threshold in rule.checks or ())]
    refuse_unknown(f"[claims.{claim.id}]", [each.name for each in own], dict.fromkeys(each.name for each in stated))
    for threshold in own:
        for bound in _bounds(threshold):
            if not any(each.name == threshold.name and bound in _bounds(each) for each in stated):
                raise InputError(f"[claims.{claim.id}]: the claim has no {bound} for {threshold.name} to move")


def _bounds(threshold: Threshold) -> dict[str, float]:
    return {bound: limit for bound in _BOUNDS if (limit := getattr(threshold, bound)) is not None}


def _moved(stated: Sequence[Threshold], own: Sequence[Threshold]) -> list[Threshold]:
    """Move each bound that the claim has to the user's limit. A rule may point the same value the other way."""
    limits = {(each.name, bound): limit for each in own for bound, limit in _bounds(each).items()}
    return [
        each.but(**{bound: limits.get((each.name, bound), limit) for bound, limit in _bounds(each).items()})
        for each in stated
    ]


def _cases_of(spec: Spec, baseline: Record) -> list[Case]:
    return [
        case for case in baseline.cases if case.key.claim in spec.claims or baseline.study_of(case.key) == spec.name
    ]


def pinned(spec: Spec, baseline: Record, skipped: Sequence[str]) -> dict[str, Any]:
    """Give the study's table as the baseline had it, so that a run is gated whatever our defaults become."""
    run = baseline.run
    cases = _cases_of(spec, baseline)
    if not cases:
        return {"datasets": []} if run.filters.datasets else {}
    table: dict[str, Any] = {"skip": [claim for claim in skipped if all(case.key.claim != claim for case in cases)]}
    if spec.name in run.protocol:
        stored = {**spec.earlier, **run.protocol[spec.name]}
        table |= {name: stored[name] for name in spec.protocol if name in stored}
    table["datasets"] = [name for name in spec.datasets if any(case.key.dataset == name for case in cases)]
    if layers := run.study(spec.name).layers or _shared_layers(spec, baseline):
        table["layers"] = layers
    return table


def layers_by_model(spec: Spec, baseline: Record) -> dict[str, set[int]]:
    """Give the layers at which each of the baseline's models has a measured case of the study."""
    found = defaultdict(set)
    for case in _cases_of(spec, baseline):
        if case.key.layer is not None and case.values:
            found[case.key.model].add(case.key.layer)
    return dict(found)


def _shared_layers(spec: Spec, baseline: Record) -> list[int]:
    by_model = layers_by_model(spec, baseline)
    return sorted(set.intersection(*by_model.values())) if by_model else []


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

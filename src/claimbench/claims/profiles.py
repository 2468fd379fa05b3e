"""A profile: for each study, the grid to run and the protocol that shapes its numbers."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from claimbench.claims.catalog import Catalog, Spec, read_toml
from claimbench.errors import InputError

NAMES = ("smoke", "standard", "paper")
_GRID = ("models", "datasets", "layers", "skip")
_MODEL_FACTS = {"objective": str, "language": list, "targets": int, "prefix": str}
_CHOICES = {"eraser": ("inlp", "mean", "leace"), "pooling": ("mean", "first", "last")}
_MOST_ITERATIONS = 64


@dataclass(frozen=True)
class Settings:
    models: Sequence[str]
    datasets: Sequence[str]
    layers: Sequence[int | str]
    skip: Sequence[str]  # claims that run only when --claim names them
    protocol: Mapping[str, Any]


@dataclass(frozen=True)
class Profile:
    name: str
    studies: Mapping[str, Settings]
    models: Mapping[str, Mapping[str, Any]]


def load(given: str, catalog: Catalog, overrides: Mapping[str, Any]) -> Profile:
    """`given` is a name, or a TOML file that extends one. `overrides` are protocol settings from options."""
    own: dict[str, Any] = {"extends": given}
    if given not in NAMES:
        if not Path(given).expanduser().is_file():
            raise InputError(f"--profile={given} is neither a file nor one of {', '.join(NAMES)}")
        own = read_toml(Path(given).expanduser())
    base = own.pop("extends", "standard")
    _refuse_unknown(given, [base], NAMES)
    _refuse_unknown(given, own, ["models", *catalog.studies])
    if not all(isinstance(table, dict) for table in own.values()):
        raise InputError(f"{given}: settings belong in a table such as [{next(iter(catalog.studies))}]")
    models = dict(catalog.models)
    for model, facts in own.get("models", {}).items():
        if not isinstance(facts, dict) or not all(isinstance(v, _MODEL_FACTS.get(k, ())) for k, v in facts.items()):
            raise InputError(f"{given}: [models.{model}] takes objective, language (a list), targets and prefix")
        models[model] = {**models.get(model, {}), **facts}
    studies = {
        name: _settings(f"{given} [{name}]", spec, base, own.get(name, {}), overrides)
        for name, spec in catalog.studies.items()
    }
    return Profile(given if given in NAMES else Path(given).stem, studies, models)


def _settings(where: str, spec: Spec, base: str, own: Mapping[str, Any], overrides: Mapping[str, Any]) -> Settings:
    _refuse_unknown(where, own, [*_GRID, *spec.protocol])
    grid = {"datasets": spec.datasets, "layers": [], "skip": []}
    chosen = grid | dict(spec.protocol) | dict(spec.profiles.get(base, spec.profiles["standard"])) | dict(own)
    for name in _GRID:
        kinds = (str, int) if name == "layers" else str
        if not isinstance(chosen[name], list) or not all(isinstance(entry, kinds) for entry in chosen[name]):
            raise InputError(f"{where}: {name} must be a list of names, not {chosen[name]!r}")
    _refuse_unknown(where, chosen["datasets"], spec.datasets)
    _refuse_unknown(where, chosen["skip"], list(spec.claims))
    protocol = {name: chosen[name] if overrides.get(name) is None else overrides[name] for name in spec.protocol}
    for name, value in protocol.items():
        if wanted := _wanted(name, value, spec.protocol[name]):
            raise InputError(f"{name} must be {wanted}, not {value!r}")
    return Settings(chosen["models"], chosen["datasets"], chosen["layers"], chosen["skip"], protocol)


def _wanted(name: str, value: Any, default: Any) -> str | None:
    """What a setting should have been, or None if it is fine."""
    if name in _CHOICES:
        return None if value in _CHOICES[name] else f"one of {', '.join(_CHOICES[name])}"
    if name == "iterations":
        fine = value == "until-chance" or (type(value) is int and 1 <= value <= _MOST_ITERATIONS)
        return None if fine else f"1 to {_MOST_ITERATIONS}, or until-chance"
    if type(default) in (int, float):
        fine = type(value) in (int, type(default)) and 0 < value < math.inf
        return None if fine else f"a positive {'whole ' * (type(default) is int)}number"
    return None if type(value) is type(default) else f"like {default!r}"


def _refuse_unknown(where: str, names: Any, allowed: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in allowed]:
        raise InputError(f"{where}: {unknown[0]!r} is none of {', '.join(allowed)}")


def layer_numbers(wanted: Sequence[int | str], depth: int) -> list[int]:
    """Negatives count from the top. What a model of this depth lacks is left for the caller to refuse."""
    words = {"all": "0..-1", "first": "1", "middle": str(max(1, depth // 2)), "last": "-1"}
    numbers: set[int] = set()
    for entry in wanted:
        text = str(entry).strip()
        if not (found := re.fullmatch(r"(-?\d{1,3})(?:\.\.(-?\d{1,3}))?", words.get(text, text))):
            raise InputError(f"layer {text!r} is not a number, a range such as 1..-1, or one of {', '.join(words)}")
        first, last = (int(end) + (depth + 1) * (int(end) < 0) for end in (found[1], found[2] or found[1]))
        numbers.update(range(min(first, last), max(first, last) + 1))
    return sorted(numbers)

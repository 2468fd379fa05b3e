"""Which cases an answer rests on. They are fixed by the claim, so that no option of a run can change the answer."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from claimbench.measures import Case, Key, Verdict
from claimbench.results.run import ClaimInfo, DatasetInfo, Run
from claimbench.support.layers import layer_numbers


class Scope(NamedTuple):
    """The data that one answer is about."""

    rank: int  # in the order of a claim's answers
    name: str  # a phenomenon, a data set, or "" for a claim's one main answer
    datasets: tuple[str, ...]  # those that it needs
    is_main: bool


class Lack(NamedTuple):
    """The main cases that a run does not have."""

    datasets: list[str]
    layers: list[int]
    others: int  # single cases
    was_planned: bool  # the run tried them all, and could not measure them


def main_datasets(about: ClaimInfo) -> dict[str, list[str]]:
    """Give the data sets of each main answer, by its name. A claim that names none takes all built-in data."""
    stated = about.main.get("dataset")
    return stated if isinstance(stated, dict) else {"": _as_list(stated)} if stated else {}


def scope_of(about: ClaimInfo, key: Key, data: Mapping[str, DatasetInfo]) -> Scope:
    """Place a case under one of its claim's main answers, or else under its data set's own."""
    named, is_users = main_datasets(about), any(info.own for info in data.values())
    for rank, (name, datasets) in enumerate(named.items()):
        if key.dataset in datasets and not is_users:
            return Scope(rank, name, tuple(datasets), True)
    if named or is_users or any(info.caveat for info in data.values()):
        return Scope(len(named) + 1, key.dataset, (key.dataset,), not (named or is_users))
    return Scope(0, "", (), True)


def main_layers(run: Run, key: Key) -> list[int]:
    """List the layers of the claim's main cases in the key's model. With none, every layer counts."""
    stated, depth = run.claim(key.claim).main.get("layer"), run.model(key.model).layers
    if stated in (None, "") or not depth:
        return []
    return [layer for layer in layer_numbers(_as_list(stated), depth) if 0 <= layer <= depth]


def _has_main_parts(about: ClaimInfo, key: Key) -> bool:
    parts = {"role": key.role or "", "variant": key.plain.variant or ""}
    return all(part in _as_list(about.main[name]) for name, part in parts.items() if name in about.main)


def deciding(run: Run, cases: Sequence[Case]) -> tuple[list[Case], bool]:
    """Pick the main ones of a scope's cases, and give True. A run that has none gets the nearest others, and False."""
    about, layers = run.claim(cases[0].key.claim), main_layers(run, cases[0].key)
    alike = [case for case in cases if _has_main_parts(about, case.key)]
    at_layers = [case for case in alike or cases if not layers or case.key.layer in (None, *layers)]
    return at_layers or alike or list(cases), bool(alike and at_layers)


def lack(run: Run, scope: Scope, cases: Sequence[Case]) -> Lack | None:
    """Tell which main cases the run lacks. `cases` are the `deciding` ones."""
    first = cases[0].key
    about = run.claim(first.claim)
    layers = main_layers(run, first) if any(case.key.layer is not None for case in cases) else []
    ended = [case.key for case in cases if case.verdict not in (Verdict.NOT_RUN, Verdict.ERROR)]
    needed = scope.datasets or dict.fromkeys(case.key.dataset for case in cases)
    datasets = [name for name in needed if all(key.dataset != name for key in ended)]
    absent = [layer for layer in layers if all(key.layer != layer for key in ended)]

    planned = {case.key for case in cases}
    by_layer = (key for key in planned if key.layer is not None)
    wanted = planned | {key._replace(layer=layer) for key in by_layer for layer in _wanted_layers(run, key, layers)}
    wanted |= {
        key
        for key in run.filters.left_out
        if key[:2] == first[:2] and key.dataset in (scope.datasets or [key.dataset]) and _has_main_parts(about, key)
        if not layers or key.layer in layers
    }
    others = [key for key in wanted.difference(ended) if key.dataset not in datasets and key.layer not in absent]
    was_planned = wanted == planned and {*scope.datasets} <= {key.dataset for key in planned}
    return Lack(datasets, absent, len(others), was_planned) if datasets or absent or others else None


def _wanted_layers(run: Run, key: Key, layers: Sequence[int]) -> Sequence[int]:
    """A control's case that is named after a claim is needed only at that claim's main layers."""
    claim = key.plain.variant
    own = main_layers(run, key._replace(claim=claim)) if claim in run.claims and run.claim(key.claim).qualifies else []
    return [layer for layer in layers if layer in own] if own else layers


def _as_list(stated: Any) -> list[Any]:
    return stated if isinstance(stated, list) else [stated]

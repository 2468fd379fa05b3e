"""The tables of Celikkanat et al. (2020), with measured figures beside the published ones."""

import re
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from claimbench.measures import Case
from claimbench.reporting import lookups
from claimbench.reporting.tables import Cell, Table, without_empty_columns
from claimbench.results.record import Record
from claimbench.studies.traces.transfers import BETWEEN_DATASETS, BETWEEN_ROLES
from claimbench.support.sequences import grouped

DISTANCES = {"pairwise": 1, "global_inter": 2, "same_word": 3, "global_intra": 4}  # to the paper's equation
_NUMBERED = {"templ": "1", "sick": "2"}
_GAPS = "An empty cell was not measured; the claim's own table says why, and gives intervals and verdicts."
_CUT = "An empty cell does not apply, or was cut from this abridged record."

Location = tuple[Cell, ...]


class ErasureWords(NamedTuple):
    probe: str  # the label of the probe after erasure
    eraser: str


def erasure_words(record: Record) -> ErasureWords:
    protocol = record.run.protocol.get("traces", {})
    eraser, steps = str(protocol.get("eraser", "inlp")), protocol.get("iterations", 2)
    name = {"inlp": "INLP", "leace": "LEACE", "mean": "mean projection"}.get(eraser, eraser)
    if isinstance(steps, int):
        return ErasureWords(f"It-{steps}", f"{steps} step{'' if steps == 1 else 's'} of {name}")
    return ErasureWords("It-N", f"{name}, repeated until a probe is at chance")


def _pivot(
    record: Record,
    title: str,
    cases: list[Case],
    heads: Sequence[str],
    place: Callable[[Case], Location],
    cells: Callable[[Case], dict[str, Cell]],
    notes: Sequence[str] = (),
) -> Table:
    """Make one row for each `place`, filled with the named `cells` of the cases that share it."""
    filled: dict[Location, dict[str, Cell]] = {}
    for case in cases:
        filled.setdefault(place(case), {}).update(cells(case))
    columns = list(dict.fromkeys(name for case in cases for name in cells(case)))

    def order(row: Location) -> list[tuple[int, str]]:
        return [(part, "") if isinstance(part, int) else lookups.role_order(str(part)) for part in row]

    def lacks_figure(row: Location) -> bool:
        return all(cell is None for name, cell in filled[row].items() if name.endswith(" paper"))

    ordered = sorted(filled, key=lambda row: (lacks_figure(row), order(row)))
    rows = [[*row, *map(filled[row].get, columns)] for row in ordered if filled[row]]
    ours = [len(heads) + at for at, name in enumerate(columns) if not name.endswith(" paper")]
    gaps = [_CUT if record.run.abridged else _GAPS] if any(row[at] is None for row in rows for at in ours) else []
    return without_empty_columns(Table(title, [*heads, *columns], rows, [*notes, *gaps, *lookups.notes(record, cases)]))


def _by_layer(case: Case) -> Location:
    return case.key.dataset, case.key.model, case.key.layer


def _accuracy(record: Record, family: str, cases: list[Case]) -> Table:
    after, eraser = erasure_words(record)
    step = {"separable": "It-0", "erased": after}
    cases = sorted(cases, key=lambda case: (lookups.role_order(case.key.role), case.key.claim != "separable"))

    def cells(case: Case) -> dict[str, Cell]:
        column = f"{case.key.role or ''} {step[case.key.claim]}".strip()
        return {column: case.values["accuracy"].value, f"{column} paper": case.paper}

    published = grouped((c for c in cases if c.paper is not None), lambda c: (c.key.model, c.key.claim))
    notes = ["The paper's figure stands in the column to the right of ours."] if published else []
    for (model, claim), group in published.items():
        mean = fmean(abs(c.values["accuracy"].value - c.paper) for c in group if c.paper is not None)
        notes.append(f"{model}, {step[claim]}: mean absolute difference from the paper {mean:z.3f} (n = {len(group)}).")
    title = f"Accuracy on {family} before (It-0) and after ({after}) {eraser}"
    title += f", as in the paper's table {_NUMBERED[family]}" if family in _NUMBERED else ""
    return _pivot(record, title, cases, ["data set", "model", "layer"], _by_layer, cells, notes)


def _distances(record: Record) -> Table:
    def cells(case: Case) -> dict[str, Cell]:
        return {
            f"{name} {when}": float(distance)
            for name, pair in case.details["distances"].items()
            for when, distance in zip(("before", "after"), pair, strict=True)
            if distance is not None
        }

    cases = [case for case in lookups.cases_of(record, "closer", "preserved") if "distances" in case.details]
    return _pivot(
        record,
        f"Mean Euclidean distances before and after {erasure_words(record).eraser}",
        sorted(cases, key=lambda case: case.key.claim),
        ["data set", "model", "role", "layer"],
        lambda case: (case.key.dataset, case.key.model, case.key.role, case.key.layer),
        cells,
        ["The paper's equations: " + ", ".join(f"{name} is {number}" for name, number in DISTANCES.items()) + "."],
    )


def _transfers(record: Record) -> dict[str, Table]:
    def measured(claims: Sequence[str]) -> list[Case]:
        cases = [case for case in lookups.cases_of(record, *claims) if case.values]
        return sorted(cases, key=lambda case: (lookups.role_order(case.key.role), lookups.role_order(case.key.variant)))

    def number(case: Case, name: str) -> Cell:
        return case.values[name].value if name in case.values else None

    removed = "removed = (before - after) / (before - 0.5): the share of a probe's lead over chance that is gone."
    across_data = _pivot(
        record,
        "Accuracy before and after an eraser from another data set",
        measured(BETWEEN_DATASETS),
        ["data set", "eraser from", "model", "layer"],
        lambda case: (case.key.dataset, case.key.variant, case.key.model, case.key.layer),
        lambda case: {f"{case.key.role} {name}": number(case, name) for name in ("before", "after", "removed")},
        [removed],
    )
    across_roles = _pivot(
        record,
        "Share removed by an eraser from another role",
        measured(BETWEEN_ROLES),
        ["data set", "model", "layer"],
        _by_layer,
        lambda case: {f"{case.key.variant} to {case.key.role}": number(case, "removed")},
        [removed],
    )
    return {"transfers-between-datasets": across_data, "transfers-between-roles": across_roles}


def paper_tables(record: Record) -> dict[str, Table]:
    """File name to table, for those that the record has cases for."""
    measured = [case for case in lookups.cases_of(record, "separable", "erased") if "accuracy" in case.values]
    main = (case for case in measured if case.key.variant is None)
    families = grouped(main, lambda case: re.sub(r"(?<=.)-(pas|neg)$", "", case.key.dataset))
    tables = {}
    for family in sorted(families, key=lambda family: (_NUMBERED.get(family, "9"), family)):
        name = f"table-{_NUMBERED[family]}" if family in _NUMBERED else f"accuracy-{family}"
        tables[name] = _accuracy(record, family, families[family])
    tables |= {"distances": _distances(record), **_transfers(record)}
    return {name: table for name, table in tables.items() if table.rows}

"""Tables that any study gets: its verdicts, each claim's cases, and what the run was made with."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from claimbench.measures import JUDGED, Case, Key, Verdict
from claimbench.reporting import lookups
from claimbench.reporting.tables import Cell, Table, without_empty_columns
from claimbench.reporting.views import installed_views
from claimbench.results.findings import Finding
from claimbench.results.record import Record
from claimbench.results.run import DatasetInfo
from claimbench.results.wording import doubt_sentence
from claimbench.schema import Stored
from claimbench.support.sequences import grouped

POOLED = "pooled"


def _of_study(record: Record, study: str) -> tuple[list[Finding], str, list[str]]:
    """Give the study's findings with each control after its claim, its title, and the notes for its tables."""
    claims = lookups.claims_by_study(record)[study]
    found, cases = (
        [each for claim in claims for each in record.findings if each.claim == claim],
        lookups.cases_of(record, *claims),
    )
    notes = dict.fromkeys([*lookups.warning(record), *lookups.notes(record, cases), *lookups.left_out(record, cases)])
    return found, record.run.study(study).title or study or "Claims", list(notes)


def verdicts(record: Record, study: str) -> Table:
    found, title, notes = _of_study(record, study)
    rows: list[list[Cell]] = []
    for each in found:
        remark = " ".join(filter(None, [each.in_paper, *map(doubt_sentence, each.doubts), each.missing]))
        counts = map(each.counts.get, Verdict)
        rows.append([each.claim, each.model, each.scope, each.outcome, *counts, each.measure, each.mean, remark])
    columns = ["claim", "model", "on", "answer", *(verdict.value for verdict in Verdict), "measure", "mean", "remark"]
    return without_empty_columns(Table(f"Verdicts: {title}", columns, rows, notes))


def by_role(record: Record, study: str) -> Table:
    """Tabulate each answer's key number for each data set and role."""
    found, title, notes = _of_study(record, study)
    rows: list[list[Cell]] = [
        [each.claim, each.model, *part[:2], ", ".join(map(str, part.layers)), each.measure, part.mean, part.paper]
        for each in found
        for part in sorted(each.parts, key=lambda part: (part.dataset, lookups.role_order(part.role)))
    ]
    columns = ["claim", "model", "data set", "role", "layers", "measure", "mean", "paper"]
    notes = ["Each mean is over the layers named, with its joint 95% interval.", *notes]
    return without_empty_columns(Table(f"Values by data set and role: {title}", columns, rows, notes))


def _remark(case: Case, shared_note: bool, repeated: Mapping[str | None, str]) -> str:
    note = None if shared_note else case.details.get("note")
    reason = f"see {repeated[case.reason]}" if case.reason in repeated else case.reason
    return "; ".join(dict.fromkeys(filter(None, [reason, case.known and f"known: {case.known}", note])))


def _measurements(cases: list[Case]) -> dict[str, list[Cell]]:
    """Column to cells. A published figure stands beside the value that it belongs to: its case's first."""
    firsts = [next(iter(case.values), None) for case in cases]
    several = len(set(firsts) - {None}) > 1
    columns: dict[str, list[Cell]] = {}
    for name in dict.fromkeys(name for case in cases for name in case.values):
        columns[name] = [case.values.get(name) for case in cases]
        if name in firsts:
            papers: list[Cell] = [c.paper if first == name else None for c, first in zip(cases, firsts, strict=True)]
            columns[f"{name} paper" if several else "paper"] = papers
    return columns


def places(cases: Sequence[Case]) -> list[list[Cell]]:
    """Give the cells that say where each of one claim's cases is.

    Where some have a variant, the others are their whole.
    """
    whole = POOLED if any(case.key.plain.variant for case in cases) else None

    def variant(key: Key) -> str | None:
        return key._replace(variant=key.plain.variant or whole).read_as(key.is_echo).variant

    return [[key.model, key.dataset, key.role, key.layer, variant(key)] for key in (case.key for case in cases)]


def _repeated_reasons(cases: Sequence[Case]) -> dict[str | None, str]:
    """Name each reason that repeats, so that a note can give it once."""
    counts = Counter(case.reason for case in cases if case.verdict not in JUDGED and case.reason)
    repeated = [reason for reason, count in counts.items() if count > 2]
    return {reason: f"reason {number}" for number, reason in enumerate(repeated, 1)}


def _variant_heading(claim: str) -> str:
    return next((views.variants[claim] for views in installed_views().values() if claim in views.variants), "variant")


def criterion_of(case: Case) -> str:
    return " and ".join(f"{check.name} {check}" for check in case.checks)


def case_table(record: Record, claim: str, cases: list[Case]) -> Table:
    """A row for each case. What is the same in every row is said once, in a note."""
    measurements = _measurements(cases)
    wanted = list(map(criterion_of, cases))
    criteria = set(filter(None, wanted))
    own_notes = {case.details.get("note") for case in cases}
    rows: list[list[Cell]] = []
    repeated = _repeated_reasons(cases)
    for case, place, criterion, *numbers in zip(cases, places(cases), wanted, *measurements.values(), strict=True):
        words = [criterion if len(criteria) > 1 else None, _remark(case, len(own_notes) == 1, repeated)]
        rows.append([*place, case.verdict.value, *numbers, *words])
    columns = ["model", "data set", "role", "layer", _variant_heading(claim), "verdict"]
    columns += [*measurements, "wanted", "remark"]
    notes = [f"Wanted: {criterion}." for criterion in criteria if len(criteria) == 1]
    notes += [note for note in own_notes if note and len(own_notes) == 1]
    notes += [f"{name.capitalize()}: {reason}" for reason, name in repeated.items()]
    statement = record.run.claim(claim).statement
    title = f"{claim}: {statement}" if statement else claim
    return without_empty_columns(Table(title, columns, rows, notes + lookups.notes(record, cases)))


def _case_notes(cases: list[Case]) -> list[str]:
    by_note = grouped(cases, lambda case: case.details.get("note"))
    if len(by_note) == 1:
        return list(filter(None, by_note))
    return [f"{c.key.model}, {c.key.where}: {c.details['note']}" for c in cases if c.details.get("note")]


def _cell(content: Any) -> Cell:
    if content is None or type(content) in (str, int, float):
        return content
    if isinstance(content, list) and not any(isinstance(part, list | dict) for part in content):
        return ", ".join(map(str, content))
    return json.dumps(content, ensure_ascii=False)


def own_tables(case: Case) -> list[Table]:
    """The tables that a case brought along."""
    return [
        Table(table["title"], list(map(str, table["columns"])), [list(map(_cell, row)) for row in table["rows"]])
        for table in case.details.get("tables", ())
    ]


def detail_tables(record: Record, claim: str) -> list[Table]:
    """The tables that a claim's cases brought along; those with one title and shape become one."""
    rows: dict[tuple[str, ...], list[list[Cell]]] = {}
    sources: dict[tuple[str, ...], list[Case]] = {}
    every = lookups.cases_of(record, claim)
    for case, place in zip(every, places(every), strict=True):
        for table in own_tables(case):
            shape = (table.title, *table.columns)
            sources.setdefault(shape, []).append(case)
            rows.setdefault(shape, []).extend([*place, *row] for row in table.rows)
    tables = []
    for shape, cases in sources.items():
        title, columns = f"{claim}: {shape[0]}", ["model", "data set", "role", "layer", "variant", *shape[1:]]
        notes = _case_notes(cases) + lookups.notes(record, cases)
        if rows[shape]:
            tables.append(without_empty_columns(Table(title, columns, rows[shape], notes)))
    return tables


def _listing(title: str, first: str, entries: Mapping[str, Stored], fields: Sequence[str]) -> Table:
    rows = [[name, *(_cell(getattr(entry, field)) for field in fields)] for name, entry in entries.items()]
    return Table(title, [first, *fields], rows)


def _datasets(record: Record) -> dict[str, DatasetInfo]:
    """List the data sets. Where studies have different data under one name, each is listed with its study."""
    listed = dict(record.run.datasets)
    for study, about in record.run.studies.items():
        listed |= {f"{name} ({study})": info for name, info in about.datasets.items() if info != listed.get(name)}
    return listed


def _dropped(record: Record) -> Table:
    rows: list[tuple[Cell, ...]] = [
        (dataset, None, None, reason, count)
        for dataset, info in _datasets(record).items()
        for reason, count in info.dropped.items()
    ]
    # Every claim and layer of a cell reports the same targets, so these are not summed.
    rows += [
        (case.key.dataset, case.key.model, case.key.role, reason, count)
        for case in record.cases
        for reason, count in (case.details.get("dropped") or {}).items()
    ]
    kept = [row for row in dict.fromkeys(rows) if row[-1]]
    return Table("Items left out", ["data set", "model", "role", "reason", "count"], kept)


def provenance(record: Record) -> dict[str, Table]:
    settings: list[tuple[str, str, Any]] = [
        ("run", name, getattr(record.run, name)) for name in ("profile", "seed", "device", "dtype", "started")
    ]
    for study, protocol in record.run.protocol.items():
        settings += [(study, name, value) for name, value in protocol.items()]
    for name in ("claims", "datasets", "layers", "models", "left_out"):
        if value := getattr(record.run.filters, name):
            settings.append(("filter", name, f"{len(value)} cases" if name == "left_out" else value))
    settings += [("version", name, value) for name, value in record.run.versions.items()]
    stated = [[of, name, str(_cell(value))] for of, name, value in settings if value is not None or of != "run"]
    model_fields = ("layers", "objective", "language", "targets", "prefix", "dtype", "revision", "commit", "weights")
    data_fields = ("size", "origin", "caveat", "digest")
    tables = {
        "dropped": _dropped(record),
        "datasets": _listing("Data sets", "data set", _datasets(record), data_fields),
        "models": _listing("Models", "model", record.run.models, model_fields),
        "settings": Table("Settings and versions", ["of", "setting", "value"], stated),
    }
    return {name: without_empty_columns(table) for name, table in tables.items() if table.rows}

"""The report as one HTML page that needs no other file."""

from base64 import b64encode
from collections.abc import Mapping
from typing import NamedTuple

import jinja2

from claimbench.measures import Value, Verdict
from claimbench.reporting import comparison, lookups, page_data, tables
from claimbench.reporting.answers import Answered, answers, failure_cluster, shortfalls, with_rows
from claimbench.reporting.chart_layout import MOST_IN_DETAIL, is_detailed
from claimbench.reporting.contents import Contents
from claimbench.reporting.folder import slug
from claimbench.reporting.gaps import gaps
from claimbench.reporting.glossary import glossary
from claimbench.reporting.grid import Grid
from claimbench.results.answer import counted
from claimbench.results.compare import Comparison
from claimbench.results.record import Record

_SYMBOLS = {"holds": "✓", "fails": "✗", "inconclusive": "?", "undecided": "?", "partly": "◐", "error": "!"}


class Overview(NamedTuple):
    """One study on the first screen: the claims and the models for which anything was judged."""

    grid: Grid
    rows: dict[tuple[str, str], str]  # each claim and scope, to its plain words
    models: list[str]
    cells: Mapping[tuple[str, str, str], Answered]  # by claim, scope and model
    further: dict[tuple[str, str], str]  # the rows on other data than their claim's main answer
    unjudged: list[str]
    notes: list[str]


def _overview(record: Record, grid: Grid, every: list[Answered]) -> Overview:
    claims = [row.claim for row in grid.rows]
    cells = {(found.claim, found.scope, found.model): each for each in every if (found := each.finding).claim in claims}
    judged = [each for each in cells.values() if each.finding.is_judged]
    shown, further = with_rows(record, judged)

    def rows(answered: list[Answered]) -> dict[tuple[str, str], str]:
        found: dict[tuple[str, str], str] = {}
        for each in answered:  # where the models are expected to differ, the words must cover both
            if found.setdefault(row := (each.finding.claim, each.finding.scope), each.words) != each.words:
                found[row] = record.run.claim(each.finding.claim).statement
        return found

    has_news = {each.finding.model for each in cells.values() if each.finding.answer != "not applicable"}
    answered = {each.finding.claim for each in judged}
    unjudged = list(dict.fromkeys(claim for claim, _, _ in cells if claim not in answered))
    measured = lookups.measured(lookups.cases_of(record, *answered))
    notes = [
        *shortfalls(record, shown),
        *lookups.model_notes(record, measured),
        *lookups.own_rule_notes(record, measured),
    ]
    models, first = [model for model in grid.models if model in has_news], rows(shown)
    others = {row: words for row, words in rows(further).items() if row not in first}
    return Overview(grid, first, models, cells, others, unjudged, notes)


def page(record: Record, report: Contents, images: dict[str, bytes], changes: Comparison | None = None) -> str:
    """Write the report's page as HTML. `images` holds each chart's PNG, by the chart's name."""
    gate_tables = [comparison.where_table(changes), *comparison.change_tables(changes)] if changes else []
    offered = report.tables | {f"gate-{number}": table for number, table in enumerate(gate_tables) if table}
    files = {f"{slug(name)}.csv": tables.csv(table) for name, table in offered.items()}
    files |= {f"{slug(name)}.tex": tables.latex(table) for name, table in report.paper.items()}
    every = answers(record)
    return _template().render(
        run=record.run,
        report=report,
        images=images,
        gate=changes
        and {
            "passed": changes.passes and not any(case.verdict is Verdict.ERROR for case in record.cases),
            "headline": comparison.headline(changes),
            "tables": gate_tables,
            "notes": [*changes.obstacles, *changes.notes],
        },
        symbols=_SYMBOLS,
        count=len(record.cases),
        warnings=lookups.warning(record),
        caveats=lookups.caveats(record, lookups.measured(record.cases)),
        overviews=[_overview(record, grid, every) for grid in report.grids],
        cluster=failure_cluster(record),
        gaps=gaps(record),
        glossary=glossary(record),
        filtered=any(record.run.filters.plain().values()),
        most_in_detail=MOST_IN_DETAIL,
        is_detailed=is_detailed(record),
        cases=page_data.cases(record),
        files=files,
        packed=page_data.packed(files),
        counted=counted,
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("claimbench.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda content: tables.one_line(content) if type(content) is str else content,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"slug": slug, "shown": tables.shown, "base64": lambda image: b64encode(image).decode()}
    environment.tests["interval"] = lambda cell: isinstance(cell, Value)
    return environment.get_template("page.html")

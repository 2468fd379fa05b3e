"""The report as one HTML page that needs no other file."""

from base64 import b64encode
from collections.abc import Mapping
from typing import NamedTuple

import jinja2

from claimbench.measures import Value, Verdict
from claimbench.reporting import comparison, lookups, page_data, tables
from claimbench.reporting.answers import Answered, answers, failure_cluster
from claimbench.reporting.chart_layout import MOST_IN_DETAIL, is_detailed
from claimbench.reporting.contents import Contents
from claimbench.reporting.folder import slug
from claimbench.reporting.gaps import gaps
from claimbench.reporting.glossary import glossary
from claimbench.reporting.grid import Grid, Tally
from claimbench.reporting.views import brief
from claimbench.results.compare import Comparison
from claimbench.results.record import Record

_SYMBOLS = {"holds": "✓", "fails": "✗", "inconclusive": "?", "undecided": "?", "partly": "◐", "error": "!"}


class Overview(NamedTuple):
    """One study on the first screen: the claims and the models for which anything was judged."""

    grid: Grid
    claims: dict[str, str]  # to its plain words
    models: list[str]
    cells: Mapping[tuple[str, str], list[Answered]]
    unjudged: list[str]
    notes: list[str]

    @property
    def doubts(self) -> dict[str, list[str]]:
        """Each claim that is qualified for any model, with the controls that do so."""
        found: dict[str, set[str]] = {}
        for (claim, _), own in self.cells.items():
            found.setdefault(claim, set()).update(*(each.doubts for each in own))
        return {claim: sorted(controls) for claim, controls in found.items() if controls}


def _overview(record: Record, grid: Grid, every: list[Answered]) -> Overview:
    cells: dict[tuple[str, str], list[Answered]] = {}
    for each in every:
        if any(row.claim == each.finding.claim for row in grid.rows):
            cells.setdefault((each.finding.claim, each.finding.model), []).append(each)
    judged = [each for own in cells.values() for each in own if each.finding.is_judged]
    claims: dict[str, str] = {}
    for each in judged:  # where the models are expected to differ, the words must cover both
        if claims.setdefault(claim := each.finding.claim, each.words) != each.words:
            claims[claim] = brief(record, claim).words
    has_news = {each.finding.model for own in cells.values() for each in own if each.finding.answer != "not applicable"}
    unjudged = list(dict.fromkeys(claim for claim, _ in cells if claim not in claims))
    measured = lookups.measured(lookups.cases_of(record, *claims))
    notes = [*lookups.model_notes(record, measured), *lookups.own_rule_notes(record, measured)]
    return Overview(grid, claims, [model for model in grid.models if model in has_news], cells, unjudged, notes)


def page(record: Record, report: Contents, images: dict[str, bytes], changes: Comparison | None = None) -> str:
    """Write the report's page as HTML. `images` holds each chart's PNG, by the chart's name."""

    def data_of(tally: Tally) -> str:
        return ", ".join(name for names in lookups.caveats(record, tally.cases).values() for name in names)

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
        data_of=data_of,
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

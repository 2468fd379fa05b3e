"""The report as one HTML page that needs no other file."""

from base64 import b64encode
from collections.abc import Mapping
from functools import partial
from importlib import resources
from statistics import mode
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from claimbench.measures import Value, Verdict
from claimbench.reporting import comparison, lookups, page_data, remedies, tables, two_models
from claimbench.reporting.answers import Answered, answers, failure_cluster, shortfalls, with_rows
from claimbench.reporting.chart_layout import MOST_IN_DETAIL, is_detailed
from claimbench.reporting.contents import Contents
from claimbench.reporting.folder import slug
from claimbench.reporting.gaps import gaps
from claimbench.reporting.glossary import glossary
from claimbench.reporting.grid import Grid
from claimbench.results import main_cases
from claimbench.results.answer import counted
from claimbench.results.compare import Comparison
from claimbench.results.findings import Finding
from claimbench.results.model_differences import judged_models
from claimbench.results.record import Record

_SYMBOLS = {"holds": "✓", "fails": "✗", "inconclusive": "?", "undecided": "?", "partly": "◐", "error": "!"}


_SCRIPTS = ("common", "view", "cases", "case", "figure", "models", "start")
_PLOTTING = "uplot-1.6.32"


class Row(NamedTuple):
    words: str
    aim: str  # the measure and its threshold, as most of the row's models have them


def _aim(record: Record, finding: Finding) -> str:
    about = record.run.claim(finding.claim)
    measure = about.measure if about.measure and main_cases.deciding(record.run, finding.every_case)[1] else None
    wanted = f"wanted {finding.wanted}{' in most cases' * finding.other_thresholds}" if finding.wanted else None
    return ", ".join(filter(None, [finding.measure and (measure or finding.measure), wanted]))


class Overview(NamedTuple):
    """One study on the first screen: the claims and the models for which anything was judged."""

    grid: Grid
    rows: dict[tuple[str, str], Row]  # by claim and scope
    models: list[str]
    cells: Mapping[tuple[str, str, str], Answered]  # by claim, scope and model
    further: dict[tuple[str, str], Row]  # the rows on other data than their claim's main answer
    only_further: set[tuple[str, str]]  # each claim and model whose answers are all in those rows
    unjudged: list[str]
    notes: list[str]


def _overview(record: Record, grid: Grid, every: list[Answered]) -> Overview:
    claims = [row.claim for row in grid.rows]
    cells = {(found.claim, found.scope, found.model): each for each in every if (found := each.finding).claim in claims}
    judged = [each for each in cells.values() if each.finding.is_judged]
    shown, further = with_rows(record, judged)

    def row(claim: str, own: list[Answered]) -> Row:
        is_alike = len({each.words for each in own}) == 1  # where the models should differ, the words must cover both
        words = own[0].words if is_alike else record.run.claim(claim).statement
        return Row(words, mode(_aim(record, each.finding) for each in own))

    def rows(answered: list[Answered]) -> dict[tuple[str, str], Row]:
        groups = lookups.grouped(answered, lambda each: (each.finding.claim, each.finding.scope))
        return {place: row(place[0], own) for place, own in groups.items()}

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
    others = {place: own for place, own in rows(further).items() if place not in first}

    def answered_in(table: Mapping[tuple[str, str], Row]) -> set[tuple[str, str]]:
        findings = (each.finding for each in judged)
        return {(found.claim, found.model) for found in findings if (found.claim, found.scope) in table}

    return Overview(grid, first, models, cells, others, answered_in(others) - answered_in(first), unjudged, notes)


def _first_plotted(record: Record) -> str | None:
    """Name the first claim that has values by layer."""
    layered = (
        each for each in record.findings for case in each.every_case if case.key.layer is not None and case.values
    )
    return next((each.claim for each in layered), None)


def page(
    record: Record, report: Contents, images: dict[str, bytes], changes: Comparison | None = None, no_text: bool = False
) -> str:
    """Write the report's page as HTML. `images` holds each chart's PNG, by the chart's name."""
    gate_tables = comparison.all_tables(changes, record) if changes else []
    offered = report.tables | {f"gate-{number}": table for number, table in enumerate(gate_tables)}
    files = {f"{slug(name)}.csv": tables.csv(table) for name, table in offered.items()}
    files |= {f"{slug(name)}.tex": tables.latex(table) for name, table in report.paper.items()}
    every, data = answers(record), page_data.data(record, changes.flips if changes else ())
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
        not_run=remedies.not_run(record),
        absence=remedies.absence(record),
        aim=partial(_aim, record),
        first_plotted=_first_plotted(record),
        is_compared=bool(data["compared"]),
        too_many=len(judged_models(record)) > page_data.MOST_COMPARED,
        comparing=two_models.METHOD,
        glossary={
            term: (meaning, [] if no_text else examples) for term, (meaning, examples) in glossary(record).items()
        },
        filtered=any(record.run.filters.plain().values()),
        most_in_detail=MOST_IN_DETAIL,
        is_detailed=is_detailed(record),
        cases=page_data.packed(data | {"symbols": _SYMBOLS}),
        files=files,
        packed=page_data.packed(files),
        counted=counted,
        script=_verbatim(*(f"scripts/{name}.js" for name in _SCRIPTS)),
        plotting={part: _verbatim(f"{_PLOTTING}/{part}") for part in ("LICENSE", "uPlot.min.css", "uPlot.iife.min.js")},
    )


def _verbatim(*names: str) -> Markup:
    folder = resources.files("claimbench.reporting") / "templates"
    return Markup("".join(folder.joinpath(name).read_text(encoding="utf-8") for name in names))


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
    environment.filters |= {"slug": slug, "shown": tables.shown, "base64": lambda image: b64encode(image).decode()}
    environment.tests["interval"] = lambda cell: isinstance(cell, Value)
    return environment.get_template("page.html")

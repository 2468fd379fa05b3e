"""The report as one HTML page that needs no other file."""

from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from importlib import resources
from statistics import mode
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from claimbench.measures import Value, Verdict
from claimbench.reporting import comparison, lookups, page_data, remedies, summary, tables
from claimbench.reporting.answers import Answered, answers
from claimbench.reporting.chart_layout import MOST_IN_DETAIL, is_detailed
from claimbench.reporting.contents import Contents
from claimbench.reporting.tables import slug
from claimbench.reporting.views import glossary
from claimbench.results.compare import Comparison
from claimbench.results.model_differences import judged_models
from claimbench.results.record import Record
from claimbench.support.sequences import grouped, natural

_SYMBOLS = {
    "holds": "✓",
    "fails": "✗",
    "inconclusive": "?",
    "mostly holds": "(✓)",
    "mixed": "◐",
    "mostly fails": "(✗)",
    "error": "!",
    "measured": "=",
}
_SCRIPTS = ("common", "view", "cases", "dialog", "figure", "models", "start")
_PLOTTING = "uplot-1.6.32"


class Row(NamedTuple):
    """One claim and scope in the matrix."""

    words: str
    claim: str
    aim: str  # its measure and threshold as most of its models have them
    cells: dict[str, Answered]  # by model
    comes_first: bool


def _row(own: Sequence[Answered]) -> Row:
    judged, about = [each for each in own if each.finding.is_judged], own[0].record.run.claim(own[0].finding.claim)
    words, wanted = {each.words for each in judged}, mode(str(each.finding.wanted or "") for each in judged)
    measure = ", ".join(filter(None, [about.measure or judged[0].finding.measure, wanted]))
    aim = f"a control of {about.qualifies}: {measure}" if about.qualifies else measure
    cells, comes_first = {each.finding.model: each for each in own}, any(each.comes_first for each in judged)
    return Row(words.pop() if len(words) == 1 else about.statement, own[0].finding.claim, aim, cells, comes_first)


def _matrix(record: Record, every: Sequence[Answered]) -> dict[str, list[Row]]:
    """Give each study's rows, by its title. A row in which nothing was judged is left to "What was not run"."""
    groups = grouped(every, lambda each: (each.finding.claim, each.finding.scope)).values()
    studies = grouped((own for own in groups if any(e.finding.is_judged for e in own)), lambda own: own[0].study)
    return {lookups.study_title(record, study): list(map(_row, own)) for study, own in studies.items()}


def _columns(every: Sequence[Answered]) -> dict[str, str]:
    """Give the models with their short names: by their first study, and there the paper's own first."""
    judged = [each for each in every if each.finding.is_judged]
    studies = list(dict.fromkeys(each.study for each in judged))
    ranked = sorted(
        judged, key=lambda e: (studies.index(e.study), e.finding.standing != "replication", natural(e.finding.model))
    )
    names = {each.finding.model: each.finding.model.rstrip("/").rpartition("/")[2] for each in ranked}
    counts = Counter(names.values())
    return {model: short if counts[short] == 1 else model for model, short in names.items()}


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
    every, measured = answers(record), lookups.measured(record.cases)
    data = page_data.data(record, every, changes)
    notes = [*lookups.assumed_languages(record), *lookups.notes(record, measured), *lookups.left_out(record, measured)]
    caveats = [f"{', '.join(names)}: {caveat}" for caveat, names in lookups.caveats(record, measured).items()]
    return _template().render(
        run=record.run,
        report=report,
        images=images,
        gate=changes
        and {
            "passed": changes.passes,
            "headline": comparison.headline(changes),
            "tables": gate_tables,
            "notes": [*changes.obstacles, *comparison.tallies(changes), *changes.notes],
        },
        symbols=_SYMBOLS,
        count=len(record.cases),
        warnings=lookups.warning(record),
        caveats=lookups.caveats(record, measured),
        matrix=_matrix(record, every),
        columns=_columns(every),
        key=page_data.answer_key,
        footnotes=[note for note in notes if note not in (*caveats, lookups.INCOMPLETE)],
        lost=[(gap, remedy) for gap, remedy in remedies.of_gaps(record) if gap.verdict is not Verdict.NOT_APPLICABLE],
        not_run=remedies.not_run(record),
        not_applicable=[remedy for gap, remedy in remedies.of_gaps(record) if gap.verdict is Verdict.NOT_APPLICABLE],
        first_plotted=_first_plotted(record),
        is_compared=bool(data["compared"]),
        too_many=len(judged_models(record)) > page_data.MOST_COMPARED,
        comparing=summary.HOW_MODELS_ARE_COMPARED,
        glossary={
            term: (meaning, [] if no_text else examples) for term, (meaning, examples) in glossary(record).items()
        },
        filtered=any(record.run.filters.plain().values()),
        most_in_detail=MOST_IN_DETAIL,
        is_detailed=is_detailed(record),
        cases=page_data.packed(data | {"symbols": _SYMBOLS}),
        files=files,
        packed=page_data.packed(files),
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

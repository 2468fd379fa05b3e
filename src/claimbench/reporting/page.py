"""The report as one HTML page that needs no other file."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import replace

import jinja2

from claimbench.measures import Value, Verdict
from claimbench.reporting import comparison, lookups
from claimbench.reporting.claim_tables import case_table
from claimbench.reporting.contents import Contents
from claimbench.reporting.folder import slug
from claimbench.reporting.grid import Tally, worst_first
from claimbench.reporting.tables import Cell, Table, one_line, shown
from claimbench.results.compare import Comparison
from claimbench.results.record import Record

_SYMBOLS = {"holds": "✓", "fails": "✗", "inconclusive": "?", "undecided": "?", "partly": "◐", "error": "!"}


def page(record: Record, report: Contents, images: dict[str, bytes], changes: Comparison | None = None) -> str:
    """`images` holds each chart's PNG, by the chart's name."""

    def cases(claim: str, tallies: list[Tally]) -> Iterator[Table]:
        """One cell's cases, in a table for each set of values. The heading names the model already."""
        ordered = [case for tally in tallies for case in worst_first(tally.cases)]
        for group in lookups.grouped(ordered, lambda case: next(iter(case.values), None)).values():
            table = case_table(record, claim, group)
            yield replace(table, columns=table.columns[1:], rows=[row[1:] for row in table.rows])

    def remarks_apart(table: Table) -> tuple[Table, Sequence[Cell]]:
        """A remark gets a line under its row: as a last column it would be out of sight."""
        if table.columns[-1:] != ["remark"]:
            return table, [None] * len(table.rows)
        return replace(table, columns=table.columns[:-1], rows=[row[:-1] for row in table.rows]), table.by_column[-1]

    def data_of(tally: Tally) -> str:
        return ", ".join(name for names in lookups.caveats(record, tally.cases).values() for name in names)

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("claimbench.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda content: one_line(content) if type(content) is str else content,
    )
    environment.filters |= {"slug": slug, "shown": shown, "base64": lambda image: b64encode(image).decode()}
    environment.tests["interval"] = lambda cell: isinstance(cell, Value)
    return environment.get_template("page.html").render(
        run=record.run,
        report=report,
        images=images,
        gate=changes
        and {
            "passed": not changes.regressions and not any(case.verdict is Verdict.ERROR for case in record.cases),
            "headline": comparison.headline(changes),
            "where": comparison.where_table(changes),
            "tables": comparison.change_tables(changes),
            "notes": changes.notes,
        },
        symbols=_SYMBOLS,
        everything=Tally(list(record.cases)),
        warnings=lookups.warning(record),
        filtered=any(record.run.filters.values()),
        cases=cases,
        data_of=data_of,
        remarks_apart=remarks_apart,
    )

"""Write the published run's tables into the README and docs/findings.md, each between its two marks."""

import argparse
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import findings_tables
from findings_tables import BERT, GERMAN, GPT2, T5

from claimbench.cli.report import only_models
from claimbench.reporting.grid import Row, grids
from claimbench.reporting.report import write_report
from claimbench.reporting.summary import summary
from claimbench.results.findings import Finding
from claimbench.results.record import Record, load

ROOT = Path(__file__).parents[1]
# A report of over four models leaves out most figures, so each of these is from a report of a few.
FIGURES = {"accuracy-sick-pas.png": [BERT, T5], "read-and-used.png": [BERT, GPT2]}


def judged(row: Row, model: str) -> Finding | None:
    found = [tally.finding for tally in row.cells[model]]
    return next((each for each in found if each and each.is_judged), None)


def cell(finding: Finding | None) -> str:
    if not finding:
        return "not judged"
    doubts = " and ".join(f"`{control}`" for control in finding.qualified_by)
    return f"**{finding.outcome}**" + (f", but see {doubts}" if doubts else "")


def tables(record: Record) -> str:
    lines = []
    for grid in grids(record):
        rows = [[grid.title, *(model.rpartition("/")[2] for model in grid.models)], ["---"] * (1 + len(grid.models))]
        caveats = set()
        for row in grid.rows:
            found = [judged(row, model) for model in grid.models]
            if not row.qualifies and any(found):
                rows.append([row.statement, *map(cell, found)])
                caveats |= {each.caveat for each in found if each and each.caveat}
        lines += ["", *(f"| {' | '.join(row)} |" for row in rows), *(f"\n{caveat}" for caveat in sorted(caveats))]
    return "\n".join(lines) + "\n\n"


def closing_table(record: Record) -> str:
    """Without the notes that follow it."""
    table, last, _ = summary(only_models(record, [BERT])).partition("\nA value is the median")
    assert last, "the table's last line has changed"
    return f"\n```text\n{table}\n```\n\n"


def blocks(record: Record) -> dict[Path, dict[str, str]]:
    of_the_papers = tables(only_models(record, [BERT, T5, GERMAN]))
    return {
        ROOT / "README.md": {"closing table": closing_table(record), "findings": of_the_papers},
        ROOT / "docs" / "findings.md": findings_tables.tables(record),
    }


def rewritten(page: str, texts: Mapping[str, str]) -> str:
    for name, text in texts.items():
        start, end = f"<!-- {name}: written by tools/published_tables.py -->\n", f"<!-- end of {name} -->\n"
        before, rest = page.split(start)
        page = before + start + text + end + rest.split(end)[1]
    return page


def draw(record: Record) -> None:
    for name, models in FIGURES.items():
        with tempfile.TemporaryDirectory() as scratch:
            write_report(only_models(record, models), Path(scratch))
            shutil.copyfile(Path(scratch, "figures", name), ROOT / "docs" / "figures" / name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figures", action="store_true", help="draw those of docs/figures too")
    with_figures, published = parser.parse_args().figures, load(ROOT / "report" / "results.json")
    for path, texts in blocks(published).items():
        path.write_text(rewritten(path.read_text(encoding="utf-8"), texts), encoding="utf-8")
    if with_figures:
        draw(published)

"""Write the published run's closing table and findings into the README, each between its two marks."""

from pathlib import Path

from claimbench.cli.report import only_models
from claimbench.reporting.grid import Row, grids
from claimbench.reporting.summary import summary
from claimbench.results.findings import Finding
from claimbench.results.record import Record, load

ROOT = Path(__file__).parents[1]
SHOWN = "google-bert/bert-base-uncased"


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
    table, last, _ = summary(only_models(record, [SHOWN])).partition("\nA value is the median")
    assert last, "the table's last line has changed"
    return f"\n```text\n{table}\n```\n\n"


def rewritten(readme: str) -> str:
    record = load(ROOT / "report" / "results.json")
    for name, text in (("closing table", closing_table(record)), ("findings", tables(record))):
        start, end = f"<!-- {name}: written by tools/readme_table.py -->\n", f"<!-- end of {name} -->\n"
        before, rest = readme.split(start)
        readme = before + start + text + end + rest.split(end)[1]
    return readme


if __name__ == "__main__":
    path = ROOT / "README.md"
    path.write_text(rewritten(path.read_text(encoding="utf-8")), encoding="utf-8")

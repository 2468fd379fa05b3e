"""The verdicts in a few lines, for a terminal."""

import textwrap

from claimbench.measures import Verdict
from claimbench.reporting import lookups
from claimbench.reporting.grid import Grid, Tally, grids
from claimbench.reporting.tables import Table, plain
from claimbench.results.record import Record

_WIDTH = 120
_MODELS_ACROSS = 2  # more do not fit a terminal


def _answer(tally: Tally) -> str:
    return tally.outcome if len(tally.counts) == 1 else f"{tally.outcome} ({tally.counted})"


def _counts(tallies: list[Tally]) -> str:
    counts = "; ".join(f"{_answer(tally)} {tally.marks}".strip() for tally in tallies)
    return counts.replace(Verdict.NOT_APPLICABLE, "n/a") or "-"


def _table(grid: Grid) -> Table:
    names = {row.claim: f"{row.claim} (control)" if row.qualifies else row.claim for row in grid.rows}
    notes = [line for note in grid.notes for line in textwrap.wrap(note, _WIDTH, break_on_hyphens=False)]
    if len(grid.models) <= _MODELS_ACROSS:
        across = [[names[row.claim], *map(_counts, row.cells.values())] for row in grid.rows]
        return Table(grid.title, ["claim", *grid.models], across, notes)
    down = [[names[row.claim], model, _counts(cell)] for row in grid.rows for model, cell in row.cells.items() if cell]
    return Table(grid.title, ["claim", "model", "cases"], down, notes)


def summary(record: Record) -> str:
    """For each study, claims by models with the count of each verdict, and the caveats of its data and models."""
    parts = [plain(_table(grid)) for grid in grids(record)] or ["No cases.\n"]
    return "\n".join([*(f"{warning}\n" for warning in lookups.warning(record)), *parts]).rstrip("\n")

"""What a report holds, whatever its form. Tables are keyed by the name of their files."""

from dataclasses import dataclass

from claimbench.reporting import claim_tables, reading
from claimbench.reporting.charts import Chart, charts
from claimbench.reporting.grid import Grid, grids
from claimbench.reporting.paper_tables import paper_tables
from claimbench.reporting.tables import Table
from claimbench.results.record import Record


@dataclass(frozen=True)
class Contents:
    grids: list[Grid]
    verdicts: dict[str, Table]
    paper: dict[str, Table]
    charts: list[Chart]
    claims: dict[str, dict[str, Table]]  # for each claim: its cases, then the tables that they brought along
    provenance: dict[str, Table]

    @property
    def tables(self) -> dict[str, Table]:
        groups = [self.verdicts, self.paper, *self.claims.values(), self.provenance]
        return {name: table for group in groups for name, table in group.items()}


def contents(record: Record) -> Contents:
    studies = grids(record)
    claims = {}
    for claim in (row.claim for grid in studies for row in grid.rows):
        claims[claim] = {f"claim-{claim}": claim_tables.case_table(record, claim, reading.cases_of(record, claim))}
        for number, table in enumerate(claim_tables.detail_tables(record, claim), 1):
            claims[claim][f"details-{claim}-{number}"] = table
    verdicts = {f"verdicts-{grid.study}".rstrip("-"): claim_tables.verdicts(record, grid) for grid in studies}
    return Contents(studies, verdicts, paper_tables(record), charts(record), claims, claim_tables.provenance(record))

"""What a report holds, whatever its form. Tables are keyed by the name of their files."""

from collections.abc import Container
from dataclasses import dataclass, replace

from claimbench.reporting import claim_tables, lookups, worst_items
from claimbench.reporting.charts import Chart
from claimbench.reporting.tables import Table
from claimbench.reporting.views import views_in
from claimbench.results.compare import Comparison
from claimbench.results.record import Record


@dataclass(frozen=True)
class Contents:
    verdicts: dict[str, Table]
    paper: dict[str, Table]  # the studies' own
    charts: list[Chart]
    claims: dict[str, dict[str, Table]]  # for each claim: its cases, then the tables that they brought along
    provenance: dict[str, Table]
    worst: dict[str, Table]  # the worst items, if any went wrong
    paper_heading: str = ""

    @property
    def tables(self) -> dict[str, Table]:
        groups = [self.verdicts, self.worst, self.paper, *self.claims.values(), self.provenance]
        return {name: table for group in groups for name, table in group.items()}


def _worst(record: Record, changes: Comparison | None) -> dict[str, Table]:
    found = record.failures(changes, worst_items.IN_TABLE)
    note = "An item goes wrong when its own score misses its claim's threshold. "
    note += f"At most {worst_items.IN_TABLE} are shown here, and {worst_items.FILE} has all."
    return {"worst-items": worst_items.table(found, "The worst items", [note])} if found else {}


def contents(record: Record, changes: Comparison | None = None, all_figures: bool = False) -> Contents:
    studies = lookups.claims_by_study(record)
    claims = {}
    for claim in (claim for own in studies.values() for claim in own):
        claims[claim] = {f"claim-{claim}": claim_tables.case_table(record, claim, lookups.cases_of(record, claim))}
        for number, table in enumerate(claim_tables.detail_tables(record, claim), 1):
            claims[claim][f"details-{claim}-{number}"] = table
    verdicts = {f"verdicts-{study}".rstrip("-"): claim_tables.verdicts(record, study) for study in studies}
    verdicts |= {
        f"verdicts-by-role-{study}".rstrip("-"): table
        for study in studies
        if (table := claim_tables.by_role(record, study)).rows
    }
    provenance = claim_tables.provenance(record)
    taken = {"worst-items", *verdicts, *provenance, *(name for group in claims.values() for name in group)}
    paper: dict[str, Table] = {}
    charts: dict[str, Chart] = {}
    headings = []
    for views, part in views_in(record):
        tables = views.tables(part)
        for name, table in tables.items():
            paper[_free(name, taken | paper.keys())] = table
        for chart in (chart for chart in views.charts(part) if all_figures or not chart.is_extra):
            name = _free(chart.name, charts)
            charts[name] = replace(chart, name=name)
        if tables:
            headings.append(views.heading)
    palette = list(dict.fromkeys(meaning for chart in charts.values() for meaning in chart.meanings.values()))
    coloured = [replace(chart, palette=palette) for chart in charts.values()]
    return Contents(verdicts, paper, coloured, claims, provenance, _worst(record, changes), "; ".join(headings))


def _free(name: str, taken: Container[str]) -> str:
    """Give a name that is not taken, since two studies may choose the same one."""
    return _free(f"{name}-other", taken) if name in taken else name

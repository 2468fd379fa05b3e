"""The study's figure. Its verdicts and its table of cases need no code."""

from claimbench.measures import Case
from claimbench.reporting import lookups
from claimbench.reporting.chart_layout import Kind, lay_out
from claimbench.reporting.charts import Chart, Panel, Series
from claimbench.reporting.views import Views
from claimbench.results.record import Record


def _by_layer(cases: list[Case]) -> list[list[Panel]]:
    lines = [
        Series(dataset, [case.key.layer or 0 for case in own], [case.values["share"].value for case in own])
        for dataset, own in lookups.grouped(cases, lambda case: case.key.dataset).items()
    ]
    return [[Panel(cases[0].key.model, lines, "layer", "share")]]


def figures(record: Record) -> list[Chart]:
    kind = Kind("identity", "Nouns that are their own nearest neighbour", "One line for each data set.", _by_layer)
    return list(lay_out(record, kind, [case for case in lookups.cases_of(record, "nearest-is-itself") if case.values]))


VIEWS = Views(charts=figures, files=["figures/identity*"])

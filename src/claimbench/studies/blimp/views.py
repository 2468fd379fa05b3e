"""BLiMP's phenomena for all models, as a figure and as a table."""

from claimbench.measures import Case
from claimbench.reporting import lookups
from claimbench.reporting.chart_layout import Kind, lay_out
from claimbench.reporting.charts import Chart, Panel, Series
from claimbench.reporting.tables import Cell, Table
from claimbench.reporting.views import Brief, Views
from claimbench.results.record import Record
from claimbench.studies.blimp import data
from claimbench.support.sequences import grouped

_OVERALL, _PEOPLE = "overall", "human agreement"
_MOST_MODELS = 10  # in the figure


def _by_model(cases: list[Case]) -> dict[str, dict[str, Case]]:
    by_model = grouped(cases, lambda case: case.key.model)
    return {model: {case.key.variant or _OVERALL: case for case in own} for model, own in by_model.items()}


def _human(cases: list[Case]) -> dict[str, float]:
    found = {case.key.variant or _OVERALL: case.details["human"] for case in cases}
    return {name: found[name] for name in (_OVERALL, *data.phenomena()) if name in found}


def _measured(record: Record) -> list[Case]:
    return lookups.measured(lookups.cases_of(record, "grammatical"))


def _samples(cases: list[Case]) -> list[str]:
    by_note = grouped(cases, lambda case: case.details.get("note"))
    return [f"{', '.join(_by_model(own))}: {note}" for note, own in by_note.items() if note]


def tables(record: Record) -> dict[str, Table]:
    models, columns = _by_model(cases := _measured(record)), dict[str, dict[str, Cell]]()
    for model, own in models.items():
        columns[model] = {name: case.values["accuracy"] for name, case in own.items()}
        if any(case.paper is not None for case in own.values()):
            columns[f"{model}, published"] = {name: case.paper for name, case in own.items()}
    rows = [[name, *(own.get(name) for own in columns.values()), human] for name, human in _human(cases).items()]
    notes = [*_samples(cases), *lookups.notes(record, cases)]
    return {"blimp": Table("BLiMP by phenomenon", ["phenomenon", *columns, _PEOPLE], rows, notes)} if rows else {}


def _panel(cases: list[Case]) -> list[list[Panel]]:
    human, models = _human(cases), list(_by_model(cases).items())[:_MOST_MODELS]
    names, step = list(human), 0.8 / (len(models) + 1)
    series = []
    for number, (model, own) in enumerate(models):
        found = [case.values["accuracy"] for case in own.values()]
        rows = [names.index(name) + step * (number - len(models) / 2) for name in own]
        ends = [(each.low, each.high) for each in found]
        series.append(Series(model, [each.value for each in found], rows, "dots", x_intervals=ends))
    series.append(
        Series(_PEOPLE, list(human.values()), [at + step * len(models) / 2 for at in range(len(names))], "dots")
    )
    return [[Panel("", series, "accuracy", chance=True, categories=names)]]


def figures(record: Record) -> list[Chart]:
    caption = " ".join(["Bars are 95% intervals, and chance is 0.5.", *_samples(cases := _measured(record))])
    caption += f" Only the first {_MOST_MODELS} models are drawn." if len(_by_model(cases)) > _MOST_MODELS else ""
    return list(lay_out(record, Kind("blimp", "BLiMP by phenomenon", caption, _panel), cases, side_by_side=True))


VIEWS = Views(
    citation="Warstadt et al., 2020",
    tables=tables,
    charts=figures,
    heading="BLiMP",
    variants={"grammatical": "phenomenon", "harder": "contrast"},
    files=["tables/blimp", "figures/blimp"],
    briefs={
        "grammatical": Brief("It prefers grammatical sentences", variants="phenomena"),
        "harder": Brief("The same constructions are harder"),
    },
    terms={
        "blimp": "67 paradigms, each with 1,000 generated pairs of a grammatical and an ungrammatical sentence, in 12 "
        "phenomena.",
        _PEOPLE: "How often a single one of BLiMP's annotators chose the grammatical sentence.",
    },
)

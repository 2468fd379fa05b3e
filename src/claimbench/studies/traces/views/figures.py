"""The figures of Celikkanat et al. (2020), from a record."""

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean
from typing import Any

from claimbench.measures import Case
from claimbench.reporting import lookups
from claimbench.reporting.chart_layout import Kind, Rows, in_rows, is_detailed, lay_out
from claimbench.reporting.charts import Chart, Panel, Series
from claimbench.results.record import Record
from claimbench.studies.traces.data.pairs import SENTENCE_COLUMNS
from claimbench.studies.traces.transfers import BETWEEN_DATASETS, BETWEEN_ROLES
from claimbench.studies.traces.views.paper_tables import DISTANCES, erasure_words
from claimbench.support.sequences import grouped


def _by_role(series: Callable[[list[Case]], list[Series]], y: str, chance: bool = False) -> Rows:
    def rows(cases: list[Case]) -> list[list[Panel]]:
        groups = grouped(cases, lambda case: f"{case.key.model}\n{case.key.role or ''}")
        return in_rows([Panel(title, series(group), "layer", y, chance) for title, group in groups.items()])

    return rows


def _layers(cases: list[Case]) -> list[float]:
    return [case.key.layer or 0 for case in cases]


def _distance_series(cases: list[Case]) -> list[Series]:
    series = []
    for name in DISTANCES:
        own = [case for case in cases if None not in case.details["distances"].get(name, [None])]
        if own:
            before, after = zip(*(case.details["distances"][name] for case in own), strict=True)
            series.append(Series(f"{name} before", _layers(own), before, "dashed", colour=f"{name} after"))
            series.append(Series(f"{name} after", _layers(own), after))
    return series


def _transfer_series(cases: list[Case]) -> list[Series]:
    def line(label: str, own: list[Case], when: str, meaning: str) -> Series:
        accuracy = [case.values[when].value for case in own]
        spread = [case.details.get("spread", {}).get(when, 0.0) for case in own]
        bars = [(mean - each, mean + each) for mean, each in zip(accuracy, spread, strict=True)]
        line = Series(label, _layers(own), accuracy, meaning=meaning, y_intervals=bars)
        return replace(line, style="dashed") if when == "before" else line

    series: list[Series] = []
    for (claim, source), own in grouped(cases, lambda case: (case.key.claim, case.key.variant)).items():
        # The templates are the one source of each built-in set, so they share a colour.
        meaning = "templates" if str(source).startswith("templ-") else str(source)
        origin = f"role {source}" if claim in BETWEEN_ROLES else source
        both = line("no eraser", own, "before", ""), line(f"eraser from {origin}", own, "after", meaning)
        series += [each for each in both if each not in series]
    return series


def _accuracy_rows(cases: list[Case]) -> list[list[Panel]]:
    def line(claim: str, role: str | None, own: list[Case]) -> Series:
        accuracy, name = [case.values["accuracy"].value for case in own], role or "word"
        if claim == "separable":
            return Series(f"{name}, before", _layers(own), accuracy, meaning=name)
        return Series(f"{name}, after", _layers(own), accuracy, "dashed", meaning=name)

    panels = []
    for model, of_model in grouped(cases, lambda case: case.key.model).items():
        lines = grouped(of_model, lambda case: (case.key.claim, case.key.role))
        panels.append(
            Panel(model, [line(*place, own) for place, own in lines.items()], "layer", "accuracy", chance=True)
        )
    return in_rows(panels)


def _mds_rows(record: Record) -> Rows:
    def coordinates(pairs: list[Any], side: int) -> tuple[list[float], list[float]]:
        return [pair[side][0] for pair in pairs], [pair[side][1] for pair in pairs]

    def rows(cases: list[Case]) -> list[list[Panel]]:
        alternation = record.datasets_of(cases[0])[cases[0].key.dataset].alternation
        sides = SENTENCE_COLUMNS.get(alternation or "", ("sentence a", "sentence b"))
        panels: dict[str, list[Panel]] = {"before": [], "after": []}
        for case in cases:
            mds = case.details["mds"]
            # One scale before and after, or a shrinking cloud would be blown up again.
            extent = max((abs(c) for when in panels for pair in mds[when] for point in pair for c in point), default=1)
            for when in panels:
                series = [
                    Series(side, *coordinates(mds[when], i), "points", meaning=f"side {i}")
                    for i, side in enumerate(sides)
                ]
                title = f"{case.key.model}\n{case.key.role}, layer {case.key.layer}, {when}"
                panels[when].append(Panel(title, series, extent=extent))
        return [row for both in zip(*map(in_rows, panels.values()), strict=True) for row in both]

    return rows


def _curve_rows(cases: list[Case]) -> list[list[Panel]]:
    def panel(name: str) -> Panel:
        lines = []
        for role, own in grouped(cases, lambda case: case.key.role).items():
            # Curves that stop at chance differ in length, and a mean must be over the same ones at every rank.
            means = [fmean(at_rank) for at_rank in zip(*(case.details["curve"][name] for case in own), strict=False)]
            lines.append(Series(role or "word", own[0].details["curve"]["rank"][: len(means)], means))
        return Panel(cases[0].key.model, lines, "rank removed", name, chance=name == "accuracy")

    return [[panel("accuracy"), panel("distortion")]]


def _eraser_size_rows(cases: list[Case]) -> list[list[Panel]]:
    def line(role: str | None, own: list[Case]) -> Series:
        curves = [case.details["by_size"] for case in own]
        accuracy = [fmean(at_size) for at_size in zip(*(curve["accuracy"] for curve in curves), strict=True)]
        return Series(role or "word", curves[0]["lemmas"], accuracy)

    panels = []
    for dataset, own in grouped(cases, lambda case: case.key.dataset).items():
        lines = [line(*each) for each in grouped(own, lambda case: case.key.role).items()]
        panels.append(Panel(f"{own[0].key.model}\n{dataset}", lines, "the eraser's lemmas", "accuracy", chance=True))
    return in_rows(panels)


def figures(record: Record) -> list[Chart]:
    """List the figures for which the record holds data."""
    eraser, mapped = erasure_words(record).eraser, lookups.cases_with(record, "mds", "erased")
    is_metric = all(case.details["mds"].get("metric") for case in mapped)
    mds = Kind(
        "mds",
        f"{'Metric MDS' if is_metric else 'Principal components'} before and after {eraser}",
        "Each point is a word in one sentence. A panel and the one below it share a scale. "
        "Compare the paper's figures 1, 2, 6 and 7.",
        _mds_rows(record),
    )
    distances = Kind(
        "distances",
        f"Distances before and after {eraser}",
        "Mean Euclidean distances by layer. Dashed: before; solid: after. Compare the paper's figures 3 and 8.",
        _by_role(_distance_series, "distance"),
        is_extra=True,
    )
    transfer = Kind(
        "transfer",
        f"Accuracy after {eraser} fitted on another data set or role",
        "Bars are one standard deviation over the splits; the grey line is chance. "
        "Compare the paper's figures 4 and 5.",
        _by_role(_transfer_series, "accuracy", chance=True),
        is_extra=True,
    )
    curves = Kind(
        "curves",
        f"Accuracy and distortion against rank removed ({eraser})",
        "Means over the data sets and layers.",
        _curve_rows,
    )
    eraser_size = Kind(
        "eraser-size",
        f"A fresh probe's accuracy after {eraser} fitted on more and more lemmas",
        "Means over the layers. The probe's own training data stays the same; the grey line is chance.",
        _eraser_size_rows,
    )
    accuracy = Kind(
        "accuracy",
        f"Accuracy by layer, before and after {eraser}",
        "A panel for each model. Solid: before; dashed: after. The grey line is chance.",
        _accuracy_rows,
    )
    probed = [case for case in lookups.cases_of(record, "separable", "erased") if "accuracy" in case.values]
    by_dataset = grouped(probed, lambda case: case.key.dataset)
    templates_first = sorted(by_dataset, key=lambda dataset: not dataset.startswith("templ-"))
    charts: list[Chart] = []
    for rank, dataset in enumerate(templates_first[: None if is_detailed(record) else 2]):
        kind = accuracy._replace(is_extra=rank >= 2 or not is_detailed(record))
        charts += lay_out(record, kind, by_dataset[dataset], [dataset], side_by_side=True)
    if not is_detailed(record):
        return charts
    transfers = lookups.cases_of(record, *BETWEEN_DATASETS, *BETWEEN_ROLES)
    for_each_dataset = [
        (mds, mapped),
        (distances, lookups.cases_with(record, "distances", "closer", "preserved")),
        (transfer, [case for case in transfers if {"before", "after"} <= case.values.keys()]),
    ]
    for kind, cases in for_each_dataset:
        for dataset, own in grouped(cases, lambda case: case.key.dataset).items():
            charts += lay_out(record, kind, own, [dataset])
    charts += lay_out(record, curves, lookups.cases_with(record, "curve", "erased"))
    return [*charts, *lay_out(record, eraser_size, lookups.cases_with(record, "by_size", "erased-fresh"))]

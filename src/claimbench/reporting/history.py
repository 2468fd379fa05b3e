"""A history as a table and as charts, and its files."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from claimbench.measures import JUDGED, Verdict
from claimbench.reporting import tables
from claimbench.reporting.chart_layout import in_rows
from claimbench.reporting.charts import Chart, Panel, Series
from claimbench.reporting.report import FIGURE_SUFFIXES
from claimbench.reporting.tables import slug
from claimbench.results.trends import History, Point, Trend
from claimbench.support.manifest import Manifest, OutputFiles
from claimbench.support.sequences import grouped

_LONGEST_TICK = 20  # characters


def table(history: History) -> tables.Table:
    with_model = history.across == "run"  # a checkpoint is its model
    steps = ["run", "model"] if with_model else ["checkpoint"]
    columns = ["claim", "value", *steps, "mean", "lowest", "highest", "cases"]
    rows: list[list[tables.Cell]] = []
    for trend in history.trends:
        for point in trend.points:
            spread = [summary(point.values) if point.values else None for summary in (fmean, min, max)]
            step = [point.step, point.model] if with_model else [point.step]
            rows.append([trend.claim, trend.value, *step, *spread, _cases(trend, point), _verdicts(point)])
    return tables.Table(
        f"Claims by {history.across}", [*columns, "verdicts"], rows, [*_caveats(history), *history.notes]
    )


def write_history(history: History, folder: Path) -> list[Path]:
    from claimbench.reporting.drawing import draw

    texts = {"history.md": tables.markdown(table(history)), "history.csv": tables.csv(table(history))}
    trends = grouped((trend for trend in history.trends if trend.value), lambda trend: trend.claim)
    charts = [_overview(history), *(_by_layer(history, claim, own) for claim, own in trends.items())] if trends else []
    plots = [f"{chart.name}.{form}" for chart in charts for form in FIGURE_SUFFIXES]
    files = OutputFiles(Manifest(folder / "history.manifest"), [*texts, *plots])
    for name, text in texts.items():
        files.write(name, text)
    for chart in charts:
        draw(chart, folder / chart.name)
    for name in plots:
        files.made(name)
    files.close()
    return [folder / name for name in (*texts, *plots)]


def _overview(history: History) -> Chart:
    """Give a panel for each claim, and in it a line for each model."""
    panels = []
    for (claim, value), trends in grouped(history.trends, lambda trend: (trend.claim, trend.value)).items():
        lines: list[Series] = []
        for trend in trends:
            models = {point.model for point in trend.points}
            label = min(models) if len(models) == 1 else f"the model of each {history.across}"
            lines += _lines(history, label, {point: point.values for point in trend.points}, with_range=True)
        panels += [_panel(history, claim, lines, trends)] if value else []
    title = "Mean and range over the same cases. A line breaks where no case can be compared."
    return Chart("history", "", title, "", in_rows(panels))


def _by_layer(history: History, claim: str, trends: Sequence[Trend]) -> Chart:
    """Give a panel for each data set, and in it a line for each layer."""
    panels, keys = [], [(trend, {key for point in trend.points for key in point.keys}) for trend in trends]
    layers = sorted({key.layer for _, own in keys for key in own}, key=lambda layer: layer or 0)
    labels = {layer: "all cases" if layer is None else f"layer {layer}" for layer in layers}
    for trend, dataset in ((trend, dataset) for trend, own in keys for dataset in sorted({key.dataset for key in own})):
        lines: list[Series] = []
        for layer, label in labels.items():
            lines += _lines(history, label, {point: _at(point, dataset, layer) for point in trend.points})
        panels.append(_panel(history, ", ".join(filter(None, [trend.model, dataset])), lines, [trend]))
    title, palette = f"{claim}: the mean over each layer's cases", list(labels.values())
    return Chart(f"history-{slug(claim)}", "", title, "", in_rows(panels), palette=palette, is_ordered=True)


def _at(point: Point, dataset: str, layer: int | None) -> list[float]:
    cases = zip(point.keys, point.values, strict=True)
    return [value for key, value in cases if (key.dataset, key.layer) == (dataset, layer)]


def _lines(
    history: History, label: str, values: Mapping[Point, Sequence[float]], with_range: bool = False
) -> Iterator[Series]:
    """Give a line through the points' means for each stretch of points that can be compared."""
    places = dict(zip(history.steps, history.numbers or itertools.count(), strict=False))
    for points in grouped(filter(values.get, values), lambda point: point.stretch).values():
        ranges = [(min(values[point]), max(values[point])) for point in points if with_range]
        means = [fmean(values[point]) for point in points]
        yield Series(label, [places[point.step] for point in points], means, y_intervals=ranges)


def _panel(history: History, title: str, lines: list[Series], trends: Sequence[Trend]) -> Panel:
    thresholds = sorted({("a threshold", bound) for trend in trends for bound in trend.thresholds})
    panel = Panel(title, lines, "step", trends[0].value, thresholds=thresholds, from_zero=False)
    names = [step if len(step) <= _LONGEST_TICK else f"...{step[3 - _LONGEST_TICK :]}" for step in history.steps]
    return panel if history.numbers else replace(panel, x="", ticks=names)


def _cases(trend: Trend, point: Point) -> str:
    count = f"{len(point.values)} of {point.measured}" if len(point.values) < point.measured else str(point.measured)
    return f"{count} (set {point.stretch + 1})" if point.values and trend.points[-1].stretch else count


def _verdicts(point: Point) -> str:
    order = [*JUDGED, *(verdict for verdict in Verdict if verdict not in JUDGED)]
    return ", ".join(f"{verdict} {point.verdicts[verdict]}" for verdict in order if point.verdicts[verdict])


def _caveats(history: History) -> list[str]:
    points = [point for trend in history.trends for point in trend.points]
    caveats = []
    if any(len(point.values) < point.measured for point in points):
        caveats.append(
            f"Where cases reads N of M, the figures cover only the N cases that each {history.across} measured "
            "on the same data under the same protocol. The verdicts count all cases."
        )
    if any(point.stretch for point in points):
        caveats.append("Different sets cover different cases, items, data or protocols: do not compare their figures.")
    return caveats

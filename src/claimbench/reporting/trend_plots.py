"""A history's plots: every claim at a glance, and each by data set and layer."""

import math
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from claimbench.reporting import tables
from claimbench.results.trends import History, Point, Trend

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

PANELS_IN_A_ROW, TICKS, LABEL = 3, 12, 24
TITLE = "Mean and range over the same cases.\nA line breaks where no case can be compared. Dashed: a threshold."


def plot_overview(history: History, stem: Path) -> list[Path]:
    from matplotlib.figure import Figure

    from claimbench.reporting import plotting

    panels: dict[tuple[str, str], list[Trend]] = defaultdict(list)
    for trend in history.trends:
        if trend.value:
            panels[trend.claim, trend.value].append(trend)
    models = list(dict.fromkeys(trend.model for trend in history.trends if trend.model))
    columns = min(len(panels), PANELS_IN_A_ROW) or 1
    rows = math.ceil(len(panels) / columns) or 1
    with plotting.styled():
        figure = Figure(figsize=(max(6, 3.8 * columns), 2.8 * rows + 0.6 + 0.1 * len(models)), layout="constrained")
        figure.suptitle(TITLE, fontsize=9)
        entries = {}
        for index, ((claim, value), trends) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(rows, columns, index, title=tables.one_line(claim), ylabel=tables.one_line(value))
            for trend in trends:
                # Where other claims have several models, a claim with one takes that model's look, or a new one.
                names = {point.model for point in trend.points}
                name = min(names) if len(names) == 1 else "the model of each run"
                if models and name not in models:
                    models.append(name)
                entries[name] = _draw(axes, history, trend, plotting.look(models.index(name) if models else 0))
            _frame(axes, history, trends)
        if models and entries:
            plotting.legend(figure, entries, loc="outside lower center", ncols=columns)
        return plotting.save(figure, stem)


def _draw(axes: "Axes", history: History, trend: Trend, look: dict[str, str]) -> "Artist":
    for stretch in range(trend.points[-1].stretch + 1):
        points = [point for point in trend.points if point.stretch == stretch and point.values]
        places = _places(history, points)
        lowest, highest = ([end(point.values) for point in points] for end in (min, max))
        axes.vlines(places, lowest, highest, color=look["color"], alpha=0.35)
        (line,) = axes.plot(places, [fmean(p.values) for p in points], color=look["color"], marker=look["marker"])
    return line


def plot_claim(history: History, claim: str, stem: Path) -> list[Path]:
    """A panel for each data set, and in it a line for each layer."""
    from matplotlib.figure import Figure

    from claimbench.reporting import plotting

    trends = [trend for trend in history.trends if trend.claim == claim and trend.value]
    keys = [(trend, {key for point in trend.points for key in point.keys}) for trend in trends]
    panels = [(trend, dataset) for trend, own in keys for dataset in sorted({key.dataset for key in own})]
    layers = sorted({key.layer for _, own in keys for key in own}, key=lambda layer: layer or 0)
    columns = min(len(panels), PANELS_IN_A_ROW) or 1
    rows = math.ceil(len(panels) / columns) or 1
    with plotting.styled():
        figure = Figure(figsize=(max(6, 3.8 * columns), 2.6 * rows + 0.9), layout="constrained")
        figure.suptitle(f"{tables.one_line(claim)}: the mean over each layer's cases. Dashed: a threshold.", fontsize=9)
        entries: dict[str, Artist] = {}
        for index, (trend, dataset) in enumerate(panels, 1):
            title = tables.one_line(", ".join(filter(None, [trend.model, dataset])))
            axes = figure.add_subplot(rows, columns, index, title=title, ylabel=tables.one_line(trend.value))
            for number, layer in enumerate(layers):
                for stretch in range(trend.points[-1].stretch + 1):
                    points = [each for each in trend.points if each.stretch == stretch and _at(each, dataset, layer)]
                    means = [fmean(_at(point, dataset, layer)) for point in points]
                    (line,) = axes.plot(_places(history, points), means, **plotting.shade(number, len(layers)))
                    entries |= {} if layer is None else {f"layer {layer}": line}
            _frame(axes, history, [trend])
        if entries:
            plotting.legend(figure, entries, loc="outside lower center", ncols=min(len(entries), 6))
        return plotting.save(figure, stem)


def _at(point: Point, dataset: str, layer: int | None) -> list[float]:
    cases = zip(point.keys, point.values, strict=True)
    return [value for key, value in cases if (key.dataset, key.layer) == (dataset, layer)]


def _places(history: History, points: list[Point]) -> list[int]:
    places = history.numbers or range(len(history.steps))
    return [places[history.steps.index(point.step)] for point in points]


def _frame(axes: "Axes", history: History, trends: list[Trend]) -> None:
    for threshold in {threshold for trend in trends for threshold in trend.thresholds}:
        axes.axhline(threshold, color="#777777", linewidth=0.8, linestyle="--", zorder=0)
    if history.numbers:
        axes.set_xlabel("step")
        axes.locator_params("x", integer=True, nbins=5)
        return
    steps = history.steps
    places = range(0, len(steps), math.ceil(len(steps) / TICKS))
    labels = [steps[i] if len(steps[i]) <= LABEL else f"...{steps[i][3 - LABEL :]}" for i in places]
    axes.set_xticks(places, [tables.one_line(label) for label in labels], rotation=30, ha="right")
    axes.set_xlim(-0.5, len(steps) - 0.5)

"""Draws a chart. The layout is fixed in inches, since matplotlib's layout engines triple the time."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from claimbench.reporting import plotting
from claimbench.reporting.charts import Chart, Panel, Series
from claimbench.reporting.tables import one_line

_WIDTH = 7.5
_LINE = 0.16  # of text
_CHARACTER = 0.068
_LAYER_TICKS = 6
_STYLES: dict[str, dict[str, Any]] = {
    "solid": {"linewidth": 1.3},
    "dashed": {"linewidth": 1.0, "linestyle": "--"},
    "thin": {"linewidth": 0.6, "markersize": 3, "alpha": 0.7},
    "dots": {"linestyle": "none", "markersize": 4},
    "points": {"linestyle": "none", "markersize": 3.2, "markeredgewidth": 0.6, "alpha": 0.7},
}


def _wrap(text: str, inches: float) -> list[str]:
    lines = [one_line(line) for line in text.split("\n")]
    return [part for line in lines for part in textwrap.wrap(line, int(inches / _CHARACTER), break_on_hyphens=False)]


def _looks(chart: Chart) -> dict[str, dict[str, Any]]:
    every = [series for row in chart.rows for panel in row for series in panel.series]
    meanings, looks = chart.meanings, {}
    palette = list(dict.fromkeys([*chart.palette, *meanings.values()]))
    for series in every:
        look = plotting.look(palette.index(meanings[series.label]))
        hollow = series.colour or series.style == "dashed"
        looks[series.label] = look | ({"markerfacecolor": "none"} if hollow else {})
    return looks


def _plot(axes: Axes, series: Series, look: dict[str, Any]) -> Artist:
    if series.error:
        low = [y - error for y, error in zip(series.y, series.error, strict=True)]
        high = [y + error for y, error in zip(series.y, series.error, strict=True)]
        axes.vlines(series.x, low, high, color=look["color"], linewidth=0.9)
    if series.y_intervals:
        axes.vlines(series.x, *zip(*series.y_intervals, strict=True), color=look["color"], linewidth=0.9)
    if series.x_intervals:
        axes.hlines(series.y, *zip(*series.x_intervals, strict=True), color=look["color"], linewidth=0.9)
    return axes.plot(series.x, series.y, **look, **_STYLES[series.style])[0]


def _heat_map(axes: Axes, grid: Sequence[Sequence[float]]) -> None:
    reach = max(abs(value) for row in grid for value in row) or 1
    edges = (-0.5, len(grid[0]) - 0.5, 0.5, len(grid) + 0.5)
    image = axes.imshow(
        grid, "RdBu", aspect="auto", origin="lower", vmin=-reach, vmax=reach, extent=edges, interpolation="none"
    )
    axes.figure.colorbar(image, axes.inset_axes((1.04, 0, 0.03, 1)))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(12, integer=True))


def _scale(axes: Axes, panel: Panel) -> None:
    if panel.grid:
        _heat_map(axes, panel.grid)
        return
    if panel.extent is not None:
        reach = 1.05 * (panel.extent or 1)
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach), xticks=[], yticks=[], aspect="equal")
        axes.spines[:].set(visible=True, color="#bbbbbb")
        return
    if panel.categories:
        axes.set_yticks(range(len(panel.categories)), map(one_line, panel.categories))
        axes.set(ylim=(len(panel.categories) - 0.5, -0.5), xlim=(min(0.45, axes.get_xlim()[0]), 1.01))
        axes.hlines([at + 0.5 for at in range(len(panel.categories))], *axes.get_xlim(), "#dddddd", linewidth=0.5)
        if panel.chance:
            axes.axvline(0.5, color="#999999", linewidth=0.7, zorder=0)
        return
    axes.yaxis.set_major_locator(MaxNLocator(3 if panel.chance else 4, steps=[1, 2, 2.5, 5, 10]))
    xs = {x for series in panel.series for x in series.x}
    if len(xs) <= _LAYER_TICKS:
        axes.set_xticks(sorted(xs))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    if panel.chance:
        axes.axhline(0.5, color="#999999", linewidth=0.7, zorder=0)
        axes.set_ylim(min(0.42, axes.get_ylim()[0]), 1.03)
    elif panel.share:
        axes.set_ylim(min(-0.05, axes.get_ylim()[0]), max(1.05, axes.get_ylim()[1]))
    elif all(series.style != "points" for series in panel.series):
        axes.set_ylim(bottom=None if axes.dataLim.ymin < 0 else 0)


def draw(chart: Chart, stem: Path) -> None:
    """Write `stem.png` and `stem.svg`. The notes are part of the image, so that no copy is without its caveats."""
    looks = _looks(chart)
    across = max(2, *map(len, chart.rows))
    is_map, thresholds = chart.rows[0][0].extent is not None, chart.rows[0][0].thresholds
    column = _WIDTH if thresholds else _WIDTH / across  # a claim's own figure has one panel
    left, below, tall = (0.1, 0.1, 1.9) if is_map else (0.62, 0.5, 1.45 if across > 2 else 2.1)
    if categories := chart.rows[0][0].categories:
        column, left = _WIDTH, 0.2 + _CHARACTER * max(map(len, categories))
        tall = len(categories) * min(0.6, max(0.25, 0.07 * len(chart.rows[0][0].series)))
    if chart.rows[0][0].grid:
        column, left, tall = 0.8 * _WIDTH, 0.2 * _WIDTH, 3.0
    title = _wrap(chart.title, _WIDTH * 0.8)
    notes = [line for note in chart.notes for line in _wrap(note, _WIDTH)]
    labels = [*looks, *thresholds]
    legend_columns = max(1, min(4, int(_WIDTH / (0.7 + _CHARACTER * max(map(len, labels), default=0)))))
    above = 0.1 + _LINE * max(len(_wrap(panel.title, column - 0.2)) for row in chart.rows for panel in row)
    head = 0.2 + _LINE * len(title)
    foot = 0.2 + _LINE * len(notes) + 0.2 * -(-len(labels) // legend_columns)
    height = head + len(chart.rows) * (above + tall + below) + foot
    with plotting.styled():
        figure = Figure(figsize=(_WIDTH, height))
        entries = {}
        for r, row in enumerate(chart.rows):
            bottom = height - head - (r + 1) * (above + tall + below) + below
            for c, panel in enumerate(row):
                box = (c * column + left) / _WIDTH, bottom / height, (column - left - 0.1) / _WIDTH, tall / height
                axes = figure.add_axes(box)
                for series in panel.series:
                    entries[series.label] = _plot(axes, series, looks[series.label])
                for label, bound in panel.thresholds.items():
                    entries[label] = axes.axhline(bound, color="#555555", **_STYLES["dashed"])
                _scale(axes, panel)
                # Positions given by hand spare matplotlib from measuring every tick label. Text is most of the time.
                axes.xaxis.set_label_coords(0.5, -0.25 / tall)
                axes.yaxis.set_label_coords(-0.42 / (column - left - 0.1), 0.5)
                axes.set_xlabel(panel.x if r + 1 == len(chart.rows) or c >= len(chart.rows[r + 1]) else "")
                axes.set_ylabel("" if c and row[c - 1].y == panel.y else panel.y)
                axes.set_title("\n".join(_wrap(panel.title, column - 0.2)), y=1, size=8)
        figure.text(0.5, 1 - 0.1 / height, "\n".join(title), ha="center", va="top", weight="bold")
        figure.text(0.1 / _WIDTH, 0.08 / height, "\n".join(notes), va="bottom", size=8)
        anchor = (0.5, foot / height)
        if entries:
            plotting.legend(
                figure, entries, loc="upper center", bbox_to_anchor=anchor, ncols=legend_columns, fontsize=8
            )
        plotting.save(figure, stem)

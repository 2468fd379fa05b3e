"""Draw a chart, with matplotlib. It uses no pyplot, and so no window and no global state.

The layout is fixed in inches, since matplotlib's layout engines triple the time.
"""

import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from claimbench.files import replacing
from claimbench.reporting.charts import Chart, Panel, Series
from claimbench.reporting.tables import one_line

# Okabe and Ito's colours, then Paul Tol's. A series gets a marker too, so that colour never carries meaning alone.
COLOURS = """
    #0072B2 #D55E00 #009E73 #CC79A7 #E69F00 #56B4E9 #000000 #777777
    #882255 #44AA99 #999933 #332288 #EE3377 #117733 #663333 #AA4499 #33BBEE
    #EE7733 #225555 #CC3311 #BBCC33 #6699CC #997700 #EE99AA #004488 #DDAA33
""".split()  # noqa: SIM905
MARKERS = ("o", "^", "s", "D", "v", "P", "X", "*", "<", ">", "h")
_STYLE = {
    "text.parse_math": False,  # a model may be called $x$
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 4,
    "figure.dpi": 130,
    "svg.fonttype": "none",
    "svg.hashsalt": "claimbench",  # the same ids on every run
}
_WIDTH = 7.5
_LINE = 0.16  # of text
_CHARACTER = 0.068
_LAYER_TICKS, _NAMED_TICKS = 6, 8
_LEAST_SPAN = 0.1  # of the values' size, so that a change in the fourth digit does not fill the panel
_STYLES: dict[str, dict[str, Any]] = {
    "solid": {"linewidth": 1.3},
    "dashed": {"linewidth": 1.0, "linestyle": "--"},
    "thin": {"linewidth": 0.6, "markersize": 3, "alpha": 0.7},
    "dots": {"linestyle": "none", "markersize": 4},
    "points": {"linestyle": "none", "markersize": 3.2, "markeredgewidth": 0.6, "alpha": 0.7},
}


@contextmanager
def _styled() -> Iterator[None]:
    """Make and save figures in here: the user's matplotlibrc is set aside and no label is mathtext."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the SVG keeps such a name as text
        yield


def _save_png(figure: Figure, path: Path) -> None:
    """Save with a palette, which takes a third of the bytes: the page embeds every figure."""
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image = Image.frombytes("RGBA", size, pixels).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
    image.putpalette([255 if level > 252 else level for level in image.getpalette() or ()])  # averaging dulls white
    image.save(path, "png", dpi=(figure.dpi, figure.dpi))


def save(figure: Figure, stem: Path) -> None:
    """Write `stem.png` and `stem.svg`, each whole or not at all, with the same bytes on every run."""
    with replacing(stem.with_name(f"{stem.name}.png")) as scratch:
        _save_png(figure, scratch)
    with replacing(stem.with_name(f"{stem.name}.svg")) as scratch:
        figure.savefig(scratch, format="svg", metadata={"Date": None})


def _wrap(text: str, inches: float) -> list[str]:
    lines = [one_line(line) for line in text.split("\n")]
    return [part for line in lines for part in textwrap.wrap(line, int(inches / _CHARACTER), break_on_hyphens=False)]


def _looks(chart: Chart) -> dict[str, dict[str, Any]]:
    every = [series for row in chart.rows for panel in row for series in panel.series]
    meanings, looks = chart.meanings, {}
    palette = list(dict.fromkeys([*chart.palette, *meanings.values()]))
    for series in every:
        index = palette.index(meanings[series.label])
        look: dict[str, Any] = {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}
        if chart.is_ordered:
            look["color"] = matplotlib.colormaps["Blues"](0.35 + 0.65 * (index + 1) / len(palette))
        hollow = series.colour or series.style == "dashed"
        looks[series.label] = look | ({"markerfacecolor": "none"} if hollow else {})
    return looks


def _plot(axes: Axes, series: Series, look: dict[str, Any]) -> Artist:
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
    if panel.ticks:
        places = range(0, len(panel.ticks), math.ceil(len(panel.ticks) / _NAMED_TICKS))
        axes.set_xticks(places, [one_line(panel.ticks[at]) for at in places], rotation=45, ha="right", size=8)
        axes.set_xlim(-0.5, len(panel.ticks) - 0.5)
    elif len(xs) <= _LAYER_TICKS and max(xs, default=0) < 1000:  # longer numbers may run into each other
        axes.set_xticks(sorted(xs))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    if panel.chance:
        axes.axhline(0.5, color="#999999", linewidth=0.7, zorder=0)
        axes.set_ylim(min(0.42, axes.get_ylim()[0]), 1.03)
    elif panel.share:
        axes.set_ylim(min(-0.05, axes.get_ylim()[0]), max(1.05, axes.get_ylim()[1]))
    elif panel.from_zero and all(series.style != "points" for series in panel.series):
        axes.set_ylim(bottom=None if axes.dataLim.ymin < 0 else 0)
    elif not panel.from_zero:
        low, high = axes.get_ylim()
        margin = max(0, _LEAST_SPAN * max(abs(low), abs(high)) - (high - low)) / 2
        axes.set_ylim(low - margin, high + margin)
        axes.ticklabel_format(axis="y", scilimits=(-2, 4))  # longer numbers would run into the axis's label


def draw(chart: Chart, stem: Path) -> None:
    """Write `stem.png` and `stem.svg`. The notes are part of the image, so that no copy is without its caveats."""
    looks = _looks(chart)
    across = max(2, *map(len, chart.rows))
    panels = [panel for row in chart.rows for panel in row]
    is_map, thresholds = panels[0].extent is not None, dict(each for panel in panels for each in panel.thresholds)
    column = _WIDTH if thresholds and len(panels) == 1 else _WIDTH / across
    left, below, tall = (0.1, 0.1, 1.9) if is_map else (0.62, 0.5, 1.45 if across > 2 else 2.1)
    below += 0.7 * _CHARACTER * max(map(len, panels[0].ticks), default=0)
    if categories := panels[0].categories:
        column, left = _WIDTH, 0.2 + _CHARACTER * max(map(len, categories))
        tall = len(categories) * min(0.6, max(0.25, 0.07 * len(panels[0].series)))
    if panels[0].grid:
        column, left, tall = 0.8 * _WIDTH, 0.2 * _WIDTH, 3.0
    title = _wrap(chart.title, _WIDTH * 0.8)
    notes = [line for note in chart.notes for line in _wrap(note, _WIDTH)]
    labels = [*looks, *thresholds]
    legend_columns = max(1, min(4, int(_WIDTH / (0.7 + _CHARACTER * max(map(len, labels), default=0)))))
    above = 0.1 + _LINE * max(len(_wrap(panel.title, column - 0.2)) for panel in panels)
    head = 0.2 + _LINE * len(title)
    foot = 0.2 + _LINE * len(notes) + 0.2 * -(-len(labels) // legend_columns)
    height = head + len(chart.rows) * (above + tall + below) + foot
    with _styled():
        figure = Figure(figsize=(_WIDTH, height))
        entries = {}
        for r, row in enumerate(chart.rows):
            bottom = height - head - (r + 1) * (above + tall + below) + below
            for c, panel in enumerate(row):
                box = (c * column + left) / _WIDTH, bottom / height, (column - left - 0.1) / _WIDTH, tall / height
                axes = figure.add_axes(box)
                for series in panel.series:
                    entries[series.label] = _plot(axes, series, looks[series.label])
                for label, bound in panel.thresholds:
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
            # The labels are set afterwards, because matplotlib drops those that start with an underscore.
            place = {"loc": "upper center", "bbox_to_anchor": anchor, "ncols": legend_columns}
            legend = figure.legend(list(entries.values()), ["-"] * len(entries), fontsize=8, **place)  # type: ignore[call-overload]
            for text, label in zip(legend.get_texts(), entries, strict=True):
                text.set_text(one_line(label))
        save(figure, stem)

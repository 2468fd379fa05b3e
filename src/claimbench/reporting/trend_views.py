"""A history as a table and a plot."""

import math
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from claimbench.measures import JUDGED, Verdict
from claimbench.owned import Manifest, OwnedFiles
from claimbench.reporting import tables
from claimbench.results.trends import History, Point, Trend

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

PANELS_IN_A_ROW, TICKS, LABEL = 3, 12, 24
_TITLE = "Mean and range over the same cases.\nA line breaks where no case can be compared."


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
    texts = {"history.md": tables.markdown(table(history)), "history.csv": tables.csv(table(history))}
    plots = ["history.png", "history.svg"]
    files = OwnedFiles(Manifest(folder / "history.manifest"), [*texts, *plots], lambda name: _is_earlier(folder / name))
    for name, text in texts.items():
        files.write(name, text)
    for path in _plot(history, folder / "history"):
        files.made(path.name)
    files.close()
    return [folder / name for name in (*texts, *plots)]


def _is_earlier(path: Path) -> bool:
    """Release 0.1.0 kept no manifest, so its files are known by their content, and the picture by its twin."""
    marks = {".md": b"### Claims by ", ".csv": b'"claim","value",', ".svg": _TITLE.partition("\n")[0].encode()}
    twin = path.with_suffix(".svg") if path.suffix == ".png" else path
    if not (path.is_file() and twin.is_file()) or abs(path.stat().st_mtime - twin.stat().st_mtime) > 60:
        return False
    return (
        marks[".svg"] in twin.read_bytes()
        if twin.suffix == ".svg"
        else twin.read_bytes().startswith(marks[twin.suffix])
    )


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
        caveats.append("Different sets cover different cases, data or protocols: do not compare their figures.")
    return caveats


def _plot(history: History, stem: Path) -> list[Path]:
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
        figure.suptitle(_TITLE, fontsize=9)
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
            _label_steps(axes, history.steps)
        if models and entries:
            plotting.legend(figure, entries, loc="outside lower center", ncols=columns)
        return plotting.save(figure, stem)


def _draw(axes: "Axes", history: History, trend: Trend, look: dict[str, str]) -> "Artist":
    for stretch in range(trend.points[-1].stretch + 1):
        points = [point for point in trend.points if point.stretch == stretch and point.values]
        places = [history.steps.index(point.step) for point in points]
        lowest, highest = ([end(point.values) for point in points] for end in (min, max))
        axes.vlines(places, lowest, highest, color=look["color"], alpha=0.35)
        (line,) = axes.plot(places, [fmean(p.values) for p in points], color=look["color"], marker=look["marker"])
    return line


def _label_steps(axes: "Axes", steps: tuple[str, ...]) -> None:
    places = range(0, len(steps), math.ceil(len(steps) / TICKS))
    labels = [steps[i] if len(steps[i]) <= LABEL else f"...{steps[i][3 - LABEL :]}" for i in places]
    axes.set_xticks(places, [tables.one_line(label) for label in labels], rotation=30, ha="right")
    axes.set_xlim(-0.5, len(steps) - 0.5)

"""A history as a table, and its files."""

from pathlib import Path
from statistics import fmean

from claimbench.measures import JUDGED, Verdict
from claimbench.owned import Manifest, OwnedFiles
from claimbench.reporting import tables
from claimbench.reporting.folder import slug
from claimbench.reporting.trend_plots import TITLE, plot_claim, plot_overview
from claimbench.results.trends import History, Point, Trend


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
    claims = dict.fromkeys(trend.claim for trend in history.trends if trend.value)
    stems = {f"history-{slug(claim)}": claim for claim in claims}
    plots = [f"{stem}.{form}" for stem in ("history", *stems) for form in ("png", "svg")]
    files = OwnedFiles(Manifest(folder / "history.manifest"), [*texts, *plots], lambda name: _is_earlier(folder / name))
    for name, text in texts.items():
        files.write(name, text)
    plot_overview(history, folder / "history")
    for stem, claim in stems.items():
        plot_claim(history, claim, folder / stem)
    for name in plots:
        files.made(name)
    files.close()
    return [folder / name for name in (*texts, *plots)]


def _is_earlier(path: Path) -> bool:
    """Release 0.1.0 kept no manifest, so its files are known by their content, and the picture by its twin."""
    marks = {".md": b"### Claims by ", ".csv": b'"claim","value",', ".svg": TITLE.partition("\n")[0].encode()}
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

"""A history as a table, and its files."""

from pathlib import Path
from statistics import fmean

from claimbench.measures import JUDGED, Verdict
from claimbench.reporting import tables
from claimbench.reporting.folder import slug
from claimbench.reporting.trend_plots import plot_claim, plot_overview
from claimbench.results.trends import History, Point, Trend
from claimbench.support.manifest import Manifest, OutputFiles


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
    files = OutputFiles(Manifest(folder / "history.manifest"), [*texts, *plots])
    for name, text in texts.items():
        files.write(name, text)
    plot_overview(history, folder / "history")
    for stem, claim in stems.items():
        plot_claim(history, claim, folder / stem)
    for name in plots:
        files.made(name)
    files.close()
    return [folder / name for name in (*texts, *plots)]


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

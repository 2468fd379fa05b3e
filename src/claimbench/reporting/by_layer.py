"""The figures of a claim that is a function: its value by layer, and its arrays by layer and head."""

from collections import defaultdict

from claimbench.measures import HEAD, Case
from claimbench.reporting.charts import Chart, Panel, Series
from claimbench.results.record import Record

FILES = ["figures/by-layer-*", "figures/by-head-*"]
_MOST_GRIDS = 6  # in one figure


def charts(record: Record) -> list[Chart]:
    return [*_by_layer(record), *_by_head(record)]


def _label(record: Record, case: Case) -> str:
    has_several = len({each.key.dataset for each in record.by_claim[case.key.claim, case.key.model]}) > 1
    return ", ".join(filter(None, [case.key.model, case.key.dataset if has_several else None, case.key.variant]))


def grids(case: Case) -> dict[str, list[list[float]]]:
    """Give the case's arrays (layers, heads), by name."""
    tables = (table for table in case.details.get("tables", ()) if table["columns"][1:2] == [f"{HEAD} 0"])
    return {table["title"]: [row[1:] for row in table["rows"]] for table in tables}


def _by_head(record: Record) -> list[Chart]:
    rows = defaultdict(list)
    for case in record.cases:
        for name, grid in grids(case).items():
            rows[case.key.claim].append([Panel(f"{_label(record, case)}: {name}", [], "head", "layer", grid=grid)])
    caption = "Each square is one attention head. Layer 1 is the first block, which papers often call layer 0."
    return [
        Chart(
            f"by-head-{claim}{f'-{start // _MOST_GRIDS + 1}' if start else ''}",
            "Claims by layer and head",
            record.run.claim(claim).statement,
            caption,
            own[start : start + _MOST_GRIDS],
        )
        for claim, own in rows.items()
        for start in range(0, len(own), _MOST_GRIDS)
    ]


def _by_layer(record: Record) -> list[Chart]:
    by_claim: defaultdict[str, defaultdict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
    for case in record.cases:
        if case.key.layer is not None and case.values:
            by_claim[case.key.claim][_label(record, case)].append(case)
    caption = "Each point is the mean score at one layer, with its 95% interval. Layer 0 is the embedding output."
    return [
        Chart(f"by-layer-{claim}", "Claims by layer", record.run.claim(claim).statement, caption, [[_panel(lines)]])
        for claim, lines in by_claim.items()
    ]


def _panel(lines: dict[str, list[Case]]) -> Panel:
    series = []
    for label, cases in lines.items():
        cases = sorted(cases, key=lambda case: case.key.layer or 0)
        layers, values = [case.key.layer or 0 for case in cases], [case.first for case in cases]
        intervals = [(each.low, each.high) for each in values]
        series.append(Series(label, layers, [each.value for each in values], y_intervals=intervals))
    firsts = [cases[0] for cases in lines.values()]
    checks = [check for case in firsts for check in case.checks]
    bounds = [each for check in checks for each in (("at least", check.at_least), ("at most", check.at_most))]
    thresholds = [(f"wanted: {words} {bound:g}", bound) for words, bound in dict.fromkeys(bounds) if bound is not None]
    return Panel("", series, "layer", f"mean {next(iter(firsts[0].values))}", thresholds=thresholds)

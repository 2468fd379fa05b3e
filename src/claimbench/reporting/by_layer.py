"""A figure for each claim of the user's that takes a layer."""

from collections import defaultdict

from claimbench.measures import Case
from claimbench.reporting.charts import Chart, Panel, Series
from claimbench.results.record import Record


def charts(record: Record) -> list[Chart]:
    by_claim: defaultdict[str, defaultdict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
    for case in record.cases:
        if case.key.layer is not None and case.values:
            by_claim[case.key.claim][", ".join(filter(None, [case.key.model, case.key.variant]))].append(case)
    caption = "Each point is the mean score at one layer, with its 95% interval. Layer 0 is the embedding output."
    return [
        Chart(
            f"by-layer-{claim}", "Your claims by layer", record.run.claim(claim).statement, caption, [[_panel(lines)]]
        )
        for claim, lines in by_claim.items()
    ]


def _panel(lines: dict[str, list[Case]]) -> Panel:
    series = []
    for label, cases in lines.items():
        cases = sorted(cases, key=lambda case: case.key.layer or 0)
        layers, values = [case.key.layer or 0 for case in cases], [case.first for case in cases]
        intervals = [(each.low, each.high) for each in values]
        series.append(Series(label, layers, [each.value for each in values], y_intervals=intervals))
    checks = next(iter(lines.values()))[0].checks
    bounds = [each for check in checks for each in (("at least", check.at_least), ("at most", check.at_most))]
    thresholds = {f"wanted: {words} {bound:g}": bound for words, bound in bounds if bound is not None}
    return Panel("", series, "layer", "mean score", thresholds=thresholds)

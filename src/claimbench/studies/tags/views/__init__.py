"""The figure of Clausen (2023), from a record. Its tables travel in the cases' details."""

from claimbench.measures import Case
from claimbench.reporting import lookups
from claimbench.reporting.chart_layout import Kind, is_detailed, lay_out
from claimbench.reporting.charts import Chart, Panel, Series
from claimbench.reporting.views import Views
from claimbench.results.record import Record
from claimbench.studies.tags.views import words


def _pca_rows(cases: list[Case]) -> list[list[Panel]]:
    rows = []
    for case in cases:
        pca = case.details["pca"]
        classes = [
            f"{word} ({'tag' if tag else 'no-tag'})" for word, tag in zip(pca["word"], pca["is_tag"], strict=True)
        ]
        clusters = [None if cluster is None else f"cluster {cluster}" for cluster in pca["cluster"]]
        for by, labels in (("word", classes), (f"cluster, k = {pca['k']}", clusters)):
            row = []
            for axis in (1, 2):
                series = []
                for label in sorted(set(filter(None, labels)), key=lambda label: (label.endswith("(no-tag)"), label)):
                    points = [point for point, own in zip(pca["points"], labels, strict=True) if own == label]
                    tag = label.removesuffix("(no-tag)") + "(tag)" if label.endswith("(no-tag)") else ""
                    series.append(Series(label, [p[0] for p in points], [p[axis] for p in points], "points", (), tag))
                row.append(Panel(f"{case.key.model}\nby {by}", series, "component 1", f"component {axis + 1}"))
            rows.append(row)
    return rows


def figures(record: Record) -> list[Chart]:
    kind = Kind(
        "pca",
        "Principal components of the final words",
        "Above: every item, by word and class. Below: the tags, by k-means cluster of the full vectors.",
        _pca_rows,
    )
    cases = lookups.cases_with(record, "pca", "tag-forms") if is_detailed(record) else []
    by_corpus = lookups.grouped(cases, lambda case: (case.key.dataset, case.key.variant))
    return [chart for of, own in by_corpus.items() for chart in lay_out(record, kind, own, list(filter(None, of)))]


VIEWS = Views(
    citation="Clausen, 2023",
    charts=figures,
    files=["figures/pca-*"],
    briefs=words.BRIEFS,
    terms=words.TERMS,
    examples=words.examples,
)

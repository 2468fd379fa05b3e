"""What each figure shows, as plain data: an unchanged chart is recognised without loading matplotlib."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from claimbench.measures import Case
from claimbench.reporting import reading
from claimbench.reporting.paper_tables import DISTANCES
from claimbench.results.record import Record

_ACROSS = 3  # panels in a row
_ROWS = 6  # rows in a figure; more go to a further one


@dataclass(frozen=True)
class Series:
    label: str  # series with one label share their look and their entry in the legend
    x: Sequence[float]
    y: Sequence[float]
    style: Literal["solid", "dashed", "thin", "points"] = "solid"
    error: Sequence[float] = ()
    colour: str = ""  # the label of the series whose colour this one takes


@dataclass(frozen=True)
class Panel:
    title: str
    series: list[Series]
    x: str = ""  # without axis labels, a map: one scale for both axes and no ticks
    y: str = ""
    chance: bool = False
    extent: float | None = None  # of a map, where several share one scale


@dataclass(frozen=True)
class Chart:
    name: str
    kind: str
    title: str
    caption: str
    rows: list[list[Panel]]
    notes: list[str] = field(default_factory=list)


Rows = Callable[[list[Case]], list[list[Panel]]]


class _Kind(NamedTuple):
    name: str
    title: str
    caption: str
    cases: list[Case]
    rows: Rows


def _wrapped(panels: list[Panel]) -> list[list[Panel]]:
    return [panels[start : start + _ACROSS] for start in range(0, len(panels), _ACROSS)]


def _charts(record: Record, kind: _Kind, of: list[str], cases: list[Case]) -> Iterator[Chart]:
    """Each model's rows under the last one's, in as many figures as that takes."""
    parts: list[list[tuple[list[Panel], list[Case]]]] = []
    for own in reading.grouped(cases, lambda case: case.key.model).values():
        rows = [(row, own) for row in kind.rows(own)]
        if parts and len(parts[-1]) + len(rows) <= _ROWS:
            parts[-1] += rows
        else:
            parts += [rows[start : start + _ROWS] for start in range(0, len(rows), _ROWS)]
    name, title = "-".join([kind.name, *of]), f"{', '.join(of)}: {kind.title}" if of else kind.title
    for number, part in enumerate(parts, 1):
        yield Chart(
            name if number == 1 else f"{name}-{number}",
            kind.title,
            title if number == 1 else f"{title} ({number})",
            kind.caption,
            [row for row, _ in part],
            reading.notes(record, [case for _, own in part for case in own]),
        )


def _by_role(series: Callable[[list[Case]], list[Series]], y: str, chance: bool = False) -> Rows:
    def rows(cases: list[Case]) -> list[list[Panel]]:
        groups = reading.grouped(cases, lambda case: f"{case.key.model}\n{case.key.role or ''}")
        return _wrapped([Panel(title, series(group), "layer", y, chance) for title, group in groups.items()])

    return rows


def _layers(cases: list[Case]) -> list[float]:
    return [case.key.layer or 0 for case in cases]


def _distance_series(cases: list[Case]) -> list[Series]:
    series = []
    for name in DISTANCES:
        own = [case for case in cases if None not in case.details["distances"].get(name, [None])]
        if own:
            before, after = zip(*(case.details["distances"][name] for case in own), strict=True)
            series.append(Series(f"{name} before", _layers(own), before, "dashed", colour=f"{name} after"))
            series.append(Series(f"{name} after", _layers(own), after))
    return series


def _transfer_series(cases: list[Case]) -> list[Series]:
    series: list[Series] = []
    for (claim, source), own in reading.grouped(cases, lambda case: (case.key.claim, case.key.variant)).items():
        origin = f"from role {source}" if claim == "transfer-role" else f"from {source}"
        for when, label in (("before", "no eraser"), ("after", f"eraser {origin}")):
            accuracy = [case.values[when].value for case in own]
            spread = [case.details.get("spread", {}).get(when, 0.0) for case in own]
            line = Series(label, _layers(own), accuracy, "dashed" if when == "before" else "solid", spread)
            series += [] if line in series else [line]
    return series


def _mds_rows(record: Record) -> Rows:
    def rows(cases: list[Case]) -> list[list[Panel]]:
        alternation = str(reading.about(record, "datasets", cases[0].key.dataset).get("alternation"))
        known = {"pas": ("active", "passive"), "neg": ("affirmative", "negated")}
        sides = known.get(alternation[:3], ("sentence a", "sentence b"))
        panels: dict[str, list[Panel]] = {"before": [], "after": []}
        for case in cases:
            mds = case.details["mds"]
            # One scale before and after, or a shrinking cloud would be blown up again.
            extent = max((abs(c) for when in panels for pair in mds[when] for point in pair for c in point), default=1)
            for when in panels:
                series = [
                    Series(side, [pair[i][0] for pair in mds[when]], [pair[i][1] for pair in mds[when]], "points")
                    for i, side in enumerate(sides)
                ]
                title = f"{case.key.model}\n{case.key.role}, layer {case.key.layer}, {when}"
                panels[when].append(Panel(title, series, extent=extent))
        return [row for both in zip(*map(_wrapped, panels.values()), strict=True) for row in both]

    return rows


def _curve_rows(cases: list[Case]) -> list[list[Panel]]:
    def panel(name: str) -> Panel:
        lines = [Series(c.key.dataset, c.details["curve"]["rank"], c.details["curve"][name], "thin") for c in cases]
        return Panel(cases[0].key.model, lines, "rank removed", name, chance=name == "accuracy")

    return [[panel("accuracy"), panel("distortion")]]


def _pca_rows(cases: list[Case]) -> list[list[Panel]]:
    rows = []
    for case in cases:
        pca = case.details["pca"]
        words = [f"{word} ({'tag' if tag else 'no-tag'})" for word, tag in zip(pca["word"], pca["is_tag"], strict=True)]
        clusters = [None if cluster is None else f"cluster {cluster}" for cluster in pca["cluster"]]
        for by, labels in (("word", words), (f"cluster, k = {pca['k']}", clusters)):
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


def charts(record: Record) -> list[Chart]:
    """The figures for which the record holds data."""
    eraser = reading.erasure(record)[1]

    def detailed(detail: str, *claims: str) -> list[Case]:
        return [case for case in reading.cases_of(record, *claims) if case.details.get(detail)]

    transfers = reading.cases_of(record, "transfer-dataset", "transfer-role")
    kinds = [
        _Kind(
            "mds",
            f"MDS before and after {eraser}",
            "Each point is a word in one sentence. A panel and the one below it share a scale. "
            "Compare the paper's figures 1, 2, 6 and 7.",
            detailed("mds", "erased"),
            _mds_rows(record),
        ),
        _Kind(
            "distances",
            f"Distances before and after {eraser}",
            "Mean Euclidean distances by layer. Dashed: before; solid: after. Compare the paper's figures 3 and 8.",
            detailed("distances", "closer", "preserved"),
            _by_role(_distance_series, "distance"),
        ),
        _Kind(
            "transfer",
            f"Accuracy after {eraser} fitted on another data set or role",
            "Bars are one standard deviation over the splits; the grey line is chance. "
            "Compare the paper's figures 4 and 5.",
            [case for case in transfers if {"before", "after"} <= case.values.keys()],
            _by_role(_transfer_series, "accuracy", chance=True),
        ),
        _Kind(
            "pca",
            "Principal components of the final words",
            "Above: every item, by word and class. Below: the tags, by k-means cluster of the full vectors.",
            detailed("pca", "tag-forms"),
            _pca_rows,
        ),
    ]
    result: list[Chart] = []
    for kind in kinds:
        # A transfer's variant is a line in a panel; a corpus's own PCA is a figure.
        groups = reading.grouped(kind.cases, lambda c: (c.key.dataset, c.key.variant if "pca" in c.details else None))
        for of, own in groups.items():
            result += _charts(record, kind, list(filter(None, of)), own)
    title, caption = f"Accuracy and distortion against rank removed ({eraser})", "One line for each role and layer."
    curves = _Kind("curves", title, caption, detailed("curve", "erased"), _curve_rows)
    return [*result, *_charts(record, curves, [], curves.cases)]

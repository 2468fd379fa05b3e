"""What each figure shows, as plain data: an unchanged chart is recognised without loading matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Series:
    label: str  # series with one label share their look and their entry in the legend
    x: Sequence[float]
    y: Sequence[float]
    style: Literal["solid", "dashed", "thin", "points", "dots"] = "solid"
    colour: str = ""  # the label of the series whose colour this one takes
    meaning: str = ""  # what its colour stands for in every figure of a report; by default, its label
    x_intervals: Sequence[tuple[float, float]] = ()
    y_intervals: Sequence[tuple[float, float]] = ()


@dataclass(frozen=True)
class Panel:
    title: str
    series: list[Series]
    x: str = ""  # without axis labels, a map: one scale for both axes and no ticks
    y: str = ""
    chance: bool = False
    extent: float | None = None  # of a map, where several share one scale
    categories: Sequence[str] = ()  # the rows of a dot plot: a series' y is an index into them
    share: bool = False  # its scale covers 0 to 1, so that a small value looks small
    thresholds: Sequence[tuple[str, float]] = ()  # lines across it, each with its entry in the legend
    from_zero: bool = True  # its scale starts at 0, unless a value is negative
    ticks: Sequence[str] = ()  # names in place of numbers: a series' x is an index into them
    grid: Sequence[Sequence[float]] = ()  # a heat map in place of series: its rows from 1 upwards, and columns from 0


@dataclass(frozen=True)
class Chart:
    name: str
    kind: str
    title: str
    caption: str
    rows: list[list[Panel]]
    notes: list[str] = field(default_factory=list)
    palette: Sequence[str] = ()  # the meanings of the whole report, in the order of their colours
    is_ordered: bool = False  # its series have an order, as layers do, and go from light to dark
    is_extra: bool = False  # the page can draw its like on request, so it is drawn ahead only with --all-figures

    @property
    def meanings(self) -> dict[str, str]:
        """What each series stands for, by its label."""
        every = [series for row in self.rows for panel in row for series in panel.series]
        own = {series.label: series.meaning or series.label for series in every}
        return {each.label: each.meaning or own.get(each.colour, each.colour) or each.label for each in every}

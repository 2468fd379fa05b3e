"""Lay a study's panels out in figures, model by model, with the notes that its cases call for."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from claimbench.measures import Case
from claimbench.reporting import lookups
from claimbench.reporting.charts import Chart, Panel
from claimbench.results.record import Record
from claimbench.support.sequences import grouped

_ACROSS = 3  # panels in a row
MOST_IN_DETAIL = 4  # models; with more, a report has only the figures that set them side by side
_ROWS = 6  # rows in a figure; more go to a further one
Rows = Callable[[list[Case]], list[list[Panel]]]


class Kind(NamedTuple):
    name: str
    title: str
    caption: str
    rows: Rows  # the panels for one model's cases
    is_extra: bool = False


def in_rows(panels: list[Panel]) -> list[list[Panel]]:
    return [panels[start : start + _ACROSS] for start in range(0, len(panels), _ACROSS)]


def is_detailed(record: Record) -> bool:
    return len({record.rests_on(case).models[0] for case in record.cases if case.values}) <= MOST_IN_DETAIL


def lay_out(
    record: Record, kind: Kind, cases: list[Case], of: Sequence[str] = (), side_by_side: bool = False
) -> Iterator[Chart]:
    """Put each model's rows under the last one's, in as many figures as that takes. `of` goes into name and title.

    With `side_by_side`, `kind.rows` gets all models' cases at once.
    """
    parts: list[list[tuple[list[Panel], list[Case]]]] = []
    for own in grouped(cases, lambda case: side_by_side or case.key.model).values():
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
            lookups.notes(record, [case for _, own in part for case in own]),
            is_extra=kind.is_extra,
        )

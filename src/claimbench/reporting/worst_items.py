"""The items that went wrong, for a terminal and as tables."""

import functools
from collections import Counter
from collections.abc import Sequence

from claimbench.measures import Case, Key, decimals
from claimbench.reporting.tables import TEXT, Cell, Table, csv_line, one_line, without_empty_columns
from claimbench.results.failures import Failure, failures

FILE = "failures.csv"
IN_TERMINAL, IN_TABLE = 3, 20
_WIDTH = 100
_COLUMNS = ("good sentence", "bad sentence", "the model prefers", "by, in nats", TEXT, "before", "score", "flipped")


def line(failure: Failure, indent: str = "") -> str:
    scores = [failure.score] if failure.before in (None, failure.score) else [failure.before or 0.0, failure.score]
    places = max(decimals(each, 2) for each in (failure.score, scores[0] - failure.score))
    is_bare_id = failure.text is not None and isinstance(failure.item, str)  # it would tell a reader nothing
    name = ": ".join(filter(None, [None if is_bare_id else failure.name, failure.text]))
    text = one_line(f"{indent}{' -> '.join(f'{each:z.{places}f}' for each in scores)}  {name}")
    return text if len(text) <= _WIDTH else f"{text[: _WIDTH - 3]}..."


def lines(cases: Sequence[Case], indent: str = "  ") -> list[str]:
    """Give the worst few items of these cases."""
    return [line(each, indent) for each in failures(cases, (), IN_TERMINAL)]


def _cells(each: Failure) -> list[Cell]:
    """Show a pair as its two sentences and the model's choice, and any other item as its text and its score."""
    flipped = "yes" if each.flipped else None
    if not each.sides:
        return [None, None, None, None, each.text, each.before, each.score, flipped]
    return [
        *each.sides,
        "neither" if each.score else "the bad one",
        each.margin and -each.margin,
        None,
        None,
        None,
        flipped,
    ]


def table(found: Sequence[Failure], title: str, notes: Sequence[str] = (), with_cases: bool = True) -> Table:
    """Tabulate for a reader, who wants the sentence first."""
    rows: list[list[Cell]] = [
        [*_cells(each), each.group, None if each.text and isinstance(each.item, str) else each.name]
        + ([*each.key[:2], each.key.where] if with_cases else [None] * 3)
        for each in found
    ]
    return without_empty_columns(Table(title, [*_COLUMNS, "group", "item", "claim", "model", "case"], rows, notes))


def by_group(flipped: Sequence[Failure]) -> Table:
    counts = Counter((*each.key[:3], each.group) for each in flipped if each.group).most_common()
    rows: list[list[Cell]] = [[group, count, *place] for (*place, group), count in counts]
    return Table("The flips by group", ["group", "flips", "claim", "model", "data set"], rows)


def as_csv(found: Sequence[Failure], is_gated: bool) -> str:
    """Write them all. There may be millions, so what repeats is written once."""
    fields = functools.cache(csv_line)
    gated = ["before", "flipped"] if is_gated else []
    lines = [csv_line(*Key._fields, "item", TEXT, "score", *gated, "group", "margin")]
    for key, item, text, score, group, margin, before, flipped, _ in found:
        change = f"{fields(before, 'yes' if flipped else '')}," if is_gated else ""
        lines.append(f"{fields(*key)},{fields(item, text)},{score + 0.0},{change}{fields(group, margin)}")
    return "\n".join(lines) + "\n"


def count(case: Case) -> str | None:
    """Count the wrong items. Where an item may be partly right, their share is not what the mean lacks."""
    if not (case.items and case.wrong):
        return None
    wanted = next(check for check in case.checks if check.name == case.items.value)
    what = "went wrong" if {*case.items.scores} <= {0, 1} else f"had a score that is not {wanted}"
    return f"{len(case.wrong)} of {len(case.items.ids)} items {what}"

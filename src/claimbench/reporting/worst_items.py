"""The items that went wrong, for a terminal and as tables."""

import functools
from collections.abc import Sequence

from claimbench.measures import Case, Key
from claimbench.reporting.tables import TEXT, Cell, Table, csv_line, one_line, without_empty_columns
from claimbench.results.failures import Failure, failures, of_case
from claimbench.results.flips import Flips

FILE = "failures.csv"
IN_TERMINAL, IN_TABLE = 3, 20
_WIDTH = 100


def line(failure: Failure, indent: str = "") -> str:
    score = f"{failure.before:z.2f} -> {failure.score:z.2f}" if failure.flipped else f"{failure.score:z.2f}"
    is_bare_id = failure.text is not None and isinstance(failure.item, str)  # it would tell a reader nothing
    text = one_line(
        f"{indent}{score}  " + ": ".join(filter(None, [None if is_bare_id else failure.name, failure.text]))
    )
    return text if len(text) <= _WIDTH else f"{text[: _WIDTH - 3]}..."


def lines(cases: Sequence[Case], indent: str = "  ", flips: Sequence[Flips] = ()) -> list[str]:
    """Give the worst few items of these cases."""
    return [line(each, indent) for each in failures(cases, flips, IN_TERMINAL)]


def brief_table(found: Sequence[Failure], title: str, notes: Sequence[str] = ()) -> Table:
    """Tabulate for a reader, who wants the sentence first."""
    rows: list[list[Cell]] = [
        [each.text, each.before, each.score, each.group, each.name, *each.key[:2], each.key.where] for each in found
    ]
    columns = [TEXT, "before", "score", "group", "item", "claim", "model", "case"]
    return without_empty_columns(Table(title, columns, rows, notes))


def as_csv(found: Sequence[Failure], is_gated: bool) -> str:
    """Write them all. There may be millions, so what repeats is written once."""
    fields = functools.cache(csv_line)
    gated = ["before", "flipped"] * is_gated
    lines = [csv_line(*Key._fields, "item", TEXT, "score", *gated, "group", "margin")]
    for key, item, text, score, group, margin, before, flipped in found:
        change = f"{fields(before, 'yes' * flipped)}," if is_gated else ""
        lines.append(f"{fields(*key)},{fields(item, text)},{score + 0.0},{change}{fields(group, margin)}")
    return "\n".join(lines) + "\n"


def count(case: Case) -> str | None:
    return f"{len(case.wrong)} of {len(case.items.ids)} items wrong" if case.items and case.wrong else None


def of_one_case(case: Case, flips: Flips | None, most: int) -> Table | None:
    if not (found := of_case(case, flips, most)):
        return None
    rows = [[each.text, each.before, each.score, each.margin, each.group, each.name] for each in found]
    order = "those that flipped come first" if flips and flips.broke else "worst first"
    title = f"{count(case)}, {order}" + f"; {FILE} has them all" * (len(found) < len(case.wrong))
    return without_empty_columns(Table(title, [TEXT, "before", "score", "margin", "group", "item"], rows))

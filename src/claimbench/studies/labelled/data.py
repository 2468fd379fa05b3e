"""Texts with a label each."""

import re
from collections import Counter
from functools import partial
from typing import NamedTuple

from claimbench.analysis.splits import joined
from claimbench.core.dataset import Dataset
from claimbench.corpora import sentence_pairs, spans
from claimbench.corpora.reading import Reading, folded
from claimbench.corpora.table_file import FileTable, Row
from claimbench.errors import InputError
from claimbench.files import item_id
from claimbench.support.sequences import plural

_FEWEST = 5  # rows of a class, so that each of the probe's folds can have one


class Labelled(NamedTuple):
    sentence: str
    span: tuple[int, ...]  # of its word, or empty for the whole text
    label: str
    group: str

    @property
    def text(self) -> str:
        word = f", at {spans.name((self.span[0], self.span[1]), self.sentence)}" if self.span else ""
        return f"{self.sentence} ({self.label}{word})"

    @property
    def id(self) -> str:
        return item_id(self.text)


def _labelled(reading: Reading, row: Row, table: FileTable) -> Labelled:
    row.require("text", "label", *table.columns.keys() & {"word"})
    label = folded(reading.labels.get(folded(row["label"]), row["label"]))
    label = re.sub(r"(?<=\w)\.$", "", label)
    try:
        span = spans.locate(row["word"], row.raw["text"]) if row["word"] else ()
    except InputError as error:
        raise row.error(f"word: {error}") from None
    return Labelled(row.sentence("text"), span, _whole(label), _whole(row["group"].casefold()))


def _whole(cell: str) -> str:
    """Read 1.0 as 1, since a spreadsheet or a data frame may save a class's number either way."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", cell)


def read_labelled(source: str, reading: Reading) -> Dataset:
    """The items are sorted, so that the file's order changes nothing. Rows that share a text are of one group."""
    forms = [("text", "label")]
    table, rows, about = sentence_pairs.read_rows(
        source, reading, forms, ["word", "group"], partial(_labelled, reading)
    )
    groups = joined([each.group or item_id(each.sentence) for each in rows], [each.sentence for each in rows])
    rows = [each._replace(group=group) for each, group in zip(rows, groups, strict=True)]
    lines = {each.id: row.line for each, row in zip(reversed(rows), reversed(table.rows), strict=True)}
    sizes = Counter(each.label for each in set(rows))
    common = sorted((size for size in sizes.values() if size >= _FEWEST), reverse=True)
    if len(common) < 2:
        raise InputError(
            f"{source} needs 2 labels with at least {_FEWEST} different rows each, and has {len(common)} among its "
            f"{len(sizes)} {plural(len(sizes), 'label')}"
        )
    items = sorted(each for each in set(rows) if sizes[each.label] >= _FEWEST)
    dropped = {"duplicate": len(rows) - len(lines), f"its label has under {_FEWEST} rows": len(lines) - len(items)}
    spread = f"{common[0]}" if common[0] == common[-1] else f"{common[-1]} to {common[0]}"
    note = f"It has {len(common)} classes of {spread} rows. Each weighs the same, so chance is {1 / len(common):.2f}."
    if rare := len(sizes) - len(common):
        note += f" {rare} more with under {_FEWEST} rows {'are' if rare > 1 else 'is'} left out."
    return Dataset(items=items, dropped={why: n for why, n in dropped.items() if n}, lines=lines, note=note, **about)

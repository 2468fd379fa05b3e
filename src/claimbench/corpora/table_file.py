"""A user's table, in any of its formats, as rows under our column names."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from claimbench.corpora import table_formats
from claimbench.corpora.reading import HEADER_WITHIN, BadRow, BadRows, NoHeader, Reading, folded
from claimbench.corpora.table_formats import Line
from claimbench.corpora.text_files import MAX_ROWS, MAX_SENTENCE, read_text, tidy
from claimbench.errors import InputError


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    raw: dict[str, str]  # as in the file, which is what character positions may count

    def __getitem__(self, column: str) -> str:
        """The tidied cell; empty if the file has no such column."""
        return tidy(self.raw.get(column, ""))

    def sentence(self, column: str) -> str:
        if len(text := self[column]) > MAX_SENTENCE:
            raise self.error(f"{column} has {len(text):,} characters, over the limit of {MAX_SENTENCE:,}")
        return text

    def require(self, *columns: str) -> None:
        if empty := [column for column in columns if not self[column]]:
            raise self.error(f"nothing under {', '.join(empty)}")

    def error(self, cause: str) -> BadRow:
        return BadRow.at(self.path, self.line, cause)


@dataclass(frozen=True)
class FileTable:
    form: tuple[str, ...]  # the first of the accepted sets of columns that the file has
    columns: dict[str, str]  # our name -> the file's heading
    rows: list[Row]


@dataclass(frozen=True)
class _Layout:
    forms: Sequence[tuple[str, ...]]
    optional: Sequence[str]
    reading: Reading

    def places(self, cells: Sequence[str]) -> dict[str, list[int]]:
        """Find where each of our columns stands in a header. A --column applies to the files that have its heading."""
        headings = [folded(tidy(cell)) for cell in cells]
        ours = dict.fromkeys(itertools.chain(*self.forms, self.optional))
        theirs = {name: folded(self.reading.columns[name]) for name in ours if name in self.reading.columns}
        wanted = {name: name for name in ours if name not in theirs.values()}
        wanted |= {name: heading for name, heading in theirs.items() if heading in headings}
        places = {name: [i for i, cell in enumerate(headings) if cell == wanted.get(name)] for name in ours}
        return {name: found for name, found in places.items() if found}

    def form(self, cells: Sequence[str]) -> tuple[str, ...] | None:
        places = self.places(cells)
        return next((form for form in self.forms if places.keys() >= set(form)), None)

    def header_score(self, cells: Sequence[str]) -> int:
        """The line that names most columns is the header, since a title may hold the word "Text" too."""
        return len(self.places(cells)) if self.form(cells) else 0


def read_table(
    path: Path,
    reading: Reading,
    forms: Sequence[tuple[str, ...]],
    optional: Sequence[str],
    *,
    prose: bool = False,
    bad: BadRows | None = None,
) -> FileTable:
    """Read the rows under the first header that has one of `forms`. With `prose`, cells may hold many lines.

    A caller that checks the rows further passes its `bad`, to report all faults together.
    """
    if bad is None:
        with BadRows(reading) as own:
            return read_table(path, reading, forms, optional, prose=prose, bad=own)
    layout = _Layout(forms, optional, reading)
    lines = _lines(path, layout, prose, bad)
    above = []
    for number, header in itertools.islice(lines, HEADER_WITHIN):
        if form := layout.form(header):
            places = _checked_places(Row(path, number, {}), header, form, layout)
            if not (rows := list(_rows(path, lines, header, places, bad))):
                raise InputError(f"{path}: no rows under the header in line {number}")
            return FileTable(form, {name: folded(header[i]) for name, i in places.items()}, rows)
        above.append([tidy(cell)[:40] for cell in header if tidy(cell)])
    if not any(above):
        raise InputError(f"{path}: the file is empty")
    raise _no_header(path, above, layout)


def read_every_column(path: Path) -> list[dict[str, str]]:
    """Read a CSV or TSV whose columns are not known beforehand, and so whose first line must be the header."""
    headings = table_formats.first_cells(read_text(path, Reading().encoding))
    if not headings:
        raise InputError(f"{path}: the file is empty")
    table = read_table(path, Reading(), [tuple(map(folded, headings))], ())
    return [{heading: row[folded(heading)] for heading in headings} for row in table.rows]


def _no_header(path: Path, lines: list[list[str]], layout: _Layout) -> InputError:
    """Names what is missing from the line that comes closest to being one."""
    tries = [(cells, form, layout.places(cells).keys() & set(form)) for cells in lines for form in layout.forms]
    # Under a line that is as wide, a lone "good" is more likely a row's cell than a heading, and so is any lone "a".
    widest = [cells for at, cells in enumerate(lines) if all(len(above) < len(cells) for above in lines[:at])]
    tries = [
        (cells, form, found)
        for cells, form, found in tries
        if cells is lines[0] or len(found) != 1 or (cells in widest and len(min(found)) > 1)
    ]
    cells, form, found = max(tries, key=lambda each: (len(each[2]), -len(each[1])))
    headings = ", ".join(map(repr, (cells if 2 * len(found) >= len(form) else max(lines[:5], key=len))[:20] or [""]))
    missing, renamed = [name for name in form if name not in found], layout.reading.columns
    if len(found) < len(missing) and not renamed.keys() & set(form):
        return NoHeader(path, layout.forms, headings if any(map(any, lines)) else "")
    names = " and no column ".join(f"{renamed[name]!r} (for {name})" if name in renamed else name for name in missing)
    message = (
        f"{path}: the header has no column {names}, only {headings}. "
        f"Add what is missing, or name your own heading with --column={missing[0]}=THEIRS"
    )
    return NoHeader(path, layout.forms, headings, message, (len(found) + len(renamed.keys() & set(form))) / len(form))


def _lines(path: Path, layout: _Layout, prose: bool, bad: BadRows) -> Iterator[Line]:
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".parquet", ".json", ".gz", ".zip"):
        raise InputError(f"{path}: {suffix} files are not read; save it as .csv, .tsv, .jsonl or .xlsx")
    if suffix in (".xlsx", ".xlsm"):
        return table_formats.workbook(path, layout.header_score)
    text = read_text(path, layout.reading.encoding)
    if suffix in (".jsonl", ".ndjson"):
        return table_formats.json_lines(path, text, lambda key: bool(layout.places([key])), bad)
    return table_formats.delimited(path, text, layout.header_score, prose)


def _checked_places(at: Row, header: list[str], form: tuple[str, ...], layout: _Layout) -> dict[str, int]:
    places = layout.places(header)
    for name, found in places.items():
        if len(found) > 1:
            raise at.error(f"{len(found)} columns are headed {tidy(header[found[0]])!r}; keep one for {name}")
    for ours, theirs in layout.reading.columns.items():
        if ours in layout.optional and ours not in places and form == layout.forms[0]:
            raise at.error(f"--column={ours}={theirs}, but no column is headed {theirs!r}")
    return {name: found[0] for name, found in places.items()}


def _rows(path: Path, lines: Iterable[Line], header: list[str], places: dict[str, int], bad: BadRows) -> Iterator[Row]:
    headings = [tidy(cell) for cell in header]
    count = 0
    for number, cells in lines:
        tidied = [tidy(cell) for cell in cells]
        if not any(tidied) or tidied == headings:  # files that were joined repeat the header
            continue
        row = Row(path, number, {name: cells[i] if i < len(cells) else "" for name, i in places.items()})
        if (count := count + 1) > MAX_ROWS:
            raise row.error(f"over the limit of {MAX_ROWS:,} rows")
        if len(cells) > len(header):
            cause = f"{len(cells)} cells under {len(header)} headings; a cell with a separator needs quotes"
            bad.note(row.error(cause))
        else:
            yield row

"""Read and write CSV, TSV, JSON Lines and xlsx, as lines of text cells in which a spreadsheet finds no formula."""

import csv
import datetime
import io
import itertools
import json
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from claimbench import files
from claimbench.corpora.reading import HEADER_WITHIN, BadRow, BadRows
from claimbench.corpora.text_files import MAX_BYTES, MAX_ROWS, check_size, tidy
from claimbench.errors import InputError

Line = tuple[int, list[str]]
HeaderScore = Callable[[Sequence[str]], int]  # how many of our columns a line names; 0 if it lacks a needed one
# A spreadsheet takes such a cell for a formula, unless an apostrophe comes first.
FORMULA = re.compile(r"'*[=+\-@]")
_SEPARATORS = "\t,;|"
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
SUFFIXES = (".csv", ".tsv", ".jsonl", ".xlsx")


def delimited(path: Path, text: str, header_score: HeaderScore, prose: bool) -> Iterator[Line]:
    """The lines from the header on. The separator is the one that makes a line the header."""
    lines = io.StringIO(text, newline="").readlines()
    splits = [
        (start, separator, _split(line, separator))
        for start, line in enumerate(lines[:HEADER_WITHIN])
        for separator in _SEPARATORS
    ]
    headers = [split for split in splits if header_score(split[2])]
    if not headers:  # the caller names the headings that there are
        yield from ((start + 1, cells) for start, _, cells in splits[:HEADER_WITHIN])
        return
    start, separator, header = max(headers, key=lambda split: header_score(split[2]))
    # Far past the limit, even if each record had five lines, there is no need to parse.
    if sum(bool(line.strip(f"{separator}\r\n")) for line in lines) > 5 * MAX_ROWS:
        raise InputError(f"{path}: over the limit of {MAX_ROWS:,} rows")
    padded = f"{separator} " in lines[start]
    try:
        found = _with_quotes(path, lines, start, separator, padded, None if prose else len(header))
    except InputError:
        if separator != "\t" or max(map(len, lines)) > csv.field_size_limit():
            raise
        # Most programs write TSV with no quoting, so a quote that opens no well-formed cell is text.
        found = [
            (number, [_unquoted(cell) for cell in line.rstrip("\r\n").split("\t")])
            for number, line in enumerate(lines[start:], start + 1)
        ]
        opened = any(cells[-1].startswith('"') and cells[-1].count('"') % 2 for _, cells in found)
        if opened and any(cells[0].endswith('"') and cells[0].count('"') % 2 for _, cells in found):
            raise  # these may be the first and last line of one quoted cell
    for number, cells in found:
        yield number, [cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell for cell in cells]


def first_cells(text: str) -> list[str]:
    """The filled cells of the first line that has any, under the separator that makes the most."""
    line = next((line for line in io.StringIO(text, newline=None) if tidy(line).strip(_SEPARATORS)), "")
    return [tidy(cell) for cell in max((_split(line, each) for each in _SEPARATORS), key=len) if tidy(cell)]


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])


def _with_quotes(
    path: Path, lines: list[str], start: int, separator: str, padded: bool, width: int | None
) -> list[Line]:
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=padded, strict=True)
    found: list[Line] = []
    number = start + 1
    try:
        for cells in reader:
            # A stray quote that a later one happens to close takes in the rows between, separators and all.
            for cell in (cell for cell in cells if re.search(r"[\r\n]", cell.strip())):
                if (separator == "\t" and "\t" in cell) or (width and cell.count(separator) >= width - 1):
                    raise csv.Error(f"the cell runs on to line {start + reader.line_num}")
            if any(cells):
                found.append((number, cells))
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {number}: a stray quote or an overlong cell ({error}). "
            'Put the cell in quotes, on one line, and write each quote inside it as ""'
        ) from None
    return found


def _unquoted(cell: str) -> str:
    return quoted[1].replace('""', '"') if (quoted := _QUOTED.fullmatch(cell)) else cell


def json_lines(path: Path, text: str, is_ours: Callable[[str], bool], bad: BadRows) -> Iterator[Line]:
    """Read JSON lines as a table: all keys as a header, then one line for each object."""
    objects: dict[int, dict[str, object]] = {}
    filled = ((number, line) for number, line in enumerate(io.StringIO(text, newline=None), 1) if line.strip())
    for count, (number, line) in enumerate(filled, 1):
        if count > MAX_ROWS:
            raise BadRow.at(path, number, f"over the limit of {MAX_ROWS:,} rows")
        with bad.noting():
            objects[number] = _json_object(path, number, line, is_ours)
    keys = list(dict.fromkeys(itertools.chain(*objects.values())))
    yield 1, keys
    for number, cells in objects.items():
        yield number, [_text(cells.get(key)) for key in keys]


def _json_object(path: Path, number: int, line: str, is_ours: Callable[[str], bool]) -> dict[str, object]:
    try:
        found = json.loads(line)
        json.dumps(found, ensure_ascii=False).encode()  # JSON can escape half of a character
    except (ValueError, RecursionError) as error:
        raise BadRow.at(path, number, f"not JSON ({getattr(error, 'msg', error)})") from None
    if not isinstance(found, dict):
        raise BadRow.at(path, number, "each line must be one JSON object")
    for key, value in found.items():
        if isinstance(value, list | dict) and is_ours(key):
            raise BadRow.at(path, number, f"{key} holds a list or an object where text belongs")
    return found


def workbook(path: Path, header_score: HeaderScore) -> Iterator[Line]:
    """The lines of the one sheet that has the header."""
    import openpyxl

    check_size(path)
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > 5 * MAX_BYTES:
            raise InputError(f"{path}: unpacks to {unpacked:,} bytes, over the limit of {5 * MAX_BYTES:,}")
        with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):  # they are about styles
            sheets = {}
            for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs record a wrong size
                rows = ([_text(value) for value in row] for row in sheet.iter_rows(values_only=True))
                top = list(itertools.islice(rows, HEADER_WITHIN))
                rest = rows if any(map(header_score, top)) else iter(())
                filled = (line for line in enumerate(itertools.chain(top, rest), 1) if any(line[1]))
                sheets[sheet.title] = list(itertools.islice(filled, HEADER_WITHIN + MAX_ROWS + 1))
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(f"{path}: not a readable xlsx workbook ({error})") from None
    headed = [
        title for title, lines in sheets.items() if any(header_score(cells) for _, cells in lines[:HEADER_WITHIN])
    ]
    if len(headed) > 1:
        raise InputError(f"{path}: the sheets {' and '.join(map(repr, headed))} all hold data; save each as a file")
    lines = sheets[headed[0]] if headed else next(filter(None, sheets.values()), [])
    scores = [header_score(cells) for _, cells in lines[:HEADER_WITHIN]]
    lines = lines[scores.index(max(scores)) :] if headed else lines
    width = max((len(cells) for _, cells in lines), default=0)
    return ((number, cells + [""] * (width - len(cells))) for number, cells in lines)


def _text(value: object) -> str:
    """A cell as it was typed. A spreadsheet stores the span 4:9 as a time and 27:32 as a duration."""
    match value:
        case None:
            return ""
        case float() if value != value:  # how Python writes a missing value into JSON
            return ""
        case float() if value.is_integer():
            return str(int(value))
        case datetime.time(second=0):
            return f"{value.hour}:{value.minute}"
        case datetime.timedelta():
            return "{}:{}".format(*divmod(round(value.total_seconds() / 60), 60))
    return str(value)


def write_table(path: Path, rows: Sequence[dict[str, str]]) -> None:
    """Write the columns that some row fills, in the format that the suffix names."""
    header = [column for column in rows[0] if any(row[column] for row in rows)]
    cells = [[row[column] for column in header] for row in rows]
    try:
        if path.suffix.lower() == ".xlsx":
            _write_workbook(path, [header, *cells])
        elif path.suffix.lower() == ".jsonl":
            objects = (dict(zip(header, row, strict=True)) for row in cells)
            files.write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in objects))
        else:
            files.write_text(path, _delimited([header, *cells], "\t" if path.suffix.lower() == ".tsv" else ","))
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from None


def _delimited(rows: list[list[str]], separator: str) -> str:
    text = io.StringIO()
    text.write("\ufeff")  # without it, Excel garbles umlauts
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerows([f"'{cell}" if FORMULA.match(cell) else cell for cell in row] for row in rows)
    return text.getvalue()


def _write_workbook(path: Path, rows: list[list[str]]) -> None:
    import openpyxl

    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    for number, row in enumerate(rows, 1):
        for column, text in enumerate(row, 1):
            if re.search("[\x00-\x08\x0b-\x1f\ufffe\uffff]", text):
                raise InputError(f"{path}: xlsx cannot hold the control character in {text!r}; write a .csv")
            cell = sheet.cell(number, column, text)
            cell.data_type, cell.number_format = "s", "@"
    with files.replacing(path) as scratch:
        book.save(scratch)

"""Tables that read back unchanged, and in which a spreadsheet finds no formula."""

import csv
import io
import json
import re
from collections.abc import Sequence
from pathlib import Path

from claimbench import files
from claimbench.corpora.table_formats import FORMULA
from claimbench.errors import InputError

SUFFIXES = (".csv", ".tsv", ".jsonl", ".xlsx")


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

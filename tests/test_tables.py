"""Each way of saving a table gives the clean file's result, or a message with file, line and cause."""

import csv
import datetime
import io
import json
import unicodedata

import openpyxl
import pytest

from claimbench.corpora import table_file, table_formats, text_files
from claimbench.corpora.reading import Reading
from claimbench.errors import InputError

HEADER = ["text", "label"]
ROWS = [["Schön hier, oder?", "tag"], ['Er rief "Halt"; mehr nicht.', "no-tag"], ["NA", "tag"], ["null", ""]]


def delimited(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def saved(tmp_path, content, name="t.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def workbook(tmp_path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    return tmp_path / "t.xlsx"


def cells(path, **reading):
    return [
        [row["text"], row["label"]]
        for row in table_file.read_table(path, Reading(**reading), [("text",)], ["label"]).rows
    ]


FORMS = {
    "clean": delimited(),
    "byte-order mark": "\ufeff" + delimited(),
    "crlf": delimited(lineterminator="\r\n"),
    "cr": delimited(lineterminator="\r"),
    "no last line end": delimited().rstrip(),
    "semicolons": delimited(delimiter=";"),
    "sep line": "sep=;\n" + delimited(delimiter=";"),
    "tabs, quoted": delimited(delimiter="\t"),
    "tabs, unquoted": "".join("\t".join(row) + "\n" for row in (HEADER, *ROWS)),
    "all quoted": delimited(quoting=csv.QUOTE_ALL),
    "header case and spaces": delimited([[" TEXT ", "Label "], *ROWS]),
    "blanks around cells": delimited([HEADER, *([f" {cell}\u00a0" for cell in row] for row in ROWS)]),
    "blank after separator": "label, text\n" + "".join(f"{b}, " + delimited([[a]]) for a, b in ROWS),
    "empty rows": delimited([[], HEADER, ["", ""], *ROWS[:2], [], [" "], *ROWS[2:], ["", ""]]),
    "title": 'My "best; data, 2024\n\n' + delimited(),
    "title that is a column's name": "Text, 2024\n" + delimited(),
    "no-break spaces": delimited().replace(" ", "\u00a0"),
    "extra columns": delimited([["", *row, "x", ""] for row in (HEADER, *ROWS)]),
    "repeated header": delimited([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "decomposed accents": unicodedata.normalize("NFD", delimited()),
    "line break in a cell": delimited().replace('"Halt""; mehr', '"Halt"";\r\nmehr'),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_forms(tmp_path, form):
    assert cells(saved(tmp_path, FORMS[form])) == ROWS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_named_encoding(tmp_path, encoding):
    assert cells(saved(tmp_path, delimited().encode(encoding)), encoding=encoding) == ROWS


@pytest.mark.parametrize(
    ("written", "read", "message"),
    [
        ("cp1252", "utf-8", r"t.csv, line 2: not utf-8 .*--encoding=cp1252"),
        ("utf-16", "utf-8", "line 1: not utf-8 .*--encoding=utf-16"),
        ("utf-16-le", "cp1252", "line 1: not cp1252"),
        ("utf-8", "cp1252", "is UTF-8, and --encoding=cp1252 would garble"),
        ("utf-8", "utf-16", "utf-16"),
        ("mac-roman", "latin-1", "line 2: not latin-1"),
    ],
)
def test_wrong_encoding_is_named(tmp_path, written, read, message):
    with pytest.raises(InputError, match=message):
        cells(saved(tmp_path, delimited().encode(written)), encoding=read)


def test_json_lines(tmp_path):
    lines = [json.dumps({"Text": text, "more": [1]} | ({"label": label} if label else {})) for text, label in ROWS]
    assert cells(saved(tmp_path, "\ufeff" + "\r\n\r\n".join(lines), "t.jsonl")) == ROWS


def test_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    assert cells(workbook(tmp_path, notes=[["About"]], data=[["Text"], [], HEADER, *ROWS[:2], [], *ROWS[2:]])) == ROWS


def test_workbook_values_read_as_typed(tmp_path):
    rows = [[datetime.time(4, 9), 1.0], [datetime.timedelta(hours=27, minutes=32), True]]
    assert cells(workbook(tmp_path, data=[HEADER, *rows])) == [["4:9", "1"], ["27:32", "True"]]


def test_two_sheets_of_data_are_ambiguous(tmp_path):
    with pytest.raises(InputError, match="sheets 'one' and 'two'"):
        cells(workbook(tmp_path, one=[HEADER, *ROWS], two=[HEADER, *ROWS]))


@pytest.mark.parametrize("later", ["Gut, ja?", 'Gut, ja?"', '"Gut", ja?'])
def test_stray_quote_in_a_tsv_is_text(tmp_path, later):
    rows = [['"Kalt, ne?', "tag"], ["Eben nicht.", "no-tag"], [later, "tag"]]
    assert cells(saved(tmp_path, "".join("\t".join(row) + "\n" for row in (HEADER, *rows)), "t.tsv")) == rows


def test_one_column_keeps_its_commas(tmp_path):
    assert cells(saved(tmp_path, 'text\nKalt, ne?\n"Gut, ja?"\n')) == [["Kalt, ne?", ""], ["Gut, ja?", ""]]


def test_a_row_that_looks_like_a_header_loses_nothing(tmp_path):
    assert cells(saved(tmp_path, "text\nKalt, ne?\nText, oder?\n")) == [["Kalt, ne?", ""], ["Text, oder?", ""]]


def test_own_headings(tmp_path):
    path = saved(tmp_path, delimited([["Der Satz", "Klasse", "text"], *([*row, "other"] for row in ROWS)]))
    assert cells(path, columns={"text": "der satz", "label": "Klasse"}) == ROWS


def test_own_headings_leave_other_files_readable(tmp_path):
    assert cells(saved(tmp_path, delimited()), columns={"text": "Satz", "a": "first"}) == ROWS


def test_misspelt_heading_is_not_a_missing_column(tmp_path):
    with pytest.raises(InputError, match="no column is headed 'Klase'"):
        cells(saved(tmp_path, "text,Klasse\nx,tag\n"), columns={"label": "Klase"})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "t.csv: the file is empty"),
        ("t.csv", "text,label\n\n", "no rows under the header"),
        ("t.csv", "Satz;Klasse\nx;y\n", "only 'Satz', 'Klasse'.*--column="),
        ("t.csv", "text,Text\nx,y\n", "line 1: 2 columns are headed"),
        ("t.csv", "Title\n\ntext,label\nKalt, ne?,tag\n", "t.csv, line 4: 3 cells under 2 headings"),
        ("t.csv", 'text,label\na,tag\n"b,tag\nc,tag\n', "line 3: a stray quote"),
        ("t.csv", 'text,label\n"b,tag\nc",tag\n', "line 2: a stray quote.*runs on to line 3"),
        ("t.tsv", 'text\tlabel\n"a\nb"\ttag\n"c\ttag\n', "line 4: a stray quote"),
        ("t.csv", 'text\n"Kalt,\nne?"\n', "line 2: .*runs on to line 3"),
        ("t.csv", "text\n" + "x" * 200_000, "line 2: .*overlong"),
        ("t.jsonl", '{"text": "a"}\n{"text": "b\n', "line 2: not JSON"),
        ("t.jsonl", '{"text": "\\ud83d"}\n', "line 1: not JSON"),
        ("t.jsonl", '["a"]\n', "line 1: each line must be one JSON object"),
        ("t.jsonl", '{"text": ["Kalt", "ne"]}\n', "line 1: text holds a list"),
        ("t.xlsx", "text\nx\n", "not a readable xlsx"),
        ("t.xls", "x", "save it as .csv"),
    ],
    ids=lambda value: value[:30],
)
def test_message_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        cells(saved(tmp_path, content, name))


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        cells(tmp_path / "t.csv")
    with pytest.raises(InputError, match="not a file"):
        cells(tmp_path)


def test_size_limit(tmp_path):
    with (tmp_path / "t.csv").open("wb") as stream:
        stream.truncate(text_files.MAX_BYTES + 1)
    with pytest.raises(InputError, match="bytes is over the limit"):
        cells(tmp_path / "t.csv")


@pytest.mark.parametrize("kind", ["csv", "jsonl", "xlsx"])
def test_row_limit(tmp_path, monkeypatch, kind):
    for module in (table_file, table_formats):
        monkeypatch.setattr(module, "MAX_ROWS", 3)

    def file(count):
        if kind == "xlsx":
            return workbook(tmp_path, data=[["text"], *[["x"]] * count])
        return saved(tmp_path, "text\n" + "x\n" * count if kind == "csv" else '{"text": "x"}\n' * count, f"t.{kind}")

    assert len(cells(file(3))) == 3
    with pytest.raises(InputError, match="over the limit of 3 rows"):
        cells(file(4))

import argparse
import csv
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from claimbench.cli import prepare
from claimbench.corpora.reading import Reading
from claimbench.corpora.table_file import read_table
from claimbench.corpora.table_formats import SUFFIXES, write_table
from claimbench.corpora.text_files import tidy
from claimbench.errors import InputError
from claimbench.studies.tags.data.raw_records import read_records
from claimbench.studies.tags.data.tags_file import read_tags
from claimbench.studies.traces.data.pairs_file import read_pairs

PAIRS = """a;b;role;word_a;word_b;lemma;alternation
=1+1 bores the otter.;- The otter is bored by =1+1.;object;otter;;;passive
@Zoë saw Zoë.;+Zoë was seen by Zoë.;subject;1:4;17:20;-zoë;
''=So "we" win.;'Tis won by us, 3:5.;verb;win;won;;
"""
RECORDS = """id\ttext\tlabel\tconfirmation_target
=a\t@ben Müde heute, ne? :)\t1\tTRUE
b\t=2 Äpfel reichen nicht.\t0\t
c\tJa.\t0\t
"""


def run(*arguments):
    parser = argparse.ArgumentParser()
    prepare.add_arguments(parser)
    return prepare.run(parser.parse_args(arguments))


@pytest.fixture(autouse=True)
def sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pairs.csv").write_text(PAIRS, encoding="utf-8")
    Path("records.tsv").write_text(RECORDS, encoding="utf-8")


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("flag", ["", "--pairs="])
def test_pairs_read_back_unchanged(suffix, flag, capsys):
    assert run(f"{flag}pairs.csv", f"--out=out{suffix}") == 0
    assert "Wrote 3 targets in 3 pairs" in capsys.readouterr().out
    written, source = read_pairs(f"out{suffix}", Reading()), read_pairs("pairs.csv", Reading())
    assert (written.items, written.alternation, written.digest) == (source.items, "passive", source.digest)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("flag", ["", "--tags="])
def test_records_read_back_unchanged(suffix, flag, capsys):
    assert run(f"{flag}records.tsv", f"--out=out{suffix}") == 0
    assert "Dropped 1: under 3 tokens\nDropped 0: duplicate\nWrote 2 sentences" in capsys.readouterr().out
    written = read_tags(Path(f"out{suffix}"), Reading())
    assert written.items == read_records(Path("records.tsv"), Reading())[0].items
    assert [(item.text, item.is_tag) for item in written.items] == [
        ("Müde heute, ne?", True),
        ("=2 Äpfel reichen nicht.", False),
    ]


@pytest.mark.parametrize("source", ["pairs.csv", "records.tsv"])
def test_no_cell_is_a_formula(source):
    assert run(source, "--out=out.csv") == run(source, "--out=out.xlsx") == 0
    cells = [cell for row in csv.reader(Path("out.csv").read_text(encoding="utf-8-sig").splitlines()) for cell in row]
    assert any(cell.startswith("'=") for cell in cells)
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@\t\r"))]
    assert {cell.data_type for row in openpyxl.load_workbook("out.xlsx").active for cell in row if cell.value} == {"s"}


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl"])
def test_any_cell_reads_back(suffix):
    @given(st.lists(st.text("aä'\"=-@,; \t|\u2028", min_size=1).map(tidy).filter(bool), min_size=1, max_size=8))
    def check(texts):
        write_table(Path(f"any{suffix}"), [{"text": text, "id": text} for text in texts])
        rows = read_table(Path(f"any{suffix}"), Reading(), [("text",)], ["id"]).rows
        assert [(row["text"], row["id"]) for row in rows] == list(zip(texts, texts, strict=True))

    check()


def test_existing_files_are_kept():
    Path("out.csv").write_text("my corrections")
    Path("link.csv").symlink_to("pairs.csv")
    with pytest.raises(InputError, match="--overwrite"):
        run("pairs.csv", "--out=out.csv")
    with pytest.raises(InputError, match="is the input"):
        run("pairs.csv", "--out=link.csv", "--overwrite")
    assert (Path("out.csv").read_text(), Path("pairs.csv").read_text(encoding="utf-8")) == ("my corrections", PAIRS)
    assert run("pairs.csv", "--out=out.csv", "--overwrite") == 0
    assert len(read_pairs("out.csv", Reading()).items) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pairs.csv", "--out=out.txt"], "must end in one of"),
        (["pairs.csv", "--out=records.tsv/out.csv"], "cannot be written"),
        (["both.csv", "--out=out.csv"], "say which with --pairs=FILE or --tags=FILE"),
        (["--tags=both.csv", "--out=out.csv"], "no record is left"),
        (["--pairs=records.tsv", "--out=out.csv"], "no header with the columns a,b"),
    ],
)
def test_wrong_usage(arguments, message):
    Path("both.csv").write_text("active,passive,text\nx,y,z\n")
    with pytest.raises(InputError, match=message):
        run(*arguments)
    assert not Path("out.csv").exists()


def prepared(tmp_path, name, text, *options):
    (tmp_path / name).write_text(text, encoding="utf-8")
    parser = argparse.ArgumentParser()
    prepare.add_arguments(parser)
    prepare.run(parser.parse_args([str(tmp_path / name), f"--out={tmp_path / 'out.csv'}", *options]))
    return str(tmp_path / "out.csv")


def test_the_language_is_written_into_the_file(tmp_path):
    assert read_pairs(prepared(tmp_path, "in.csv", PAIRS, "--data-language=German"), Reading()).language == "de"
    with pytest.raises(InputError, match="no language code"):
        prepared(tmp_path, "in.csv", PAIRS, "--data-language=Low Saxon")


def test_faults_of_form_and_of_content_come_together(tmp_path):
    lines = ['{"text": "Das ist gut, ne?", "label": "TQ"}', "{", '{"text": ["Gut, ja?"]}', '{"text": "So ist es, ja?"}']
    with pytest.raises(InputError, match=r"(?s)3 rows .*line 1: the label.*line 2: not JSON.*line 3: text holds"):
        prepared(tmp_path, "in.jsonl", "\n".join(lines))

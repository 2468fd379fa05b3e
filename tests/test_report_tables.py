import csv
import io
import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from claimbench.measures import Value
from claimbench.reporting import tables
from claimbench.reporting.tables import Table

NAMES = [
    "<b>x</b>_&.csv",
    "=1+1",
    "a|b",
    "$x$",
    "1e5",
    "007",
    "_a_",
    "[1] *x*",
    "`c`",
    "a--b",
    r"\input{x}",
    "ä 5% #~^",
]
NUMBERS = Table(
    "Numbers",
    ["name", "count", "change", "gap", "accuracy"],
    [["a", 3, -0.25, Value(-0.1, -0.2, 0.0), 0.987], ["b", None, None, None, 0.5]],
)


def rendered(markdown):
    """The text of each heading, cell and paragraph. Any markup in one fails."""
    texts = []
    for token in MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown):
        if token.type == "inline":
            assert {child.type for child in token.children} <= {"text"}
            texts.append("".join(child.content for child in token.children))
    return texts


@pytest.mark.parametrize("name", [*NAMES, "- a", "1. a", "# a", "---", "&amp;", "~~a~~", "[a](b)"])
def test_markdown_renders_a_name_literally_everywhere(name):
    assert rendered(tables.markdown(Table(name, [name], [[name]], [name]))) == [name] * 4


@given(st.text("ab1 _*`|\\<>&[]()!#$~-+.:=", min_size=1).map(str.strip).filter(bool))
def test_markdown_renders_any_text_literally(text):
    assert rendered(tables.markdown(Table(text, [text], [[text]], [text]))) == [text] * 4


@pytest.mark.parametrize("name", NAMES)
def test_plain_keeps_a_name_as_typed(name):
    assert tables.plain(Table("", ["name"], [[name]])).splitlines()[-1] == name


def test_plain_lets_no_line_break_or_terminal_escape_through():
    assert tables.plain(Table("", ["name"], [["a\nb\x1b[31m"]])).splitlines()[2:] == ["a b [31m"]


def test_numbers_are_shown_with_their_intervals():
    assert rendered(tables.markdown(NUMBERS))[6:] == [
        *["a", "3", "-0.250", "-0.100 [-0.200, 0.000]", "0.987"],
        *["b", "", "", "", "0.500"],
    ]


def read_csv(table):
    return list(csv.reader(io.StringIO(tables.csv(table)), quoting=csv.QUOTE_NONNUMERIC))


def test_csv_has_one_unrounded_number_a_field():
    assert read_csv(NUMBERS) == [
        ["name", "count", "change", "gap", "gap low", "gap high", "accuracy"],
        ["a", 3, -0.25, -0.1, -0.2, 0.0, 0.987],
        ["b", "", "", "", "", "", 0.5],
    ]


@pytest.mark.parametrize("formula", ["=1+1", "+a", "-a", "@a", " =1", "-1+1"])
def test_csv_holds_no_formula(formula):
    table = Table("", [formula], [[formula]], [formula])
    assert read_csv(table) == [["'" + formula, "notes"], ["'" + formula] * 2]


def test_csv_keeps_other_text_as_quoted_text():
    names = ["<b>x</b>_&.csv", "1e5", 'a,"b"']
    assert read_csv(Table("", ["name"], [[name] for name in names]))[1:] == [[name] for name in names]


def test_latex_escapes_a_name():
    text = tables.latex(Table("", ["name"], [["<b>x</b>_&.csv"], ["a|b"], ["$x$"]]))
    for cell in (r"\textless{}b\textgreater{}x\textless{}/b\textgreater{}\_\&.csv", r"a\textbar{}b", r"\$x\$"):
        assert cell in text


def test_a_long_latex_table_keeps_every_row_and_repeats_its_notes():
    text = tables.latex(Table("Long", ["row"], [[f"r{i}"] for i in range(100)], ["A caveat."]))
    assert re.findall(r"\br(\d+)", text) == [str(i) for i in range(100)]
    assert text.count("A caveat.") == text.count(r"\begin{table}") == 3


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_latex_compiles(tmp_path, packages):
    every = [
        NUMBERS,
        Table("Empty", ["a"], []),
        Table(" ".join(NAMES), NAMES, [NAMES[i:] + NAMES[:i] for i in range(len(NAMES))], NAMES),
        Table("Hash", ["a"], [["0" * 64]]),
        Table("Prose", ["a"], [["word " * 30]] * 40),
    ]
    body = "".join(map(tables.latex, every))
    source = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "t.tex").write_text(source, encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "t.tex"], cwd=tmp_path, timeout=60)
    log = (tmp_path / "t.log").read_text(errors="replace")
    assert done.returncode == 0, log[-1500:]
    assert (r"Overfull \hbox" in log) == ("graphicx" not in packages)

"""A table, and its four text forms. A `str` in a table is always text; numbers are `int`, `float` or `Value`."""

import csv as csv_format
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tabulate import DataRow, Line, TableFormat, tabulate

from claimbench.measures import Value

Cell = str | int | float | Value | None

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
# An underscore inside a word is never emphasis, and value names are full of them.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARKER = re.compile(r"^(\d*)([-+.)=])")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_DECIMAL = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # else a row's start is an argument of \\
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"}
)
# tabulate's latex_booktabs lets | and a leading [ through, so it gets cells that are already escaped.
_LATEX_ROW = DataRow("", "&", r"\\")
_BOOKTABS = TableFormat(None, Line(r"\midrule", "", "", ""), None, None, _LATEX_ROW, _LATEX_ROW, 1, None)


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers."""
        return [any(isinstance(row[i], int | float | Value) for row in self.rows) for i in range(len(self.columns))]


def one_line(text: str) -> str:
    """Without line breaks or terminal escapes."""
    return _CONTROL.sub(" ", text)


def shown(cell: Cell) -> str:
    if cell is None:
        return ""
    return f"{cell:.3f}" if isinstance(cell, float) else one_line(str(cell))


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))


def markdown_paragraph(text: str) -> str:
    return _LIST_MARKER.sub(r"\1\\\2", markdown_text(text).strip())


def latex_text(text: str) -> str:
    return re.sub(r"([-',])(?=\1)", r"\1{}", one_line(text).translate(_LATEX))  # -- would become a dash


def _grid(table: Table, form: str | TableFormat, escape: Callable[[str], str]) -> str:
    return tabulate(
        [[escape(cell) if isinstance(cell, str) else shown(cell) for cell in row] for row in table.rows],
        [escape(column) for column in table.columns],
        tablefmt=form,
        disable_numparse=True,
        colalign=["right" if numeric else "left" for numeric in table.numeric] if table.rows else None,
    )


def plain(table: Table) -> str:
    """For a terminal."""
    parts = [one_line(table.title), _grid(table, "simple", one_line), *map(one_line, table.notes)]
    return "\n".join(filter(None, parts)) + "\n"


def markdown(table: Table) -> str:
    heading = table.title and f"### {markdown_text(table.title)}"
    grid = _grid(table, "pipe" if table.rows else "github", markdown_text)
    return "\n\n".join(filter(None, [heading, grid, *map(markdown_paragraph, table.notes)])) + "\n"


def latex(table: Table) -> str:
    """A `table` float. It needs the booktabs package and no other."""
    alignment = "".join("r" if numeric else "l" for numeric in table.numeric)
    lines = [
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{latex_text(table.title)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        _grid(table, _BOOKTABS, latex_text),
        r"\bottomrule",
        r"\end{tabular}",
        *(rf"\par\smallskip{{\footnotesize\raggedright {latex_text(note)}\par}}" for note in table.notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _csv_field(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    text = one_line(cell)
    return "'" + text if _FORMULA.match(text) and not _DECIMAL.fullmatch(text) else text


def csv(table: Table) -> str:
    """Text is quoted and numbers are not. An interval gets two columns of its own, and the notes a last one."""
    intervals = [any(isinstance(row[i], Value) for row in table.rows) for i in range(len(table.columns))]
    header: list[Cell] = []
    for column, interval in zip(table.columns, intervals, strict=True):
        header += [column, f"{column} low", f"{column} high"] if interval else [column]
    lines = [[*header, "notes"] if table.notes else header]
    for row in table.rows:
        line: list[Cell] = []
        for cell, interval in zip(row, intervals, strict=True):
            if isinstance(cell, Value):
                line += [cell.value, cell.low, cell.high]
            else:
                line += [cell, None, None] if interval else [cell]
        if table.notes:  # a caveat must travel with the numbers, and the file must stay a rectangle
            line.append(" ".join(table.notes) if len(lines) == 1 else None)
        lines.append(line)
    text = io.StringIO()
    writer = csv_format.writer(text, quoting=csv_format.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows([_csv_field(cell) for cell in line] for line in lines)
    return text.getvalue()

"""A table, and its four text forms. A `str` in a table is always text; every other cell is a number."""

import csv as csv_format
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tabulate import tabulate

from claimbench.files import digest
from claimbench.measures import Value, decimals

Cell = str | int | float | Value | None

PROSE = 60  # characters: a column with a longer text wraps
TEXT = "text"  # a column of this name wraps too
_LONGEST_NAME = 60
_ROWS_A_PAGE = 45  # a LaTeX float cannot break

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


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()

    @property
    def numeric(self) -> list[bool]:
        """Whether each column holds numbers."""
        return [any(not isinstance(cell, str | None) for cell in column) for column in self.by_column]

    @property
    def prose(self) -> list[bool]:
        """Whether each column holds sentences. A hash is long too, but cannot wrap."""
        return [
            name.endswith((TEXT, "sentence")) or any(isinstance(c, str) and len(c) > PROSE and " " in c for c in column)
            for name, column in zip(self.columns, self.by_column, strict=True)
        ]

    @property
    def by_column(self) -> list[list[Cell]]:
        return [[row[i] for row in self.rows] for i in range(len(self.columns))]


def without_empty_columns(table: Table) -> Table:
    kept = [i for i, column in enumerate(table.by_column) if any(cell not in (None, "") for cell in column)]
    return replace(table, columns=[table.columns[i] for i in kept], rows=[[row[i] for i in kept] for row in table.rows])


def one_line(text: str) -> str:
    """Give the text without line breaks or terminal escapes."""
    return _CONTROL.sub(" ", text)


def shown(cell: Cell) -> str:
    if cell is None:
        return ""
    return f"{cell:z.{decimals(cell, 3)}f}" if isinstance(cell, float) else one_line(str(cell))


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))


def markdown_paragraph(text: str) -> str:
    return _LIST_MARKER.sub(r"\1\\\2", markdown_text(text).strip())


def latex_text(text: str) -> str:
    return re.sub(r"([-',])(?=\1)", r"\1{}", one_line(text).translate(_LATEX))  # -- would become a dash


def _grid(table: Table, form: str, escape: Callable[[str], str]) -> str:
    return tabulate(
        [[escape(cell) if isinstance(cell, str) else shown(cell) for cell in row] for row in table.rows],
        [escape(column) for column in table.columns],
        tablefmt=form,
        disable_numparse=True,
        colalign=["right" if numeric else "left" for numeric in table.numeric] if table.rows else None,
    )


def plain(table: Table) -> str:
    """Write the table for a terminal."""
    parts = [one_line(table.title), _grid(table, "simple", one_line), *map(one_line, table.notes)]
    return "\n".join(filter(None, parts)) + "\n"


def markdown(table: Table) -> str:
    heading = table.title and f"### {markdown_text(table.title)}"
    grid = _grid(table, "pipe" if table.rows else "github", markdown_text)
    return "\n\n".join(filter(None, [heading, grid, *map(markdown_paragraph, table.notes)])) + "\n"


def _latex_row(cells: Sequence[Cell]) -> str:
    return " & ".join(latex_text(cell) if isinstance(cell, str) else shown(cell) for cell in cells) + r" \\"


def latex(table: Table) -> str:
    """Write one LaTeX `table` float a page. It needs booktabs; with graphicx too, a wide table shrinks to the line."""
    alignment = "".join(
        "p{7cm}" if prose else "r" if numeric else "l"
        for numeric, prose in zip(table.numeric, table.prose, strict=True)
    )
    step = _ROWS_A_PAGE // 3 if any(table.prose) else _ROWS_A_PAGE
    lines = []
    for start in range(0, max(len(table.rows), 1), step):
        lines += [
            r"\begin{table}[htbp]",
            r"\centering\small",
            rf"\caption{{{latex_text(table.title)}{' (continued)' if start else ''}}}",
            r"\sbox0{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            _latex_row(table.columns),
            r"\midrule",
            *map(_latex_row, table.rows[start : start + step]),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0",
            *(rf"\par\smallskip{{\footnotesize\raggedright {latex_text(note)}\par}}" for note in table.notes),
            r"\end{table}",
        ]
        if len(table.rows) > step:
            lines.append(r"\clearpage")  # LaTeX holds only a few dozen floats at a time
    return "\n".join(lines) + "\n"


def _csv_field(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell + 0.0 if isinstance(cell, float) else cell  # which turns -0.0 into 0.0
    text = one_line(cell)
    return "'" + text if _FORMULA.match(text) and not _DECIMAL.fullmatch(text) else text


def csv_line(*cells: Cell) -> str:
    text = io.StringIO()
    csv_format.writer(text, quoting=csv_format.QUOTE_NONNUMERIC, lineterminator="").writerow(map(_csv_field, cells))
    return text.getvalue()


def _csv_columns(name: str, cells: list[Cell]) -> list[list[Cell]]:
    """Give one number to a field, with columns of their own for an interval's ends."""
    if not any(isinstance(cell, Value) for cell in cells):
        return [[name, *cells]]
    values: list[Cell] = [cell.value if isinstance(cell, Value) else cell for cell in cells]
    return [[name, *values], *([f"{name} {end}", *(getattr(c, end, None) for c in cells)] for end in ("low", "high"))]


def csv(table: Table) -> str:
    """Text is quoted and numbers are not."""
    columns = [part for named in zip(table.columns, table.by_column, strict=True) for part in _csv_columns(*named)]
    if table.notes and table.rows:  # a caveat must travel with the numbers, and the file must stay a rectangle
        columns.append(["notes", " ".join(table.notes), *[None] * (len(table.rows) - 1)])
    text = io.StringIO()
    writer = csv_format.writer(text, quoting=csv_format.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(_csv_field, line) for line in zip(*columns, strict=True))
    return text.getvalue()


def slug(name: str) -> str:
    """A file name or anchor, safe on every system. Names that differ stay different."""
    safe = re.sub(r"[^a-z0-9]+", "-", name.lower())[:_LONGEST_NAME].strip("-")
    return safe if safe == name else f"{safe}-{digest(name)[:6]}".lstrip("-")

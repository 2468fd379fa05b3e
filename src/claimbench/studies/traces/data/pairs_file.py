"""A pairs file: targets named by the user, or sentences in which dependency trees show them."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from claimbench.corpora import parsing, spans
from claimbench.corpora.bad_rows import BadRows
from claimbench.corpora.conllu_file import read_trees
from claimbench.corpora.languages import language_code
from claimbench.corpora.reading import Reading, folded
from claimbench.corpora.spans import Span
from claimbench.corpora.table_file import FileTable, Row, read_table
from claimbench.corpora.text_files import tidy
from claimbench.corpora.trees import Tree
from claimbench.errors import InputError
from claimbench.studies.traces.data import roles
from claimbench.studies.traces.data.pairs import SENTENCE_COLUMNS, Pair, PairSet

TARGET_COLUMNS = ("a", "b", "word_a")
OPTIONAL_COLUMNS = ("role", "word_b", "lemma", "alternation", "language")
DEFAULT_ROLE = "target"
FORMS = (TARGET_COLUMNS, *SENTENCE_COLUMNS.values())
CONLLU = (".conllu", ".conll")


def read_pairs(source: str, reading: Reading) -> PairSet:
    """Read one table, or two aligned CoNLL-U files given as "A.conllu,B.conllu"."""
    if both := re.fullmatch(r"(.+\.conllu?)\s*,\s*(.+\.conllu?)", source, re.IGNORECASE):
        found = _from_conllu(Path(both[1]).expanduser(), Path(both[2]).expanduser(), reading)
        return replace(found, language=reading.data_language)
    path = Path(source).expanduser()
    if is_conllu(source):
        raise InputError(f"{path}: CoNLL-U files come as two, sentence for sentence: --pairs=A.conllu,B.conllu")
    pairs, lines = [], dict[Pair, int]()
    with BadRows() as bad:
        table = read_table(path, reading, FORMS, OPTIONAL_COLUMNS, bad=bad)
        for row in table.rows:
            with bad.noting():
                if table.form == TARGET_COLUMNS:
                    pairs.append(_pair(row))
                    lines.setdefault(pairs[-1], row.line)
                else:
                    _sentences(row, table.form)  # checked before the parser's long work
        alternation = _alternation(table.rows, bad) if table.form == TARGET_COLUMNS else None
    language = _language(table.rows, reading)
    if table.form != TARGET_COLUMNS:
        found = _from_sentences(path, table, replace(reading, language=language or reading.language))
    else:
        headed = (name for name, both in SENTENCE_COLUMNS.items() if both == (table.columns["a"], table.columns["b"]))
        origin = f"The user's file {path.name}."
        found = _pair_set(path, alternation or next(headed, None), pairs, origin, Counter())
        found = replace(found, lines=lines)
    return replace(found, language=language)


def is_conllu(source: str) -> bool:
    return source.lower().endswith(CONLLU)


def _from_conllu(first: Path, second: Path, reading: Reading) -> PairSet:
    a, b = read_trees(first, reading.encoding), read_trees(second, reading.encoding)
    if len(a) != len(b):
        raise InputError(f"{first} has {len(a):,} sentences and {second} has {len(b):,}; they must be aligned")
    trees = list(zip(a, b, strict=True))
    alternation = roles.alternation_of(trees)
    if not alternation and (backwards := roles.alternation_of([(b, a) for a, b in trees])):
        kind = SENTENCE_COLUMNS[backwards][0]
        raise InputError(f"{second} has the {kind} sentences, so it comes first: --pairs={second},{first}")
    origin = f"The user's files {first.name} and {second.name}, with roles from their trees."
    return _from_trees(first, trees, alternation, origin)


def _from_sentences(path: Path, table: FileTable, reading: Reading) -> PairSet:
    alternation = next(name for name, columns in SENTENCE_COLUMNS.items() if columns == table.form)
    for name, columns in SENTENCE_COLUMNS.items():
        if name != alternation and set(columns) <= set(table.columns):
            raise InputError(f"{path}: has columns for both {alternation} and {name}; give each its own file")
    if named := [column for column in ("role", "word_a", "word_b") if column in table.columns]:
        raise InputError(
            f"{path}: with {', '.join(named)}, the columns must be {','.join(TARGET_COLUMNS)}. Add "
            f"--column=a={table.form[0]} --column=b={table.form[1]}, or remove {', '.join(named)} to have roles found"
        )
    sentences = [_sentences(row, table.form) for row in table.rows]
    parsed = parsing.parse(itertools.chain(*sentences), reading)
    origin = f"The user's file {path.name}, with roles found by Stanza."
    found = _from_trees(path, [(parsed[a], parsed[b]) for a, b in sentences], alternation, origin)
    lines = {(a, b): row.line for (a, b), row in zip(sentences, table.rows, strict=True)}
    return replace(found, lines={pair: lines[pair.a, pair.b] for pair in found.items})


def _from_trees(path: Path, trees: list[tuple[Tree, Tree]], alternation: str | None, origin: str) -> PairSet:
    different = {(a.text, b.text): (a, b) for a, b in trees}
    dropped = Counter({"duplicate": len(trees) - len(different)})
    return _pair_set(path, alternation, roles.find_pairs(different.values(), alternation, dropped), origin, dropped)


def _pair_set(path: Path, alternation: str | None, pairs: list[Pair], origin: str, dropped: Counter[str]) -> PairSet:
    dropped["identical sentences"] += sum(pair.a == pair.b for pair in pairs)
    pairs = [pair for pair in pairs if pair.a != pair.b]
    items = tuple(dict.fromkeys(pairs))
    dropped["duplicate"] += len(pairs) - len(items)
    if not items:
        reasons = "; ".join(f"{reason}: {count}" for reason, count in (+dropped).items())
        raise InputError(f"{path}: no pair is left ({reasons})")
    return PairSet(path.stem, alternation, items, origin, dict(+dropped))


def _require(row: Row, columns: Sequence[str]) -> None:
    if empty := [column for column in columns if not row[column]]:
        raise row.error(f"nothing under {', '.join(empty)}")


def _sentences(row: Row, columns: Sequence[str]) -> list[str]:
    _require(row, columns)
    return [row.sentence(column) for column in columns]


def _pair(row: Row) -> Pair:
    _require(row, [column for column in (*TARGET_COLUMNS, "role") if column in row.raw])
    a, b = row.sentence("a"), row.sentence("b")
    span_a = _span(row, "word_a", row["word_a"], "a")
    word = a[span_a[0] : span_a[1]]
    if row["word_b"]:
        span_b = _span(row, "word_b", row["word_b"], "b")
    else:
        span_b = _span(row, "word_b (by default word_a)", word, "b")
    return Pair(a, b, row["role"].lower() or DEFAULT_ROLE, span_a, span_b, tidy((row["lemma"] or word).lower()))


def _span(row: Row, column: str, word: str, sentence: str) -> Span:
    try:
        return spans.locate(word, row.raw[sentence])
    except InputError as error:
        raise row.error(f"{column}: {error}") from None


def _language(rows: Sequence[Row], reading: Reading) -> str | None:
    """Give the file's language, or None if it has several.

    The column may mean something else, so only two-letter codes count.
    """
    codes = {language_code(row["language"]) for row in rows} - {"", "na"}
    if len(codes) > 1:
        return None
    return next((code for code in codes if re.fullmatch("[a-z]{2}", code)), reading.data_language)


def _alternation(rows: Sequence[Row], bad: BadRows) -> str | None:
    named = [row for row in rows if row["alternation"]]
    for row in named:
        if folded(row["alternation"]) != folded(named[0]["alternation"]):
            cause = (
                f"the alternation is {row['alternation']!r}, but {named[0]['alternation']!r} in line {named[0].line}"
            )
            bad.note(row.error(f"{cause}; give each its own file"))
            break  # the file's fault, and not that of each further row
    name = folded(named[0]["alternation"]) if named else None
    return name if name in SENTENCE_COLUMNS else None

"""A pairs file: targets named by the user, or sentences in which dependency trees show them."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from claimbench.corpora import parsing, sentence_pairs, spans
from claimbench.corpora.reading import Prepared, Preparer, Reading, folded
from claimbench.corpora.sentence_pairs import CONLLU
from claimbench.corpora.table_file import FileTable, Row
from claimbench.corpora.text_files import tidy
from claimbench.corpora.trees import Tree, read_trees
from claimbench.errors import InputError
from claimbench.studies.traces.data import roles
from claimbench.studies.traces.data.pairs import SENTENCE_COLUMNS, Pair, PairSet

SIDES = ("a", "b")
TARGET_COLUMNS = (*SIDES, "word_a")
OPTIONAL_COLUMNS = ("role", "word_b", "alternation", "next_a")
_LIKE_A_TARGET = ("word", "target")  # headings that must not be passed over in favour of the default
DEFAULT_ROLE = "target"
FORMS = (TARGET_COLUMNS, *SENTENCE_COLUMNS.values(), SIDES)


def read_pairs(source: str, reading: Reading) -> PairSet:
    """Read one table, or two aligned CoNLL-U files given as "A.conllu,B.conllu"."""
    if both := re.fullmatch(r"(.+\.conllu?)\s*,\s*(.+\.conllu?)", source, re.IGNORECASE):
        found = _from_conllu(Path(both[1]).expanduser(), Path(both[2]).expanduser(), reading)
        return replace(found, language=reading.data_language)
    path = Path(source).expanduser()
    if is_conllu(source):
        raise InputError(f"{path}: CoNLL-U files come as two, sentence for sentence: --pairs=A.conllu,B.conllu")

    def item_of(row: Row, table: FileTable) -> Any:
        if table.form == SIDES:
            _refuse_half_named(path, table, reading)
        return _pair(row) if table.form in (TARGET_COLUMNS, SIDES) else _sentences(row, table.form)

    table, items, about = sentence_pairs.read_rows(
        source, reading, FORMS, (*OPTIONAL_COLUMNS, *_LIKE_A_TARGET), item_of
    )
    if table.form not in (TARGET_COLUMNS, SIDES):
        found = _from_sentences(path, table, items, replace(reading, language=about["language"] or reading.language))
        return replace(found, language=about["language"])
    pairs, note = _with_default_lemmas(items, table.rows) if table.form == SIDES else (items, None)
    headed = (name for name, both in SENTENCE_COLUMNS.items() if both == (table.columns["a"], table.columns["b"]))
    found = _pair_set(path, _alternation(table.rows) or next(headed, None), pairs, about["origin"], Counter())
    lines = {pair.id: row.line for pair, row in zip(reversed(pairs), reversed(table.rows), strict=True)}
    return replace(found, lines=lines, language=about["language"], note=note)


def _refuse_half_named(path: Path, table: FileTable, reading: Reading) -> None:
    if (theirs := reading.columns.get("word_a")) is not None:
        raise InputError(f"{path}: --column=word_a={theirs}, but no column is headed {theirs!r}")
    if named := [column for column in ("word_b", "role", *_LIKE_A_TARGET) if column in table.columns]:
        raise InputError(
            f"{path}: the header has {' and '.join(named)}, but no column word_a. "
            "Add it, or name your own heading with --column=word_a=THEIRS"
        )


def _with_default_lemmas(pairs: list[Pair], rows: Sequence[Row]) -> tuple[list[Pair], str]:
    """Group the pairs of a file that names no word, and say what was assumed."""
    note = "No column word_a names a word, so probes read the last word that a pair's sentences share."
    if any(row["lemma"] for row in rows):
        return pairs, note
    words = [pair.a[slice(*pair.span_a)] for pair in pairs]
    groups, what = sentence_pairs.default_groups([(pair.a, pair.b) for pair in pairs], words)
    grouped = [replace(pair, lemma=group) for pair, group in zip(pairs, groups, strict=True)]
    return grouped, f"{note} For want of a column lemma, splits and intervals go by {what}."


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


def _from_sentences(path: Path, table: FileTable, sentences: list[list[str]], reading: Reading) -> PairSet:
    alternation = next(name for name, columns in SENTENCE_COLUMNS.items() if columns == table.form)
    for name, columns in SENTENCE_COLUMNS.items():
        if name != alternation and set(columns) <= set(table.columns):
            raise InputError(f"{path}: has columns for both {alternation} and {name}; give each its own file")
    if named := [column for column in ("role", "word_a", "word_b") if column in table.columns]:
        raise InputError(
            f"{path}: with {', '.join(named)}, the columns must be {','.join(TARGET_COLUMNS)}. Add "
            f"--column=a={table.form[0]} --column=b={table.form[1]}, or remove {', '.join(named)} to have roles found"
        )
    parsed = parsing.parse(itertools.chain(*sentences), reading)
    origin = f"The user's file {path.name}, with roles found by Stanza."
    found = _from_trees(path, [(parsed[a], parsed[b]) for a, b in sentences], alternation, origin)
    lines = {(a, b): row.line for (a, b), row in zip(sentences, table.rows, strict=True)}
    return replace(found, lines={pair.id: lines[pair.a, pair.b] for pair in found.items})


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
    return PairSet(path.stem, items, origin, dropped=dict(+dropped), alternation=alternation)


def _sentences(row: Row, columns: Sequence[str]) -> list[str]:
    row.require(*columns)
    return [row.sentence(column) for column in columns]


def _pair(row: Row) -> Pair:
    row.require(*(column for column in (*TARGET_COLUMNS, "role") if column in row.raw))
    a, b = row.sentence("a"), row.sentence("b")
    named = sentence_pairs.named_words(row) if "word_a" in row.raw else None
    if "next_a" in row.raw:  # the probe reads what leads up to the gap, where that holds the cue and the word
        cut = [sentence_pairs.around_gap(row, side)[0].rstrip() for side in SIDES]
        if cut[0] != cut[1] and all(span[1] <= len(text) for span, text in zip(named or (), cut, strict=False)):
            a, b = cut if named or sentence_pairs.difference(*cut).last_shared else (a, b)
    if not (found := named or sentence_pairs.difference(a, b).last_shared):
        raise row.error("the two sentences share no word, and no column word_a names one")
    return Pair(a, b, row["role"].lower() or DEFAULT_ROLE, *found, tidy((row["lemma"] or a[slice(*found[0])]).lower()))


def _alternation(rows: Sequence[Row]) -> str | None:
    named = [row for row in rows if row["alternation"]]
    for row in named:
        if folded(row["alternation"]) != folded(named[0]["alternation"]):
            cause = (
                f"the alternation is {row['alternation']!r}, but {named[0]['alternation']!r} in line {named[0].line}"
            )
            raise row.error(f"{cause}; give each its own file")  # the file's fault, and not that of a row
    name = folded(named[0]["alternation"]) if named else None
    return name if name in SENTENCE_COLUMNS else None


def _prepare(source: str, reading: Reading) -> Prepared:
    pairs = read_pairs(source, reading)
    count = len({(pair.a, pair.b) for pair in pairs.items})
    return Prepared(_pair_rows(pairs), pairs.dropped, f"{len(pairs.items):,} targets in {count:,} pairs")


def _pair_rows(pairs: PairSet) -> list[dict[str, str]]:
    return [
        {
            "a": pair.a,
            "b": pair.b,
            "role": pair.role,
            "word_a": spans.name(pair.span_a, pair.a),
            "word_b": spans.name(pair.span_b, pair.b),
            "lemma": pair.lemma,
            "alternation": pairs.alternation or "",
            "language": pairs.language or "",
        }
        for pair in pairs.items
    ]


PREPARER = Preparer("pairs", "sentence pairs, or A.conllu,B.conllu", _prepare, FORMS, CONLLU)

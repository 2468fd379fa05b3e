"""A pairs file: targets named by the user, or sentences in which dependency trees show them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from claimbench.corpora import spans
from claimbench.corpora.pairs import Pair, PairSet, Span
from claimbench.corpora.reading import SENTENCE_COLUMNS, Reading, folded
from claimbench.corpora.tables import Row, read_table
from claimbench.corpora.text_files import tidy
from claimbench.errors import InputError

TARGET_COLUMNS = ("a", "b", "role", "word_a")
FORMS = (TARGET_COLUMNS, *SENTENCE_COLUMNS.values())


def read_pairs(source: str, reading: Reading) -> PairSet:
    """Read one table, or two aligned CoNLL-U files given as "A.conllu,B.conllu"."""
    path = Path(source).expanduser()
    dropped: Counter[str] = Counter()
    table = read_table(path, reading, FORMS, ("word_b", "lemma", "alternation"))
    pairs = [_pair(row) for row in table.rows]
    return _pair_set(path, _alternation(table.rows), pairs, f"The user's file {path.name}.", dropped)


def _pair_set(path: Path, alternation: str | None, pairs: list[Pair], origin: str, dropped: Counter[str]) -> PairSet:
    dropped["identical sentences"] += sum(pair.a == pair.b for pair in pairs)
    pairs = [pair for pair in pairs if pair.a != pair.b]
    items = tuple(dict.fromkeys(pairs))
    dropped["duplicate"] += len(pairs) - len(items)
    if not items:
        reasons = "; ".join(f"{reason}: {count}" for reason, count in (+dropped).items())
        raise InputError(f"{path}: no pair is left ({reasons})")
    return PairSet(path.stem, alternation, items, origin, dict(+dropped))


def _pair(row: Row) -> Pair:
    if empty := [column for column in TARGET_COLUMNS if not row[column]]:
        raise row.error(f"nothing under {', '.join(empty)}")
    a, b = row.sentence("a"), row.sentence("b")
    span_a = _span(row, "word_a", row["word_a"], "a")
    word = a[span_a[0] : span_a[1]]
    if row["word_b"]:
        span_b = _span(row, "word_b", row["word_b"], "b")
    else:
        span_b = _span(row, "word_b (by default word_a)", word, "b")
    return Pair(a, b, row["role"].lower(), span_a, span_b, tidy((row["lemma"] or word).lower()))


def _span(row: Row, column: str, word: str, sentence: str) -> Span:
    try:
        return spans.locate(word, row.raw[sentence])
    except InputError as error:
        raise row.error(f"{column}: {error}") from None


def _alternation(rows: Sequence[Row]) -> str | None:
    named = [row for row in rows if row["alternation"]]
    for row in named:
        if folded(row["alternation"]) != folded(named[0]["alternation"]):
            raise row.error(
                f"the alternation is {row['alternation']!r}, but {named[0]['alternation']!r} in line "
                f"{named[0].line}; give each its own file"
            )
    name = folded(named[0]["alternation"]) if named else None
    return name if name in SENTENCE_COLUMNS else None

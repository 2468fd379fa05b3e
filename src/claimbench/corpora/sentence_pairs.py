"""What every reader of a file of sentence pairs shares: where two sentences differ, their gap, and their language."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from claimbench.corpora import spans
from claimbench.corpora.languages import language_code
from claimbench.corpora.reading import BadRows, NoHeader, Reading
from claimbench.corpora.spans import Span
from claimbench.corpora.table_file import FileTable, Row, read_table
from claimbench.errors import InputError
from claimbench.files import digest, user_path

GAP = re.compile(
    r"[\[<{(]+\s*(?:(?i:mask|blank|gap|extra_id_0)|[_＿]+)\s*[\]>})]+|\bMASK\b|[_＿]{2,}|(?<![A-Za-z0-9])[_＿](?![A-Za-z0-9])"
)
_LIKE_A_GAP = re.compile(
    r"\[[^\]]{0,12}\]|<[^<>\s]{1,12}>|\{\w{0,12}\}|\(\s*\)|(?<!\S)(?:\.{3,}|…+|-{3,}|\*+|\?+|X{2,}|%s)(?!\w)"
)
CONLLU = (".conllu", ".conll")
ENOUGH_GROUPS = 12  # to fit on some, and test on the others
Item = TypeVar("Item")


class Difference(NamedTuple):
    """Two sentences, aligned word by word. Each field has a span in the first and one in the second."""

    last_shared: tuple[Span, Span] | None
    changed: tuple[Span, Span] | None  # from the first word that differs to the last; empty where one has more words


def words_of(text: str) -> list[Span]:
    """Find the words. In a script without spaces, each character counts as one."""

    def kind(at: int) -> int:
        if unicodedata.category(text[at])[0] not in "LMN":
            is_inner = text[at] in "'’" and text[at - 1 : at].isalpha() and text[at + 1 : at + 2].isalpha()
            return -1 if is_inner else -2
        return at if spans.lacks_spaces(text[at]) else -1

    runs = (list(run) for key, run in groupby(range(len(text)), kind) if key != -2)
    return [(run[0], run[-1] + 1) for run in runs]


def difference(a: str, b: str) -> Difference:
    places = words_of(a), words_of(b)
    in_a, in_b = ([text[slice(*span)].casefold() for span in own] for text, own in zip((a, b), places, strict=True))
    steps = SequenceMatcher(None, in_a, in_b, autojunk=False).get_opcodes()
    same, other = ([step for step in steps if (step[0] == "equal") is is_same] for is_same in (True, False))

    def stretch(own: list[Span], start: int, end: int) -> Span:
        at = own[start - 1][1] if start else 0
        return (own[start][0], own[end - 1][1]) if start < end else (at, at)

    last = (places[0][same[-1][2] - 1], places[1][same[-1][4] - 1]) if same else None
    if not other:
        return Difference(last, None)
    return Difference(
        last, (stretch(places[0], other[0][1], other[-1][2]), stretch(places[1], other[0][3], other[-1][4]))
    )


def named_words(row: Row) -> tuple[Span, Span]:
    """Locate the row's word_a and word_b. A word that changes is the one at the change, however often it occurs."""
    a, b = row.sentence("a"), row.sentence("b")
    changed = difference(a, b).changed if row["word_b"].casefold() not in ("", row["word_a"].casefold()) else None

    def locate(column: str, word: str, side: int) -> Span:
        start, end = changed[side] if changed else (0, 0)
        found = spans.occurrences(word, (a, b)[side])
        at_change = [span for span in found if start <= span[0] and span[1] <= end]
        try:
            return at_change[0] if len(found) > len(at_change) == 1 else spans.locate(word, row.raw["ab"[side]])
        except InputError as error:
            raise row.error(f"{column}: {error}") from None

    span_a = locate("word_a", row["word_a"], 0)
    if row["word_b"]:
        return span_a, locate("word_b", row["word_b"], 1)
    return span_a, locate("word_b (by default word_a)", a[slice(*span_a)], 1)


def around_gap(row: Row, column: str) -> tuple[str, str]:
    """Give the text before and after a sentence's gap. Without one, the gap follows the sentence."""
    before, *after = GAP.split(text := row.sentence(column))
    if len(after) > 1:
        raise row.error(f"{column} has {len(after)} gaps, and may have one")
    if not after and (found := _LIKE_A_GAP.search(text)):
        raise row.error(f"{column} has {found[0]!r}, which may be meant as a gap: write the gap as ___")
    return (before, after[0]) if after else (text if spans.lacks_spaces(text[-1]) else f"{text} ", "")


def default_groups(pairs: Sequence[tuple[str, str]], words: Sequence[str]) -> tuple[list[str], str]:
    """Choose what stands for the lemma in a file without one, and say what it is. `words` has a word of each pair."""

    def changed(a: str, b: str) -> str:
        found = difference(a, b).changed
        both = f"{a[slice(*found[0])]}/{b[slice(*found[1])]}".casefold() if found else ""
        return both if len(words_of(both)) <= 2 else f"change {digest(both)[:8]}"  # the record holds no sentence

    choices = {
        "that word": [word.casefold() for word in words],
        "the words that differ": [changed(*pair) for pair in pairs],
    }
    for what, groups in choices.items():
        if len(set(groups)) >= ENOUGH_GROUPS:
            return groups, what
    return [f"pair {digest(pair)[:8]}" for pair in pairs], "each pair by itself"


def language_of(rows: Sequence[Row], reading: Reading) -> str | None:
    """Give the file's language, or None if it has several.

    The column may mean something else, so only two-letter codes count.
    """
    codes = {language_code(row["language"]) for row in rows} - {"", "na"}
    if len(codes) > 1:
        return None
    return next((code for code in codes if re.fullmatch("[a-z]{2}", code)), reading.data_language)


class PairsFile(NamedTuple, Generic[Item]):
    table: FileTable  # with the rows that could be read
    items: list[Item]  # one for each of them
    about: dict[str, Any]  # the data set's name, origin and language


def read_rows(
    source: str,
    reading: Reading,
    forms: Sequence[tuple[str, ...]],
    optional: Sequence[str],
    item_of: Callable[[Row, FileTable], Item],
) -> PairsFile[Item]:
    """Read a table of pairs for any study. `item_of` raises a row's error where the row cannot be read."""
    if source.lower().endswith(CONLLU):  # it has no columns, and so is for another reader
        raise NoHeader(Path(source), forms[:1])
    path, read = user_path(source), list[tuple[Row, Item]]()
    with BadRows(reading) as bad:
        table = read_table(path, reading, forms, (*optional, "lemma", "language"), bad=bad)
        for row in table.rows:
            with bad.noting():
                read.append((row, item_of(row, table)))
        if not read:
            raise InputError(f"{path}: no row can be read")
    rows, items = map(list, zip(*read, strict=True))
    about = {"name": path.stem, "origin": f"The user's file {path.name}.", "language": language_of(rows, reading)}
    return PairsFile(replace(table, rows=rows), items, about)

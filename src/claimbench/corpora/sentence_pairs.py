"""What every reader of a file of sentence pairs shares: where two sentences differ, their gap, and their language."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from claimbench.corpora import spans
from claimbench.corpora.bad_rows import NoHeader
from claimbench.corpora.languages import language_code
from claimbench.corpora.reading import Reading
from claimbench.corpora.spans import Span
from claimbench.corpora.table_file import Row
from claimbench.errors import InputError
from claimbench.files import digest

GAP = re.compile(r"_{3,}|\[MASK\]|<mask>")
CONLLU = (".conllu", ".conll")
ENOUGH_GROUPS = 12  # to fit on some, and test on the others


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
    return (before, after[0]) if after else (text + " " * (not spans.lacks_spaces(text[-1])), "")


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


def table_path(source: str, forms: Sequence[tuple[str, ...]]) -> Path:
    """Give the path of a pairs file that is a table. CoNLL-U has no columns, and so is for another reader."""
    if source.lower().endswith(CONLLU):
        raise NoHeader(Path(source), forms)
    return Path(source).expanduser()

"""Where a word, given by spelling or as start:end, stands in a sentence."""

import functools
import re
import unicodedata

from claimbench.corpora.text_files import tidy
from claimbench.errors import InputError

Span = tuple[int, int]  # characters from 0; the end is the first one after the word

_POSITIONS = re.compile(r"(\d{1,6}) ?: ?(\d{1,6})(?::00)?")  # a spreadsheet saves 27:32 as 27:32:00
_NEGATION = re.compile(r"(n['’]?t|not)\b", re.IGNORECASE)
_JOINERS = "\u200c\u200d\u05f3\u05f4"  # inside Persian and Indic words, and Hebrew abbreviations
_WITHOUT_SPACES = re.compile(
    r"\b(CJK|IDEOGRAPHIC|HIRAGANA|KATAKANA|KANA|HENTAIGANA|BOPOMOFO|YI|THAI|LAO|KHMER|MYANMAR|TIBETAN|TAI|JAVANESE"
    r"|BALINESE|TANGUT|VARIATION)\b(?<!SYLLABLE YI)"
)


def locate(word: str, cell: str) -> Span:
    """The span of `word` in the tidied `cell`."""
    text = tidy(cell)
    if positions := _POSITIONS.fullmatch(word):
        return _counted(int(positions[1]), int(positions[2]), cell)
    found = occurrences(word, text)
    if not found:
        start = text.find(word)
        stem = f"; for this part of a word, write {start}:{start + len(word)}"
        raise InputError(f"{word!r} is not a word of {text!r}{stem * is_word((start, start + len(word)), text)}")
    if len(found) > 1:
        choices = " or ".join(f"{start}:{end}" for start, end in found)
        raise InputError(f"{word!r} occurs {len(found)} times in {text!r}; write {choices}")
    return found[0]


def name(span: Span, text: str) -> str:
    """What `locate` turns into `span`: the spelling where that is enough."""
    word = text[span[0] : span[1]]
    # A spreadsheet would rewrite numbers and truth values.
    plain = word[0].isalpha() and word.casefold() not in ("true", "false")
    return word if plain and occurrences(word, text) == [span] else f"{span[0]}:{span[1]}"


def occurrences(word: str, text: str) -> list[Span]:
    """Case is ignored, because an alternation moves words to and from the start of the sentence."""
    pattern = re.sub("['’]", "['’]", re.escape(word))
    spans = (match.span(1) for match in re.finditer(f"(?=({pattern}))", text, re.IGNORECASE))
    whole = [span for span in spans if is_word(span, text) and not _is_inside_caseless_word(span, text)]
    return [span for span in whole if not _NEGATION.match(text, span[1])] or whole


def is_word(span: Span, text: str) -> bool:
    """Whether the span has whole words only. The first part of "isn't" or "cannot" is one."""
    start, end = span
    if not 0 <= start < end <= len(text) or text[start].isspace() or text[end - 1].isspace():
        return False
    return not _cuts(text, start) and (not _cuts(text, end) or bool(_NEGATION.match(text, end)))


def _cuts(text: str, position: int) -> bool:
    # Scripts without case include those written without spaces, where a word may end anywhere.
    around = text[max(position - 1, 0) : position + 1]
    return len(around) == 2 and all(unicodedata.category(c) in ("Ll", "Lu", "Lt", "Nd", "Mn") for c in around)


def _is_inside_caseless_word(span: Span, text: str) -> bool:
    """Whether an end lies inside a word of a script that has no case but has spaces, such as Hebrew or Korean."""
    around = (text[at - 1 : at + 1] for at in span if 0 < at < len(text) and not _cuts(text, at))
    return any(all(map(_continues_a_spaced_word, pair)) for pair in around)


def is_within_word(span: Span, text: str) -> bool:
    """Whether the span lies in one word of a script with spaces. "didn't" and "3.14" are one word each."""

    def belongs(at: int) -> bool:
        sides = text[at - 1 : at] + text[at + 1 : at + 2]
        if text[at] in "'’\u00ad.,":
            return len(sides) == 2 and all(map(str.isdecimal if text[at] in ".," else _continues_a_spaced_word, sides))
        return _continues_a_spaced_word(text[at])

    return all(map(belongs, range(*span)))


def _continues_a_spaced_word(character: str) -> bool:
    is_part = unicodedata.category(character)[0] in "LM" or character.isdecimal() or character in _JOINERS
    return is_part and not lacks_spaces(character)


@functools.cache
def lacks_spaces(character: str) -> bool:
    """Whether its script is written without spaces between words."""
    return bool(_WITHOUT_SPACES.search(unicodedata.name(character, "TANGUT")))  # which has no names


def _counted(start: int, end: int, cell: str) -> Span:
    """Positions may count the cell as saved or as it looks. They must not fit two different words."""
    text = tidy(cell)
    readings = {(start, end)}
    if word := tidy(cell[start:end]):
        moved = len(tidy(cell[:start] + "x")) - 1
        if text[moved : moved + len(word)] == word and cell[start:end] == cell[start:end].strip() and end <= len(cell):
            readings.add((moved, moved + len(word)))
    fitting = sorted(span for span in readings if is_word(span, text))
    if not fitting:
        raise InputError(
            f"{start}:{end} is {text[start:end]!r}, not a whole word of {text!r} ({len(text)} characters). "
            "Count from 0; the end is the first character after the word"
        )
    if len(fitting) > 1:
        first, second = (text[left:right] for left, right in fitting)
        raise InputError(
            f"{start}:{end} may be {first!r} or {second!r}, since the cell has outer blanks or decomposed accents"
        )
    return fitting[0]

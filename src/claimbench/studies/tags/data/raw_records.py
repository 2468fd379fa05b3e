"""From posts, turns and subtitles as they were published to a tags set (Clausen 2023, section 4)."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from claimbench.corpora.reading import BadRows, Prepared, Preparer, Reading
from claimbench.corpora.table_file import Row, read_table
from claimbench.corpora.text_files import MAX_SENTENCE, tidy
from claimbench.errors import InputError
from claimbench.files import user_path
from claimbench.studies.tags.data.sentences import PROPERTIES, TAG_COLUMNS, TagSet
from claimbench.studies.tags.data.tags_file import final_word, tag_items

MIN_TOKENS = 3
MAX_RECORD = 100_000  # characters
NO_SENTENCE = "no sentence ends in ja, ne, nicht or oder"
TOO_SHORT = f"under {MIN_TOKENS} tokens"
_EMOTICON = re.compile(
    r"""(?<![\d/])(?:[:;]['`-]?[)(\]\[]+|[:;]-?[DPpOo*/\\|]+(?![\w/]))
    | (?<!\S)(?:[xX]D+|=[)(D]+|\(-?[:;]|[-oO0][._]+[-oO0]|</?3+)(?!\w) | \^[_.-]*\^+
    | [\U0001f000-\U0001faff\u2600-\u27bf\u2b00-\u2bff\ue000-\uf8ff\ufe0f\u200d]+""",
    re.VERBOSE,
)
_ASIDE = re.compile(r" ?(?:\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|(?<!\w)\*[^*\s][^*]{0,40}\*(?!\w)|</?[A-Za-z][^<>]*>)")
_MARKUP = re.compile(r"(?:[@#]\w[\w-]*[:,]?)+|(?:https?://|www\.)\S+|RT:?$")
_GLUED_MARKUP = re.compile(r"(?<=[.!?…])(?=[@#]\w|https?://)")
_DASHES = "-–—"
# What may end a sentence: end marks with any closing quotes, a dash between blanks, a line break.
_MARK = re.compile(r"[.!?…](?: ?[.!?…])*[\"'»«“”‘’]*| [-–—](?= )|\n")
_ABBREVIATION = re.compile(
    r"(?<![\w'’])(?:\w|\d\d|bzw|ca|dr|etc|evtl|fr|ggf|hr|inkl|mio|mrd|mrs?|nr|prof|sog|st|usw|vgl|vs|zb)$",
    re.IGNORECASE,
)
_LINK = re.compile(r"(?:https?://|www\.)\S*$")


def read_records(path: Path, reading: Reading) -> tuple[TagSet, dict[str, str]]:
    """The set, and the `id` of the record that each sentence came from."""
    dropped = Counter(dict.fromkeys([NO_SENTENCE, TOO_SHORT, "duplicate"], 0))
    kept: list[tuple[Row, str]] = []
    with BadRows(reading) as bad:
        for row in read_table(path, reading, [("text",)], (*TAG_COLUMNS[1:], "id"), prose=True, bad=bad).rows:
            if len(record := row.raw["text"]) > MAX_RECORD:
                bad.note(row.error(f"text has {len(record):,} characters, over the limit of {MAX_RECORD:,}"))
            elif not (sentence := first_sentence(record)):
                dropped[NO_SENTENCE] += 1
            elif len(re.findall(r"\w+(?:['’-]\w+)*", sentence)) < MIN_TOKENS:
                dropped[TOO_SHORT] += 1
            elif len(sentence) > MAX_SENTENCE:
                dropped[f"over {MAX_SENTENCE:,} characters"] += 1
            else:
                kept.append((row, sentence))
        items = tag_items(kept, reading, dropped, bad)
    if not items:
        reasons = "; ".join(f"{reason}: {count}" for reason, count in (+dropped).items())
        raise InputError(f"{path}: no record is left ({reasons})")
    ids = {sentence: row["id"] for row, sentence in reversed(kept)}
    return TagSet(path.stem, items, f"The user's file {path.name}.", dropped=dict(dropped)), ids


def first_sentence(record: str) -> str | None:
    """The first sentence that ends in a tag word once its meta-language is gone."""
    sentences = (_without_markup(sentence) for sentence in _sentences(_running_text(record)))
    return next((sentence for sentence in sentences if final_word(sentence)), None)


def _running_text(record: str) -> str:
    """The record without stage directions, and with a line break for each emoticon."""
    text = unicodedata.normalize("NFC", re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), record))
    text = _EMOTICON.sub("\n", re.sub(r"\|LBR\||\r", "\n", text))
    for _ in range(3):  # asides within asides
        text = _ASIDE.sub(lambda aside: "" if aside.string.startswith(tuple(".,!?"), aside.end()) else " ", text)
    return re.sub(r"\s+", lambda gap: "\n" if "\n" in gap[0] else " ", _GLUED_MARKUP.sub(" ", text))


def _sentences(text: str) -> Iterator[str]:
    start = 0
    for mark in _MARK.finditer(text):
        if _ends_sentence(text[max(start, mark.start() - 200) : mark.start()], mark[0], text[mark.end() :][:3]):
            yield text[start : mark.end()]
            start = mark.end()
    yield text[start:]


def _ends_sentence(before: str, mark: str, after: str) -> bool:
    capital = after.lstrip()[:1].isupper()
    if mark == "\n":  # posts break lines anywhere, and often end a sentence with nothing but an emoticon
        return capital or after.startswith(("@", "-")) or bool(final_word(before) and after[:1].isalnum())
    if mark.strip() in _DASHES:
        return capital and bool(final_word(before))
    glued = bool(after[:1].strip())
    if (glued and _LINK.search(before)) or (mark == "." and _ABBREVIATION.search(before)):
        return False
    if re.fullmatch(r"\.\.+|…", mark):  # otherwise a pause
        return capital or bool(final_word(before))
    return not glued or (capital and after[1:2].islower())


def _without_markup(sentence: str) -> str:
    """Strip mentions, hashtags and links at both ends, and the dash or colon that opens a turn."""
    tokens = sentence.split()
    first = next((i for i, token in enumerate(tokens) if not _MARKUP.match(token) and _has_word(token)), len(tokens))
    tokens = tokens[first:]
    end = max((i + 1 for i, token in enumerate(tokens) if not _MARKUP.match(token) and _has_word(token)), default=0)
    marks = "".join(_MARKUP.sub("", token) if _has_word(token) else f" {token}" for token in tokens[end:])
    return tidy((" ".join(tokens[:end]) + marks).lstrip(_DASHES + ".…"))


def _has_word(token: str) -> bool:
    return any(map(str.isalnum, token))


def _prepare(source: str, reading: Reading) -> Prepared:
    tags, ids = read_records(user_path(source), reading)
    records = len(tags.items) + sum(tags.dropped.values())
    return Prepared(_tag_rows(tags, ids), tags.dropped, f"{len(tags.items):,} sentences", f"{records:,} records")


def _tag_rows(tags: TagSet, ids: Mapping[str, str]) -> list[dict[str, str]]:
    return [
        {
            "id": ids[item.text],
            "corpus": item.corpus or "",
            "text": item.text,
            "word": item.word,
            "label": {True: "tag", False: "no-tag", None: ""}[item.is_tag],
            **{name: getattr(item, name) or "" for name in PROPERTIES},
        }
        for item in tags.items
    ]


PREPARER = Preparer("records", "raw German records in a column `text`", _prepare, [("text",)])

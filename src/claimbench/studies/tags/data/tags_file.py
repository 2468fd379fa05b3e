"""A tags file: German sentences that end in ja, ne, nicht or oder, with what is known about them."""

import functools
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from claimbench.corpora.reading import BadRows, Reading, folded
from claimbench.corpora.spans import Span
from claimbench.corpora.table_file import Row, read_table
from claimbench.errors import InputError
from claimbench.files import item_id
from claimbench.studies.tags.data.sentences import PROPERTIES, TAG_COLUMNS, WORDS, TagItem, TagSet
from claimbench.support import suite

NO_FINAL_WORD = "does not end in ja, ne, nicht or oder"
_FINAL_WORD = re.compile(rf"(?<!\w)((?a:{'|'.join(WORDS)}))\W*$", re.IGNORECASE)
_IS_TAG = dict.fromkeys(["tag", "1", "1.0", "1,0", "true", "wahr", "yes"], True) | dict.fromkeys(
    ["no_tag", "notag", "0", "0.0", "0,0", "false", "falsch", "no"], False
)
_MISSING = ("na", "n/a", "#n/a", "nan", "null")  # in a column of categories; a sentence is never missing


def read_tags(path: Path | str, reading: Reading) -> TagSet:
    path = Path(path).expanduser()
    dropped: Counter[str] = Counter()
    sentences = []
    with BadRows(reading) as bad:
        for row in read_table(path, reading, [("text",)], TAG_COLUMNS[1:], bad=bad).rows:
            with bad.noting():
                sentences.append((row, row.sentence("text")))
        items = tag_items(sentences, reading, dropped, bad)
    if not items:
        raise InputError(f"{path}: no sentence ends in ja, ne, nicht or oder. `claimbench prepare` takes raw records")
    lines = {item_id(text): row.line for row, text in reversed(sentences) if row.line not in bad}
    return TagSet(path.stem, items, f"The user's file {path.name}.", dropped=dict(dropped), lines=lines)


def standin() -> TagSet:
    return _standin(suite.FIXTURES / "tags-standin.tsv")


@functools.cache
def _standin(path: Path) -> TagSet:
    return replace(
        read_tags(path, Reading()),
        origin="Model-written and model-labelled sentences that ship with claimbench.",
        caveat="The stand-in data is model-written and model-labelled, and cannot confirm or refute the paper.",
    )


def final_word(text: str) -> Span | None:
    """The span of the sentence's last word, if that can be a tag."""
    return match.span(1) if (match := _FINAL_WORD.search(text)) else None


def tag_items(
    sentences: Iterable[tuple[Row, str]], reading: Reading, dropped: Counter[str], bad: BadRows | None = None
) -> tuple[TagItem, ...]:
    """Make one item for each different sentence, labelled from its row. What is left out is counted in `dropped`."""
    labels = {folded(theirs): folded(ours) for theirs, ours in reading.labels.items()}
    corpora: dict[str, str] = {}
    seen: dict[str, tuple[int, TagItem]] = {}
    for row, text in sentences:
        with bad.noting() if bad else nullcontext():
            is_tag = _is_tag(row, labels)  # first, because a row whose cells have shifted shows here
            if not (span := final_word(text)):
                dropped[NO_FINAL_WORD if text else "no text"] += 1
                continue
            word = text[span[0] : span[1]].lower()
            if row["word"] and row["word"].lower() != word:
                raise row.error(f"word is {row['word']!r}, but the sentence ends in {word!r}")
            corpus = corpora.setdefault(row["corpus"].casefold(), row["corpus"]) or None
            categories = {name: _category(row[name], labels) for name in PROPERTIES}
            item = TagItem(text, span, word, is_tag, corpus, **categories)
            if text in seen:
                dropped["duplicate"] += 1
                seen[text] = seen[text][0], _merged(*seen[text], item, row)
            else:
                seen[text] = row.line, item
    return tuple(item for _, item in seen.values())


def _is_tag(row: Row, labels: dict[str, str]) -> bool | None:
    value = folded(row["label"])
    if labels.get(value) in _IS_TAG:
        value = labels[value]
    if not value or value in _MISSING:
        return None
    if value not in _IS_TAG:
        raise row.error(
            f"the label {row['label']!r} is neither tag nor no-tag. "
            f"Say which with --label=tag={row['label']} or --label=no-tag={row['label']}"
        )
    return _IS_TAG[value]


def _category(cell: str, labels: dict[str, str]) -> str | None:
    value = folded(cell)
    if value in labels and labels[value] not in ("tag", "no_tag", "notag"):
        return labels[value]
    if not value or value in _MISSING:
        return None
    return "true" if value == "wahr" else value  # what a German spreadsheet makes of the target "true"


def _merged(line: int, first: TagItem, again: TagItem, row: Row) -> TagItem:
    for name in ("is_tag", *PROPERTIES):
        known, new = getattr(first, name), getattr(again, name)
        if known is None:
            first = replace(first, **{name: new})
        elif new is not None and new != known:
            column = "label" if name == "is_tag" else name
            raise row.error(f"{first.text!r} is also in line {line}, with another {column}")
    return first

"""Plain text, with one passage in each line."""

import re
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from claimbench.core.dataset import Dataset
from claimbench.corpora.reading import Reading
from claimbench.corpora.text_files import read_text, tidy
from claimbench.errors import InputError
from claimbench.files import item_id, user_path
from claimbench.support.suite import FIXTURES

LANGUAGES = {"plain-en": "en", "plain-de": "de"}
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".conllu", ".xlsx", ".parquet")
# Up to 1,000 characters that end before a blank, where there is one.
_PIECE = re.compile(r".{1,1000}(?=\s|$)|.{1000}", re.DOTALL)


class Piece(NamedTuple):
    """An item. A long passage is scored whole, but counts as several items, so that its loss has an interval."""

    id: str
    start: int  # in its passage
    text: str


def pieces_of(passage: str) -> list[Piece]:
    own = item_id(passage)
    return [Piece(f"{own}+{at}" if (at := each.start()) else own, at, each[0]) for each in _PIECE.finditer(passage)]


class Passages(Dataset):
    """Its items are sorted, so that the file's order changes nothing."""

    @cached_property
    def texts(self) -> dict[str, str]:
        return {piece.id: piece.text.strip() for passage in self.items for piece in pieces_of(passage)}


def read_passages(source: str, reading: Reading) -> Passages:
    path = user_path(source)
    if path.suffix.lower() in _TABLES:
        raise InputError(f"{path} is a table, and --text takes plain text: save the passages alone, one in each line")
    every = map(tidy, re.split(r"\r\n|\r|\n", read_text(path, reading.encoding)))
    numbered = [(passage, line) for line, passage in enumerate(every, 1) if passage]
    if not (first_lines := dict(reversed(numbered))):
        raise InputError(f"{path} has no text")
    return Passages(
        path.stem,
        sorted(first_lines),
        f"The user's file {path.name}.",
        dropped={"duplicate": len(numbered) - len(first_lines)} if len(numbered) > len(first_lines) else {},
        language=reading.data_language,
        lines={piece.id: line for passage, line in first_lines.items() for piece in pieces_of(passage)},
    )


def built_in(name: str) -> Passages:
    found = read_passages(str(FIXTURES / f"{name}.txt"), Reading())
    return replace(found, origin="Model-written sentences that ship with claimbench.")

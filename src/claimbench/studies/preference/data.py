"""Pairs of a good and a bad sentence."""

import functools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from claimbench.corpora import sentence_pairs
from claimbench.corpora.bad_rows import BadRows
from claimbench.corpora.reading import Reading
from claimbench.corpora.table_file import read_table
from claimbench.errors import InputError
from claimbench.files import digest, item_id
from claimbench.support.suite import FIXTURES

BUILT_IN = "grammar-96"
FORMS = (("good", "bad"), ("sentence_good", "sentence_bad"), ("good_sentence", "bad_sentence"))
_FEWEST_FOR_A_CASE, _MOST_CASES = 5, 100  # pairs in a group, and groups


class MinimalPair(NamedTuple):
    good: str
    bad: str
    group: str


@dataclass(frozen=True)
class MinimalPairs:
    name: str
    items: tuple[MinimalPair, ...]  # sorted, so that the file's order changes nothing
    lines: tuple[int, ...]
    origin: str
    dropped: Mapping[str, int] = field(default_factory=dict)
    caveat: str | None = None
    language: str | None = None

    @functools.cached_property
    def digest(self) -> str:
        return digest(self.items)

    @functools.cached_property
    def ids(self) -> list[str]:
        return [item_id(pair) for pair in self.items]

    @functools.cached_property
    def groups(self) -> list[str]:
        """The groups that get a case of their own."""
        sizes = Counter(pair.group for pair in self.items)
        large = sorted(group for group, size in sizes.items() if group and size >= _FEWEST_FOR_A_CASE)
        return large if len(sizes) > 1 and len(large) <= _MOST_CASES else []


def read_pairs(source: str, reading: Reading) -> MinimalPairs:
    path, lines, count = sentence_pairs.table_path(source, FORMS[:1]), dict[MinimalPair, int](), 0
    with BadRows(reading) as bad:
        table = read_table(path, reading, FORMS, ("group", "lemma", "language"), bad=bad)
        for row in table.rows:
            with bad.noting():
                row.require(*table.form)
                good, other = map(row.sentence, table.form)
                lines.setdefault(MinimalPair(good, other, row["group"] or row["lemma"]), row.line)
                count += 1
        if not lines:
            raise InputError(f"{path}: no row can be read")
    items, language = tuple(sorted(lines)), sentence_pairs.language_of(table.rows, reading)
    dropped = {"duplicate": count - len(items)} if count > len(items) else {}
    origin = f"The user's file {path.name}."
    return MinimalPairs(path.stem, items, tuple(map(lines.__getitem__, items)), origin, dropped, language=language)


@functools.cache
def built_in() -> MinimalPairs:
    found = read_pairs(str(FIXTURES / f"{BUILT_IN}.tsv"), Reading())
    return replace(found, origin="Model-written sentences that ship with claimbench.")

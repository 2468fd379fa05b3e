"""Pairs of a good and a bad sentence."""

import functools
from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

from claimbench.core.dataset import Dataset
from claimbench.corpora import sentence_pairs
from claimbench.corpora.reading import Reading
from claimbench.corpora.table_file import FileTable, Row
from claimbench.files import item_id, without_sentence
from claimbench.support.suite import FIXTURES

BUILT_IN = "grammar-96"
FORMS = (("good", "bad"), ("sentence_good", "sentence_bad"), ("good_sentence", "bad_sentence"))
_FEWEST_FOR_A_CASE = 5  # pairs in a group


class MinimalPair(NamedTuple):
    good: str
    bad: str
    group: str

    @property
    def id(self) -> str:
        return item_id(self)

    @property
    def text(self) -> str:
        return f"{self.good} | {self.bad}"


class MinimalPairs(Dataset):
    """Its items are sorted, so that the file's order changes nothing."""

    @functools.cached_property
    def groups(self) -> dict[str, list[int]]:
        """The indexes of the pairs in each group that gets a case of its own."""
        members = defaultdict(list)
        for at, pair in enumerate(self.items):
            members[without_sentence(pair.group)].append(at)
        large = (name for name in sorted(members) if name and len(members[name]) >= _FEWEST_FOR_A_CASE)
        return {name: members[name] for name in large if len(members) > 1}


def _pair(row: Row, table: FileTable) -> MinimalPair:
    row.require(*table.form)
    return MinimalPair(row.sentence(table.form[0]), row.sentence(table.form[1]), row["group"] or row["lemma"])


def read_pairs(source: str, reading: Reading) -> MinimalPairs:
    table, pairs, about = sentence_pairs.read_rows(source, reading, FORMS, ["group"], _pair)
    # Letter case is ignored, and a group is named by its commonest spelling.
    spelt = {name.casefold(): name for name, _ in reversed(Counter(sorted(pair.group for pair in pairs)).most_common())}
    pairs = [pair._replace(group=spelt[pair.group.casefold()]) for pair in pairs]
    lines = {pair.id: row.line for pair, row in zip(reversed(pairs), reversed(table.rows), strict=True)}
    dropped = {"duplicate": len(pairs) - len(lines)} if len(pairs) > len(lines) else {}
    return MinimalPairs(items=tuple(sorted(set(pairs))), dropped=dropped, lines=lines, **about)


@functools.cache
def built_in() -> MinimalPairs:
    found = read_pairs(str(FIXTURES / f"{BUILT_IN}.tsv"), Reading())
    return replace(found, origin="Model-written sentences that ship with claimbench.")

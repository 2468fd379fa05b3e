"""Read NEG-136 and ROLE-88."""

import csv
import io
import re
from collections import defaultdict
from typing import NamedTuple

from claimbench.core.dataset import Dataset
from claimbench.corpora.downloading import RemoteFile

_URL = "https://raw.githubusercontent.com/aetting/lm-diagnostics/080de8d8b29a3d6f5fe133af73d7e9170f4d4c0c/datasets"
_CHECKSUMS = {
    "NEG-136/NEG-136-SIMP.tsv": "3691043f229d247a2d8de572e505e929e17f5726ee58b5ad1c515232ce46e0f0",
    "NEG-136/NEG-136-NAT.tsv": "60c090ed858850ee7eef47956c97db0ffe10e3e4842c0ec1d9094308c3ca67af",
    "ROLE-88/ROLE-88.tsv": "06a3dfdfbeb3fe0a86fcf4fdbe388c4384c69749b39a8ba3abd6eccf2712915e",
}
_FILES = [RemoteFile(path.partition("/")[2], f"{_URL}/{path}", sha256) for path, sha256 in _CHECKSUMS.items()]
FILES = {"neg-136": _FILES[:2], "role-88": _FILES[2:]}
KINDS = ("simple", "natural", "less natural")
# What is left of a ROLE-88 context when a noun gives way to a word that names nobody.
WITHOUT = {
    "whole": [],
    "no object": [("which .* the", "which one the")],
    "no subject": [("(which .*) the .* had", r"\1 the other had")],
}
WITHOUT["neither"] = [*WITHOUT["no object"], *WITHOUT["no subject"]]


class Completion(NamedTuple):
    context: str
    word: str


class Item(NamedTuple):
    """A fitting completion, and one that does not fit."""

    id: str
    kind: str  # one of KINDS, or "" in ROLE-88
    is_negated: bool
    good: Completion
    bad: Completion
    expected: tuple[tuple[str, list[str]], ...]  # contexts, each with the words that people give most often


def read(name: str, contents: list[bytes]) -> Dataset:
    tables = [csv.DictReader(io.StringIO(each.decode()), delimiter="\t", quoting=csv.QUOTE_NONE) for each in contents]
    rows = [{column: cell.strip() for column, cell in row.items()} for table in tables for row in table]
    if name == "role-88":
        return Dataset(name, _roles(rows), "Ettinger (2020), with the items of Chow et al. (2016).")
    items = [_statement(row, is_negated) for row in rows for is_negated in (False, True)]
    return Dataset(
        name, items, "Ettinger (2020), with the items of Fischler et al. (1983) and Nieuwland and Kuperberg (2008)."
    )


def _statement(row: dict[str, str], is_negated: bool) -> Item:
    kind = {None: "simple", "Y": "natural", "N": "less natural"}[row.get("licensing")]
    own, other = ("neg", "aff") if is_negated else ("aff", "neg")
    good, bad = (
        Completion(row[f"context_{own}"].replace("(a|an)", "an" if word[0] in "aeiou" else "a"), word)
        for word in (row[f"target_{own}"], row[f"target_{other}"])
    )
    return Item(f"{kind} {row['item']} {own}", kind, is_negated, good, bad, ((good.context, [good.word]),))


def _roles(rows: list[dict[str, str]]) -> list[Item]:
    by_number = defaultdict(list)
    for row in sorted(rows, key=lambda row: -float(row["tgt_cloze"])):  # the fitting order comes first
        by_number[row["item"].partition("-")[0]].append(row)
    items = []
    for number, both in sorted(by_number.items()):
        good, bad = (Completion(row["context"], row["target"].split()[0]) for row in both)
        expected = tuple((row["context"], [each.split()[0] for each in row["expected"].split("|")]) for row in both)
        items.append(Item(number, "", False, good, bad, expected))
    return items


def without(context: str, variant: str | None) -> str:
    for pattern, replacement in WITHOUT.get(variant or "", ()):
        context = re.sub(pattern, replacement, context)
    return context

"""Read BLiMP, and what its authors published about each paradigm."""

import functools
import io
import json
import re
import zipfile
from typing import NamedTuple

from claimbench.core.dataset import Dataset, rows_beside
from claimbench.corpora.downloading import RemoteFile
from claimbench.files import digest
from claimbench.support.suite import FIXTURES

PAIRS = 1000  # in each paradigm
FILE = RemoteFile(
    "BLiMP.zip",
    "https://raw.githubusercontent.com/alexwarstadt/blimp/3e56b06fcabca9b30822fc66435fca6b1aa40bb1/BLiMP.zip",
    "172a1a714d72e72a89e8384dd531483f3d0f8a9aee3d33dccaf7992d8cecbb73",
)
# What the paper finds harder than something else: patterns for the easier paradigms or phenomena, and for the harder.
CONTRASTS = {
    "attractor": (r"(ir)?regular_plural_subject_verb_agreement_1", r"distractor_agreement_\w+"),
    "adjective": (r"determiner_noun_agreement_(irregular_)?\d", r"determiner_noun_agreement_with_\w+"),
    "illicit gap": (r"wh_vs_that_no_gap\w*", r"wh_vs_that_with_gap\w*"),
    "island": ("filler-gap", "island effects"),
    "meaning": (".* agreement", "NPI licensing|quantifiers"),
}


class Paradigm(NamedTuple):
    name: str
    phenomenon: str
    human: float  # how often single annotators chose the good sentence
    gpt2_large: float

    def fits(self, pattern: str) -> bool:
        return any(re.fullmatch(pattern, each) for each in (self.name, self.phenomenon))


class Pair(NamedTuple):
    paradigm: str
    id: str
    good: str
    bad: str

    @property
    def text(self) -> str:
        return f"{self.good} | {self.bad}"


@functools.cache
def paradigms() -> list[Paradigm]:
    rows = rows_beside(FIXTURES, "blimp", "").items
    return [Paradigm(row["paradigm"], row["phenomenon"], float(row["human"]), float(row["gpt2_large"])) for row in rows]


def phenomena() -> list[str]:
    return list(dict.fromkeys(each.phenomenon for each in paradigms()))


def read(content: bytes, count: int) -> Dataset:
    """Take `count` pairs of each paradigm. Their order is random and fixed, so a small sample is part of a larger."""
    pairs = []
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in (each.name for each in paradigms()):
            lines = archive.read(f"data/{name}.jsonl").splitlines()
            rows = [json.loads(lines[at]) for at in _order(len(lines))[:count]]
            pairs += [Pair(name, f"{name} {row['pairID']}", row["sentence_good"], row["sentence_bad"]) for row in rows]
    return Dataset("blimp", pairs, "Warstadt et al. (2020), generated from grammars that linguists wrote.")


@functools.cache
def _order(count: int) -> list[int]:
    return sorted(range(count), key=digest)

"""SICK's voice and negation pairs: the user's copy of the corpus, joined to our stand-off index.

The index holds no text, and fixes the targets so that no result shifts with a parser's version.
tools/build_sick_index.py writes it: a header line, then one JSON line for each sentence pair.
"""

import json
from pathlib import Path

from claimbench.errors import InputError
from claimbench.files import digest
from claimbench.studies.traces.data import sick_file
from claimbench.studies.traces.data.pairs import Pair, PairSet
from claimbench.support.suite import FIXTURES

ORIGIN = "SICK (Marelli et al., 2014; CC BY-NC-SA 3.0), with pairs and target words found by rule from spaCy's parses."


def index_path(name: str) -> Path:
    return FIXTURES / f"{name}.jsonl"


def fingerprint(a: str, b: str) -> str:
    return digest([a, b])[:12]


def load(name: str, alternation: str, size: int | None, data_dir: Path | None) -> PairSet:
    path = sick_file.locate(data_dir)
    corpus = sick_file.read(path)
    header, *entries = map(json.loads, index_path(name).read_text(encoding="utf-8").splitlines())
    items = []
    for entry in entries[:size]:
        sentences = corpus.get(entry["id"])
        if sentences is None:
            raise _not_the_indexed_corpus(path, f"it has no pair {entry['id']}")
        a, b = sentences if entry["a"] == "A" else sentences[::-1]
        if fingerprint(a, b) != entry["hash"]:
            raise _not_the_indexed_corpus(path, f"the sentences of pair {entry['id']} differ")
        items += [
            Pair(a, b, role, tuple(span_a), tuple(span_b), f"#{lemma_group}")
            for role, span_a, span_b, lemma_group in entry["targets"]
        ]
    return PairSet(name, tuple(items), ORIGIN, dropped=header["dropped"], alternation=alternation)


def _not_the_indexed_corpus(path: Path, difference: str) -> InputError:
    return InputError(
        f"{path} is not the SICK that claimbench indexed: {difference}. Use the whole, unedited corpus: {sick_file.URL}"
    )

"""The roles found in sentence pairs, as a file to inspect and correct."""

from claimbench.corpora import spans
from claimbench.corpora.preparing import Prepared, Preparer
from claimbench.corpora.reading import Reading
from claimbench.corpora.sentence_pairs import CONLLU
from claimbench.studies.traces.data.pairs import PairSet
from claimbench.studies.traces.data.pairs_file import FORMS, read_pairs


def _prepare(source: str, reading: Reading) -> Prepared:
    pairs = read_pairs(source, reading)
    count = len({(pair.a, pair.b) for pair in pairs.items})
    return Prepared(_pair_rows(pairs), pairs.dropped, f"{len(pairs.items):,} targets in {count:,} pairs")


def _pair_rows(pairs: PairSet) -> list[dict[str, str]]:
    return [
        {
            "a": pair.a,
            "b": pair.b,
            "role": pair.role,
            "word_a": spans.name(pair.span_a, pair.a),
            "word_b": spans.name(pair.span_b, pair.b),
            "lemma": pair.lemma,
            "alternation": pairs.alternation or "",
            "language": pairs.language or "",
        }
        for pair in pairs.items
    ]


PREPARER = Preparer("pairs", "sentence pairs, or A.conllu,B.conllu", _prepare, FORMS, CONLLU)

"""Write fixtures/sick-pas.jsonl and fixtures/sick-neg.jsonl, which point into SICK.txt and hold none of its text.

    micromamba create -y -n spacy -c conda-forge spacy=3.8.16 spacy-model-en_core_web_md=3.8.0 platformdirs
    PYTHONPATH=src micromamba run -n spacy python tools/build_sick_index.py path/to/SICK.txt

SICK has no column that names the alternation, so pairs are found by comparing their sentences, leaving aside case,
articles, auxiliaries, commas and full stops.

1. A passive candidate has the same words and one more "by"; one word may change. A negation candidate has the same
   words in the same order and one more "not" or "n't". Negation with "no" or "nobody" is left out.
2. A pair that repeats an earlier one is dropped: 12 of 263 passives, and 3 of 372 negations.
3. The target verb is the one that is passive, or negated, in the second sentence only. It must have the same lemma in
   both, which drops 14 and 5 more. One wrong lemma is corrected.
4. A subject or object is kept if both parses give the role to the same word, and one calls it a common noun.

A random sample of 50 pairs from each set was model-checked. All show their alternation. In sick-pas no target was
wrong, and three nouns in two pairs were missed. In sick-neg one verb was only the first word of a compound.
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.tokens import Doc, Token

from claimbench.files import write_text
from claimbench.studies.traces.data import sick
from claimbench.studies.traces.data.grammar import Dice
from claimbench.studies.traces.data.pairs import ROLES

Targets = dict[str, tuple[Token, Token]]  # role -> the word in a and in b
Corpus = dict[str, tuple[str, str]]
ARTICLES = {"a", "an", "the"}
AUXILIARIES = {"is", "are", "was", "were", "being", "do", "does", "did"}
CORRECTED_LEMMAS = {"riding": "ride"}  # spaCy gives "rid"


def words(sentence: str) -> list[str]:
    return sentence.lower().replace("n't", " not").replace(",", " ").replace(".", " ").split()


def content(sentence: str) -> list[str]:
    return [word for word in words(sentence) if word not in ARTICLES | AUXILIARIES]


def is_passive_pair(a: str, b: str) -> bool:
    """`b` has the words of `a` and one more "by", but for one word that may change its form."""
    in_a, in_b = Counter(content(a)), Counter(content(b))
    lost, gained = in_a - in_b, in_b - in_a
    return gained["by"] == 1 and lost.total() == gained.total() - 1 <= 1


def is_negation_pair(a: str, b: str) -> bool:
    """`b` is `a` with one more "not", articles and auxiliaries aside."""
    in_a, in_b = content(a), content(b)
    return any(word == "not" and in_b[:at] + in_b[at + 1 :] == in_a for at, word in enumerate(in_b))


def lemma(token: Token) -> str:
    return CORRECTED_LEMMAS.get(token.lower_, token.lemma_.lower())


def child(head: Token | None, *relations: str) -> Token | None:
    return None if head is None else next((token for token in head.children if token.dep_ in relations), None)


def subject(verb: Token, *relations: str) -> Token | None:
    """A conjoined verb with no subject of its own has that of the first."""
    own = child(verb, "nsubj", "nsubjpass")
    if own is None and verb.dep_ == "conj":
        return subject(verb.head, *relations)
    return child(verb, *relations)


def same_nouns(**candidates: tuple[Token | None, Token | None]) -> Targets:
    """The roles that both parses give to the same word, if either takes it for a noun."""
    return {
        role: (in_a, in_b)
        for role, (in_a, in_b) in candidates.items()
        if in_a is not None and in_b is not None and in_a.lower_ == in_b.lower_ and "NOUN" in (in_a.pos_, in_b.pos_)
    }


def verb_pairs(a: Doc, b: Doc) -> Iterator[tuple[Token, Token]]:
    for in_b in b:
        for in_a in a:
            if in_a.pos_ == in_b.pos_ == "VERB" and lemma(in_a) == lemma(in_b):
                yield in_a, in_b


def passive_targets(a: Doc, b: Doc) -> Targets:
    for active, passive in verb_pairs(a, b):
        if child(passive, "auxpass") is not None and child(active, "auxpass") is None:
            nouns = same_nouns(
                subject=(subject(active, "nsubj"), child(child(passive, "agent"), "pobj")),
                object=(child(active, "dobj"), subject(passive, "nsubjpass")),
            )
            return {"verb": (active, passive), **nouns}
    return {}


def negation_targets(a: Doc, b: Doc) -> Targets:
    def occurrence(token: Token) -> int:
        return sum(earlier.lower_ == token.lower_ for earlier in token.doc[: token.i])

    for affirmed, negated in verb_pairs(a, b):
        newly_negated = child(negated, "neg") is not None and child(affirmed, "neg") is None
        if newly_negated and occurrence(affirmed) == occurrence(negated):
            nouns = same_nouns(
                subject=(subject(affirmed, "nsubj", "nsubjpass"), subject(negated, "nsubj", "nsubjpass")),
                object=(child(affirmed, "dobj"), child(negated, "dobj")),
            )
            return {"verb": (affirmed, negated), **nouns}
    return {}


@dataclass(frozen=True)
class Alternation:
    name: str
    is_pair: Callable[[str, str], bool]
    targets: Callable[[Doc, Doc], Targets]


ALTERNATIONS = (
    Alternation("sick-pas", is_passive_pair, passive_targets),
    Alternation("sick-neg", is_negation_pair, negation_targets),
)


def candidates(corpus: Corpus, alternation: Alternation) -> Iterator[tuple[str, str, str, str]]:
    for pair_id, (first, second) in corpus.items():
        for column, a, b in (("A", first, second), ("B", second, first)):
            if alternation.is_pair(a, b):
                yield pair_id, column, a, b


def span(token: Token) -> tuple[int, int]:
    return token.idx, token.idx + len(token)


def index_lines(corpus: Corpus, alternation: Alternation, parser: Language) -> list[dict[str, object]]:
    entries: list[dict[str, object]] = []
    dropped: Counter[str] = Counter()
    seen: set[tuple[str, str]] = set()
    lemma_groups: dict[str, int] = {}
    # SICK is sorted by source and topic; shuffled, any prefix is a fair sample.
    for pair_id, column, a, b in Dice(seed=4).shuffled(list(candidates(corpus, alternation))):
        if (a, b) in seen:
            dropped["repeated pair"] += 1
            continue
        seen.add((a, b))
        found = alternation.targets(parser(a), parser(b))
        if not found:
            dropped["no main verb that both parses agree on"] += 1
            continue
        targets = []
        for role in ROLES:
            if role in found:
                in_a, in_b = found[role]
                group = lemma_groups.setdefault(lemma(in_a), len(lemma_groups))
                targets.append([role, span(in_a), span(in_b), group])
        entries.append({"id": pair_id, "a": column, "hash": sick.fingerprint(a, b), "targets": targets})
    made_with = f"spaCy {spacy.__version__}, en_core_web_md {parser.meta['version']}"
    return [{"parser": made_with, "dropped": dict(sorted(dropped.items()))}, *entries]


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("corpus", type=Path, help="SICK.txt or SICK.zip")
    corpus = sick.read(options.parse_args().corpus)
    parser = spacy.load("en_core_web_md", disable=["ner"])
    for alternation in ALTERNATIONS:
        lines = index_lines(corpus, alternation, parser)
        text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
        write_text(sick.index_path(alternation.name), text)
        print(f"{alternation.name}: {len(lines) - 1} pairs; {lines[0]}")


if __name__ == "__main__":
    main()

"""Seeded transitive clauses from a lexicon in fixtures/, and sentences whose target words have known spans."""

import random
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from claimbench.corpora.spans import Span
from claimbench.studies.traces.data.pairs import ROLES, Pair
from claimbench.support.suite import FIXTURES

T = TypeVar("T")
Word = tuple[str, str | None]  # its text, and its role if it is a target
Sentence = list[Word]


@dataclass(frozen=True)
class Noun:
    singular: str
    plural: str
    adjectives: tuple[str, ...]


@dataclass(frozen=True)
class Verb:
    base: str
    past: str
    participle: str
    progressive: str


@dataclass(frozen=True)
class Frame:
    """A verb and the words that make sense around it."""

    verb: Verb
    subjects: tuple[Noun, ...]
    objects: tuple[Noun, ...]
    endings: tuple[str, ...]


def read_frames(name: str) -> list[Frame]:
    lexicon = tomllib.loads((FIXTURES / f"{name}.toml").read_text(encoding="utf-8"))
    classes = {
        kind: [Noun(*noun_forms(entry), tuple(words["adjectives"].split())) for entry in words["words"].split()]
        for kind, words in lexicon["nouns"].items()
    }

    def nouns(kinds: str) -> tuple[Noun, ...]:
        return tuple(noun for kind in kinds.split() for noun in classes[kind])

    return [
        Frame(verb_forms(entry), nouns(frame["subjects"]), nouns(frame["objects"]), tuple(frame.get("endings", ())))
        for frame in lexicon["frames"]
        for entry in frame["verbs"].split()
    ]


def noun_forms(entry: str) -> tuple[str, str]:
    singular, _, plural = entry.partition("/")
    if plural:
        return singular, plural
    if re.search("[^aeiou]y$", singular):
        return singular, singular[:-1] + "ies"
    return singular, singular + ("es" if singular.endswith(("s", "x", "ch", "sh")) else "s")


def verb_forms(entry: str) -> Verb:
    base, past, participle, progressive = [*entry.split("/"), "", "", ""][:4]
    past = past or re.sub("(?<=[^aeiou])y$", "i", base).removesuffix("e") + "ed"
    stem = base + base[-1] if past == f"{base}{base[-1]}ed" else base.removesuffix("e")
    return Verb(base, past, participle or past, progressive or stem + "ing")


def indefinite_article(next_word: str) -> str:
    return "an" if re.match("(?!uni|uku)[aeiou]|honest", next_word) else "a"


class Dice:
    """Built on `random()` alone: Python promises no other method's sequence across versions."""

    def __init__(self, seed: int) -> None:
        self._next = random.Random(seed).random

    def chance(self, probability: float) -> bool:
        return self._next() < probability

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self._next() * len(options))]

    def shuffled(self, options: Sequence[T]) -> list[T]:
        return sorted(options, key=lambda _: self._next())


@dataclass(frozen=True)
class Style:
    """How often a noun phrase has each feature."""

    plural: float
    adjective: float
    indefinite: float  # "a" or "an"; "some" or "two" in the plural
    ending: float = 0.0


@dataclass(frozen=True)
class NounPhrase:
    modifiers: str
    noun: Noun
    plural: bool

    def words(self, role: str) -> Sentence:
        return [*plain(self.modifiers), (self.noun.plural if self.plural else self.noun.singular, role)]


@dataclass(frozen=True)
class Clause:
    subject: NounPhrase
    verb: Verb
    object: NounPhrase
    ending: str

    def lemma(self, role: str) -> str:
        return {"verb": self.verb.base, "subject": self.subject.noun.singular, "object": self.object.noun.singular}[
            role
        ]


def draw_clauses(frames: Sequence[Frame], style: Style, seed: int) -> Iterator[Clause]:
    """Endless clauses, no two with the same three lemmas.

    The verbs come in shuffled rounds, so that any prefix covers them evenly.
    """
    dice = Dice(seed)
    seen = set()
    while True:
        for frame in dice.shuffled(frames):
            subject, object_ = dice.pick(frame.subjects), dice.pick(frame.objects)
            lemmas = (subject.singular, frame.verb.base, object_.singular)
            if subject == object_ or lemmas in seen:
                continue
            seen.add(lemmas)
            ending = dice.pick(frame.endings) if dice.chance(style.ending) else ""
            yield Clause(_noun_phrase(subject, style, dice), frame.verb, _noun_phrase(object_, style, dice), ending)


def _noun_phrase(noun: Noun, style: Style, dice: Dice) -> NounPhrase:
    plural = dice.chance(style.plural)
    adjective = dice.pick(noun.adjectives) if dice.chance(style.adjective) else ""
    determiner = "the"
    if dice.chance(style.indefinite):
        determiner = dice.pick(("some", "two")) if plural else indefinite_article(adjective or noun.singular)
    return NounPhrase(f"{determiner} {adjective}".strip(), noun, plural)


def plain(text: str) -> Sentence:
    return [(word, None) for word in text.split()]


def position(sentence: Sentence, role: str) -> int:
    return [held for _, held in sentence].index(role)


def pairs_of(clause: Clause, a: Sentence, b: Sentence, roles: Iterable[str] = ROLES) -> list[Pair]:
    text_a, text_b = (" ".join(word for word, _ in sentence) for sentence in (a, b))
    return [Pair(text_a, text_b, role, _span(a, role), _span(b, role), clause.lemma(role)) for role in roles]


def _span(sentence: Sentence, role: str) -> Span:
    index = position(sentence, role)
    start = sum(len(word) + 1 for word, _ in sentence[:index])
    return start, start + len(sentence[index][0])

"""English words in classes, with their inflections, as read from fixtures/."""

import re
import tomllib
from dataclasses import dataclass

from claimbench.support.suite import FIXTURES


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

"""The built-in pairs, from a model-written lexicon and templates."""

import functools
import random
import tomllib
from collections.abc import Callable, Sequence

from claimbench.studies.use.data.contrasts import Contrast, ContrastSet, Variant
from claimbench.support.suite import FIXTURES

SIZE = 320
# The words of a clause, from 0, that each role edits. `rest` is all of the clause after the cue.
_NEGATION = {"cue": (3,), "verb": (4,), "object": (6,), "rest": (4, 5, 6)}
_WHO_ACTED = {"cue": (2, 4), "verb": (3,), "object": (6,), "rest": (3, 5, 6)}
_VOICE: dict[str, tuple[int, ...]] = {"cue": (2,), "verb": (3,), "rest": (3,)}
_NUMBER = {"subject": (1,), "object": (4,), "rest": (2, 3, 4)}

_Frame = Callable[..., Variant]


def _neither(subject: str, verb: str, noun: str, negated: bool) -> Variant:
    clause, word = (
        f"The {subject} did {'not' if negated else 'indeed'} {verb} the {noun}",
        "neither" if negated else "so",
    )
    return Variant(clause, (f"{clause}, and ", " did the others."), word, (f"{clause}, and {word} did the ", "."))


def _either(subject: str, verb: str, noun: str, negated: bool) -> Variant:
    clause = f"The {subject} did {'not' if negated else 'indeed'} {verb} the {noun}"
    return Variant(clause, (f"{clause} that day ", "."), "either" if negated else "too", (f"{clause} that ", "."))


def _who_acted(subject: str, verb: str, noun: str, passive: bool) -> Variant:
    """Make an active or passive variant. "only" stands for "by", so that verb and nouns keep form and position."""
    clause = f"The {subject} was {verb} by the {noun}" if passive else f"The {subject} has {verb} only the {noun}"
    gap = f"{clause}. The one who did it was the ", "."
    return Variant(clause, gap, noun if passive else subject, (f"{clause}. It happened in the ", "."))


def _voice(subject: str, verb: str, noun: str, passive: bool, pause: str = "") -> Variant:
    clause = f"The {subject} {'was' if passive else 'has'} {verb}"
    word, others = "by" if passive else "the", _plural(noun)
    return Variant(clause, (f"{clause}{pause} ", f" {others}."), word, (f"{clause} {word} {others} in the ", "."))


def _number(place: str, subject: str, plural: bool) -> Variant:
    clause = f"The {_plural(subject) if plural else subject} {place}"
    return Variant(clause, (f"{clause} ", " here."), "are" if plural else "is", (f"{clause} looked at the ", "."))


def _plural(noun: str) -> str:
    return noun[:-1] + "ies" if noun.endswith("ry") else noun + ("es" if noun.endswith("ch") else "s")


NAMES = ("so-neither", "too-either", "voice", "number", "who-acted")


@functools.cache
def load(name: str) -> ContrastSet:
    lexicon = tomllib.loads((FIXTURES / "use.toml").read_text(encoding="utf-8"))
    subjects = lexicon["subjects"].split()
    actions, encounters = ([entry.split("/") for entry in lexicon[kind].split()] for kind in ("actions", "encounters"))
    if name == "number":
        people = [[person] for person in (*subjects, *(person for _, person in encounters))]
        return ContrastSet(name, _contrasts([_number], people, lexicon["places"]), _NUMBER)
    # With the pause, a causal model predicts from another word than the verb.
    paused = functools.partial(_voice, pause=", more than once,")
    sets: dict[str, tuple[list[_Frame], list[list[str]], dict[str, tuple[int, ...]]]] = {
        "so-neither": ([_neither], actions, _NEGATION),
        "too-either": ([_either], actions, _NEGATION),
        "voice": ([_voice, paused], encounters, _VOICE),
        "who-acted": ([_who_acted], encounters, _WHO_ACTED),
    }
    frames, entries, words_of_role = sets[name]
    return ContrastSet(name, _contrasts(frames, entries, subjects), words_of_role)


def _contrasts(frames: Sequence[_Frame], entries: Sequence[list[str]], fillers: Sequence[str]) -> tuple[Contrast, ...]:
    """Generate pairs in rounds that have every entry once, so that the first pairs have many lemmas.

    An entry's first word is the lemma. A frame takes a filler, the entry's words, and whether it is the second variant.
    """
    draw = random.Random(7).random  # the one method whose sequence Python promises
    shuffled = {lemma: sorted(fillers, key=lambda _: draw()) for lemma, *_ in entries}
    items = []
    for index in range(SIZE):
        round_, at = divmod(index, len(entries))
        frame, words = frames[(round_ + at) % len(frames)], [shuffled[entries[at][0]][round_], *entries[at]]
        items.append(Contrast(entries[at][0], (frame(*words, False), frame(*words, True))))
    return tuple(items)

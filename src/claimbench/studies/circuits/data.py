"""Model-written prompts: sentences that call for their indirect object, and lists of words to repeat."""

import random
from typing import NamedTuple

from claimbench.core.dataset import Dataset

_PROMPTS, _LISTS, _CANDIDATES = 128, 48, 40
_TEMPLATES = (
    "When {first} and {second} got to the {place}, {subject} handed a {thing} to",
    "After {first} and {second} left the {place}, {subject} gave a {thing} to",
    "While {first} and {second} were waiting at the {place}, {subject} passed a {thing} to",
    "Yesterday {first} and {second} met at the {place}, and {subject} lent a {thing} to",
    "Once {first} and {second} had reached the {place}, {subject} offered a {thing} to",
    "Last week {first} and {second} visited the {place}. Later {subject} sent a {thing} to",
)
_NAMES = """
    Adam Alice Anna Ben Daniel David Emma Eric Frank George Helen Henry Jack James Jane John Kate Laura Lisa Mark
    Martin Mary Michael Paul Peter Rachel Richard Robert Sam Sarah Simon Tom
""".split()  # noqa: SIM905
_PLACES = ["station", "market", "library", "harbour", "museum", "school", "office", "garden", "airport", "hotel"]
_THINGS = ["book", "key", "letter", "ticket", "pen", "coat", "ring", "map", "cake", "ball"]
_WORDS = """
    air angle apple army baby bank bed bell bird blood board boat bone bread bridge brother card chair circle city
    clock cloud coast coffee corner cup dance desk doctor dog door dream earth egg engine eye farm field fire fish
    floor flower forest friend fruit game glass gold grass hair hand hat heart hill horse house ice iron island
    judge king lake leg light machine metal milk money moon mountain mouth music night nose ocean oil paper pattern
    plant pocket queen rain river road rock roof salt sand sea ship shirt silver skin sky snow song star stone storm
    street sugar summer table teacher train tree valley village wall water wheel wind window winter wood
""".split()  # noqa: SIM905


class Prompt(NamedTuple):
    text: str
    counterfactual: str  # in which the other person gives
    recipient: str
    giver: str


def _prompt(draw: random.Random, number: int) -> Prompt:
    recipient, giver = draw.sample(_NAMES, 2)
    # Every other prompt is held out, and both halves have both orders of the names.
    first, second = (recipient, giver) if number // 2 % 2 else (giver, recipient)
    words = {"first": first, "second": second, "place": draw.choice(_PLACES), "thing": draw.choice(_THINGS)}
    template = draw.choice(_TEMPLATES)
    text, counterfactual = (template.format(subject=name, **words) for name in (giver, recipient))
    return Prompt(text, counterfactual, recipient, giver)


def load(name: str) -> Dataset:
    """A list has more words than are used, since only those count that are one token of the model."""
    draw, origin = random.Random(0), "Model-written templates and words that ship with claimbench."
    if name == "indirect-objects":
        return Dataset(name, [_prompt(draw, number) for number in range(_PROMPTS)], origin)
    return Dataset(name, [draw.sample(_WORDS, _CANDIDATES) for _ in range(_LISTS)], origin)


def few(wanted: int, heads: int) -> int:
    """Count the heads that are a few of so many: at most a quarter."""
    return max(1, min(wanted, heads // 4))

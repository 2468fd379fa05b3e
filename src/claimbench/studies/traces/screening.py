"""Which of a user's pairs a probe may learn from, as one model's tokenizer reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from claimbench.analysis import splits
from claimbench.encoders.store import Targets
from claimbench.files import digest
from claimbench.models.model import Model
from claimbench.studies.traces.data.pairs import PairSet

SAME_TOKENS = "the two sentences have the same tokens"
SAME_SO_FAR = "a causal model reads the same tokens up to the word"
CONTRADICTED = "another row contradicts it, with one of its sentences on the other side"


@dataclass(frozen=True)
class Screened:
    """One role's pairs. The keys are indexes into the data's items."""

    groups: dict[int, str]  # of the usable pairs. Those that share a lemma or a sentence share a group
    left_out: dict[int, str]  # why each of the others is not usable


class TokenDigests(NamedTuple):
    sentence: str
    through_word: str  # up to and with the target's own


def token_digests(model: Model, targets: Targets) -> list[TokenDigests | None]:
    """Tell which targets read alike to the model. One that it cannot read gives None."""

    def compute() -> list[list[str] | None]:
        return [
            None
            if each.problem
            else [digest(own)[:16] for own in (each.ids, [each.ids[: each.scored.stop], each.scored.start])]
            for each in model.tokenize(targets.texts, [span for span in targets.spans if span])
        ]

    stored = model.cache.json("fits", ["tokens", model.identity, targets.digest], compute)
    return [each and TokenDigests(*each) for each in stored]


def unscreened(data: PairSet, role: str) -> Screened:
    return Screened({index: pair.lemma for index, pair in enumerate(data.items) if pair.role == role}, {})


def screen(data: PairSet, role: str, tokens: Sequence[TokenDigests | None], reads_ahead: bool) -> Screened:
    """Leave out the pairs that no probe could get right, and group the rest. `tokens` has a's, then b's, of each."""
    lemmas = unscreened(data, role).groups
    sides = {at: (a, b) for at in lemmas if (a := tokens[2 * at]) and (b := tokens[2 * at + 1])}
    left_out = {at: SAME_TOKENS for at, (a, b) in sides.items() if a.sentence == b.sentence}
    as_a, as_b = ({both[side].sentence for at, both in sides.items() if at not in left_out} for side in (0, 1))
    for at, (a, b) in sides.items():
        if at not in left_out and (a.sentence in as_b or b.sentence in as_a):
            left_out[at] = CONTRADICTED
    unseen = [at for at, (a, b) in sides.items() if at not in left_out and a.through_word == b.through_word]
    # With more of them, the word comes before the cue by design, and the cell does not apply at all.
    if not reads_ahead and len(unseen) <= (len(sides) - len(left_out)) / 2:
        left_out |= dict.fromkeys(unseen, SAME_SO_FAR)
    kept = {at: lemma for at, lemma in lemmas.items() if at not in left_out}
    both = [(at, sides[at][side].sentence if at in sides else at) for at in kept for side in (0, 1)]
    groups = splits.joined([kept[at] for at, _ in both], [sentence for _, sentence in both])
    return Screened(dict(zip(kept, groups[::2], strict=True)), left_out)

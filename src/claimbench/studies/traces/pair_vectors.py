"""One role's pairs of vectors at one layer, of those pairs that a probe may learn from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from claimbench.analysis import dimensions, splits
from claimbench.encoders.store import Targets, VectorStore
from claimbench.errors import NotApplicable
from claimbench.files import digest
from claimbench.measures import Key
from claimbench.models.model import Model
from claimbench.studies.traces.data.pairs import Pair, PairSet

SAME_TOKENS = "the two sentences have the same tokens"
SAME_SO_FAR = "a causal model reads the same tokens up to the word"
CONTRADICTED = "another row contradicts it, with one of its sentences on the other side"
_ROUNDING = 1e-4  # of a vector's length: what another batch can change
_NOTABLE_SHARE, _NAMED = 0.25, 6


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


class Place(NamedTuple):
    """Where one matrix of vectors comes from. All claims about it share its fits."""

    model: str
    dataset: str
    role: str | None
    layer: int | None
    is_echo: bool = False

    @classmethod
    def of(cls, cell: Key) -> "Place":
        return cls(cell.model, cell.dataset, cell.role, cell.layer, cell.is_echo)


@dataclass(frozen=True)
class PairVectors:
    array: np.ndarray  # (pairs, 2, width)
    words: list[str]
    groups: list[str]  # a split parts none of these: lemmas, joined where they share a sentence
    dropped: dict[str, int]
    unseen: np.ndarray  # for each pair: a causal model has read the same text up to the target
    ids: Sequence[str] = ()

    @classmethod
    def read(
        cls,
        store: VectorStore,
        data: PairSet,
        cell: Key | Place,
        kin: Sequence[PairSet] = (),
        screened: Screened | None = None,
    ) -> "PairVectors":
        """Read the vectors of the cell's pairs, or of those that are `screened` as usable."""
        screened = screened or unscreened(data, str(cell.role))
        indexes = list(screened.groups)
        rows = [2 * index + side for index in indexes for side in (0, 1)]
        companions = [targets_of(each) for each in kin]
        vectors, problems = store.read(targets_of(data), cell.layer or 0, rows, companions, echoed=cell.is_echo)
        reasons = [problems.get(2 * index) or problems.get(2 * index + 1) for index in indexes]
        pairs = [data.items[index] for index, reason in zip(indexes, reasons, strict=True) if not reason]
        dropped = dict(sorted(Counter(filter(None, [*reasons, *screened.left_out.values()])).items()))
        if not pairs:
            raise NotApplicable("; ".join(f"{reason} ({number} pairs)" for reason, number in dropped.items()))
        causal = store.model.source.objective == "causal" and not cell.is_echo
        unseen = np.array([causal and pair.a[: pair.span_a[1]] == pair.b[: pair.span_b[1]] for pair in pairs])
        array = vectors.reshape(len(indexes), 2, -1)[[not reason for reason in reasons]]
        groups = [screened.groups[index] for index, reason in zip(indexes, reasons, strict=True) if not reason]
        ids = [data.ids[index] for index, reason in zip(indexes, reasons, strict=True) if not reason]
        return cls(array, [pair.lemma for pair in pairs], groups, dropped, unseen, ids)

    def require_contrast(self) -> "PairVectors":
        apart, length = (
            np.linalg.norm(each, axis=1) for each in (self.array[:, 0] - self.array[:, 1], self.array[:, 0])
        )
        # Low precision blurs equal vectors, so a causal model is also asked what it can have seen.
        equal = apart <= np.where(self.unseen, 0.05, _ROUNDING) * length
        # Not only when all are: real pairs can also differ in an earlier word, which is no trace of the alternation.
        if equal.mean() > 0.5:
            cause = (
                "a causal model reads it before the sentences differ" if self.unseen.any() else "no context reaches it"
            )
            raise NotApplicable(f"the word's two vectors are equal in {equal.sum()} of {len(equal)} pairs: {cause}")
        return self

    def details(self, standardized: bool) -> dict[str, Any]:
        """What a reader should know of these vectors before trusting a distance between them."""
        share, far, notes = dimensions.top_share(self.array), dimensions.outlying(self.array), []
        if share > max(_NOTABLE_SHARE, 30 / self.array.shape[2]):
            remedy = "Each was standardized" if standardized else "The setting `standardize` evens them out"
            notes.append(f"Three of {self.array.shape[2]} dimensions carry {share:.0%} of the variance. {remedy}.")
        if far.any():
            lemmas = list(dict.fromkeys(np.asarray(self.words)[far.any(axis=1)]))
            notes.append(
                f"{far.sum()} of {far.size} vectors are over {dimensions.OUTLYING} times as long as the median, "
                f"at: {', '.join(lemmas[:_NAMED])}{', ...' if len(lemmas) > _NAMED else ''}."
            )
        found = {"dropped": self.dropped, "note": " ".join(notes), "top_3_share": round(share, 4)}
        return {name: each for name, each in found.items() if each}


def require_cue(data: PairSet, role: str) -> None:
    """Raise NotApplicable if a causal model mostly reads the word before any cue, in the plain reading."""

    def precedes_cue(pair: Pair) -> bool:
        """Whether all words up to the target in one sentence lead up to it in the other one too."""
        a, b = (f" {text[: span[1]]}".casefold() for text, span in ((pair.a, pair.span_a), (pair.b, pair.span_b)))
        return a.endswith(b) or b.endswith(a)

    early = [precedes_cue(pair) for pair in data.items if pair.role == role]
    if sum(early) > len(early) / 2:
        raise NotApplicable(
            f"in {sum(early)} of {len(early)} pairs, a causal model reads the word before any cue; see the echo reading"
        )


def first_pairs(data: PairSet, usable: Sequence[Screened], count: int) -> tuple[PairSet, dict[int, int]]:
    """Keep at most `count` usable pairs of each role. Give them, and the new index of each by its old one."""
    kept = [index for screened in usable for index in list(screened.groups)[:count]]
    return replace(data, items=tuple(data.items[index] for index in kept)), {old: new for new, old in enumerate(kept)}


def targets_of(data: PairSet) -> Targets:
    texts = [text for pair in data.items for text in (pair.a, pair.b)]
    return Targets(texts, [span for pair in data.items for span in (pair.span_a, pair.span_b)])

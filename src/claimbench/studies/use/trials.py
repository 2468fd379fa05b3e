"""Pairs as one model's tokens, split by lemma, and whether the unedited model prefers the right word in them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from claimbench.analysis import estimate
from claimbench.core.claim import Measurement
from claimbench.core.preferences import Preferences
from claimbench.core.scores import items_of
from claimbench.errors import NotApplicable
from claimbench.models.model import Model
from claimbench.models.text.tokens import Tokens
from claimbench.studies.use.data import Contrast, Gap, Variant

FEWEST_LEMMAS = 6
PREDICTING = -1  # in place of a word's index


@dataclass(frozen=True)
class Trial:
    """Each field from `gaps` to `predicting` has an entry for both variants."""

    lemma: str
    gaps: tuple[Gap, ...]
    asides: tuple[Gap, ...]
    answers: tuple[int, ...]  # the right token
    tokens: tuple[tuple[range, ...], ...]  # for each word of the clause: its positions, before either gap
    predicting: tuple[int, ...]  # the position that predicts the continuation
    id: str = ""

    def positions(self, word: int, side: int) -> range:
        """Give the positions of the clause's word, or for PREDICTING the one that predicts the continuation."""
        at = self.predicting[side]
        return range(at, at + 1) if word == PREDICTING else self.tokens[side][word]


def _trial_of(
    pair: Contrast,
    word_ids: Mapping[str, tuple[int, ...] | None],
    read: Mapping[Gap, Tokens],
    name: str,
    is_matched: bool,
) -> Trial:
    answers = [ids for variant in pair.variants if (ids := word_ids[variant.word])]
    if len(answers) < 2:
        raise NotApplicable(f"the vocabulary of {name} cannot spell a continuation")
    if max(map(len, answers)) > 1:
        raise NotApplicable("a continuation is not one token")
    if answers[0] == answers[1]:
        raise NotApplicable("the two continuations are the same token")
    if not pair.variants[0].words:
        raise NotApplicable("the cue or the word to edit comes after the gap")
    gaps, asides = tuple(each.gap for each in pair.variants), tuple(each.aside for each in pair.variants)
    tokens = [_word_tokens(variant, read[gap]) for variant, gap in zip(pair.variants * 2, gaps + asides, strict=True)]
    shapes = {(len(read[gap].fed), read[gap].gap) for gap in gaps}
    if tokens[:2] != tokens[2:] or (is_matched and (tokens[0] != tokens[1] or len(shapes) > 1)):
        raise NotApplicable("the two variants differ in their number of tokens")
    first_tokens, predicting = tuple(answer[0] for answer in answers), tuple(read[gap].gap for gap in gaps)
    return Trial(pair.lemma, gaps, asides, first_tokens, tuple(tokens[:2]), predicting, pair.id)


def _word_tokens(variant: Variant, prompt: Tokens) -> tuple[range, ...]:
    if prompt.problem:
        raise NotApplicable(prompt.problem)
    clause, *words = map(prompt.within, [(0, len(variant.clause)), *variant.words])
    if any(each.problem for each in (clause, *words)):
        raise NotApplicable("a word has no tokens of its own")
    return tuple(
        range(len(prompt.opening) + word.scored.start, len(prompt.opening) + word.scored.stop) for word in words
    )


def divided(
    model: Model, pairs: Sequence[Contrast], fitted: int, edited: int, seed: int, is_matched: bool = True
) -> tuple[list[Trial], list[Trial], dict[str, int]]:
    """Give the trials to fit directions on, those of the other lemmas to edit, and the dropped pairs by reason."""
    variants = [variant for pair in pairs for variant in pair.variants]
    gaps, words = [gap for each in variants for gap in (each.gap, each.aside)], [each.word for each in variants]
    read = dict(zip(gaps, model.tokenize_gaps(gaps), strict=True))
    word_ids = dict(zip(words, model.word_ids(words), strict=True))
    trials, dropped = [], Counter[str]()
    for pair in pairs:
        try:
            trials.append(_trial_of(pair, word_ids, read, model.name, is_matched))
        except NotApplicable as reason:
            dropped[str(reason)] += 1
    lemmas = sorted({trial.lemma for trial in trials})
    if len(lemmas) < 2 * FEWEST_LEMMAS:
        cause = dropped.most_common(1)[0][0] if dropped else "the data has no more"
        raise NotApplicable(f"only {len(lemmas)} lemmas can be used, and {2 * FEWEST_LEMMAS} are needed: {cause}")
    held_out = set(np.random.default_rng([seed, 7]).permutation(lemmas)[: len(lemmas) // 2])
    for_fit, for_edits = ([each for each in trials if (each.lemma in held_out) is side] for side in (False, True))
    return for_fit[:fitted], for_edits[:edited], dict(dropped)


def behaviour(odds: np.ndarray, lemmas: Sequence[str], ids: Sequence[str]) -> Measurement:
    """`odds` is (pairs, 2): in each sentence, the log-odds of its right word against the other's."""
    every, right = np.ones(len(odds), bool), (np.sign(odds).mean(axis=1) + 1) / 2
    values = estimate.intervals(
        accuracy=estimate.proportion(right, every, lemmas),
        contrast=estimate.proportion(odds.sum(axis=1) > 0, every, lemmas),
        log_odds=estimate.mean(odds.sum(axis=1), every, lemmas),
    )
    margins = tuple((np.minimum(odds.min(axis=1), 0).round(2) + 0.0).tolist())
    return Measurement(values, items=replace(items_of("accuracy", right, ids, lemmas), margins=margins))


def on_every_pair(model: Model, pairs: Sequence[Contrast]) -> Measurement:
    """Measure it by the words' log-likelihoods, which also takes the pairs that cannot be edited."""
    sentences = [(own, other) for pair in pairs for own, other in (pair.variants, pair.variants[::-1])]
    right = [own.with_word(own.word) for own, _ in sentences]
    found = Preferences.of(model, right, [own.with_word(other.word) for own, other in sentences])
    problems = [a or b for a, b in zip(found.problems[::2], found.problems[1::2], strict=True)]
    kept, dropped = [at for at, problem in enumerate(problems) if not problem], Counter(filter(None, problems))
    if len(lemmas := {pairs[at].lemma for at in kept}) < 2:
        cause = dropped.most_common(1)[0][0] if dropped else "the data has no more"
        raise NotApplicable(f"only {len(lemmas)} lemmas can be used, and an interval needs 2: {cause}")
    odds = found.margins.reshape(-1, 2)[kept]
    measured = behaviour(odds, [pairs[at].lemma for at in kept], [pairs[at].id for at in kept])
    return replace(measured, details={"dropped": dict(dropped)} if dropped else {})

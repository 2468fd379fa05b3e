"""Pairs as one model's tokens, split by lemma."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from claimbench.errors import NotApplicable
from claimbench.models.inference.prediction import Predictor, Prompt, encode_word
from claimbench.studies.use.data import Contrast

FEWEST_LEMMAS = 6
PREDICTING = -1  # in place of a word's index


@dataclass(frozen=True)
class Trial:
    lemma: str
    prompts: tuple[Prompt, ...]  # of both variants
    asides: tuple[Prompt, ...]
    answers: tuple[int, ...]  # each variant's right token
    tokens: tuple[range, ...]  # for each word of the clause: its positions, which are the same in all four prompts

    def positions(self, word: int) -> range:
        """Give the positions of the clause's word, or for PREDICTING the one that predicts the continuation."""
        at = self.prompts[0].position
        return range(at, at + 1) if word == PREDICTING else self.tokens[word]


def trial_of(predictor: Predictor, pair: Contrast) -> Trial:
    answers = [encode_word(predictor.loaded, variant.word) for variant in pair.variants]
    if max(map(len, answers)) > 1:
        raise NotApplicable("a continuation is not one token")
    prompts = predictor.prompts([variant.gap for variant in pair.variants])
    asides = predictor.prompts([variant.aside for variant in pair.variants])
    clauses = [variant.clause for variant in pair.variants] * 2
    tokens = {_pieces(predictor, *each) for each in zip(clauses, [*prompts, *asides], strict=True)}
    if len(tokens) > 1 or len({(len(prompt.ids), prompt.position) for prompt in prompts}) > 1:
        raise NotApplicable("the two variants differ in their number of tokens")
    return Trial(pair.lemma, tuple(prompts), tuple(asides), tuple(answer[0] for answer in answers), tokens.pop())


def _pieces(predictor: Predictor, clause: str, prompt: Prompt) -> tuple[range, ...]:
    words, tokenizer = clause.split(), predictor.loaded.tokenizer
    starts = [" ".join(words[:count]) for count in range(1, len(words) + 1)]
    *_, whole = encoded = tokenizer(starts, add_special_tokens=False)["input_ids"]
    offset = next((at for at in range(len(prompt.ids)) if prompt.ids[at : at + len(whole)] == whole), None)
    if offset is None or tokenizer.unk_token_id in whole or any(whole[: len(ids)] != ids for ids in encoded):
        raise NotApplicable("a word has no tokens of its own")
    return tuple(range(offset + start, offset + end) for start, end in pairwise([0, *map(len, encoded)]))


def divided(
    predictor: Predictor, pairs: Sequence[Contrast], fitted: int, edited: int, seed: int
) -> tuple[list[Trial], list[Trial], dict[str, int]]:
    """Give the trials to fit directions on, those of the other lemmas to edit, and the dropped pairs by reason."""
    trials, dropped = [], Counter[str]()
    for pair in pairs:
        try:
            trials.append(trial_of(predictor, pair))
        except NotApplicable as reason:
            dropped[str(reason)] += 1
    lemmas = sorted({trial.lemma for trial in trials})
    if len(lemmas) < 2 * FEWEST_LEMMAS:
        cause = dropped.most_common(1)[0][0] if dropped else "the data has no more"
        raise NotApplicable(f"only {len(lemmas)} lemmas can be used, and {2 * FEWEST_LEMMAS} are needed: {cause}")
    held_out = set(np.random.default_rng([seed, 7]).permutation(lemmas)[: len(lemmas) // 2])
    for_fit, for_edits = ([each for each in trials if (each.lemma in held_out) is side] for side in (False, True))
    return for_fit[:fitted], for_edits[:edited], dict(dropped)

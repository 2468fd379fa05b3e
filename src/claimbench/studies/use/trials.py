"""Pairs as one model's tokens, split by lemma."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from claimbench.encoders.alignment import TOO_LONG
from claimbench.errors import InputError, NotApplicable
from claimbench.models.inference.prediction import Predictor, Prompt, encode_text, encode_word
from claimbench.studies.use.data.contrasts import Contrast, Variant

FEWEST_LEMMAS = 6
PREDICTING = -1  # in place of a word's index


@dataclass(frozen=True)
class Trial:
    lemma: str
    prompts: tuple[Prompt, ...]  # of both variants
    asides: tuple[Prompt, ...]
    answers: tuple[int, ...]  # each variant's right token
    tokens: tuple[tuple[range, ...], ...]  # for each variant and word of its clause: the positions, in both prompts
    id: str = ""

    def positions(self, word: int, side: int) -> range:
        """Give the positions of the clause's word, or for PREDICTING the one that predicts the continuation."""
        at = self.prompts[side].position
        return range(at, at + 1) if word == PREDICTING else self.tokens[side][word]


def trial_of(predictor: Predictor, pair: Contrast, is_matched: bool) -> Trial:
    answers = [encode_word(predictor.loaded, variant.word) for variant in pair.variants]
    if max(map(len, answers)) > 1:
        raise NotApplicable("a continuation is not one token")
    if answers[0] == answers[1]:
        raise NotApplicable("the two continuations are the same token")
    if not pair.variants[0].words:
        raise NotApplicable("the cue or the word to edit comes after the gap")
    prompts = predictor.prompts([variant.gap for variant in pair.variants])
    asides = predictor.prompts([variant.aside for variant in pair.variants])
    tokens = [_word_tokens(predictor, *each) for each in zip(pair.variants * 2, [*prompts, *asides], strict=True)]
    shapes = {(len(prompt.ids), prompt.position) for prompt in prompts}
    if tokens[:2] != tokens[2:] or (is_matched and (tokens[0] != tokens[1] or len(shapes) > 1)):
        raise NotApplicable("the two variants differ in their number of tokens")
    first_tokens = tuple(answer[0] for answer in answers)
    return Trial(pair.lemma, tuple(prompts), tuple(asides), first_tokens, tuple(tokens[:2]), pair.id)


def _word_tokens(predictor: Predictor, variant: Variant, prompt: Prompt) -> tuple[range, ...]:
    tokenizer, clause = predictor.loaded.tokenizer, variant.clause
    whole, *cuts = encode_text(tokenizer, [clause, *(clause[:at].rstrip() for span in variant.words for at in span)])
    offset = next((at for at in range(len(prompt.ids)) if prompt.ids[at : at + len(whole)] == whole), None)
    found = [range(len(start), len(end)) for start, end in zip(cuts[::2], cuts[1::2], strict=True)]
    is_clean = all(found) and all(whole[: len(ids)] == ids for ids in cuts)
    if offset is None or tokenizer.unk_token_id in whole or not is_clean:
        raise NotApplicable("a word has no tokens of its own")
    return tuple(range(offset + own.start, offset + own.stop) for own in found)


def divided(
    predictor: Predictor, pairs: Sequence[Contrast], fitted: int, edited: int, seed: int, is_matched: bool = True
) -> tuple[list[Trial], list[Trial], dict[str, int]]:
    """Give the trials to fit directions on, those of the other lemmas to edit, and the dropped pairs by reason."""
    trials, dropped = [], Counter[str]()
    for pair in pairs:
        try:
            trials.append(trial_of(predictor, pair, is_matched))
        except NotApplicable as reason:
            dropped[re.sub(r"'.*'", "a continuation", str(reason))] += 1
        except InputError:
            dropped[TOO_LONG] += 1
    lemmas = sorted({trial.lemma for trial in trials})
    if len(lemmas) < 2 * FEWEST_LEMMAS:
        cause = dropped.most_common(1)[0][0] if dropped else "the data has no more"
        raise NotApplicable(f"only {len(lemmas)} lemmas can be used, and {2 * FEWEST_LEMMAS} are needed: {cause}")
    held_out = set(np.random.default_rng([seed, 7]).permutation(lemmas)[: len(lemmas) // 2])
    for_fit, for_edits = ([each for each in trials if (each.lemma in held_out) is side] for side in (False, True))
    return for_fit[:fitted], for_edits[:edited], dict(dropped)

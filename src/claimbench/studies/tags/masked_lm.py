"""Predict a sentence's final word, at a mask or as a continuation, as a tag or as a no-tag."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from claimbench.models.inference.heads import predictor
from claimbench.models.inference.loaded_model import LoadedModel
from claimbench.models.inference.prediction import Gap, rank
from claimbench.models.training.new_tokens import add_tokens
from claimbench.studies.tags.data.sentences import WORDS

NO_TAGS = tuple(f"[nt{word}]" for word in WORDS)


def known_answers(loaded: LoadedModel) -> dict[int, str]:
    """Give the answers by their number: each word as a tag, then the no-tag tokens that the model has."""
    added = loaded.tokenizer.get_added_vocab()
    return {number: text for number, text in enumerate((*WORDS, *NO_TAGS)) if text in WORDS or text in added}


def add_no_tags(loaded: LoadedModel, words: Sequence[str], seed: int = 0) -> list[int]:
    """Add [ntja] and its kin, with a random start, and give their ids."""
    return add_tokens(loaded, [NO_TAGS[WORDS.index(word)] for word in words], seed)


def predict(loaded: LoadedModel, gaps: Sequence[Gap], batch_size: int = 32) -> dict[str, np.ndarray]:
    """Predict the word in each gap.

    `top` has the three best answers (-1 for any other token) and `probability` theirs. `words` has the probabilities
    renormalized over the four words, and `answers` those of all eight answers, not renormalized.
    """
    known = known_answers(loaded)
    found = rank(predictor(loaded), gaps, list(known.values()), 3, batch_size)
    answers = np.zeros((len(gaps), len(WORDS) + len(NO_TAGS)))
    answers[:, list(known)] = np.exp(found.log_probabilities)
    return {
        "top": np.array([*known, -1])[found.top],
        "probability": found.probability,
        "words": softmax(found.log_probabilities[:, : len(WORDS)], axis=1),
        "answers": answers,
    }

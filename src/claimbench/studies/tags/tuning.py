"""Predict a sentence's final word, as a tag or as a no-tag, with a model that may be fine-tuned to that."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from claimbench.models.fine_tuning import FineTuning
from claimbench.models.model import Model
from claimbench.studies.tags.data.sentences import WORDS, TagItem
from claimbench.studies.tags.protocol import TuningMethod
from claimbench.support.fingerprint import code_digest

ANSWERS = (*WORDS, *(f"[nt{word}]" for word in WORDS))  # each word as a tag, then a new token for it as a no-tag


def gap(item: TagItem) -> tuple[str, str]:
    return item.text[: item.span[0]], item.text[item.span[1] :]


def answer(item: TagItem) -> int:
    """The word's index, plus 4 for a no-tag."""
    return WORDS.index(item.word) + (0 if item.is_tag else len(WORDS))


@functools.cache
def _code() -> str:
    return code_digest(Path(__file__))


@dataclass(frozen=True)
class Tuning:
    """One fine-tuning of a model. With no epochs, this is the untouched model."""

    model: Model
    training: Sequence[TagItem] = ()
    evaluation: Sequence[TagItem] = ()
    no_tags: Sequence[str] = ()  # the words that get a no-tag token
    epochs: int = 0
    batch_size: int = 0
    learning_rate: float = 0.0
    seed: int = 0
    method: TuningMethod = "auto"

    @functools.cached_property
    def job(self) -> FineTuning:
        training, evaluation = (
            [(gap(item), ANSWERS[answer(item)]) for item in part] for part in (self.training, self.evaluation)
        )
        new_tokens = [ANSWERS[len(WORDS) + WORDS.index(word)] for word in self.no_tags]
        schedule = self.epochs, self.batch_size, self.learning_rate, self.seed
        return FineTuning(self.model, training, evaluation, new_tokens, *schedule, self.method)

    def predict(self, gaps: Sequence[tuple[str, str]]) -> dict[str, np.ndarray]:
        """Predict the word in each gap.

        `top` has the three best answers (-1 for any other token) and `probability` theirs. `words` has the
        probabilities renormalized over the four words, and `answers` those of all eight answers, not renormalized.
        `losses` has each epoch's evaluation loss.
        """

        def predicted(model: Model, losses: list[float]) -> dict[str, np.ndarray]:
            from scipy.special import softmax

            added = model.tokenizer.get_added_vocab()
            known = [number for number, text in enumerate(ANSWERS) if text in WORDS or text in added]
            found = model.rank_words(gaps, [ANSWERS[number] for number in known])
            answers = np.zeros((len(gaps), len(ANSWERS)))
            answers[:, known] = np.exp(found.logprobs)
            return {
                "top": np.array([*known, -1])[found.top],
                "probability": found.probability,
                "words": softmax(found.logprobs[:, : len(WORDS)], axis=1),
                "answers": answers,
                "losses": np.array(losses),
            }

        return self.model.cache.arrays("fits", [self.job.identity, _code(), gaps], lambda: self.job.run(predicted))

"""A model fine-tuned to predict tag words, kept in the cache."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from claimbench.models.capacity import fits_full_training
from claimbench.models.devices import computes_bfloat16
from claimbench.models.loading.last_used import freeing_on_failure
from claimbench.models.model import Model
from claimbench.studies.tags.data.sentences import WORDS, TagItem
from claimbench.studies.tags.protocol import TuningMethod
from claimbench.support.cache import Cache
from claimbench.support.fingerprint import code_digest

if TYPE_CHECKING:
    from claimbench.models.inference.loaded_model import LoadedModel


def gap(item: TagItem) -> tuple[str, str]:
    return item.text[: item.span[0]], item.text[item.span[1] :]


def answer(item: TagItem) -> int:
    """The word's index, plus 4 for a no-tag."""
    return WORDS.index(item.word) + (0 if item.is_tag else len(WORDS))


@functools.cache
def _code() -> str:
    return code_digest(Path(__file__), Path(__file__).with_name("masked_lm.py"))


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

    @property
    def uses_lora(self) -> bool:
        return bool(self.epochs) and self._saves_memory

    @functools.cached_property
    def _saves_memory(self) -> bool:
        if self.method != "auto":
            return self.method == "lora"
        return not fits_full_training(self.model.parameter_count, self.model.runtime.device)

    @property
    def _dtype(self) -> str:
        """The weights' precision. Only frozen ones are halved, and never to float16, in which gradients vanish."""
        return "bfloat16" if self.model.dtype == "bfloat16" and self._saves_memory else "float32"

    @property
    def _is_mixed(self) -> bool:
        model = self.model
        return model.dtype == "bfloat16" and not self._saves_memory and computes_bfloat16(model.runtime.device)

    @property
    def _key(self) -> list[Any]:
        data = [[(*gap(item), answer(item)) for item in part] for part in (self.training, self.evaluation)]
        schedule = [self.epochs, self.batch_size, self.learning_rate, self.seed]
        method = ["lora", version("peft")] if self.uses_lora else ["full"]
        return [self.model.identity, data, self.no_tags, schedule, method, self._dtype, self._is_mixed, _code()]

    def _trained(self) -> tuple["LoadedModel", list[float]]:
        """Give the network with its evaluation losses. Only a model that files identify gets a checkpoint on disk."""
        from claimbench.models.training.copying import require_trainable

        model, cache = self.model, self.model.cache
        if not self.epochs and (model.in_place or model.dtype == self._dtype):
            return model.predictor().loaded, []
        if not self.epochs:
            return model.trainable_copy(self._dtype), []
        if isinstance(cache, Cache):
            with cache.holding(entry := cache.entry("tuned", self._key)):
                loaded = require_trainable(model.trainable_copy(self._dtype))
                return loaded, self._train(loaded, entry / "checkpoint.safetensors")
        loaded = model.trainable_copy(self._dtype)
        return loaded, self._train(loaded, None)

    def _train(self, loaded: "LoadedModel", checkpoint: Path | None) -> list[float]:
        from claimbench.models.inference.heads import predictor
        from claimbench.models.inference.prediction import encode_word
        from claimbench.models.training.loop import Examples, Schedule, train
        from claimbench.studies.tags.masked_lm import add_no_tags, known_answers

        new_tokens = add_no_tags(loaded, self.no_tags, self.seed)
        tokens = {number: encode_word(loaded, text) for number, text in known_answers(loaded).items()}
        longest = max(map(len, tokens.values()))
        learn, check = (
            Examples(predictor(loaded).prompts(list(map(gap, part)), longest), [tokens[answer(item)] for item in part])
            for part in (self.training, self.evaluation)
        )
        schedule = Schedule(self.epochs, self.batch_size, self.learning_rate, self.seed, self._is_mixed)
        if not self.uses_lora:
            return train(loaded, learn, check, schedule, checkpoint)
        from claimbench.models.training import lora

        faster = replace(schedule, learning_rate=self.learning_rate * lora.LEARNING_RATE_FACTOR)
        with lora.adapters(loaded, new_tokens, self.seed):
            return train(loaded, learn, check, faster, checkpoint)

    def predict(self, gaps: Sequence[tuple[str, str]]) -> dict[str, np.ndarray]:
        """Give what `masked_lm.predict` does, and the evaluation `losses`."""

        def compute() -> dict[str, np.ndarray]:
            from claimbench.studies.tags.masked_lm import predict

            loaded, losses = self._trained()
            return predict(loaded, gaps) | {"losses": np.array(losses)}

        with freeing_on_failure():
            return self.model.cache.arrays("fits", [self._key, gaps], compute)

    def save(self, folder: Path) -> None:
        with freeing_on_failure():
            self._save(folder)

    def _save(self, folder: Path) -> None:
        from claimbench.models.quiet import quietly
        from claimbench.models.training.copying import require_savable

        loaded, _ = self._trained()
        if self.model.in_place:
            require_savable(loaded)
        with quietly():
            loaded.network.save_pretrained(folder)
            loaded.tokenizer.save_pretrained(folder)

"""A model fine-tuned to predict tag words, kept in the cache."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from claimbench.encoders.capacity import fits_full_training
from claimbench.encoders.devices import computes_bfloat16
from claimbench.encoders.model import Model
from claimbench.errors import NotApplicable
from claimbench.files import code_digest
from claimbench.studies.tags.data.sentences import WORDS, TagItem
from claimbench.studies.tags.protocol import TuningMethod

if TYPE_CHECKING:
    from claimbench.encoders.loading import Loaded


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
    """With no epochs, this is the untouched model."""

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
        model, runtime = self.model, self.model.runtime

        def count() -> int:
            from claimbench.encoders.heads import count_parameters

            return count_parameters(model.name, model.checkpoint, runtime.trust_remote_code)

        parameters = runtime.cache.json("models", ["parameters", model.identity], count)
        return not fits_full_training(parameters, runtime.device)

    @property
    def _dtype(self) -> str:
        """Only frozen weights are halved, and never to float16, in which gradients vanish without loss scaling."""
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

    def _load(self) -> tuple["Loaded", list[float]]:
        from claimbench.encoders.networks import is_quantized_or_offloaded

        cache = self.model.runtime.cache
        entry = cache.entry("tuned", self._key)
        with cache.holding(entry):
            loaded = self.model.with_head(self._dtype)
            if self.epochs and is_quantized_or_offloaded(loaded.network):
                raise NotApplicable("quantized or offloaded weights cannot be fine-tuned")
            return loaded, self._train(loaded, entry / "checkpoint.safetensors") if self.epochs else []

    def _train(self, loaded: "Loaded", checkpoint: Path) -> list[float]:
        from claimbench.encoders.heads import predictor
        from claimbench.encoders.prediction import spell
        from claimbench.encoders.training import Examples, Schedule, train
        from claimbench.studies.tags.masked_lm import add_no_tags, known_answers

        new_tokens = add_no_tags(loaded, self.no_tags, self.seed)
        pieces = {number: spell(loaded, text) for number, text in known_answers(loaded).items()}
        longest = max(map(len, pieces.values()))
        learn, check = (
            Examples(predictor(loaded).prompts(list(map(gap, part)), longest), [pieces[answer(item)] for item in part])
            for part in (self.training, self.evaluation)
        )
        schedule = Schedule(self.epochs, self.batch_size, self.learning_rate, self.seed, self._is_mixed)
        if not self.uses_lora:
            return train(loaded, learn, check, schedule, checkpoint)
        from claimbench.encoders import lora

        faster = replace(schedule, learning_rate=self.learning_rate * lora.LEARNING_RATE_FACTOR)
        with lora.adapters(loaded, new_tokens, self.seed):
            return train(loaded, learn, check, faster, checkpoint)

    def predict(self, gaps: Sequence[tuple[str, str]]) -> dict[str, np.ndarray]:
        """What `masked_lm.predict` gives, and the evaluation `losses`."""

        def compute() -> dict[str, np.ndarray]:
            from claimbench.studies.tags.masked_lm import predict

            loaded, losses = self._load()
            return predict(loaded, gaps) | {"losses": np.array(losses)}

        return self.model.runtime.cache.arrays("fits", [self._key, gaps], compute)

    def save(self, folder: Path) -> None:
        from claimbench.encoders.loading import quietly

        loaded, _ = self._load()
        with quietly():
            loaded.network.save_pretrained(folder)
            loaded.tokenizer.save_pretrained(folder)

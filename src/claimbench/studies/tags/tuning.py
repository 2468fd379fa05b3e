"""A model fine-tuned to predict tag words, kept in the cache."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from claimbench.encoders.model import Model
from claimbench.files import code_digest
from claimbench.studies.tags.data.sentences import WORDS, TagItem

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

    @property
    def _key(self) -> list[Any]:
        data = [[(*gap(item), answer(item)) for item in part] for part in (self.training, self.evaluation)]
        schedule = [self.epochs, self.batch_size, self.learning_rate, self.seed]
        return [self.model.identity, data, self.no_tags, schedule, _code()]

    def _load(self) -> tuple["Loaded", list[float]]:
        from claimbench.encoders import training
        from claimbench.encoders.loading import load_masked_lm
        from claimbench.encoders.resident import unload
        from claimbench.studies.tags import masked_lm

        unload()  # training needs the memory
        runtime = self.model.runtime
        entry = runtime.cache.entry("tuned", self._key)
        with runtime.cache.holding(entry):
            loaded = load_masked_lm(self.model.name, self.model.folder, runtime.device, runtime.trust_remote_code)
            if not self.epochs:
                return loaded, []
            masked_lm.add_no_tags(loaded, self.no_tags, self.seed)
            ids = masked_lm.answer_ids(loaded)
            learn, check = (
                training.Examples(masked_lm.mask(loaded, list(map(gap, part))), [ids[answer(item)] for item in part])
                for part in (self.training, self.evaluation)
            )
            schedule = training.Schedule(self.epochs, self.batch_size, self.learning_rate, self.seed)
            return loaded, training.train(loaded, learn, check, schedule, entry / "checkpoint.safetensors")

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

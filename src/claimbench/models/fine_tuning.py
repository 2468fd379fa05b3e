"""`claimbench.FineTuning`: train a copy of a model to fill gaps."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from os import PathLike
from typing import Any, Literal, TypeVar

from claimbench.models.devices import computes_bfloat16, fits_full_training
from claimbench.models.model import Model
from claimbench.models.on_disk import freeing_on_failure
from claimbench.models.text.tokens import Gap
from claimbench.support.cache import Cache

Result = TypeVar("Result")


@dataclass(frozen=True)
class FineTuning:
    """One training of a copy of a model, with AdamW and a falling rate. The model itself stays as it is.

    Args:
        model: In a run, an interrupted training of a model that was given by name goes on from its last epoch.
        training: Each example is a gap and the word that fills it.
        evaluation: The examples whose loss is measured after each epoch.
        new_tokens: Tokens to add to the vocabulary first, with a random start.
        epochs: With 0, the result is the untouched model, in the precision that a training would have.
        batch_size: In examples.
        learning_rate: Of the first step. LoRA takes ten times this.
        seed: Of the order, the dropout and the new weights.
        method: "full", "lora", or "auto", which trains the whole model if that fits on its device.
    """

    model: Model
    training: Sequence[tuple[Gap, str]] = ()
    evaluation: Sequence[tuple[Gap, str]] = ()
    new_tokens: Sequence[str] = ()
    epochs: int = 0
    batch_size: int = 16
    learning_rate: float = 5e-5
    seed: int = 0
    method: Literal["auto", "full", "lora"] = "auto"

    @cached_property
    def uses_lora(self) -> bool:
        """Whether it trains adapters in place of the whole model."""
        if self.method != "auto":
            return self.method == "lora"
        return not fits_full_training(self.model.source.size, self.model.runtime.device)

    @property
    def _dtype(self) -> str:
        """The weights' precision. Only frozen ones are halved, and never to float16, in which gradients vanish."""
        return "bfloat16" if self.model.dtype == "bfloat16" and self.uses_lora else "float32"

    @property
    def _is_mixed(self) -> bool:
        return self.model.dtype == "bfloat16" and not self.uses_lora and computes_bfloat16(self.model.runtime.device)

    @property
    def identity(self) -> list[Any]:
        """All that the result depends on, with what the hardware decides, as plain JSON for a cache key."""
        given = [value for name, value in vars(self).items() if name not in ("model", "method", "uses_lora")]
        return [self.model.identity, given, self.uses_lora and version("peft"), self._dtype, self._is_mixed]

    def run(self, measure: Callable[[Model, list[float]], Result]) -> Result:
        """Train, and give what `measure` makes of the trained `Model` and each epoch's evaluation loss.

        The copy's memory is freed even if something fails.
        """

        def on_copy() -> Result:
            copied = self.model.trainable_copy(self._dtype)
            return measure(copied, self._train(copied) if self.epochs else [])

        needs_copy = self.epochs or not (self.model.in_place or self.model.dtype == self._dtype)
        with freeing_on_failure():
            return on_copy() if needs_copy else measure(self.model, [])

    def _train(self, copied: Model) -> list[float]:
        from claimbench.models.inference import gaps
        from claimbench.models.training import loop, trainable

        def examples(part: Sequence[tuple[Gap, str]]) -> list[loop.Example]:
            with copied.reading() as (network, reader):
                words = gaps.spelt(reader, [word for _, word in part])
                return list(zip(gaps.prompts(network, reader, [gap for gap, _ in part], words), words, strict=True))

        (network := trainable.require_trainable(copied.origin.network())).head()
        new_ids = trainable.add_tokens(network, self.new_tokens, self.seed)
        training, evaluation, checkpoint = examples(self.training), examples(self.evaluation), None
        rate = self.learning_rate * (trainable.LORA_RATE_FACTOR if self.uses_lora else 1)
        schedule = loop.Schedule(self.epochs, self.batch_size, rate, self.seed, self._is_mixed)
        with ExitStack() as stack:
            if isinstance(cache := self.model.cache, Cache):
                stack.enter_context(cache.holding(entry := cache.entry("tuned", self.identity)))
                checkpoint = entry / "checkpoint.safetensors"
            if self.uses_lora:
                stack.enter_context(trainable.adapters(network, new_ids, self.seed))
            return loop.train(network, training, evaluation, schedule, checkpoint)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the trained model and its tokenizer to a folder, as `from_pretrained` reads them."""
        from claimbench.models.quiet import quietly
        from claimbench.models.training.trainable import require_savable

        def write(tuned: Model, _losses: list[float]) -> None:
            if self.model.in_place:
                require_savable(tuned.origin.network())
            tuned.network.save_pretrained(folder)
            tuned.tokenizer.save_pretrained(folder)

        with quietly():
            self.run(write)

"""A measurement for each claim."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from claimbench.analysis import dimensions
from claimbench.core.causal import UNTRAINED_SEED
from claimbench.core.claim import Measurement
from claimbench.encoders.store import Targets
from claimbench.errors import NotApplicable
from claimbench.files import digest
from claimbench.measures import Key
from claimbench.models.fine_tuning import FineTuning
from claimbench.studies.tags import saving
from claimbench.studies.tags.cells import ABOUT_MARKS, TagsCells
from claimbench.studies.tags.prediction import Division, divide
from claimbench.studies.tags.scores import with_luck
from claimbench.studies.tags.trainings import Trainings, readable

if TYPE_CHECKING:
    from claimbench.studies.tags.geometry import Geometry


class Tags(TagsCells):
    fixtures = ("tag_vectors", "trainings")

    def cached(self, cell: Key, measure: Callable[[], Measurement]) -> Measurement:
        """Several trainings show their own spread, and a single one gets the claim's `luck`."""
        found, claim = super().cached(cell, measure), self.spec.claims[cell.claim]
        if not claim.trained:
            return found
        dropped = self.shared(cell, "dropped", lambda: self.trainings(cell).division.dropped)
        return (with_luck(found, claim.luck) if self._training_count(cell) == 1 else found).with_details(
            dropped=dropped
        )

    def content(self, cell: Key) -> list[object]:
        """Add the hardware, which decides between full training and LoRA, and on mixed precision."""
        if not self.spec.claims[cell.claim].trained:
            return [*super().content(cell), self.threshold(cell) if cell.claim == "classes-beyond-punctuation" else 0]
        return [*super().content(cell), FineTuning(self.models[cell.model], method=self.protocol.tuning).identity]

    def threshold(self, cell: Key) -> float:
        return self.spec.claims[cell.claim].checks[0].at_least or 0

    def check_options(self) -> None:
        if root := self.context.options.get("save_tuned"):
            pairs = [(model, dataset) for model in self.models for dataset in self.settings.datasets]
            saving.check_folder(root, {self._saved_in(root, *each): partial(self._training, *each) for each in pairs})

    def _saved_in(self, root: Path, model: str, dataset: str) -> Path:
        """The folder itself, or one below it for each of several models or data sets."""
        several = len(self.models) * len(self.settings.datasets) > 1
        return root / re.sub(r"[^\w-]+", "-", f"{model}-{dataset}").strip("-") if several else root

    def _training(self, model: str, dataset: str) -> str:
        found = self.models[model]  # the identity of one that is used in place lasts for one run only
        key = [found.weights, self.data(dataset).digest, self.protocol.plain(), self.seed] if found.in_place else None
        return digest(key or self.inputs([model], [dataset]))

    @lru_cache(maxsize=4)  # noqa: B019 - a study lives as long as its process
    def _read(self, model: str, dataset: str, echo: bool, layer_0: bool, untrained: bool) -> "Geometry":
        from claimbench.studies.tags.geometry import Geometry

        items, layers = self.data(dataset).items, [0] if layer_0 else self._last_four(model)
        seed = UNTRAINED_SEED if untrained else None
        store = self.protocol.store(self.models[model], [0, *self._last_four(model)], seed, self.spec.language)
        targets = Targets([item.text for item in items], [item.span for item in items])
        problems = store.read(targets, layers[-1], [], echoed=echo)[1]
        rows = [row for row in range(len(items)) if row not in problems]
        vectors = np.concatenate([store.read(targets, layer, rows, echoed=echo)[0] for layer in layers], axis=1)
        if rows and self.protocol.standardizes(self.models[model]):
            vectors /= dimensions.spreads(vectors)
        return Geometry(
            vectors, [items[row] for row in rows], self.protocol, self.seed, dict(Counter(problems.values()))
        )

    def tag_vectors(self, cell: Key, layer_0: bool = False, untrained: bool = False) -> "Geometry":
        """Give the data's sentences, each with the model's vector of its final word."""
        claim = cell.plain.variant if cell.claim == "tags-beyond-untrained" else cell.claim
        if claim in ABOUT_MARKS and self.protocol.needs_echo(self.models[cell.model], cell.is_echo):
            raise NotApplicable("a causal model cannot see the mark after the word; see the echo reading")
        return self._read(cell.model, cell.dataset, cell.is_echo, layer_0, untrained)

    @lru_cache  # noqa: B019
    def _trainings_of(self, model: str, dataset: str) -> Trainings:
        data = self.data(dataset)
        whole = divide(data.items, self.seed, self.protocol.most_training)
        # Every model gets the same division, less what it cannot read.
        kept, dropped = readable(self.models[model], data.items)
        is_kept = set(kept).__contains__
        training, evaluation, test = (
            list(filter(is_kept, part)) for part in (whole.training, whole.evaluation, whole.test)
        )
        division = Division(training, evaluation, test, dropped)
        return Trainings(self.models[model], data, division, self.protocol, self.seed)

    def trainings(self, cell: Key) -> Trainings:
        """Give the data, divided for training and testing, with the fine-tunings of the model on it."""
        protocol = self.protocol.but(trainings=self._training_count(cell))
        return replace(self._trainings_of(cell.model, cell.dataset), protocol=protocol)

    def save_tuned(self, cell: Key) -> None:
        """Save the fine-tuned model, if the user asked for that."""
        if (root := self.context.options.get("save_tuned")) and cell.variant is None:
            folder, training = self._saved_in(root, cell.model, cell.dataset), self._training(cell.model, cell.dataset)
            saving.save(self.trainings(cell).tuning().job.save, folder, training)

    def corpora_of(self, cell: Key) -> tuple[set[str], set[str]]:
        """Name the corpora that a case of less data is trained on, and those that it is tested on."""
        if cell.variant is None:
            raise NotApplicable(f"the data has {len(self.data(cell.dataset).corpora)} named corpora; 2 are needed")
        return self._regimes(cell.dataset)[cell.variant]

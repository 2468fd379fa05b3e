"""The study's cells, and a measurement for each claim."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from claimbench.analysis import dimensions
from claimbench.core.claim import Facts, Measurement
from claimbench.core.study import Study, Work, measured
from claimbench.encoders.store import Targets
from claimbench.errors import NotApplicable
from claimbench.files import digest
from claimbench.measures import Dependencies, Key
from claimbench.models import capacity
from claimbench.models.devices import computes_bfloat16
from claimbench.models.model import Model
from claimbench.studies.tags import rare_tags, saving
from claimbench.studies.tags.data import open_tags, tags_file
from claimbench.studies.tags.data.sentences import WORDS, TagSet
from claimbench.studies.tags.prediction import TAGS_ALONE, divide, without_marks
from claimbench.studies.tags.protocol import TagsProtocol
from claimbench.studies.tags.trainings import Trainings

if TYPE_CHECKING:
    from claimbench.studies.tags.geometry import Geometry

_BY_CORPUS = ("tag-forms", "v-measure-order", "beyond-word")
_FROM_VECTORS = (*_BY_CORPUS, "tag-classes", "punctuation", "furthest-apart", "classes-beyond-punctuation")
_TOKENS, _KMEANS_SECONDS = 14, 0.05  # for the forecast: in a sentence; for one start in one case


class Tags(Study):
    data_type = TagSet
    protocol_type = TagsProtocol
    protocol: TagsProtocol
    reads_options_and_layers = False

    def load(self, name: str) -> TagSet:
        return open_tags.load(self.context.data_dir) if name == open_tags.NAME else tags_file.standin()

    def _corpora(self, dataset: str) -> Counter[str]:
        """Give each corpus's size. The index has those of tags-open, so that listing its cells downloads nothing."""
        if dataset == open_tags.NAME:
            return open_tags.corpora()
        return Counter(item.corpus for item in self.data(dataset).items if item.corpus)

    def layers(self, model: str) -> list[int]:
        return []  # always the last four, whatever --layers says

    def _last_four(self, model: str) -> range:
        depth = self.models[model].source.layers
        return range(max(1, depth - 3), depth + 1)

    def rests_on(self, cell: Key) -> Dependencies:
        every = range(self.models[cell.model].source.layers + 1)
        layers = self._last_four(cell.model) if cell.claim in _FROM_VECTORS else every
        also = (0,) if cell.claim == "tag-forms" else ()
        return Dependencies((cell.model,), (cell.dataset,), {cell.model: (*also, *layers)})

    def content(self, cell: Key) -> list[object]:
        """Add the hardware, which decides between full training and LoRA, and on mixed precision."""
        if not self.spec.claims[cell.claim].trained:
            return super().content(cell)
        model = self.models[cell.model]
        may_mix = model.dtype == "bfloat16" and computes_bfloat16(model.runtime.device)
        return [*super().content(cell), capacity.memory(model.runtime.device), may_mix]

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

    def _regimes(self, dataset: str) -> dict[str, tuple[set[str], set[str]]]:
        """Give, for each smaller training regime, the corpora that train and those that test."""
        sizes = self._corpora(dataset)
        if len(sizes) < 2:
            return {}
        every, largest = set(sizes), sizes.most_common(1)[0][0]
        alone = {f"{corpus} alone": ({corpus}, every - {corpus}) for corpus in sorted(sizes)}
        return {f"without {largest}": (every - {largest}, every)} | alone

    def _variants(self, claim: str, dataset: str) -> Sequence[str | None]:
        corpora = sorted(self._corpora(dataset))
        if claim in _BY_CORPUS:
            return [None, *corpora] if len(corpora) > 1 else [None]
        if claim == "data-size":
            return list(self._regimes(dataset)) or [None]
        more = {
            "tag-classes": WORDS,
            "punctuation": WORDS,
            "fine-tuned": (TAGS_ALONE, *WORDS),
            "tag-class-certain": (TAGS_ALONE,),
        }
        return [None, *more.get(claim, ())]

    def cells(self, claim: str) -> Iterator[Key]:
        for model in self.models:
            for dataset in self.settings.datasets:
                for variant in self._variants(claim, dataset):
                    cell = Key(claim, model, dataset, variant=variant)
                    yield from (
                        self.protocol.input_formats(self.models[model], cell) if claim in _FROM_VECTORS else [cell]
                    )

    def facts(self, cell: Key) -> Facts:
        return {**super().facts(cell), "one_word": cell.plain.variant in WORDS}

    def group(self, cell: Key) -> tuple[int, str]:
        if cell.claim in _FROM_VECTORS:
            return 1, cell.dataset
        own_training = {"data-size": cell.variant, "beyond-punctuation": "without marks"}
        return 0, f"{cell.dataset} tuned {own_training.get(cell.claim, '')}"

    def work(self, model: Model, cells: Sequence[Key]) -> Work:
        read, trained, protocol = 0, 0, self.protocol
        for dataset, (order, name) in {(cell.dataset, self.group(cell)) for cell in cells}:
            size = self._corpora(dataset).total() or len(self.data(dataset).items)
            if order:
                read += size * (1 + protocol.echoes(model))
            else:
                share = 0.4 if name.endswith(tuple(self._regimes(dataset))) else 1
                trained += (
                    round(min(0.64 * size, protocol.most_training) * share) * protocol.epochs * protocol.trainings
                )
        clustering = sum(cell.claim in _FROM_VECTORS for cell in cells) * protocol.starts * protocol.repeats
        return Work(read * _TOKENS, trained * _TOKENS, clustering * _KMEANS_SECONDS)

    def download(self, dataset: str) -> str | None:
        is_missing = dataset == open_tags.NAME and not open_tags.is_present(self.context.data_dir)
        return f"the sources of {dataset} (78 MB)" if is_missing else None

    @lru_cache(maxsize=4)  # noqa: B019 - a study lives as long as its process
    def _read(self, model: str, dataset: str, echo: bool, layer_0: bool) -> tuple["Geometry", dict[str, int]]:
        from claimbench.studies.tags.geometry import Geometry

        items, layers = self.data(dataset).items, [0] if layer_0 else self._last_four(model)
        store = self.protocol.store(self.models[model], [0, *self._last_four(model)], language=self.spec.language)
        targets = Targets([item.text for item in items], [item.span for item in items])
        problems = store.read(targets, layers[-1], [], echoed=echo)[1]
        rows = [row for row in range(len(items)) if row not in problems]
        vectors = np.concatenate([store.read(targets, layer, rows, echoed=echo)[0] for layer in layers], axis=1)
        if rows and self.protocol.standardizes(self.models[model]):
            vectors /= dimensions.spreads(vectors)
        geometry = Geometry(vectors, [items[row] for row in rows], self.protocol, self.seed)
        return geometry, dict(Counter(problems.values()))

    def _geometry(self, cell: Key, layer_0: bool = False) -> "Geometry":
        return self._read(cell.model, cell.dataset, cell.is_echo, layer_0)[0]

    @measured
    def forms(self, cell: Key) -> Measurement:
        corpus, dropped = cell.plain.variant, self._read(cell.model, cell.dataset, cell.is_echo, False)[1]
        found = self._geometry(cell).forms(corpus, self._geometry(cell, layer_0=True))
        return replace(found, details=found.details | ({"dropped": dropped} if dropped and not corpus else {}))

    @measured
    def furthest_apart(self, cell: Key) -> Measurement:
        from claimbench.studies.tags import separation

        return separation.furthest_apart(self._geometry(cell))

    @measured
    def classes_beyond_punctuation(self, cell: Key) -> Measurement:
        from claimbench.studies.tags import separation

        return separation.beyond_punctuation(self._geometry(cell))

    @measured
    def beyond_word(self, cell: Key) -> Measurement:
        return self._geometry(cell).beyond_word(cell.plain.variant)

    @measured
    def within_word(self, cell: Key) -> Measurement:
        if cell.claim == "punctuation" and self.protocol.echoes(self.models[cell.model]) and not cell.is_echo:
            raise NotApplicable("a causal model cannot see the mark after the word; see the echo reading")
        return self._geometry(cell).within_word(cell.claim, cell.plain.variant)

    @measured
    def v_measure_order(self, cell: Key) -> Measurement:
        return self._geometry(cell).v_measure_order(cell.plain.variant)

    @lru_cache  # noqa: B019
    def _trainings_of(self, model: str, dataset: str) -> Trainings:
        data = self.data(dataset)
        division = divide(data.items, self.seed, self.protocol.most_training)
        return Trainings(self.models[model], data, division, self.protocol, self.seed)

    def _trainings(self, cell: Key) -> Trainings:
        return self._trainings_of(cell.model, cell.dataset)

    @measured
    def fine_tuned(self, cell: Key) -> Measurement:
        trainings = self._trainings(cell)
        scoring = trainings.scoring(cell.variant)
        tuned, note = trainings.tested()
        return _noted(scoring.fine_tuned(cell.variant, tuned, *trainings.untouched()), note)

    def save_tuned(self, cell: Key) -> None:
        """Save the fine-tuned model, if the user asked for that."""
        if (root := self.context.options.get("save_tuned")) and cell.variant is None:
            folder, training = self._saved_in(root, cell.model, cell.dataset), self._training(cell.model, cell.dataset)
            saving.save(self._trainings(cell).tuning().save, folder, training)

    @measured
    def class_certain(self, cell: Key) -> Measurement:
        trainings = self._trainings(cell)
        scoring = trainings.scoring(cell.variant)
        tuned, note = trainings.tested()
        return _noted(scoring.class_certain(cell.variant, tuned), note)

    @measured
    def substitutes(self, cell: Key) -> Measurement:
        trainings = self._trainings(cell)
        trainings.scoring("ne")
        scoring = trainings.scoring("oder")
        tuned, note = trainings.tested()
        return _noted(scoring.substitutes(tuned), note)

    @measured
    def data_size(self, cell: Key) -> Measurement:
        if cell.variant is None:
            raise NotApplicable(f"the data has {len(self.data(cell.dataset).corpora)} named corpora; 2 are needed")
        trainings = self._trainings(cell)
        trains, tests = self._regimes(cell.dataset)[cell.variant]
        scoring = trainings.scoring()
        rows = scoring.rows(None, np.array([item.corpus in tests for item in scoring.test]))
        reduced, note = trainings.tested(trains)
        return _noted(scoring.data_size(trainings.tested()[0], reduced, rows), note)

    @measured
    def follows_frequency(self, cell: Key) -> Measurement:
        trainings = self._trainings(cell)
        held_out, tuning = trainings.held_out(), trainings.tuning()
        counts = rare_tags.frequencies(held_out, tuning.training)
        tuned, note = trainings.predict(tuning, held_out.test)
        return _noted(rare_tags.follows_frequency(held_out, counts, tuned), note)

    @measured
    def misses_imperatives(self, cell: Key) -> Measurement:
        trainings = self._trainings(cell)
        rare_tags.imperatives(held_out := trainings.held_out())
        tuned, note = trainings.predict(trainings.tuning(), held_out.test)
        return _noted(rare_tags.misses_imperatives(held_out, tuned), note)

    @measured
    def beyond_prior(self, cell: Key) -> Measurement:
        trainings = self._trainings(cell)
        scoring = trainings.scoring()
        tuned, note = trainings.tested()
        return _noted(scoring.beyond_prior(trainings.tuning().training, tuned, trainings.untouched()[1]), note)

    @measured
    def beyond_punctuation(self, cell: Key) -> Measurement:
        trainings = self._trainings(cell)
        scoring, tuning = trainings.scoring(TAGS_ALONE), trainings.tuning()
        training, evaluation, test = (
            [without_marks(item) for item in part] for part in (tuning.training, tuning.evaluation, scoring.test)
        )
        unmarked, _ = trainings.predict(replace(tuning, training=training, evaluation=evaluation), test)
        tuned, note = trainings.tested()
        return _noted(scoring.beyond_punctuation(tuning.training, tuned, unmarked), note)


def _noted(found: Measurement, note: str) -> Measurement:
    return replace(found, details=found.details | {"note": note})

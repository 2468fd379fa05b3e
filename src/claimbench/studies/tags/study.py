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
from claimbench.encoders.model import Model
from claimbench.encoders.store import Targets
from claimbench.errors import NotApplicable
from claimbench.files import digest
from claimbench.measures import Basis, Key
from claimbench.studies.tags import rare_tags, saving
from claimbench.studies.tags.data import open_tags, tags_file
from claimbench.studies.tags.data.sentences import WORDS, TagItem, TagSet
from claimbench.studies.tags.prediction import FEWEST_TEST_ITEMS, TAGS_ALONE, Division, Scoring, divide, without_marks
from claimbench.studies.tags.protocol import TagsProtocol
from claimbench.studies.tags.scores import Predictions
from claimbench.studies.tags.tuning import Tuning, gap

if TYPE_CHECKING:
    from claimbench.studies.tags.geometry import Geometry

_BY_CORPUS = ("tag-forms", "v-measure-order", "beyond-word")
_FROM_VECTORS = (*_BY_CORPUS, "tag-classes", "punctuation", "furthest-apart", "classes-beyond-punctuation")
_PIECES, _KMEANS_SECONDS = 14, 0.05  # for the forecast: in a sentence; for one start in one case
_SEED_STEP = 1_000_003  # between trainings, so that --seed=1 repeats no training of --seed=0


class Tags(Study):
    data_type = TagSet
    protocol_type = TagsProtocol
    protocol: TagsProtocol

    def load(self, name: str) -> TagSet:
        return open_tags.load(self.context.data_dir) if name == open_tags.NAME else tags_file.standin()

    def _corpora(self, dataset: str) -> Counter[str]:
        """Each one's size. The index has those of tags-open, so that listing its cells downloads nothing."""
        if dataset == open_tags.NAME:
            return open_tags.corpora()
        return Counter(item.corpus for item in self.data(dataset).items if item.corpus)

    def layers(self, model: str) -> list[int]:
        return []  # always the last four, whatever --layers says

    def _last_four(self, model: str) -> range:
        depth = self.models[model].source.layers
        return range(max(1, depth - 3), depth + 1)

    def rests_on(self, cell: Key) -> Basis:
        every = range(self.models[cell.model].source.layers + 1)
        layers = self._last_four(cell.model) if cell.claim in _FROM_VECTORS else every
        also = (0,) if cell.claim == "tag-forms" else ()
        return Basis((cell.model,), (cell.dataset,), {cell.model: (*also, *layers)})

    def check_options(self) -> None:
        if root := self.context.options.get("save_tuned"):
            pairs = [(model, dataset) for model in self.models for dataset in self.settings.datasets]
            saving.check_folder(root, {self._saved_in(root, *each): partial(self._training, *each) for each in pairs})

    def _saved_in(self, root: Path, model: str, dataset: str) -> Path:
        """The folder itself, or one below it for each of several models or data sets."""
        several = len(self.models) * len(self.settings.datasets) > 1
        return root / re.sub(r"[^\w-]+", "-", f"{model}-{dataset}").strip("-") if several else root

    def _training(self, model: str, dataset: str) -> str:
        return digest(self.inputs([model], [dataset]))

    def _regimes(self, dataset: str) -> dict[str, tuple[set[str], set[str]]]:
        """Each smaller training regime: the corpora that train, and those that test."""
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
                    yield from self.protocol.readings(self.models[model], cell) if claim in _FROM_VECTORS else [cell]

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
        return Work(read * _PIECES, trained * _PIECES, clustering * _KMEANS_SECONDS)

    def download(self, dataset: str) -> str | None:
        is_missing = dataset == open_tags.NAME and not open_tags.is_present(self.context.data_dir)
        return f"the sources of {dataset} (78 MB)" if is_missing else None

    @lru_cache(maxsize=4)  # noqa: B019 - a study lives as long as its process
    def _read(self, model: str, dataset: str, echo: bool, layer_0: bool) -> tuple["Geometry", dict[str, int]]:
        from claimbench.studies.tags.geometry import Geometry

        items, layers = self.data(dataset).items, [0] if layer_0 else self._last_four(model)
        store = self.protocol.store(self.models[model], [0, *self._last_four(model)])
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
    def _division(self, dataset: str) -> Division:
        return divide(self.data(dataset).items, self.seed, self.protocol.most_training)

    def _scoring(self, cell: Key, variant: str | None = None) -> Scoring:
        """Refuses a test set that is too small before any training starts."""
        scoring = Scoring(self._division(cell.dataset).test)
        scoring.rows(variant)
        return scoring

    def _tuning(self, cell: Key, corpora: set[str] | None = None) -> Tuning:
        def chosen(items: Sequence[TagItem]) -> list[TagItem]:
            return [item for item in items if corpora is None or item.corpus in corpora]

        division = self._division(cell.dataset)
        training = chosen(division.training)
        if len(training) < FEWEST_TEST_ITEMS:
            raise NotApplicable(f"{len(training)} sentences are too few to train on; {FEWEST_TEST_ITEMS} are needed")
        has_oder = any(item.word == "oder" and item.is_tag is False for item in self.data(cell.dataset).items)
        no_tags = [word for word in WORDS if word != "oder" or has_oder]
        schedule = self.protocol.epochs, self.protocol.batch_size, self.protocol.learning_rate
        data = training, chosen(division.evaluation), no_tags
        return Tuning(self.models[cell.model], *data, *schedule, seed=self.seed, method=self.protocol.tuning)

    def _held_out(self, cell: Key) -> Scoring:
        """The test sentences, and then the evaluation sentences."""
        division = self._division(cell.dataset)
        return Scoring([*division.test, *division.evaluation])

    def _predict(self, tuning: Tuning, items: Sequence[TagItem]) -> tuple[list[Predictions], str]:
        """Those of each training; and how much was trained."""
        count = self.protocol.trainings
        trainings = [replace(tuning, seed=(tuning.seed + _SEED_STEP * index) % 2**32) for index in range(count)]
        found = [each.predict([gap(item) for item in items]) for each in trainings]
        how = f" {count} times" * (count > 1) + " with LoRA" * tuning.uses_lora
        note = (
            f"Trained{how} for {tuning.epochs} epoch{'s' * (tuning.epochs > 1)} (the paper: 10) "
            f"on {len(tuning.training)} sentences; "
            f"evaluation loss {np.mean([each['losses'][-1] for each in found]):z.2f}."
        )
        if tuning.model.source.objective == "causal":
            note += " A causal model predicts the word from those before it, and cannot see the mark after it."
        return [Predictions(each["top"], each["probability"], each["answers"]) for each in found], note

    def _tested(self, cell: Key, corpora: set[str] | None = None) -> tuple[list[Predictions], str]:
        runs, note = self._predict(self._tuning(cell, corpora), self._held_out(cell).test)
        return [each.of(slice(len(self._division(cell.dataset).test))) for each in runs], note

    def _untouched(self, cell: Key) -> tuple[Predictions, Predictions]:
        """As it is, and renormalized over the four words."""
        untouched = Tuning(self.models[cell.model], method=self.protocol.tuning)
        found = untouched.predict([gap(item) for item in self._division(cell.dataset).test])
        return Predictions(found["top"], found["probability"]), Predictions.renormalized(found["words"])

    @measured
    def fine_tuned(self, cell: Key) -> Measurement:
        scoring = self._scoring(cell, cell.variant)
        tuned, note = self._tested(cell)
        return _noted(scoring.fine_tuned(cell.variant, tuned, *self._untouched(cell)), note)

    def save_tuned(self, cell: Key) -> None:
        """If the user asked for it."""
        if (root := self.context.options.get("save_tuned")) and cell.variant is None:
            folder, training = self._saved_in(root, cell.model, cell.dataset), self._training(cell.model, cell.dataset)
            saving.save(self._tuning(cell).save, folder, training, self.models[cell.model].runtime.cache.folder)

    @measured
    def class_certain(self, cell: Key) -> Measurement:
        scoring = self._scoring(cell, cell.variant)
        tuned, note = self._tested(cell)
        return _noted(scoring.class_certain(cell.variant, tuned), note)

    @measured
    def substitutes(self, cell: Key) -> Measurement:
        self._scoring(cell, "ne")
        scoring = self._scoring(cell, "oder")
        tuned, note = self._tested(cell)
        return _noted(scoring.substitutes(tuned), note)

    @measured
    def data_size(self, cell: Key) -> Measurement:
        if cell.variant is None:
            raise NotApplicable(f"the data has {len(self.data(cell.dataset).corpora)} named corpora; 2 are needed")
        trains, tests = self._regimes(cell.dataset)[cell.variant]
        scoring = self._scoring(cell)
        rows = scoring.rows(None, np.array([item.corpus in tests for item in scoring.test]))
        reduced, note = self._tested(cell, trains)
        return _noted(scoring.data_size(self._tested(cell)[0], reduced, rows), note)

    @measured
    def follows_frequency(self, cell: Key) -> Measurement:
        held_out, tuning = self._held_out(cell), self._tuning(cell)
        counts = rare_tags.frequencies(held_out, tuning.training)
        tuned, note = self._predict(tuning, held_out.test)
        return _noted(rare_tags.follows_frequency(held_out, counts, tuned), note)

    @measured
    def misses_imperatives(self, cell: Key) -> Measurement:
        rare_tags.imperatives(held_out := self._held_out(cell))
        tuned, note = self._predict(self._tuning(cell), held_out.test)
        return _noted(rare_tags.misses_imperatives(held_out, tuned), note)

    @measured
    def beyond_prior(self, cell: Key) -> Measurement:
        scoring = self._scoring(cell)
        tuned, note = self._tested(cell)
        return _noted(scoring.beyond_prior(self._tuning(cell).training, tuned, self._untouched(cell)[1]), note)

    @measured
    def beyond_punctuation(self, cell: Key) -> Measurement:
        scoring, tuning = self._scoring(cell, TAGS_ALONE), self._tuning(cell)
        training, evaluation, test = (
            [without_marks(item) for item in part] for part in (tuning.training, tuning.evaluation, scoring.test)
        )
        unmarked, _ = self._predict(replace(tuning, training=training, evaluation=evaluation), test)
        tuned, note = self._tested(cell)
        return _noted(scoring.beyond_punctuation(tuning.training, tuned, unmarked), note)


def _noted(found: Measurement, note: str) -> Measurement:
    return replace(found, details=found.details | {"note": note})

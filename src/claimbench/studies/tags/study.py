"""A measurement for each claim."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from claimbench.analysis import dimensions
from claimbench.core.causal import UNTRAINED_SEED
from claimbench.core.claim import Measurement
from claimbench.core.study import measured
from claimbench.encoders.store import Targets
from claimbench.errors import NotApplicable
from claimbench.files import digest
from claimbench.measures import Key
from claimbench.models.fine_tuning import FineTuning
from claimbench.studies.tags import baseline, rare_tags, saving
from claimbench.studies.tags.cells import ABOUT_MARKS, TagsCells
from claimbench.studies.tags.luck import with_luck
from claimbench.studies.tags.prediction import TAGS_ALONE, Division, Scoring, divide, without_marks
from claimbench.studies.tags.scores import Runs
from claimbench.studies.tags.trainings import Trainings, readable

if TYPE_CHECKING:
    from claimbench.studies.tags.geometry import Geometry


def _trained(method: Callable[["Tags", Key], Measurement]) -> Callable[["Tags", Key], Measurement]:
    """Measure as `measured` does. Several trainings show their own spread, and a single one gets the claim's `luck`."""

    @measured
    @wraps(method)
    def cached(study: "Tags", cell: Key) -> Measurement:
        found = method(study, cell)
        return _counting(found, study._trainings(cell).division.dropped)

    @wraps(method)
    def with_spread(study: "Tags", cell: Key) -> Measurement:
        found = cached(study, cell)
        return with_luck(found, study.spec.claims[cell.claim].luck) if study._training_count(cell) == 1 else found

    return with_spread


class Tags(TagsCells):
    def content(self, cell: Key) -> list[object]:
        """Add the hardware, which decides between full training and LoRA, and on mixed precision."""
        if not self.spec.claims[cell.claim].trained:
            return [*super().content(cell), self._threshold(cell) if cell.claim == "classes-beyond-punctuation" else 0]
        return [*super().content(cell), FineTuning(self.models[cell.model], method=self.protocol.tuning).identity]

    def texts(self, dataset: str) -> dict[str, str]:
        return {item.id: item.text for item in self.data(dataset).items}

    def lines(self, dataset: str) -> dict[str, int]:
        return {item.id: line for item in self.data(dataset).items if (line := self.data(dataset).lines.get(item.text))}

    def _threshold(self, cell: Key) -> float:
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
    def _read(
        self, model: str, dataset: str, echo: bool, layer_0: bool, untrained: bool
    ) -> tuple["Geometry", dict[str, int]]:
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
        geometry = Geometry(vectors, [items[row] for row in rows], self.protocol, self.seed)
        return geometry, dict(Counter(problems.values()))

    def _geometry(self, cell: Key, layer_0: bool = False, untrained: bool = False) -> "Geometry":
        return self._read(cell.model, cell.dataset, cell.is_echo, layer_0, untrained)[0]

    @measured
    def forms(self, cell: Key) -> Measurement:
        corpus, dropped = cell.plain.variant, self._read(cell.model, cell.dataset, cell.is_echo, False, False)[1]
        found = self._geometry(cell).forms(corpus, self._geometry(cell, layer_0=True))
        return found if corpus else _counting(found, dropped)

    @measured
    def furthest_apart(self, cell: Key) -> Measurement:
        from claimbench.studies.tags import separation

        return separation.furthest_apart(self._geometry(cell))

    @measured
    def classes_in_each_corpus(self, cell: Key) -> Measurement:
        from claimbench.studies.tags import separation

        return separation.in_each_corpus(self._geometry(cell))

    @measured
    def end_mark(self, cell: Key) -> Measurement:
        from claimbench.studies.tags import marks

        self._require_mark(cell)
        return marks.end_mark(self._geometry(cell))

    @measured
    def comma_over_end_mark(self, cell: Key) -> Measurement:
        from claimbench.studies.tags import marks

        self._require_mark(cell)
        return marks.comma_over_end_mark(self._geometry(cell))

    @measured
    def classes_beyond_punctuation(self, cell: Key) -> Measurement:
        from claimbench.studies.tags import separation

        return separation.beyond_punctuation(self._geometry(cell), self._threshold(cell))

    @measured
    def beyond_untrained(self, cell: Key) -> Measurement:
        from claimbench.studies.tags import untrained

        self._require_mark(cell._replace(claim=(claim := str(cell.plain.variant))))
        return untrained.compare(claim, self._geometry(cell), self._geometry(cell, untrained=True))

    def _require_mark(self, cell: Key) -> None:
        if cell.claim in ABOUT_MARKS and self.protocol.needs_echo(self.models[cell.model], cell.is_echo):
            raise NotApplicable("a causal model cannot see the mark after the word; see the echo reading")

    @measured
    def beyond_word(self, cell: Key) -> Measurement:
        return self._geometry(cell).beyond_word(cell.plain.variant)

    @measured
    def within_word(self, cell: Key) -> Measurement:
        self._require_mark(cell)
        return self._geometry(cell).within_word(cell.claim, cell.plain.variant)

    @measured
    def v_measure_order(self, cell: Key) -> Measurement:
        return self._geometry(cell).v_measure_order(cell.plain.variant)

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

    def _trainings(self, cell: Key) -> Trainings:
        protocol = self.protocol.but(trainings=self._training_count(cell))
        return replace(self._trainings_of(cell.model, cell.dataset), protocol=protocol)

    @_trained
    def fine_tuned(self, cell: Key) -> Measurement:
        trainings = self._trainings(cell)
        scoring = trainings.scoring(cell.variant)
        tuned, note = trainings.tested()
        return _noted(scoring.fine_tuned(cell.variant, tuned, *trainings.untouched()), note)

    def save_tuned(self, cell: Key) -> None:
        """Save the fine-tuned model, if the user asked for that."""
        if (root := self.context.options.get("save_tuned")) and cell.variant is None:
            folder, training = self._saved_in(root, cell.model, cell.dataset), self._training(cell.model, cell.dataset)
            saving.save(self._trainings(cell).tuning().job.save, folder, training)

    @_trained
    def class_certain(self, cell: Key) -> Measurement:
        trainings = self._trainings(cell)
        scoring = trainings.scoring(cell.variant)
        tuned, note = trainings.tested()
        return _noted(scoring.class_certain(cell.variant, tuned), note)

    @_trained
    def substitutes(self, cell: Key) -> Measurement:
        trainings = self._trainings(cell)
        trainings.scoring("ne")
        scoring = trainings.scoring("oder")
        tuned, note = trainings.tested()
        return _noted(scoring.substitutes(tuned), note)

    @_trained
    def data_size(self, cell: Key) -> Measurement:
        if cell.variant is None:
            raise NotApplicable(f"the data has {len(self.data(cell.dataset).corpora)} named corpora; 2 are needed")
        trainings = self._trainings(cell)
        trains, tests = self._regimes(cell.dataset)[cell.variant]
        scoring = trainings.scoring()
        rows = scoring.rows(None, np.array([item.corpus in tests for item in scoring.test]))
        reduced, note = trainings.tested(trains)
        return _noted(scoring.data_size(trainings.tested()[0], reduced, rows), note)

    @_trained
    def follows_frequency(self, cell: Key) -> Measurement:
        trainings = self._trainings(cell)
        held_out, tuning = trainings.held_out(), trainings.tuning()
        word = rare_tags.commonest_tag(held_out, tuning.training)
        tuned, note = trainings.predict(tuning, held_out.test)
        thin, _ = trainings.predict(replace(tuning, training=rare_tags.thinned(tuning.training, word)), held_out.test)
        note += f" The other trainings had a quarter of the sentences with the tag {word}."
        return _noted(rare_tags.follows_frequency(held_out, word, tuned, thin), note)

    @_trained
    def certain_beyond_punctuation(self, cell: Key) -> Measurement:
        trainings = self._trainings(cell)
        scoring = trainings.scoring(TAGS_ALONE)
        tuned, note = trainings.tested()
        return _noted(scoring.certain_beyond_punctuation(trainings.tuning().training, tuned), note)

    def _on_held_out(
        self, cell: Key, require: Callable[[Scoring], object], measure: Callable[[Scoring, Runs], Measurement]
    ) -> Measurement:
        """Measure on the test and the evaluation sentences. `require` refuses too few before any training starts."""
        trainings = self._trainings(cell)
        require(held_out := trainings.held_out())
        tuned, note = trainings.predict(trainings.tuning(), held_out.test)
        return _noted(measure(held_out, tuned), note)

    @_trained
    def misses_imperatives(self, cell: Key) -> Measurement:
        return self._on_held_out(cell, rare_tags.imperatives, rare_tags.misses_imperatives)

    @_trained
    def next_best(self, cell: Key) -> Measurement:
        return self._on_held_out(cell, rare_tags.ja_and_nicht, rare_tags.next_best)

    @_trained
    def oder_recall(self, cell: Key) -> Measurement:
        trainings = self._trainings(cell)
        scoring = trainings.scoring("oder")
        tuned, note = trainings.tested()
        return _noted(baseline.recall_of_oder(scoring, tuned, trainings.untouched()[0]), note)

    @measured
    def baseline_order(self, cell: Key) -> Measurement:
        """Use every tag, since nothing is trained."""
        tags, dropped = readable(
            self.models[cell.model], [item for item in self.data(cell.dataset).items if item.is_tag]
        )
        (scoring := Scoring(tags)).rows(TAGS_ALONE)
        return _counting(baseline.order(scoring, self._trainings(cell).untouched(tags)[0]), dropped)

    @_trained
    def beyond_prior(self, cell: Key) -> Measurement:
        trainings = self._trainings(cell)
        scoring = trainings.scoring()
        tuned, note = trainings.tested()
        return _noted(scoring.beyond_prior(trainings.tuning().training, tuned, trainings.untouched()[1]), note)

    @_trained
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


def _counting(found: Measurement, dropped: dict[str, int]) -> Measurement:
    return replace(found, details=found.details | {"dropped": dropped}) if dropped else found

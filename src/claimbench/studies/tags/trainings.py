"""The trainings of one model on one data set, and what they predict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from claimbench.errors import NotApplicable
from claimbench.models.model import Model
from claimbench.studies.tags.data.sentences import WORDS, TagItem, TagSet
from claimbench.studies.tags.prediction import FEWEST_TEST_ITEMS, Division, Scoring
from claimbench.studies.tags.protocol import TagsProtocol
from claimbench.studies.tags.scores import Predictions
from claimbench.studies.tags.tuning import Tuning, gap
from claimbench.support.sequences import plural

_SEED_STEP = 1_000_003  # between trainings, so that --seed=1 repeats no training of --seed=0


def readable(model: Model, items: Sequence[TagItem]) -> tuple[list[TagItem], dict[str, int]]:
    """Keep the items whose gap the model can read, and count the others by reason."""
    gaps = list(map(gap, items))
    key = ["problems", model.identity, gaps]
    problems = model.cache.json("fits", key, lambda: [tokens.problem for tokens in model.tokenize_gaps(gaps)])
    kept = [item for item, problem in zip(items, problems, strict=True) if not problem]
    if items and not kept:
        raise NotApplicable(f"the model can read no sentence: {Counter(problems).most_common(1)[0][0]}")
    return kept, dict(Counter(filter(None, problems)))


@dataclass(frozen=True)
class Trainings:
    model: Model
    data: TagSet
    division: Division
    protocol: TagsProtocol
    seed: int

    def scoring(self, variant: str | None = None) -> Scoring:
        """Refuses a test set that is too small before any training starts."""
        scoring = Scoring(self.division.test)
        scoring.rows(variant)
        return scoring

    def held_out(self) -> Scoring:
        """Give the test and then the evaluation sentences, on which no choice was made. Rare tags need both."""
        return Scoring([*self.division.test, *self.division.evaluation])

    def tuning(self, corpora: set[str] | None = None) -> Tuning:
        def chosen(items: Sequence[TagItem]) -> list[TagItem]:
            return [item for item in items if corpora is None or item.corpus in corpora]

        training = chosen(self.division.training)
        if len(training) < FEWEST_TEST_ITEMS:
            raise NotApplicable(f"{len(training)} sentences are too few to train on; {FEWEST_TEST_ITEMS} are needed")
        has_oder = any(item.word == "oder" and item.is_tag is False for item in self.data.items)
        no_tags = [word for word in WORDS if word != "oder" or has_oder]
        schedule = self.protocol.epochs, self.protocol.batch_size, self.protocol.learning_rate
        data = training, chosen(self.division.evaluation), no_tags
        return Tuning(self.model, *data, *schedule, seed=self.seed, method=self.protocol.tuning)

    def predict(self, tuning: Tuning, items: Sequence[TagItem]) -> tuple[list[Predictions], str]:
        """Give each training's predictions, and a note on how much was trained."""
        count = self.protocol.trainings
        trainings = [replace(tuning, seed=(tuning.seed + _SEED_STEP * index) % 2**32) for index in range(count)]
        found = [each.predict([gap(item) for item in items]) for each in trainings]
        how = (f" {count} times" if count > 1 else "") + (" with LoRA" if tuning.job.uses_lora else "")
        note = (
            f"Trained{how} for {tuning.epochs} {plural(tuning.epochs, 'epoch')} (the paper: 10) "
            f"on {len(tuning.training)} sentences; "
            f"evaluation loss {np.mean([each['losses'][-1] for each in found]):z.2f}."
        )
        if tuning.model.source.objective == "causal":
            note += " A causal model predicts the word from those before it, and cannot see the mark after it."
        return [Predictions(each["top"], each["probability"], each["answers"]) for each in found], note

    def tested(self, corpora: set[str] | None = None) -> tuple[list[Predictions], str]:
        runs, note = self.predict(self.tuning(corpora), self.held_out().test)
        return [each.of(slice(len(self.division.test))) for each in runs], note

    def untouched(self, items: Sequence[TagItem] = ()) -> tuple[Predictions, Predictions]:
        """Give the untouched model's predictions as they are, and renormalized over the four words.

        They are for the test sentences, unless there are `items`.
        """
        gaps = [gap(item) for item in items or self.division.test]
        found = Tuning(self.model, method=self.protocol.tuning).predict(gaps)
        return Predictions(found["top"], found["probability"]), Predictions.renormalized(found["words"])

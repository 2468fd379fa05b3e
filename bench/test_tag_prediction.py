"""Clausen (2023), section 7. The thresholds are in cases/tags.toml.

`trainings(cell)` divides the sentences into those for training and for testing, and fine-tunes a copy of the model to
give each one's final word. A cell's variant picks the test sentences: all, the tags alone, or one tag.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from claimbench.analysis.estimate import intervals, least
from claimbench.core.claim import Measurement
from claimbench.errors import NotApplicable
from claimbench.studies.tags import prediction
from claimbench.studies.tags.data.sentences import WORDS
from claimbench.studies.tags.prediction import FEWEST_TEST_ITEMS, TAGS_ALONE, Scoring
from claimbench.studies.tags.trainings import readable


def test_fine_tuned(tags, cell, trainings, claim):
    """The fine-tuned model predicts the final word better than the untouched one."""

    def measure():
        model, word = trainings(cell), cell.variant
        test = model.scoring(word)
        tuned, note = model.tested()
        untouched, renormalized = model.untouched()  # as it is, and held to the four words
        if word in WORDS:
            ours, theirs = test.f1(word, tuned), test.f1(word, untouched)
            values = intervals(
                f1=ours, baseline_f1=theirs, gain_f1=ours - theirs, renormalized_f1=test.f1(word, renormalized)
            )
            return Measurement(values, {"note": note})
        rows = test.rows(word)
        values = intervals(
            # In the probability of the right answer, and of the right class.
            **test.gains(tuned, untouched, "baseline", rows),
            renormalized_score_equal=test.score("score_equal", renormalized, rows),
            renormalized_score_close=test.score("score_close", renormalized, rows),
        )
        gains = test.by_item("score_equal", tuned) - test.by_item("score_equal", untouched)
        details = {"tables": [test.by_answer(tuned, untouched, rows)], "note": note}
        return Measurement(values, details, items=test.items("gain_equal", gains, rows))

    found = tags.cached(cell, measure)
    tags.save_tuned(cell)
    case = claim.judge(found)
    assert case.holds, case.reason


def test_tag_class_certain(tags, cell, trainings, claim):
    """After fine-tuning, tag or no-tag is predicted almost with certainty."""

    def measure():
        model = trainings(cell)
        test, (tuned, note) = model.scoring(cell.variant), model.tested()
        return test.class_certain(cell.variant, tuned).with_details(note=note)

    case = claim.judge(tags.cached(cell, measure))
    assert case.holds, case.reason


def test_data_size(tags, cell, trainings, claim):
    """Training on fewer corpora predicts the word worse."""

    def measure():
        (trained_on, tested_on), model = tags.corpora_of(cell), trainings(cell)
        test = model.scoring()
        rows = test.rows(None, np.array([item.corpus in tested_on for item in test.test]))
        reduced, note = model.tested(trained_on)
        return test.data_size(model.tested()[0], reduced, rows).with_details(note=note)

    case = claim.judge(tags.cached(cell, measure))
    assert case.holds, case.reason


def test_substitutes(tags, cell, trainings, claim):
    """oder and ne are each other's rarest substitute."""

    def measure():
        model = trainings(cell)
        model.scoring("ne")  # like the next, it refuses too few test sentences before any training starts
        test, (tuned, note) = model.scoring("oder"), model.tested()
        return test.substitutes(tuned).with_details(note=note)

    case = claim.judge(tags.cached(cell, measure))
    assert case.holds, case.reason


def test_follows_frequency(tags, cell, trainings, claim):
    """A tag is predicted better when it is more frequent in training."""

    def measure():
        model = trainings(cell)
        held_out, tuning = model.held_out(), model.tuning()
        word = prediction.commonest_tag(held_out, tuning.training)
        tuned, note = model.predict(tuning, held_out.test)
        thin, _ = model.predict(replace(tuning, training=prediction.thinned(tuning.training, word)), held_out.test)
        note += f" The other trainings had a quarter of the sentences with the tag {word}."
        return prediction.follows_frequency(held_out, word, tuned, thin).with_details(note=note)

    case = claim.judge(tags.cached(cell, measure))
    assert case.holds, case.reason


def test_misses_imperatives(tags, cell, trainings, claim):
    """The fine-tuned model misses that an imperative takes ja."""

    def measure():
        model = trainings(cell)
        prediction.imperatives(held_out := model.held_out())  # it refuses too few before any training starts
        tuned, note = model.predict(model.tuning(), held_out.test)
        return prediction.misses_imperatives(held_out, tuned).with_details(note=note)

    case = claim.judge(tags.cached(cell, measure))
    assert case.holds, case.reason


def order(scoring, untouched):
    """Measure how far the weaker of ja and oder is ahead of the stronger of ne and nicht."""
    scores = {}
    for word in WORDS:
        with suppress(NotApplicable):
            scores[word] = scoring.score("score_equal", untouched, scoring.rows(word))
    leads = [
        scores[high] - scores[low] for high in ("ja", "oder") for low in ("ne", "nicht") if {high, low} <= scores.keys()
    ]
    if not leads:
        raise NotApplicable(f"it needs {FEWEST_TEST_ITEMS} tags ja or oder, and as many tags ne or nicht")
    named = {f"score_equal_{word}": each for word, each in scores.items()}
    close = scoring.score("score_close", untouched, scoring.rows(TAGS_ALONE))
    return Measurement({"lead": least(leads)} | intervals(score_close=close, **named))


def test_baseline_order(tags, cell, trainings, claim):
    """The untouched model predicts ja and oder better than ne and nicht, and the tags poorly."""

    def measure():
        model = trainings(cell)
        sentences, dropped = readable(model.model, [item for item in model.data.items if item.is_tag])
        (every_tag := Scoring(sentences)).rows(TAGS_ALONE)  # nothing is trained, so none is held out
        return order(every_tag, model.untouched(sentences)[0]).with_details(dropped=dropped)

    case = claim.judge(tags.cached(cell, measure))
    assert case.holds, case.reason


def recall_of_oder(scoring, tuned, untouched):
    before, after = (scoring.accuracy(runs, scoring.rows("oder")) for runs in (untouched, tuned))
    return Measurement(intervals(loss=before - after, recall=after, baseline_recall=before))


def test_oder_recall(tags, cell, trainings, claim):
    """Fine-tuning lowers the recall of oder."""

    def measure():
        model = trainings(cell)
        test, (tuned, note) = model.scoring("oder"), model.tested()
        return recall_of_oder(test, tuned, model.untouched()[0]).with_details(note=note)

    case = claim.judge(tags.cached(cell, measure))
    assert case.holds, case.reason


def test_next_best(tags, cell, trainings, claim):
    """For ja and nicht, the top three hold the tag itself most often, and then the other of the two."""

    def measure():
        model = trainings(cell)
        prediction.ja_and_nicht(held_out := model.held_out())  # it refuses too few before any training starts
        tuned, note = model.predict(model.tuning(), held_out.test)
        return prediction.next_best(held_out, tuned).with_details(note=note)

    case = claim.judge(tags.cached(cell, measure))
    assert case.holds, case.reason

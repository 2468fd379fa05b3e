"""Is a finding real, or does its number come back for a duller reason? None of these is in the papers.

The data and the fixtures are as in test_traces.py, test_tag_vectors.py and test_tag_prediction.py.
"""

from dataclasses import replace

from claimbench.analysis.estimate import intervals
from claimbench.core.claim import Measurement
from claimbench.studies.tags.prediction import TAGS_ALONE, without_marks


def test_erased_fresh(traces, cell, pair_vectors, claim):
    """A probe trained on lemmas that the eraser never saw is at chance too."""

    def measure():
        pairs = pair_vectors(cell)
        (before, after), eraser = pairs.fresh, pairs.eraser_size()
        says = f"a fresh probe reaches {after.value:z.2f} after {eraser}"
        details = {"says": says, "note": f"After {eraser}.", "by_size": pairs.by_eraser_size()}
        return Measurement(intervals(accuracy=after, before=before), details)

    case = claim.judge(traces.cached(cell, measure))
    assert case.holds, case.reason


def test_erased_nonlinear(traces, cell, pair_vectors, claim):
    """So is a nonlinear probe."""

    def measure():
        pairs = pair_vectors(cell)
        was_right, is_right = pairs.nonlinear_scores()
        before, after, linear = pairs.accuracy(was_right), pairs.accuracy(is_right), pairs.fresh[1]
        says = f"a nonlinear probe reaches {after.value:z.2f}, and a linear one {linear.value:z.2f}"
        details = {"says": says, "note": f"After {pairs.eraser_size()}."}
        return Measurement(intervals(accuracy=after, before=before, linear=linear), details)

    case = claim.judge(traces.cached(cell, measure))
    assert case.holds, case.reason


def overlap(traces, pair_vectors, cell):
    def measure():
        pairs = pair_vectors(cell)
        share = pairs.overlap(traces.erasure_from_elsewhere(cell))
        says = f"{share.value:z.2f} of the mean difference lies in the erased subspace"
        return Measurement(intervals(overlap=share, before=pairs.accuracy(pairs.erasure.scores[0])), {"says": says})

    return traces.cached(cell, measure)


def test_beyond_ceiling(traces, cell, pair_vectors, claim):
    """The erased subspace misses the trace, which an accuracy at its ceiling cannot show."""
    case = claim.judge(overlap(traces, pair_vectors, cell))
    assert case.holds, case.reason


def test_beyond_ceiling_translation(traces, cell, pair_vectors, claim):
    """In a translation encoder, the erased subspace holds the trace."""
    case = claim.judge(overlap(traces, pair_vectors, cell))
    assert case.holds, case.reason


def test_closer_than_random(traces, cell, pair_vectors, claim):
    """Pairs come closer than they do under an eraser that was fitted on swapped labels."""

    def measure():
        pairs = pair_vectors(cell)
        random, fitted = pairs.ratio_with_swapped_labels(), pairs.ratio("pairwise")
        says = f"pairs keep {fitted.value:z.2f} of their distance, against {random.value:z.2f} with swapped labels"
        values = intervals(difference=random - fitted, pairwise_ratio=fitted, random_ratio=random)
        return Measurement(values, {"says": says})

    case = claim.judge(traces.cached(cell, measure))
    assert case.holds, case.reason


def test_beyond_position(traces, cell, claim):
    """The variants stay separable when the target's form and position, and the sentence's length, are equal."""

    def measure():
        here, layer_0 = traces.matched_with_layer_0(cell)  # layer 0 sees only the word's form and position
        accuracy, floor = here.probe_accuracy(), layer_0.probe_accuracy()
        says = f"on matched sentences accuracy is {accuracy.value:z.2f} (layer 0: {floor.value:z.2f})"
        return Measurement(intervals(gain=accuracy - floor, accuracy=accuracy, layer_0=floor), {"says": says})

    case = claim.judge(traces.cached(cell, measure))
    assert case.holds, case.reason


def test_beyond_untrained(traces, cell, claim):
    """The trained model codes the labels in fewer bits than an untrained model."""

    def measure():
        trained, untrained, note = traces.trained_and_untrained(cell)
        ours, theirs = trained.code_length(), untrained.code_length()
        values = intervals(
            difference=theirs - ours,
            code_length=ours,
            untrained_code_length=theirs,
            accuracy=trained.probe_accuracy(),
            untrained_accuracy=untrained.probe_accuracy(),
        )
        says = f"a label costs {ours.value:z.2f} bits, against {theirs.value:z.2f} with an untrained model"
        return Measurement(values, {"says": says, "note": note})

    case = claim.judge(traces.cached(cell, measure))
    assert case.holds, case.reason


def test_traces_beyond_untrained(traces, cell, claim):
    """A claim's own value, on its own sentences, lies further on its side than in an untrained model."""

    def measure():
        from claimbench.studies.traces.untrained import compare, first_value

        cells = traces.qualified_cells[cell]  # the cell's variant names the claim
        trained = [first_value(traces, each) for each in cells]
        untrained = [first_value(traces.untrained(*traces.rests_on(each).models), each) for each in cells]
        return compare(traces.spec.claims[cells[0].claim].checks[0].check, trained, untrained)

    case = claim.judge(traces.cached(cell, measure))
    assert case.holds, case.reason


def test_no_leak(traces, cell, pair_vectors, claim):
    """Labels swapped for half of the lemmas give chance."""

    def measure():
        pairs = pair_vectors(cell)
        accuracy = pairs.accuracy(pairs.data.probe_swapped(pairs.train, pairs.swaps))
        return Measurement(intervals(accuracy=accuracy), {"says": f"swapped labels give {accuracy.value:z.2f}"})

    case = claim.judge(traces.cached(cell, measure))
    assert case.holds, case.reason


def test_classes_beyond_punctuation(tags, cell, tag_vectors, claim):
    """A word's vector tells tag from no-tag among sentences with the same marks around the word."""

    def measure():
        from claimbench.studies.tags.separation import beyond_punctuation

        return beyond_punctuation(tag_vectors(cell), tags.threshold(cell))

    case = claim.judge(tags.cached(cell, measure))
    assert case.holds, case.reason


def test_tags_beyond_untrained(tags, cell, tag_vectors, claim):
    """A claim about the tags' vectors has a higher value than in an untrained model."""

    def measure():
        from claimbench.studies.tags.separation import beyond_untrained

        untrained = tag_vectors(cell, untrained=True)  # first, since another worker may be embedding the trained ones
        return beyond_untrained(cell.plain.variant, tag_vectors(cell), untrained)

    case = claim.judge(tags.cached(cell, measure))
    assert case.holds, case.reason


def test_certain_beyond_punctuation(tags, cell, trainings, claim):
    """The fine-tuned model tells tag from no-tag better than a table of punctuation does."""

    def measure():
        model = trainings(cell)
        test, (tuned, note) = model.scoring(TAGS_ALONE), model.tested()
        return test.certain_beyond_punctuation(model.tuning().training, tuned).with_details(note=note)

    case = claim.judge(tags.cached(cell, measure))
    assert case.holds, case.reason


def test_beyond_word(tags, cell, tag_vectors, claim):
    """The target of confirmation stays ahead once the part that the word alone explains is taken away."""
    case = claim.judge(tags.cached(cell, lambda: tag_vectors(cell).beyond_word(cell.plain.variant)))
    assert case.holds, case.reason


def test_beyond_prior(tags, cell, trainings, claim):
    """The fine-tuned model beats the commonest answer, and the untouched model held to the four words."""

    def measure():
        model = trainings(cell)
        test, (tuned, note) = model.scoring(), model.tested()
        return test.beyond_prior(model.tuning().training, tuned, model.untouched()[1]).with_details(note=note)

    case = claim.judge(tags.cached(cell, measure))
    assert case.holds, case.reason


def test_beyond_punctuation(tags, cell, trainings, claim):
    """The fine-tuned model beats a table of punctuation, and one trained without the marks still knows a tag."""

    def measure():
        model = trainings(cell)
        test, tuning = model.scoring(TAGS_ALONE), model.tuning()
        training, evaluation, bare = (
            [*map(without_marks, part)] for part in (tuning.training, tuning.evaluation, test.test)
        )
        unmarked, _ = model.predict(replace(tuning, training=training, evaluation=evaluation), bare)
        tuned, note = model.tested()
        return test.beyond_punctuation(tuning.training, tuned, unmarked).with_details(note=note)

    case = claim.judge(tags.cached(cell, measure))
    assert case.holds, case.reason

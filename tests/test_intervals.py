import numpy as np
import pytest
from scipy import stats

from claimbench.analysis import estimate
from claimbench.measures import Check, Value, Verdict


def test_the_floor_counts_lemmas_and_not_pairs():
    found = estimate.proportion(np.ones(600), np.ones(600, bool), [str(row % 30) for row in range(600)]).interval()
    frequent = estimate.proportion(np.ones(600), np.ones(600, bool), [str(min(row, 29)) for row in range(600)])
    assert found.low == 0.9 and frequent.interval().low == 0


def test_a_plain_mean_gets_students_interval():
    scores = np.random.default_rng(0).normal(size=25)
    found = estimate.mean(scores, np.ones(25, bool), list(map(str, range(25)))).interval()
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(scores, 0).confidence_interval(), abs=1e-4)


def test_repeating_splits_does_not_narrow_the_interval():
    scores, units = np.random.default_rng(0).random(60), [str(index % 12) for index in range(60)]
    once, often = (estimate.mean(np.tile(scores, (n, 1)), np.ones((n, 60), bool), units).interval() for n in (1, 20))
    assert often.margin == pytest.approx(once.margin, abs=1e-4)


def test_a_perfect_score_is_not_certain():
    found = estimate.proportion(np.ones(30), np.ones(30, bool), list(map(str, range(30)))).interval()
    assert (found.low, found.high) == (0.9, 1.0)


def test_recorded_noise_pairs_two_values_by_lemma():
    rng, units, every = np.random.default_rng(0), list(map(str, range(200))), np.ones(200, bool)
    scores = rng.normal(size=200)
    first, second = (estimate.mean(each, every, units) for each in (scores, scores + 0.1 * rng.normal(size=200)))
    paired = first.interval().paired_margin(second.interval())
    assert paired == pytest.approx((first - second).interval().margin, rel=0.3)
    assert paired < first.interval().margin / 5


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (0.45, 0.6, "holds"),
        (0.55, 0.65, "inconclusive"),
        (0.61, 0.7, "fails"),
        (0.2, 0.39, "fails"),
        (0.3, 0.7, "inconclusive"),
    ],
)
def test_the_interval_decides(low, high, verdict):
    assert Check("accuracy", 0.4, 0.6).verdict(Value((low + high) / 2, low, high)) == verdict


def test_no_difference_is_no_gain():
    assert Check("gain", at_least=0.0).verdict(Value(0, 0, 0)) == Verdict.INCONCLUSIVE

import functools

import numpy as np
import pytest
from planted import skewed
from scipy import stats

from claimbench.analysis import clusters, estimate
from claimbench.core import registry
from claimbench.measures import Check, Value, Verdict
from claimbench.studies.traces.probing import Probing

PROTOCOL = registry.load().studies["traces"].protocol


@pytest.mark.slow
@pytest.mark.parametrize(("c", "least_after"), [(PROTOCOL["c"], 0.5), (0.001, 0.52)])
def test_intervals_cover_the_truth_under_skewed_lemmas(c, least_after):
    """The truth is what the protocol gives on average, over 200 other data sets from the same population.

    With the larger C, erasure leaves some signal.
    """

    def trial(seed):
        probing = Probing(*skewed(seed), {**PROTOCOL, "c": c}, seed)
        return [probing.accuracy(probing.erasure.scores[step]) for step in (0, -1)]

    truths = np.mean([[found.value for found in trial(seed)] for seed in range(1000, 1200)], axis=0)
    trials = [trial(seed) for seed in range(200)]
    assert truths[0] > 0.7 and truths[1] > least_after
    for truth, estimates in zip(truths, zip(*trials, strict=True), strict=True):
        found, floor = [each.interval() for each in estimates], np.mean([1.5 / each.trials for each in estimates])
        coverage = np.mean([each.low <= truth <= each.high for each in found])
        margin, error = np.mean([each.margin for each in found]), np.std([each.value for each in found])
        print(f"truth {truth:.3f} coverage {coverage:.3f} margin {margin:.4f} error {error:.4f}")
        assert coverage >= 0.90
        assert margin < max(3.5 * error, 1.1 * floor), "wide intervals cover anything"


def check_coverage(trial, count=200):
    """The truth is the mean over as many other data sets."""
    truth, found = np.mean([trial(seed).value for seed in range(1000, 1000 + count)]), list(map(trial, range(count)))
    coverage = np.mean([each.low <= truth <= each.high for each in found])
    margin, error = np.mean([each.margin for each in found]), np.std([each.value for each in found])
    print(f"truth {truth:.3f} coverage {coverage:.3f} margin {margin:.4f} error {error:.4f}")
    assert coverage >= 0.90
    assert margin < 3.5 * error, "wide intervals cover anything"
    return truth


@pytest.mark.slow
@pytest.mark.parametrize("name", ["removed", "overlap"])
def test_coverage_of_a_transfer(name):
    vectors, words = skewed(5000, pairs=1000, lemmas=300)
    vectors[:, 1, ::2] -= np.float32(0.3)  # so that the two traces differ
    source = Probing(vectors, words, PROTOCOL).erasure

    def trial(seed):
        return Probing(*skewed(seed), PROTOCOL, seed).transfer(source).values[name]

    assert 0.1 < check_coverage(trial) < 0.9


@pytest.mark.slow
def test_coverage_of_the_code_length():
    assert 0.3 < check_coverage(lambda seed: Probing(*skewed(seed), PROTOCOL, seed)._code_length().interval()) < 0.95


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ami", "adjusted_homogeneity"])
def test_coverage_of_cluster_scores(name):
    assert 0.3 < check_coverage(lambda seed: cluster_scores(seed)[name].interval()) < 0.9


@functools.cache
def cluster_scores(seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(4, 200, p=[0.5, 0.25, 0.15, 0.1])
    found = clusters.cluster(3 * np.eye(8)[labels] + rng.normal(size=(200, 8)), [4, 7, 10], starts=2, repeats=3)
    return clusters.agreement(found, labels, [f"{seed} {row}" for row in range(200)])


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

"""Each kind of 95% interval covers the truth in at least 90% of simulated data sets, is not too wide, and has power.

`pytest -s` prints the figures. The width is over that of the ideal interval, 3.92 standard deviations of the value.
The power is how often the interval excludes a value that lies 5 standard deviations from the truth, on its worse side.
"""

import functools
from types import SimpleNamespace

import experiments
import numpy as np
import pytest
from planted import skewed
from scipy import special, stats

from claimbench.analysis import clusters, estimate
from claimbench.core import registry
from claimbench.core.claim import Measurement
from claimbench.core.scores import mean_of as mean_of_scores
from claimbench.measures import Case, Check, Key, Verdict
from claimbench.results.joint import best_layer, joint_mean
from claimbench.studies.preference.data import MinimalPair
from claimbench.studies.preference.study import allowing_for_groups
from claimbench.studies.tags import scores, separation
from claimbench.studies.tags.scores import with_luck
from claimbench.studies.traces.probing import Probing

PROTOCOL = registry.load().studies["traces"].protocol
MANY = 1000  # data sets, where one is cheap
pytestmark = pytest.mark.slow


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
        margin, error = np.mean([each.margin for each in found]), np.std([each.value for each in found])
        assert figures(found, truth).coverage >= 0.90
        assert margin < max(3.5 * error, 1.1 * floor), "wide intervals cover anything"


def figures(found, truth):
    values, lows, highs = np.array([(each.value, each.low, each.high) for each in found]).T
    error = values.std()
    power = min(np.mean(lows > truth - 5 * error), np.mean(highs < truth + 5 * error))
    misses = {"above": np.mean(highs < truth), "below": np.mean(lows > truth)}
    found = {"coverage": 1 - sum(misses.values()), "width": np.mean(highs - lows) / (3.92 * error), "power": power}
    print(f"truth {truth:.3f}", *(f"{name} {figure:.3f}" for name, figure in (found | misses).items()))
    return SimpleNamespace(**found | misses)


def check_coverage(trial, count=200, truth=None, widest=3.5 / 1.96, least_power=0.5):
    """Unless it is known, the truth is the mean over as many other data sets."""
    truth = np.mean([trial(seed).value for seed in range(1000, 1000 + count)]) if truth is None else truth
    found = figures(list(map(trial, range(count))), truth)
    assert found.coverage >= 0.90
    assert found.width < widest and found.power >= least_power, "wide intervals cover anything"
    return truth


@pytest.mark.parametrize("name", ["removed", "overlap"])
def test_coverage_of_a_transfer(name):
    vectors, words = skewed(5000, pairs=1000, lemmas=300)
    vectors[:, 1, ::2] -= np.float32(0.3)  # so that the two traces differ
    source = Probing(vectors, words, PROTOCOL).erasure

    def trial(seed):
        return experiments.transferred(Probing(*skewed(seed), PROTOCOL, seed), source).values[name]

    assert 0.1 < check_coverage(trial) < 0.9


def test_coverage_of_the_code_length():
    assert 0.3 < check_coverage(lambda seed: Probing(*skewed(seed), PROTOCOL, seed).code_length().interval()) < 0.95


@pytest.mark.parametrize("name", ["ami", "adjusted_homogeneity", "v_measure"])
def test_coverage_of_cluster_scores(name):
    assert 0.3 < check_coverage(lambda seed: cluster_scores(seed)[name].interval()) < 0.9


@functools.cache
def cluster_scores(seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(4, 200, p=[0.5, 0.25, 0.15, 0.1])
    found = clusters.cluster(3 * np.eye(8)[labels] + rng.normal(size=(200, 8)), [4, 7, 10], starts=2, repeats=3)
    return clusters.agreement(found, labels, [f"{seed} {row}" for row in range(200)])


@pytest.mark.parametrize("name", ["pairwise_ratio", "gap", "same_word_ratio", "global_intra_ratio"])
def test_coverage_of_ratios_of_distances(name):
    check_coverage(lambda seed: distance_ratios(seed)[name])


@functools.cache
def distance_ratios(seed):
    probing = Probing(*skewed(seed), PROTOCOL, seed)
    return experiments.closer(probing).values | experiments.preserved(probing).values


def units(seed, count):
    return [f"{seed} {index}" for index in range(count)]


def by_lemma(rng, lemmas=24, pairs=48):
    """Standard normal scores, half of whose variance goes by lemma, and each one's lemma. As many as `use` edits."""
    member = np.arange(pairs) % lemmas
    return (rng.normal(size=lemmas)[member] + rng.normal(size=pairs)) / np.sqrt(2), member


def mean_of(seed, found, member):
    return estimate.mean(found, np.ones(len(found), bool), [f"{seed} {each}" for each in member])


def test_coverage_of_an_effect():
    def trial(seed):
        (cue, member), (edit, _) = (by_lemma(rng) for rng in np.random.default_rng(seed).spawn(2))
        whole = 8 + 2 * cue
        return (mean_of(seed, whole * (0.3 + 0.2 * edit), member) / mean_of(seed, whole, member)).interval()

    check_coverage(trial, MANY, truth=0.3)


def test_coverage_of_a_divergence():
    """It is skewed: the largest of 48 is about seven times the mean."""

    def trial(seed):
        found, member = by_lemma(np.random.default_rng(seed))
        return mean_of(seed, 0.02 * np.exp(1.2 * found), member).positive_interval()

    check_coverage(trial, MANY, truth=0.02 * np.exp(1.2**2 / 2))


# How to draw scores, their true mean, and the widest that their interval may be with 16 items and with 200.
SCORES = {
    "normal": (lambda rng, count: rng.normal(size=count), 0, 1.4, 1.1),
    "log-normal, sigma 1": (lambda rng, count: rng.lognormal(0, 1, count), np.exp(0.5), 2.6, 1.8),
    "log-normal, sigma 1.5": (lambda rng, count: rng.lognormal(0, 1.5, count), np.exp(1.125), 3.2, 2.6),
    "probabilities near 1": (lambda rng, count: rng.beta(0.9, 0.1, count), 0.9, 2.6, 1.5),
    "truth values": (lambda rng, count: rng.random(count) < 0.85, 0.85, 1.4, 1.1),
    "differences of 0, 1 and -1": (lambda rng, count: rng.choice(3, count, p=[0.05, 0.8, 0.15]) - 1, 0.1, 1.6, 1.1),
}


@pytest.mark.parametrize("count", [16, 200])
@pytest.mark.parametrize("kind", SCORES)
def test_coverage_of_a_claims_scores(kind, count):
    draw, truth, *widest = SCORES[kind]

    def trial(seed):
        return mean_of_scores(draw(np.random.default_rng(seed), count), units(seed, count))

    check_coverage(trial, MANY, truth, widest[count == 200], least_power=0.25 if count == 16 else 0.5)


def test_coverage_of_weighted_scores():
    def trial(seed):
        sizes = (rng := np.random.default_rng(seed)).integers(20, 200, 100)
        return mean_of_scores(rng.gamma(sizes / 10, 10) / sizes, units(seed, 100), weights=sizes)

    check_coverage(trial, MANY, truth=1, widest=1.3)


@pytest.mark.parametrize(("groups", "spread"), [(12, 0), (12, 0.8), (30, 0.8)])
def test_coverage_of_pairs_in_groups_that_are_a_sample(groups, spread):
    def trial(seed):
        rng, pairs = (
            np.random.default_rng(seed),
            [MinimalPair(f"{seed} {at}", "", f"{seed} {at % groups}") for at in range(600)],
        )
        right = rng.random(600) < np.tile(special.expit(1.5 + spread * rng.normal(size=groups)), 600 // groups)
        by_pair = Measurement({"accuracy": mean_of_scores(right, [pair.good for pair in pairs])})
        return allowing_for_groups(by_pair, right, pairs, is_share=True).values["accuracy"]

    check_coverage(trial, 300, widest=1.4)


def test_coverage_of_the_smallest_of_several_leads():
    def trial(seed):
        rng = np.random.default_rng(seed)
        return estimate.least([mean_of(seed, *by_lemma(rng)) for _ in range(2)])

    check_coverage(trial, MANY, truth=0)


def test_coverage_of_an_auc():
    def trial(seed):
        is_tag = np.arange(250) < 100
        return scores.auc(
            np.random.default_rng(seed).normal(size=250) + 2.5 * is_tag, is_tag, units(seed, 250)
        ).interval()

    check_coverage(trial, MANY, truth=stats.norm.cdf(2.5 / np.sqrt(2)))


def test_coverage_of_an_f1():
    def trial(seed):
        rng = np.random.default_rng(seed)
        gold = rng.integers(0, 8, 250)
        return scores.f1(
            np.where(rng.random(250) < 0.7, gold, rng.integers(0, 8, 250)), gold, 0, units(seed, 250)
        ).interval()

    check_coverage(trial, MANY, truth=0.7 + 0.3 / 8)


def two_classes(seed, count=200):
    is_tag = np.arange(count) < 0.3 * count
    return np.random.default_rng(seed).normal(size=(count, 3)) + np.outer(is_tag, [1.5, 1, 0]), is_tag


def test_coverage_of_a_balanced_accuracy():
    def trial(seed):
        return scores.balanced_accuracy(*two_classes(seed), units(seed, 200), 0.1, 15.0, 20, seed).interval()

    assert 0.7 < check_coverage(trial) < 0.9


def test_coverage_of_a_distance_in_radii():
    def trial(seed):
        points, is_tag = two_classes(seed)
        items = [SimpleNamespace(text=text, is_tag=tag) for text, tag in zip(units(seed, 200), is_tag, strict=True)]
        geometry = SimpleNamespace(points=points, items=items, of_word=lambda _: list(range(200)))
        return separation._separation(geometry, "nicht").interval()

    check_coverage(trial, 400, truth=np.sqrt(3.25 / 3))


LUCK = 0.04  # the standard deviation between trainings, which is larger than the error of 250 test sentences


def trainings(seed, count):
    """Scores with a true mean of 0.5. The trainings share their test sentences."""
    rng = np.random.default_rng(seed)
    ease, every = rng.normal(size=250), np.ones(250, bool)
    found = [special.expit(ease + 0.5 * rng.normal(size=250)) + LUCK * rng.normal() for _ in range(count)]
    return estimate.over_trainings([estimate.proportion(each, every, units(seed, 250)) for each in found]).interval()


def test_coverage_of_three_trainings():
    check_coverage(lambda seed: trainings(seed, 3), MANY, truth=0.5)


def test_coverage_of_one_training_with_its_luck():
    def trial(seed):
        return with_luck(Measurement({"score": trainings(seed, 1)}), {"score": 3 * np.sqrt(2) * LUCK}).values["score"]

    check_coverage(trial, MANY, truth=0.5)
    with pytest.raises(AssertionError):
        check_coverage(lambda seed: trainings(seed, 1), truth=0.5)


def layers(seed, means, shared=0.7):
    """A value for each mean, from the same lemmas. They have this share of their error's variance in common."""
    rng = np.random.default_rng(seed)
    common, member = by_lemma(rng)
    found = [mean + np.sqrt(shared) * common + np.sqrt(1 - shared) * by_lemma(rng)[0] for mean in means]
    return [mean_of(seed, each, member).interval() for each in found]


def test_coverage_of_a_difference_between_models():
    check_coverage(lambda seed: (both := layers(seed, [0.5, 0.2]))[0].minus(both[1]), MANY, truth=0.3)


@pytest.mark.parametrize("shared", [0, 0.7])
def test_coverage_of_a_mean_over_cases(shared):
    check_coverage(lambda seed: joint_mean(layers(seed, [0, 1, 2] * 2, shared)), 400, truth=1)


@pytest.mark.parametrize("shared", [0, 0.7])
@pytest.mark.parametrize(
    "truths", [np.linspace(0.85, 0.999, 18), np.full(18, 0.98), np.full(4, 0.7)], ids=["mixed", "high", "few"]
)
def test_a_mean_of_shares_misses_alike_at_both_ends_and_is_tight(truths, shared):
    def trial(seed):
        rng = np.random.default_rng(seed)
        ease = np.sqrt(shared) * rng.normal(size=100) + np.sqrt(1 - shared) * rng.normal(size=(len(truths), 100))
        return joint_mean(
            [
                mean_of_scores(own < stats.norm.ppf(truth), units(seed, 100))
                for own, truth in zip(ease, truths, strict=True)
            ]
        )

    found = figures(list(map(trial, range(600))), truths.mean())
    assert max(found.above, found.below) <= 0.05 and found.width < 1.5 and found.power > 0.5


@pytest.mark.parametrize("means", [(0, 0, 0), (0, -0.2, -1)])
def test_coverage_of_the_best_of_three_layers(means):
    def trial(seed):
        checks = (Check("effect", at_least=-9),)
        cases = [
            Case(Key("used", "m", "d", layer=layer), Verdict.HOLDS, values={"effect": value}, checks=checks)
            for layer, value in enumerate(layers(seed, means, shared=0))
        ]
        return best_layer(cases, 3).values["effect"]

    check_coverage(trial, 400, truth=0)

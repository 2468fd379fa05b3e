import numpy as np
import pytest
from scipy import stats

from claimbench.analysis import estimate
from claimbench.core.claim import Measurement
from claimbench.core.scores import mean_of
from claimbench.measures import Check, Value, Verdict
from claimbench.results.joint import joint_mean
from claimbench.studies.preference.data import MinimalPair
from claimbench.studies.preference.study import allowing_for_groups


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


def test_the_allowance_for_unseen_errors_stays_only_while_every_case_is_perfect():
    rng, units = np.random.default_rng(0), list(map(str, range(60)))
    perfect, flawed = mean_of([True] * 60, units), [mean_of(rng.random(60) < 0.8, units) for _ in range(6)]
    assert joint_mean([perfect] * 12).low == perfect.low == 0.95
    mixed = joint_mean([*[perfect] * 12, *flawed])
    assert mixed.value - mixed.low < 0.02 and mixed.high - mixed.value > 0.01
    for alone in (perfect, flawed[0], Value(0.5, 0.1, 0.6)):
        assert (joint_mean([alone]).low, joint_mean([alone]).high) == pytest.approx((alone.low, alone.high), abs=1e-4)


def test_what_every_case_has_beyond_its_draws_is_not_averaged_away():
    draws = np.random.default_rng(0).choice([-0.01, 0.01], (9, 32))
    assert (
        joint_mean(
            [Value(0.5 + at / 100, 0.4 + at / 100, 0.6 + at / 100, tuple(own)) for at, own in enumerate(draws)]
        ).margin
        > 0.09
    )


@pytest.mark.parametrize("wrong_in_ten", [0, 1])
def test_one_more_group_that_agrees_makes_no_cliff(wrong_in_ten):
    lows = []
    for groups in range(2, 16):
        pairs = [MinimalPair(str(at), "", str(at // 500)) for at in range(500 * groups)]
        right = np.arange(len(pairs)) % 10 >= wrong_in_ten
        by_pair = Measurement({"accuracy": mean_of(right, [pair.good for pair in pairs])})
        lows.append(allowing_for_groups(by_pair, right, pairs, is_share=True).values["accuracy"].low)
    assert lows == sorted(lows) and lows[-1] > 0.99 - wrong_in_ten / 10

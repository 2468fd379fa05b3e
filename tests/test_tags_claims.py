from collections import Counter
from dataclasses import replace

import experiments
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted_claims import verdict
from planted_tags import CONFOUNDED, ITEMS, SCORING, always, geometry, item, learned, sure_of
from scipy.spatial.distance import pdist
from sklearn import metrics

from claimbench.analysis import clusters, maps
from claimbench.core import registry
from claimbench.core.claim import Measurement
from claimbench.errors import NotApplicable
from claimbench.measures import Value
from claimbench.studies.tags import prediction, separation
from claimbench.studies.tags.data import tags_file
from claimbench.studies.tags.prediction import Scoring, divide, uniform, without_marks
from claimbench.studies.tags.scores import Predictions, auc, f1, with_luck
from claimbench.studies.tags.tuning import answer, gap


def test_the_papers_worked_example():
    oder, ne, no_tag_nicht = 3, 1, 6
    predicted = Predictions(np.array([[oder, ne, no_tag_nicht]]), np.array([[0.933, 0.03, 0.026]]))
    assert predicted.score_equal(np.array([oder])) == pytest.approx([0.933])
    assert predicted.score_close(np.array([oder])) == pytest.approx([0.963])
    assert Predictions(np.array([[-1, -1, 5]]), np.array([[0.5, 0.3, 0.1]])).score_close(np.array([0])) == 0


@given(st.integers(0, 1000))
def test_cluster_scores_and_f1_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    labels, texts = rng.integers(0, 3, 60), list(map(str, range(60)))
    found = np.where(rng.random(60) < 0.5, labels, rng.integers(0, 5, 60))
    ours = clusters.agreement(found[None, None], labels, texts)
    homogeneity, completeness, v_measure = metrics.homogeneity_completeness_v_measure(labels, found)
    theirs = [metrics.adjusted_mutual_info_score(labels, found), v_measure, homogeneity, completeness]
    assert [ours[name].value for name in clusters.SCORES] == pytest.approx(theirs)
    assert f1(found, labels, 1, texts).value == pytest.approx(metrics.f1_score(labels == 1, found == 1))


@pytest.mark.parametrize("shape", [(10, 40), (40, 10)])
def test_rotation_keeps_every_distance(shape):
    vectors = np.random.default_rng(0).normal(size=shape)
    np.testing.assert_allclose(pdist(maps.principal_components(vectors)), pdist(vectors), atol=1e-6)


def test_k_is_the_highest_below_10_with_an_impure_cluster():
    words, mixed, pure = ["ja", "ja", "ne", "ne"], [0, 1, 1, 2], [0, 0, 1, 1]
    found = clusters.impure_clusters(np.array([mixed, pure, pure, mixed, pure, pure, mixed]), range(4, 11), words)
    assert found == (7, [Counter(ja=1, ne=1)])


def test_pure_clusters_score_fully_however_a_word_is_cut_up():
    words = ["ja"] * 100 + ["ne"] * 100
    scores = clusters.agreement(np.arange(200)[None, None] // 20, words, list(map(str, range(200))))
    assert scores["adjusted_homogeneity"].value == pytest.approx(1) and scores["ami"].value < 0.5


def test_layer_0_and_the_marks_of_impure_clusters_are_shown():
    found = geometry("punctuation").forms(None, geometry("word"))
    assert found.values["layer_0"].low > 0.9 and found.values["adjusted_homogeneity"].high < 0.1
    assert {tuple(row[2:]) for row in found.details["tables"][0]["rows"]} == {("_?", 1.0), ("_.", 1.0)}


def test_the_claims_that_a_confound_satisfies_are_those_with_a_control():
    assert verdict("v-measure-order", experiments.v_measure_order(geometry("word", CONFOUNDED))) == "holds"
    found = geometry("punctuation", CONFOUNDED).within_word("tag-classes", None)
    assert verdict("tag-classes", found) == "holds" and found.values["marks_alone"].value == pytest.approx(
        0.8, abs=0.05
    )
    shuffled, silent = learned(ITEMS, shuffled=True), sure_of(always(-1))
    assert verdict("fine-tuned", experiments.fine_tuned(SCORING, None, shuffled, silent, silent)) == "holds"


def test_auc_and_the_null_are_scikit_learns():
    rng = np.random.default_rng(0)
    is_tag, texts = rng.random(80) < 0.4, list(map(str, range(80)))
    scores = (is_tag + rng.normal(size=80)).round(1)
    assert auc(scores, is_tag, texts).value == pytest.approx(metrics.roc_auc_score(is_tag, scores))
    found = rng.integers(0, 4, 80)
    theirs = [metrics.v_measure_score(rng.permutation(is_tag), found) for _ in range(300)]
    assert clusters.permutation_null(found[None, None], is_tag).mean() == pytest.approx(np.mean(theirs), abs=0.003)


def test_the_luck_of_trainings_widens_the_interval():
    def right_on(count):
        return sure_of(np.where(np.arange(len(ITEMS)) < count, SCORING.gold, -1))

    one, alike, unlike = (
        SCORING.accuracy(list(map(right_on, counts)), SCORING.rows(None)).interval()
        for counts in ([200], [200, 200, 200], [160, 200, 240])
    )
    assert one == alike and unlike.value == one.value
    assert unlike.margin == pytest.approx(np.hypot(one.margin, 4.30 * 0.1 / np.sqrt(3)), rel=0.1)


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (lambda: geometry("word", ITEMS[:20]).forms(None), r"\d+ tags are too few for k = 10"),
        (lambda: geometry("word").forms("absent"), "0 tags are too few"),
        (lambda: geometry("word", ITEMS[::4]).forms(None), "tags are the word ja"),
        (lambda: geometry("word", ITEMS[:60]).within_word("tag-classes", "ne"), r"ne has \d+ tags and \d+ no-tags"),
        (
            lambda: experiments.v_measure_order(geometry("word", [replace(i, speech_act=None) for i in ITEMS])),
            "0 tags have all",
        ),
        (lambda: Scoring(ITEMS[:60]).rows("oder"), r"has \d+ oder tags"),
        (lambda: Scoring([]).rows(None), "has 0 labelled items"),
    ],
)
def test_too_few_items_are_not_applicable_with_the_count(measure, message):
    with pytest.raises(NotApplicable, match=message):
        measure()


@pytest.mark.parametrize("seed", range(3))
def test_no_sentence_is_in_both_training_and_test(seed):
    items = tags_file.standin().items
    copies = [
        item("oder".join(gap(each)), "oder", is_tag=True, corpus="other") for each in items[:100] if each.word == "ja"
    ]
    division = divide([*items, *copies], seed, 10**6)
    parts = division.training, division.evaluation, division.test
    training, evaluation, test = ({gap(each) for each in part} for part in parts)
    assert not (training & test or training & evaluation or evaluation & test)
    assert sum(map(len, parts)) == len(items) + len(copies)
    for corpus, size in Counter(each.corpus for each in items).items():
        shares = [sum(each.corpus == corpus for each in part) / size for part in parts]
        assert shares == pytest.approx([0.64, 0.16, 0.2], abs=0.02)


def test_uniform_punctuation_hides_the_marks_around_the_word():
    marked = item("Du weißt es nicht, nicht?!", "nicht", is_tag=False)
    assert (marked.punctuation, uniform(marked), answer(marked)) == (",_?", ("Du weißt es nicht ", "."), 6)
    assert gap(without_marks(marked)) == ("Du weißt es nicht ", "")


def test_a_single_training_gets_its_luck_and_stays_in_range():
    found = {
        "score": Value(0.5, 0.47, 0.53),
        "sure": Value(0.99, 0.98, 1),
        "gain": Value(0.05, 0.02, 0.08),
        "rival": Value(0.2, 0.1, 0.3),
    }
    widened = with_luck(Measurement(found), dict.fromkeys(("score", "sure", "gain"), 0.2)).values
    assert widened["score"].margin == pytest.approx(np.hypot(0.03, 2.228 * 0.2 / 3 / np.sqrt(2)), abs=2e-4)
    assert widened["gain"].low < 0 and widened["rival"] == found["rival"]
    assert 0.95 < widened["sure"].low < 0.98 and widened["sure"].high == 1


def test_every_checked_value_of_a_claim_that_trains_has_the_spread_of_training():
    for claim in registry.load().studies["tags"].claims.values():
        checks = [*claim.checks, *(check for rule in claim.rules for check in rule.checks or ())]
        if claim.id in ("data-size", "follows-frequency", "oder-recall", "next-best"):
            assert not claim.luck, "so it trains three times"
        elif claim.trained:
            assert {check.name for check in checks} <= claim.luck.keys(), claim.id


def test_thinning_takes_three_quarters_of_one_tag_and_nothing_else():
    before, after = (
        Counter((each.word, each.is_tag) for each in part) for part in (ITEMS, prediction.thinned(ITEMS, "ja"))
    )
    assert before - after == {("ja", True): before["ja", True] - before["ja", True] // 4}


@pytest.mark.parametrize(("low", "high", "count"), [(0.64, 0.84, 380), (0.71, 0.84, None), (0.5, 0.69, None)])
def test_an_inconclusive_control_states_the_count_that_would_decide(low, high, count):
    assert separation._deciding_count(Value(min(0.74, high), low, high), 0.7, 60) == count

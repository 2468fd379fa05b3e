from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from sklearn import metrics

from claimbench.analysis import clusters, maps
from claimbench.core import registry
from claimbench.errors import NotApplicable
from claimbench.measures import Key
from claimbench.studies.tags.data import tags_file
from claimbench.studies.tags.data.sentences import WORDS, TagItem
from claimbench.studies.tags.geometry import Geometry
from claimbench.studies.tags.prediction import Scoring, divide, uniform
from claimbench.studies.tags.scores import Predictions, f1
from claimbench.studies.tags.tuning import answer, gap

SPEC = registry.load().studies["tags"]
PROTOCOL = {**SPEC.protocol, "starts": 1, "repeats": 2, "splits": 4}


def item(text, word, **labels):
    return TagItem(text, (text.rindex(word), text.rindex(word) + len(word)), word, **labels)


def independent_items(count=400):
    """Word, class, punctuation and the three properties, none of which says anything of another."""
    draw = np.random.default_rng(0).integers
    return [
        item(
            f"Satz {index} {WORDS[index % 4]}{'?.'[draw(2)]}",
            WORDS[index % 4],
            is_tag=bool(draw(2)),
            **{name: str(draw(4)) for name in ("clause_type", "speech_act", "confirmation_target")},
        )
        for index in range(count)
    ]


ITEMS = independent_items()


def geometry(follows, items=ITEMS):
    rng, codes = (
        np.random.default_rng(0),
        np.unique([str(getattr(each, follows)) for each in items], return_inverse=True)[1],
    )
    return Geometry(6 * np.eye(8)[codes] + rng.normal(size=(len(items), 8)), items, PROTOCOL)


def verdict(claim, found, **facts):
    return SPEC.claims[claim].judge(Key(claim, "m", "d"), facts, found).verdict


def sure_of(*answers):
    return Predictions(np.stack(answers, axis=1), np.tile([0.97, 0.02, 0.01], (len(answers[0]), 1)))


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


@pytest.mark.parametrize(
    ("claim", "holds", "fails", "measure"),
    [
        ("tag-forms", "word", "speech_act", lambda found: found.forms(None)),
        ("tag-classes", "is_tag", "punctuation", lambda found: found.within_word("tag-classes", None)),
        ("punctuation", "punctuation", "is_tag", lambda found: found.within_word("punctuation", "ja")),
        ("v-measure-order", "confirmation_target", "speech_act", lambda found: found.v_measure_order(None)),
    ],
)
def test_each_claim_about_vectors_can_hold_and_fail(claim, holds, fails, measure):
    assert verdict(claim, measure(geometry(holds))) == "holds"
    assert verdict(claim, measure(geometry(fails))) == "fails"


def test_each_claim_about_predictions_can_hold_and_fail():
    scoring = Scoring(ITEMS)
    other, every = np.full(len(ITEMS), -1), scoring.rows(None)
    right, wrong = sure_of(scoring.gold, other, other), sure_of((scoring.gold + 5) % 8, other, other)
    for better, worse, expected in ((right, wrong, "holds"), (wrong, right, "fails")):
        assert verdict("fine-tuned", scoring.fine_tuned(None, better, worse, worse)) == expected
        assert verdict("fine-tuned", scoring.fine_tuned("ne", better, worse, worse), one_word=True) == expected
        assert verdict("tag-class-certain", scoring.class_certain(None, better)) == expected
        assert verdict("data-size", scoring.data_size(better, worse, every)) == expected
        assert verdict("beyond-punctuation", scoring.beyond_punctuation(ITEMS, better, right)) == expected
    assert (
        verdict("beyond-punctuation", scoring.beyond_punctuation(ITEMS, right, sure_of(other + 1, other, other)))
        == "fails"
    )
    assert verdict("substitutes", scoring.substitutes(sure_of(scoring.gold, other + 1, other + 3))) == "holds"
    assert verdict("substitutes", scoring.substitutes(sure_of(other + 2, other + 4, other + 1))) == "fails"


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (lambda: geometry("word", ITEMS[:20]).forms(None), r"\d+ tags are too few for k = 10"),
        (lambda: geometry("word").forms("absent"), "0 tags are too few"),
        (lambda: geometry("word", ITEMS[::4]).forms(None), "tags are the word ja"),
        (lambda: geometry("word", ITEMS[:60]).within_word("tag-classes", "ne"), r"ne has \d+ tags and \d+ no-tags"),
        (
            lambda: geometry("word", [replace(i, speech_act=None) for i in ITEMS]).v_measure_order(None),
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
    twins = [
        item("oder".join(gap(each)), "oder", is_tag=True, corpus="other") for each in items[:100] if each.word == "ja"
    ]
    division = divide([*items, *twins], seed, 10**6)
    training, evaluation, test = ({gap(each) for each in part} for part in vars(division).values())
    assert not (training & test or training & evaluation or evaluation & test)
    assert sum(map(len, vars(division).values())) == len(items) + len(twins)
    for corpus, size in Counter(each.corpus for each in items).items():
        shares = [sum(each.corpus == corpus for each in part) / size for part in vars(division).values()]
        assert shares == pytest.approx([0.64, 0.16, 0.2], abs=0.02)


def test_uniform_punctuation_hides_the_marks_around_the_word():
    marked = item("Du weißt es nicht, nicht?!", "nicht", is_tag=False)
    assert (marked.punctuation, uniform(marked), answer(marked)) == (",_?", ("Du weißt es nicht ", "."), 6)

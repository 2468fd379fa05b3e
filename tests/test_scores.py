"""`Scores`, `prefers` and `probe`, and the kinds of interval that scores get."""

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from agreeing import BAD, GOOD

import claimbench
from claimbench import InputError, Scores

TEXTS = [f"The {noun} {verb}." for noun in ("key", "door", "lamp") for verb in ("fell", "broke")]


def case_of(returned, **options):
    def mine():
        return returned

    [case] = claimbench.evaluate(claims=claimbench.claim(**options or {"at_least": 0.5})(mine)).cases
    return case


def test_a_repeated_text_keeps_its_scores_and_counts_once_in_the_interval():
    texts = [f"text {at}" for at in range(20)] * 3
    case = case_of(Scores([False] * 40 + [True] * 20, texts))
    assert case.values["score"].value == pytest.approx(1 / 3, abs=1e-4) and len(set(case.items.ids)) == 60
    scores = [at % 4 > 0 for at in range(20)]
    once, often = (case_of(Scores(scores * times, texts[:20] * times)).values["score"] for times in (1, 30))
    assert often.margin == pytest.approx(once.margin, abs=0.01)
    assert case_of(Scores(scores * 30, texts[:20] * 30, range(600))).values["score"].margin > 0.9 * once.margin


def test_a_series_goes_by_its_index():
    nouns = pd.Series([text.split()[1] for text in TEXTS], index=TEXTS)
    found = Scores(pd.Series(range(6), index=TEXTS[::-1]), groups=nouns, weights=nouns.str.len())
    assert (found.texts, found.groups) == (TEXTS[::-1], list(nouns)[::-1]) and list(found.weights) == [4] * 4 + [3] * 2
    table = pd.DataFrame({"text": TEXTS, "noun": list(nouns), "score": range(6)}, index=range(10, 16))
    found = Scores(table.score.iloc[::-2], table.text, table.noun)
    assert (found.texts, found.groups) == (TEXTS[::-2], ["lamp", "door", "key"])
    assert Scores([1] * 6, table.text, table.noun).groups == Scores(dict.fromkeys(TEXTS, 1), groups=table.noun).groups
    assert Scores(table.score).texts is None
    with pytest.raises(InputError, match="2 items that its groups lack"):
        Scores([1] * 6, TEXTS, nouns.iloc[2:])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"texts": TEXTS}, "2 scores and 6 texts"),
        ({"texts": "ab"}, "a str for its texts"),
        ({"groups": {"a": 1}}, "scores without texts"),
        ({"weights": [1, 0]}, "weights that are not above 0"),
        ({"is_share": True}, "not between 0 and 1"),
    ],
)
def test_what_does_not_fit_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Scores([1, 2], **arguments)


def test_a_weight_counts_like_a_repeat():
    values, weights = np.random.default_rng(0).normal(size=30), np.arange(30) % 3 + 1
    repeated = Scores(values.repeat(weights), groups=np.arange(30).repeat(weights))
    weighted, expected = (case_of(each).values["score"] for each in (Scores(values, weights=weights / 100), repeated))
    assert (weighted.value, weighted.low, weighted.high) == pytest.approx((expected.value, expected.low, expected.high))
    assert weighted.value == pytest.approx(np.average(values, weights=weights), abs=1e-5)


@pytest.mark.parametrize(
    ("returned", "wanted", "verdict"),
    [
        ([0] * 40, {"at_least": 0}, "inconclusive"),
        ([1] + [0] * 39, {"at_least": 0}, "inconclusive"),
        (Scores([0] * 40, is_share=False), {"at_least": 0}, "inconclusive"),
        ([1] * 12 + [0] * 28, {"at_least": 0}, "holds"),
        ([0] * 100, {"at_most": 0.01}, "inconclusive"),
        ([False] * 100, {"at_most": 0.01}, "inconclusive"),
        (Scores([0] * 100, is_share=False), {"at_most": 0.01}, "holds"),
        ([1] * 10, {"at_least": 0.7}, "holds"),
        ([True] * 9, {"at_least": 0.7}, "inconclusive"),
        ([100, 100], {"at_least": 1}, "inconclusive"),
        ([100, 101] * 4, {"at_least": 1}, "holds"),
        (Scores([0.999] * 12, is_share=True), {"at_least": 0.9}, "inconclusive"),
    ],
)
def test_the_kind_of_score_decides_the_interval(returned, wanted, verdict):
    assert case_of(returned, **wanted).verdict == verdict


def test_the_gate_tells_when_a_plain_list_is_of_other_sentences(evaluate, tiny_model):
    def record(texts):
        @claimbench.claim(at_most=0)
        def plain(model):
            return model.loglikelihood(texts)

        return evaluate(tiny_model("gpt2"), claims=plain)

    baseline = record(GOOD[:20])
    assert not claimbench.compare(baseline, record(GOOD[:20])).regressions
    with pytest.raises(claimbench.GateError, match="other items"):
        claimbench.compare(baseline, record(GOOD[20:40]))


def test_prefers_scores_each_pair_and_names_those_that_went_wrong(evaluate, agreeing_model):
    good, bad = [GOOD[0], GOOD[1], BAD[2], GOOD[0], GOOD[3]], [BAD[0], BAD[1], GOOD[2], BAD[4], GOOD[3]]
    model = tiny.model(agreeing_model())
    assert list(claimbench.prefers(model, good, bad).values) == [1, 1, 0, 1, 0.5]

    @claimbench.claim(at_least=0.7)
    def agrees(model):
        return claimbench.prefers(model, good, bad)

    worst, *_ = evaluate(agreeing_model(), claims=agrees).failures()
    margin = np.subtract(*model.loglikelihood([BAD[2], GOOD[2]]))
    assert (worst.text, worst.margin) == (f"{BAD[2]} | {GOOD[2]}", pytest.approx(margin, abs=0.01))
    with pytest.raises(InputError, match=r"cannot score 1 of 2 pairs. The first is pair 1.*length limit"):
        claimbench.prefers(model, [GOOD[0], "the " * 200], BAD[:2])
    with pytest.raises(InputError, match="of the same length"):
        claimbench.prefers(model, good, bad[1:])


@pytest.mark.parametrize(("kind", "verdict"), [("right", "holds"), ("backwards", "fails")])
def test_prefers_holds_where_it_is_planted(evaluate, agreeing_model, kind, verdict):
    @claimbench.claim(at_least=0.7)
    def agrees(model):
        return claimbench.prefers(model, GOOD, BAD)

    assert evaluate(agreeing_model(kind), claims=agrees).cases[0].verdict == verdict


def test_a_probe_finds_a_planted_label_of_three_classes_and_none_in_noise():
    rng, labels = np.random.default_rng(0), ["a", "b", "c"] * 50
    noise = rng.normal(size=(150, 200))
    planted = torch.tensor(noise + 3 * np.tile(np.eye(3, 200), (50, 1)) + np.tile(rng.normal(size=(3, 200)), (50, 1)))
    assert np.mean(claimbench.probe(planted, labels)) > 0.95 and np.mean(claimbench.probe(noise, labels)) < 0.45


def test_scores_that_are_wrapped_to_add_texts_keep_their_groups_and_their_kind():
    groups, texts = [f"lemma {at // 4}" for at in range(40)], [f"text {at}" for at in range(40)]
    probed = claimbench.probe([[at % 2, at / 1000] for at in range(40)], [0, 1] * 20, groups)
    wrapped = claimbench.Scores(probed, texts)
    assert (len(set(wrapped.groups)), wrapped.is_share, wrapped.texts) == (10, True, texts)
    regrouped = claimbench.Scores(claimbench.Scores([1.5, 2.5], ["a", "b"], weights=[1, 3]), groups=str.upper)
    assert (regrouped.texts, regrouped.groups, regrouped.weights.tolist()) == (["a", "b"], ["A", "B"], [1, 3])


def test_a_probe_never_tests_on_a_group_or_a_vector_that_it_has_seen():
    rng, groups = np.random.default_rng(0), np.arange(60).repeat(4)
    own, labels = rng.normal(size=(60, 100))[groups], rng.integers(2, size=60)[groups]
    near = own + 0.01 * rng.normal(size=own.shape)
    assert np.mean(claimbench.probe(near, labels)) > 0.95
    assert max(np.mean(claimbench.probe(near, labels, groups)), np.mean(claimbench.probe(own, labels))) < 0.7
    with pytest.raises(claimbench.NotApplicable, match="has 2 and 1"):
        claimbench.probe(np.ones((240, 3)), labels)
    with pytest.raises(InputError, match="239 labels"):
        claimbench.probe(own, labels[1:])

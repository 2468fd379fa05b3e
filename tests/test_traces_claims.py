"""Planted vectors make each claim and control hold, and others make it fail."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planted import planted

from claimbench.core import registry
from claimbench.core.claim import Measurement
from claimbench.errors import NotApplicable
from claimbench.measures import Case, Key, Value, Verdict
from claimbench.studies.traces import between_models
from claimbench.studies.traces.probing import Probing

SPEC = registry.load().studies["traces"]
few_seeds = settings(max_examples=4)
seeds = st.integers(0, 10_000)


def probing(vectors, words, **protocol):
    return Probing(vectors, words, {**SPEC.protocol, "splits": 8, **protocol})


def verdict(claim, found, role="verb", **facts):
    return SPEC.claims[claim].judge(Key(claim, "m", "d", role, 1), facts, found).verdict


def stubborn(seed):
    """The trace lies along axes of very different spread, so that no few probes span it."""
    vectors, words = planted(seed, pairs=600, lemmas=150, signal=0)
    vectors *= np.geomspace(3, 0.01, 24, dtype=np.float32)
    vectors[:, 1] += np.float32(1.0)
    return vectors, words


def moved(seed, axis, **how):
    vectors, words = planted(seed, **how)
    return np.roll(vectors, axis, axis=2), words


@few_seeds
@given(seeds)
def test_a_clean_trace_meets_the_claims_and_controls(seed):
    found = probing(*planted(seed, pairs=1200, width=100, lemmas=120))
    for claim in ("separable", "erased", "closer", "preserved", "erased-fresh", "closer-than-random", "no-leak"):
        assert verdict(claim, getattr(found, claim.replace("-", "_"))()) == "holds", claim


@few_seeds
@given(seeds)
def test_noise_is_neither_separable_nor_brought_closer(seed):
    found = probing(*planted(seed, width=100, signal=0))
    assert verdict("separable", found.separable()) == "fails"
    assert verdict("closer", found.closer()) == "fails"


@few_seeds
@given(seeds)
def test_erased_can_fail(seed):
    assert verdict("erased", probing(*stubborn(seed), c=1.0).erased()) == "fails"


@few_seeds
@given(seeds)
def test_preserved_can_fail(seed):
    assert verdict("preserved", probing(*planted(seed, width=3)).preserved()) == "fails"


def test_erased_fresh_can_fail():
    assert verdict("erased-fresh", probing(*stubborn(0), c=1.0).erased_fresh()) == "fails"


def test_closer_than_random_can_fail():
    """Within a lemma the large differences cancel, so the eraser takes only a tiny shift on axis 0."""
    rng = np.random.default_rng(0)
    gaps = rng.normal(size=(150, 8))
    gaps[:, 0] = 0
    gaps = np.concatenate([gaps, -gaps]) + 0.05 * np.eye(8)[0]
    vectors = np.stack([-gaps, gaps], axis=1).astype(np.float32)
    found = probing(vectors, [f"w{index % 30}" for index in range(300)], iterations=1)
    assert verdict("closer-than-random", found.closer_than_random()) == "fails"


def test_no_leak_fails_when_test_rows_reach_the_probe(monkeypatch):
    found = probing(*planted(pairs=100, width=400, noise=3))
    assert verdict("no-leak", found.no_leak()) == "holds"
    fit = found.data.fit
    monkeypatch.setattr(found.data, "fit", lambda train, **rest: fit(np.ones_like(train), **rest))
    assert verdict("no-leak", found.no_leak()) == "fails"


@pytest.mark.parametrize(("signal", "expected"), [(3, "holds"), (0, "fails")])
def test_beyond_position(signal, expected):
    found = probing(*planted(signal=signal)).beyond_position(probing(*planted(signal=0, noise=0)))
    assert verdict("beyond-position", found) == expected
    assert found.values["layer_0"].value == 0.5


def test_code_length_tells_apart_what_accuracy_cannot():
    strong, weak = probing(*planted(signal=8)), probing(*planted(signal=3))
    assert min(each.separable().values["accuracy"].value for each in (strong, weak)) > 0.99
    assert verdict("beyond-untrained", strong.beyond_untrained(weak)) == "holds"
    assert verdict("beyond-untrained", weak.beyond_untrained(strong)) == "fails"


@pytest.mark.parametrize("claim", ["transfer-dataset", "transfer-role"])
@pytest.mark.parametrize(("axis", "masked", "translation"), [(0, "fails", "holds"), (5, "holds", "fails")])
def test_transfer(claim, axis, masked, translation):
    source = probing(*moved(0, axis, pairs=2000, signal=1.0, noise=0.1))
    found = probing(*planted(1, pairs=600, lemmas=100, signal=1.0)).transfer(source.erasure)
    assert verdict(claim, found, objective="masked", alternation="negation") == masked
    assert verdict(claim, found, objective="translation", alternation="negation") == translation


def test_a_failure_to_transfer_is_inconclusive_when_erasure_fails_at_home():
    found = probing(*stubborn(0), c=1.0, iterations=1).transfer(probing(*moved(1, 5), iterations=1).erasure)
    assert found.values["removed_in_domain"].value < 0.5
    assert {verdict("transfer-dataset", found, objective=each) for each in ("masked", "translation")} == {
        "inconclusive"
    }


def test_too_little_to_measure_is_not_applicable():
    no_trace = probing(*planted(signal=0)).transfer(probing(*planted()).erasure)
    assert verdict("transfer-dataset", no_trace) == verdict("transfer-role", no_trace) == "not applicable"
    with pytest.raises(NotApplicable, match="3 lemmas"):
        probing(*planted(lemmas=3))
    with pytest.raises(NotApplicable, match="0 held-out lemmas"):
        probing(*planted(pairs=40, lemmas=40)).preserved()


@pytest.mark.parametrize(("many", "expected"), [(0.9, "holds"), (0.1, "fails")])
def test_claims_between_models_are_judged_from_a_record(many, expected):
    models = {
        "many": {"objective": "translation", "targets": 2, "layers": 6},
        "one": {"objective": "translation", "targets": 1, "layers": 6},
        "bert": {"objective": "masked", "layers": 12},
    }
    removed = {("many", 3): many, ("one", 3): 0.5, ("bert", 6): 0.4, ("bert", 3): 0.0}
    cases = [
        Case(
            Key("transfer-dataset", model, "sick-pas", "verb", layer, "templ-pas"),
            Verdict.HOLDS,
            values={"removed": Value(value, value - 0.02, value + 0.02)},
        )
        for (model, layer), value in removed.items()
    ]
    cases += [Case(Key(claim, "many", "sick-pas"), Verdict.NOT_APPLICABLE) for claim in between_models.NEEDS]
    judged = {case.key: case for case in registry.across_models({"models": models}, cases)}
    assert len(judged) == 4 + 3
    for claim, other, theirs in (("transfer-objective", "bert", 0.4), ("transfer-multilingual", "one", 0.5)):
        case = judged[Key(claim, "many", "sick-pas", "verb", 3, other)]
        assert (case.verdict, case.values["difference"].value) == (expected, pytest.approx(many - theirs))


def test_the_published_values_meet_the_criteria():
    verdicts = []
    for table in SPEC.claims["separable"].published:
        facts = table.when | {"objective": "masked" if table.when["stands_for"] == "BERT" else "translation"}
        facts["alternation"] = "passive" if facts["dataset"].endswith("pas") else "negation"
        for claim in ("separable", "erased"):
            for role, by_layer in table[claim].items():
                for layer, value in by_layer.items():
                    key, found = Key(claim, "m", facts["dataset"], role, int(layer)), {"accuracy": Value(*[value] * 3)}
                    case = SPEC.claims[claim].judge(key, facts, Measurement(found))
                    assert case.paper == value
                    verdicts.append(case.verdict)
    assert (verdicts.count("holds"), verdicts.count("not applicable")) == (216 - 12, 12)


def test_a_failure_gives_value_interval_threshold_and_the_papers_figure():
    key, found = Key("separable", "m", "sick-neg", "verb", 1), Measurement({"accuracy": Value(0.55, 0.5, 0.6)})
    case = SPEC.claims["separable"].judge(key, {"stands_for": "BERT"}, found)
    assert case.reason == "accuracy is 0.550 [0.500, 0.600], wanted at least 0.7; the paper has 0.83"

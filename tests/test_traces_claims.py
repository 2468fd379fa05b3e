"""What the claims about paired vectors measure. test_every_claim.py shows that each can hold and fail."""

import experiments
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planted import planted
from planted_claims import verdict
from planted_traces import TRACES as SPEC
from planted_traces import (
    anisotropic_noise,
    at_cosine,
    clean,
    form_and_position,
    in_the_variance,
    noise,
    probing,
    stubborn,
)
from scipy.spatial.distance import pdist, squareform
from sklearn.kernel_ridge import KernelRidge
from sklearn.manifold import smacof
from sklearn.metrics.pairwise import rbf_kernel

from claimbench.analysis import maps, paired, splits
from claimbench.core import registry
from claimbench.core.claim import Measurement
from claimbench.errors import NotApplicable
from claimbench.measures import Case, Key, Value, Verdict
from claimbench.studies.traces import between_models
from claimbench.studies.traces.data import builtin
from claimbench.studies.traces.data.pairs import ROLES

few_seeds = settings(max_examples=4)
seeds = st.integers(0, 10_000)


@few_seeds
@given(seeds)
def test_a_clean_trace_meets_the_claims_and_controls(seed):
    found = clean(seed)
    for claim in ("separable", "erased", "closer", "preserved", "erased-fresh", "closer-than-random", "no-leak"):
        assert verdict(claim, getattr(experiments, claim.replace("-", "_"))(found)) == "holds", claim


@few_seeds
@given(seeds)
def test_noise_is_neither_separable_nor_brought_closer(seed):
    assert (
        verdict("separable", experiments.separable(noise(seed)))
        == verdict("closer", experiments.closer(noise(seed)))
        == "fails"
    )


@pytest.mark.parametrize("eraser", ["inlp", "mean"])
def test_closer_than_random_seldom_holds_on_anisotropic_noise(eraser):
    verdicts = [
        verdict("closer-than-random", experiments.closer_than_random(anisotropic_noise(seed, eraser=eraser)))
        for seed in range(20)
    ]
    assert verdicts.count("holds") <= 2


def test_swaps_take_whole_lemmas_and_half_of_each_side():
    found = clean()
    swapped = splits.swaps(found.train, found.words, 0)
    assert (swapped[:, :120] == swapped[:, 120:240]).all()
    for side in (found.train, ~found.train):
        assert (swapped & side).sum(axis=1) / side.sum(axis=1) == pytest.approx(0.5, abs=0.02)


def test_a_shared_direction_is_erased_better_with_more_lemmas():
    vectors, words = planted(pairs=900, width=200, lemmas=300, signal=6.0, noise=0.7)
    found = experiments.erased_fresh(probing(vectors, words))
    details, curve = found.details, found.details["by_size"]
    assert curve["accuracy"][-1] == pytest.approx(found.values["accuracy"].value, abs=1e-4)
    assert curve["lemmas"] == [10, 32, 105] and "105 other lemmas (315 pairs)" in details["note"]
    assert (
        curve["accuracy"] == sorted(curve["accuracy"], reverse=True)
        and curve["accuracy"][0] > curve["accuracy"][-1] + 0.1
    )


def test_only_the_nonlinear_probe_sees_a_trace_in_the_variance():
    values = experiments.erased_nonlinear(in_the_variance()).values
    assert values["linear"].high < 0.6 < values["accuracy"].low


def test_the_kernel_probe_is_scikit_learns():
    import torch

    rows = np.random.default_rng(0).normal(size=(60, 5))
    kernel = rbf_kernel(rows, rows[:40], gamma=1 / rows[:40].var(axis=0).sum()) + 1
    theirs = KernelRidge(kernel="precomputed").fit(kernel[:40], np.tile([-1, 1], 20)).predict(kernel[40:])
    assert paired.margins(torch.tensor(rows).float(), 40).numpy() == pytest.approx(theirs, abs=1e-4)


def test_overlap_is_the_squared_cosine_at_any_strength_where_removed_is_not():
    weak, strong = (
        experiments.transferred(target, source).values for target, source in (at_cosine(0.95, s) for s in (1.5, 12))
    )
    assert [weak["overlap"].value, strong["overlap"].value] == pytest.approx([0.95**2] * 2, abs=0.03)
    assert weak["removed"].value > strong["removed"].value + 0.3


def test_the_guard_of_a_transfer_goes_by_its_interval():
    target, source = at_cosine(0.0)
    assert experiments.transferred(target, source).doubt is None
    before, after = target.fresh
    target.fresh = (
        before,
        type(after)(before.value - 0.51 * (before.value - 0.5), after.shifts, after.degrees_of_freedom),
    )
    found = experiments.transferred(target, source)
    assert found.values["removed_in_domain"].value > 0.5 and verdict("transfer-dataset", found) == "inconclusive"


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("name", ["templ-pas", "templ-neg"])
def test_form_length_and_both_positions_tell_nothing_in_the_matched_sets(name, role):
    plain, matched = (
        experiments.separable(form_and_position([pair for pair in make(name, size=300).items if pair.role == role]))
        for make in (builtin.load, builtin.fully_matched)
    )
    assert matched.values["accuracy"].value <= 0.55 and plain.values["accuracy"].value > 0.7


def test_code_length_tells_apart_what_accuracy_cannot():
    strong, weak = probing(*planted(signal=8)), probing(*planted(signal=3))
    assert min(experiments.separable(each).values["accuracy"].value for each in (strong, weak)) > 0.98
    assert verdict("beyond-untrained", experiments.beyond_untrained(strong, weak)) == "holds"


def test_a_failure_to_transfer_is_inconclusive_when_erasure_fails_at_home():
    found = experiments.transferred(stubborn(iterations=1), at_cosine(0.0)[1])
    assert {verdict("transfer-dataset", found, objective=each) for each in ("masked", "translation")} == {
        "inconclusive"
    }


def test_too_little_to_measure_is_not_applicable():
    assert verdict("erased", experiments.erased(noise())) == "not applicable"
    with pytest.raises(NotApplicable, match="3 lemmas"):
        probing(*planted(lemmas=3))
    with pytest.raises(NotApplicable, match="0 held-out lemmas"):
        experiments.preserved(probing(*planted(pairs=40, lemmas=40)))


def test_metric_mds_keeps_distances_better_than_principal_components():
    vectors = np.random.default_rng(0).normal(size=(60, 20))
    metric, classical = (
        np.linalg.norm(pdist(points) - pdist(vectors))
        for points in (maps.metric_mds(vectors), maps.principal_components(vectors, 2))
    )
    assert metric < 0.8 * classical
    start = maps.principal_components(vectors, 2)
    theirs = smacof(squareform(pdist(vectors)), init=start, n_init=1, eps=1e-5)[0]
    assert pdist(maps.metric_mds(vectors)) == pytest.approx(pdist(theirs), abs=1e-6)
    assert pdist(maps.metric_mds(vectors[:, :2])) == pytest.approx(pdist(vectors[:, :2]), abs=1e-6)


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
    cases += [Case(Key(claim, "many", "sick-pas"), Verdict.NOT_APPLICABLE) for claim in between_models.BETWEEN_MODELS]
    judged = {case.key: case for case in registry.across_models({"models": models}, cases)}
    assert len(judged) == 4 + 3 + 3
    for claim, other, theirs in (("transfer-objective", "bert", 0.4), ("transfer-multilingual", "one", 0.5)):
        case = judged[Key(claim, "many", "sick-pas", "verb", 3, other)]
        assert (case.verdict, case.values["difference"].value) == (expected, pytest.approx(many - theirs))


def test_the_published_values_meet_the_criteria():
    verdicts = []
    for table in SPEC.claims["separable"].published:
        facts = table.when | {"objective": "masked" if table.when["stands_for"] == "BERT" else "translation"}
        facts["alternation"] = "passive" if facts["dataset"].endswith("pas") else "negation"
        for claim in ("separable", "erased"):
            for role, by_layer in table.by_claim[claim].items():
                for layer, value in by_layer.items():
                    key, found = (
                        Key(claim, "m", facts["dataset"], role, int(layer)),
                        {"accuracy": Value(*[value] * 3), "before": Value(1, 1, 1)},
                    )
                    case = SPEC.claims[claim].judge(key, facts, Measurement(found))
                    assert case.paper == value
                    verdicts.append(case.verdict)
    assert (verdicts.count("holds"), verdicts.count("not applicable")) == (216 - 12, 12)


def test_a_failure_gives_value_interval_threshold_and_the_papers_figure():
    key, found = Key("separable", "m", "sick-neg", "verb", 1), Measurement({"accuracy": Value(0.55, 0.5, 0.6)})
    case = SPEC.claims["separable"].judge(key, {"stands_for": "BERT"}, found)
    assert case.reason == "accuracy is 0.550 [0.500, 0.600], wanted at least 0.7; the paper has 0.83"

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted import planted, skewed
from safetensors.numpy import save_file
from sklearn.linear_model import LogisticRegression

import claimbench
from claimbench.analysis import splits
from claimbench.analysis.distances import distances, distortion
from claimbench.analysis.paired import PairedVectors

seeds = st.integers(0, 10_000)
METHODS = ["inlp", "mean", "leace"]


def rows_of(vectors, train, scale):
    rows, labels, train = (
        vectors.reshape(-1, vectors.shape[2]).astype(float),
        np.tile([0, 1], len(vectors)),
        train.repeat(2),
    )
    rows = rows - rows[train].mean(axis=0)
    return rows * (scale / np.sqrt((rows[train] ** 2).sum(axis=1).mean()) if scale else 1), labels, train


def oracle(rows, labels, c):
    return LogisticRegression(C=c, tol=1e-10, solver="newton-cholesky").fit(rows, labels)


@pytest.mark.parametrize(("scale", "factor", "c"), [(15.0, 1, 1e-3), (None, 1, 1e-3), (None, 40, 1e-3), (15.0, 1, 0.1)])
def test_inlp_matches_scikit_learn(scale, factor, c):
    vectors, words = skewed(0)
    vectors = vectors * factor + 100
    found = claimbench.erase(vectors, words, splits=4, scale=scale, c=c)
    for split in range(4):
        rows, labels, train = rows_of(vectors, found.train[split], scale)
        for step in range(3):
            probe = oracle(rows[train], labels[train], c)
            assert found.accuracy[split, step] == pytest.approx(probe.score(rows[~train], labels[~train]), abs=0.008)
            direction = probe.coef_[0] / np.linalg.norm(probe.coef_)
            assert step == 2 or found.directions[split, step] @ direction > 0.9999
            rows = rows - np.outer(rows @ direction, direction)


@pytest.mark.parametrize("method", METHODS)
def test_a_probe_after_any_eraser_matches_scikit_learn(method):
    vectors, words = skewed(1)
    elsewhere = claimbench.erase(*skewed(2), method=method, splits=2)
    data, train = PairedVectors(vectors, words, 1e-3, None), splits.by_group(words, 2, 0)
    rows, labels, mask = rows_of(elsewhere.eraser(1)(vectors), train[1], None)
    expected = oracle(rows[mask], labels[mask], 1e-3).decision_function(rows)
    np.testing.assert_allclose(data.fit(train, elsewhere.projection(data)).margins[1], expected, atol=2e-3)


@given(seeds, st.integers(1, 5))
def test_the_projection_is_symmetric_idempotent_and_of_the_stated_rank(seed, rank):
    projector = claimbench.erase(*skewed(seed, pairs=80), iterations=rank, splits=2, c=1e-3).eraser(1)(np.eye(24))
    np.testing.assert_allclose(projector, projector.T, atol=1e-5)
    np.testing.assert_allclose(projector @ projector, projector, atol=1e-5)
    assert np.linalg.matrix_rank(projector, tol=1e-3) == 24 - rank


@given(st.lists(st.integers(0, 12), min_size=2, max_size=200).filter(lambda words: len(set(words)) > 1), seeds)
def test_no_lemma_is_on_both_sides(words, seed):
    words = np.array(words).astype(str)
    for train in splits.by_group(words, 3, seed):
        assert train.any() and not train.all()
        assert not set(words[train]) & set(words[~train])


@given(seeds)
def test_splits_are_near_70_30_even_with_a_dominant_lemma(seed):
    words = np.array(["man"] * 90 + [f"w{index % 60}" for index in range(210)])
    train = splits.by_group(words, 5, seed)
    assert np.abs(train.mean(axis=1) - 0.7).max() < 0.02
    for whole, first, second in zip(train, *splits.halve(train, words, seed), strict=True):
        assert not set(words[first]) & set(words[second])
        assert ((first | second) == whole).all()


@given(seeds, st.sampled_from(METHODS))
def test_a_planted_direction_is_found_and_erased(seed, method):
    found = claimbench.erase(*planted(seed), method=method, splits=4)
    assert found.accuracy[:, 0].min() > 0.97
    assert np.abs(found.directions[:, 0, 0]).min() > 0.97
    assert found.accuracy[:, -1].mean() == pytest.approx(0.5, abs=0.06)


@given(seeds)
def test_noise_is_not_separable(seed):
    assert claimbench.erase(*planted(seed, signal=0), splits=5).accuracy[:, 0].mean() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("factor", [1e-3, 1e3])
def test_scale_changes_no_accuracy(method, factor):
    vectors, words = skewed(3)
    found, scaled = (claimbench.erase(each, words, method=method) for each in (vectors, vectors * factor))
    assert np.abs(found.accuracy - scaled.accuracy).max() <= 0.01


@pytest.mark.parametrize("method", ["mean", "leace"])
def test_one_step_erasers_make_the_class_means_equal(method):
    vectors, words = skewed(4)
    found = claimbench.erase(vectors + 5, words, method=method, splits=2)
    cleaned = found.eraser(0)(vectors + 5)[found.train[0]]
    assert found.directions.shape == (2, 1, 24)
    np.testing.assert_allclose(cleaned[:, 0].mean(axis=0), cleaned[:, 1].mean(axis=0), atol=1e-4)
    assert (found.accuracy[:, 1:] == 0.5).all()


def test_until_chance_stops_when_no_probe_can_be_trained():
    found = claimbench.erase(*skewed(5), iterations="until-chance", splits=4)
    on_training = [scores[found.train].mean() for scores in found.scores]
    assert on_training[-1] <= 0.52 < min(on_training[:-1])
    assert found.directions.shape[1] == len(on_training) - 1


@given(seeds, st.sampled_from([0, 1e-4, 1]), st.sampled_from([0, 1e-3, 10]), st.sampled_from([15.0, None]))
def test_degenerate_vectors_give_numbers(seed, noise, signal, scale):
    vectors, words = planted(seed, pairs=30, width=4, lemmas=8, signal=signal, noise=noise)
    found = claimbench.erase(100 * vectors, words, splits=3, scale=scale)
    assert np.isfinite(found.accuracy).all() and np.isfinite(found.directions).all()


@pytest.mark.parametrize("method", ["inlp", "leace"])
def test_distances_follow_the_four_equations(method):
    vectors, words = skewed(6, pairs=90)
    erasure, data = claimbench.erase(vectors, words, splits=1, method=method), PairedVectors(vectors, words, 1e-3, 15.0)
    found = distances(data, erasure.train, erasure.projection(data))
    test = np.flatnonzero(~erasure.train[0])
    for stage, x in (("before", vectors), ("after", erasure.eraser()(vectors))):
        same = {i: [j for j in test if words[j] == words[i] and j != i] for i in test}
        expected = {
            "pairwise": [x[i, 0] - x[i, 1] for i in test],
            "global_inter": [x[i, c] - x[test, 1 - c].mean(axis=0) for i in test for c in (0, 1)],
            "same_word": [x[i, c] - x[same[i], c].mean(axis=0) for i in test if same[i] for c in (0, 1)],
            "global_intra": [x[i, c] - x[test, c].mean(axis=0) for i in test for c in (0, 1)],
        }
        for name, gaps in expected.items():
            measured = getattr(found[name], stage)[found[name].counted].mean()
            assert measured == pytest.approx(np.linalg.norm(gaps, axis=1).mean(), rel=1e-4)


def test_distortion_is_the_share_of_the_spread_removed():
    vectors, words = skewed(6)
    erasure, data = claimbench.erase(vectors, words, splits=1), PairedVectors(vectors, words, 1e-3, 15.0)
    centred = (vectors - vectors.mean(axis=(0, 1)))[~erasure.train[0]]
    expected = np.linalg.norm(centred - erasure.eraser()(centred)) / np.linalg.norm(centred)
    assert distortion(data, erasure.train, erasure.projection(data))[2] == pytest.approx(expected, rel=1e-4)


def test_code_length_matches_a_plain_online_code():
    vectors, words = planted(pairs=64, lemmas=16, signal=1.0)
    found = PairedVectors(vectors, words, 1e-3, 15.0).code_length(0.1, seed=0, orders=1)[0]
    rows, labels, _ = rows_of(vectors, np.ones(64, bool), 15.0)
    arrival = np.random.default_rng([0, 2]).permutation(16)[np.unique(words, return_inverse=True)[1]].repeat(2)
    bits = np.ones(128)
    for start in (1, 2, 4, 8):
        probe, block = (
            oracle(rows[arrival < start], labels[arrival < start], 0.1),
            (arrival >= start) & (arrival < 2 * start),
        )
        bits[block] = -np.log2(probe.predict_proba(rows)[np.arange(128), labels])[block]
    np.testing.assert_allclose(found, bits.reshape(64, 2).mean(axis=1), atol=5e-3)


@pytest.mark.parametrize("method", METHODS)
def test_an_eraser_is_saved_and_loaded(method, tmp_path):
    eraser, new = claimbench.erase(*skewed(7), method=method, splits=1).eraser(), skewed(8)[0]
    eraser.save(tmp_path / "eraser.safetensors")
    np.testing.assert_array_equal(claimbench.Eraser.load(tmp_path / "eraser.safetensors")(new), eraser(new))
    with pytest.raises(claimbench.InputError, match="width 24"):
        eraser(np.zeros((3, 5)))


def test_an_eraser_of_format_1_opens():
    eraser = claimbench.Eraser.load(Path(__file__).parent / "samples" / "eraser-format-1.safetensors")
    assert eraser.method == "leace"
    np.testing.assert_allclose(eraser([3.0, 4.0, 5.0]), [0.0, 4.0, 5.0])


@pytest.mark.parametrize(("metadata", "message"), [({"claimbench_eraser": "2"}, "format 2"), (None, "not a readable")])
def test_other_files_are_refused(tmp_path, metadata, message):
    save_file({"x": np.zeros(1)}, tmp_path / "other", metadata)
    with pytest.raises(claimbench.InputError, match=message):
        claimbench.Eraser.load(tmp_path / "other")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"vectors": np.zeros((300, 3, 4))}, "shape"),
        ({"vectors": np.full((300, 2, 4), np.nan)}, "NaN"),
        ({"words": ["a"] * 300}, "2 different words"),
        ({"words": ["a", "b"]}, "2 words for 300"),
        ({"method": "pca"}, "method"),
        ({"iterations": 25}, "iterations"),
        ({"scale": 0}, "positive"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(claimbench.InputError, match=message):
        claimbench.erase(**dict(zip(("vectors", "words"), planted(), strict=True)) | change)


def test_a_probe_stops_where_rounding_keeps_it_from_its_goal(monkeypatch):
    vectors, words = planted(signal=1)
    data, train = PairedVectors(vectors, words, 1e-4, 15.0), splits.by_group(words, 4, 0)
    expected = data.fit(train).margins
    monkeypatch.setattr("claimbench.analysis.probe.TOLERANCE", 0)
    monkeypatch.setattr("claimbench.analysis.probe._STILL", 0)
    assert data.fit(train).margins.numpy() == pytest.approx(expected.numpy(), abs=1e-4)


@pytest.mark.parametrize(("pairs", "width"), [(40, 300), (200, 30), (150, 280)])
def test_leace_is_the_packages_with_more_rows_than_dimensions_or_fewer(pairs, width, monkeypatch):
    from claimbench.analysis import erasure

    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((pairs, 2, width)) * rng.lognormal(size=width) + rng.standard_normal((2, width))
    words = [str(pair % 20) for pair in range(pairs)]
    with monkeypatch.context() as patch:
        patch.setattr(erasure, "_by_the_package", lambda *_: pytest.fail("it fell back on the package"))
        ours = claimbench.erase(vectors, words, method="leace", splits=2).eraser(1)
    monkeypatch.setattr(erasure, "_fit_leace", lambda *_: None)
    theirs = claimbench.erase(vectors, words, method="leace", splits=2).eraser(1)
    np.testing.assert_allclose(ours(vectors[:, 0]), theirs(vectors[:, 0]), atol=1e-4)

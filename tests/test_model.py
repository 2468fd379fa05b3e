"""`claimbench.Model`: its vectors and its patches, against plain forward passes."""

import numpy as np
import pytest
import tiny
import torch
import transformers as tf

import claimbench
from claimbench.encoders.store import Targets, VectorStore
from claimbench.models import on_disk
from claimbench.models.loading.from_files import Loader

TEXTS, SPANS = ["the manager left", "the new manager did not call the officer"], [(4, 11), (8, 15)]


@pytest.mark.parametrize(("family", "depth", "head"), [("bert", 2, True), ("gpt2", 2, True), ("t5", 3, False)])
def test_a_name_and_a_loaded_model_give_embeds_vectors(tiny_model, family, depth, head):
    options = {"pooling": "last", "start_token": True, "echo": True}
    network, tokenizer = tiny.loaded(tiny_model(family), tf.AutoModel)
    named, held = claimbench.Model(tiny_model(family), **options), claimbench.Model(network, tokenizer, **options)
    expected = claimbench.embed(tiny_model(family), TEXTS, SPANS, **options)
    assert held.network is network and held.tokenizer is tokenizer
    assert (
        hasattr(named.network(**named.tokenizer(TEXTS[0], return_tensors="pt").to(named.network.device)), "logits")
        == head
    )
    for model in (named, held):
        found = model.hidden_states(TEXTS, SPANS)
        assert (model.depth, found.shape, found.dtype) == (depth, (2, depth + 1, tiny.WIDTH), np.float32)
        np.testing.assert_allclose(found, expected, atol=1e-4)
        assert np.abs(model.hidden_states(TEXTS, SPANS, echo=False) - expected).max() > 1e-3
        assert model.hidden_states([], []).shape == (0, depth + 1, tiny.WIDTH)


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_a_patch_changes_its_layer_and_those_above_and_no_other_model(tiny_model, family):
    model, other = claimbench.Model(tiny_model(family)), claimbench.Model(tiny_model(family))
    plain, shift = model.hidden_states(TEXTS, SPANS), torch.linspace(-1, 1, tiny.WIDTH)
    for layer in (*range(model.depth), -1):
        with model.patch(layer, lambda states: states + shift.to(states)):
            edited = model.hidden_states(TEXTS, SPANS)
            np.testing.assert_allclose(other.hidden_states(TEXTS, SPANS), plain, atol=1e-5)
        np.testing.assert_allclose(edited[:, :layer], plain[:, :layer], atol=1e-5)
        np.testing.assert_allclose(edited[:, layer], plain[:, layer] + shift.numpy(), atol=1e-4)
        assert (np.abs(edited - plain)[:, layer:].max(axis=(0, 2)) > 1e-3).all()
    np.testing.assert_array_equal(model.hidden_states(TEXTS, SPANS), plain)


def test_an_edit_sees_only_the_texts_own_tokens(tiny_model):
    model, shapes = claimbench.Model(tiny_model()), []

    def centre(states):
        shapes.append(states.shape[:2])
        return states - states.mean(dim=1, keepdim=True)

    with model.patch(1, centre):
        together = model.hidden_states(TEXTS, SPANS)
        assert sorted(shapes) == [(1, len(ids)) for ids in model.tokenizer(TEXTS)["input_ids"]]
        np.testing.assert_allclose(model.hidden_states(TEXTS[:1], SPANS[:1])[0], together[0], atol=1e-5)


def test_patches_apply_in_their_order_and_reach_the_users_own_pass(tiny_model):
    network, tokenizer = tiny.loaded(tiny_model())
    model, inputs = claimbench.Model(network, tokenizer), tokenizer(TEXTS[0], return_tensors="pt")
    plain = network(**inputs, output_hidden_states=True)  # from now on, transformers has hooks of its own on the layers
    with model.patch(1, torch.ones_like), model.patch(1, lambda states: 3 * states):
        assert (model.hidden_states(TEXTS, SPANS)[:, 1] == 3).all()
        edited = network(**inputs, output_hidden_states=True)
    assert (edited.hidden_states[1] == 3).all() and not torch.allclose(edited.logits, plain.logits)
    assert torch.equal(network(**inputs).logits, plain.logits)


@pytest.mark.parametrize(
    ("layer", "edit", "message"),
    [(3, abs, "has layers 0 to 2"), (1, lambda states: None, "not NoneType"), (1, lambda states: states[0], "shape")],
)
def test_a_wrong_patch_is_refused_and_leaves_nothing_behind(tiny_model, layer, edit, message):
    model = claimbench.Model(tiny_model())
    plain = model.hidden_states(TEXTS, SPANS)
    with pytest.raises(claimbench.InputError, match=message), model.patch(layer, edit):
        model.hidden_states(TEXTS, SPANS)
    np.testing.assert_array_equal(model.hidden_states(TEXTS, SPANS), plain)


def test_patched_vectors_neither_come_from_the_cache_nor_enter_it(tiny_model, tmp_path):
    model = tiny.in_run(tiny_model(), tmp_path)

    def read():
        return VectorStore(model, [1]).read(Targets(TEXTS, SPANS), 1, [0, 1])[0]

    for _ in ("before the plain vectors are cached", "after"):
        with model.patch(1, torch.zeros_like):
            assert not read().any()
        np.testing.assert_allclose(read(), claimbench.embed(tiny_model(), TEXTS, SPANS)[:, 1], atol=1e-5)


def test_evaluate_and_an_eraser_take_a_model(evaluate, tiny_model):
    model, options = claimbench.Model(tiny_model()), {"claims": "separable", "datasets": "templ-pas"}
    eraser = claimbench.Eraser("mean", *[np.eye(tiny.WIDTH, dtype=np.float32)] * 2, np.zeros(tiny.WIDTH, np.float32))
    expected = evaluate(tiny_model(), **options).findings[0].value
    assert evaluate(model, **options).findings[0].value == pytest.approx(expected, abs=1e-3)
    with eraser.attached(model, layer=2):
        assert {case.verdict for case in evaluate(model, **options).cases} == {"not applicable"}


@pytest.mark.parametrize(
    "settings", [{"pooling": "first"}, {"prefix": "so ja: "}, {"start_token": False}, {"echo": True}], ids=str
)
@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_a_models_settings_hold_wherever_it_is_passed(evaluate, tiny_model, family, settings):
    texts, spans, seen = ["the xylophone left"], [(4, 13)], []
    plain, model = tiny.model(tiny_model(family)), tiny.model(tiny_model(family), **settings)
    expected, is_ignored = plain.hidden_states(texts, spans, **settings), family == "bert" and "start_token" in settings
    assert np.allclose(expected, plain.hidden_states(texts, spans), atol=1e-4) == is_ignored

    @claimbench.claim(at_least=0)
    def reads(model):
        """It notes the vectors."""
        seen.append(model.hidden_states(texts, spans))
        return [1, 0]

    def values(of):
        record = evaluate(of, claims=[reads, "separable"], datasets="templ-pas", layers=[2], language="en")
        assert record.run.protocol["traces"]["pooling"] == of.pooling
        return [(case.key.role, case.values) for case in record.cases if case.key.claim == "separable"]

    # A causal model has the echo reading anyway, and for this BERT each of the templates' words is one token.
    is_moot = is_ignored or (family, *settings) in (("gpt2", "echo"), ("bert", "pooling"))
    assert (values(model) == values(plain)) == is_moot
    for found in (seen[0], claimbench.embed(model, texts, spans), claimbench.Model(model).hidden_states(texts, spans)):
        np.testing.assert_allclose(found, expected, atol=1e-4)
    np.testing.assert_allclose(
        VectorStore(model, [2]).read(Targets(texts, spans), 2, [0])[0], expected[:, 2], atol=1e-4
    )
    assert model.untrained().settings == model.trainable_copy().settings == settings


def test_the_weights_are_loaded_on_first_use_and_once_however_the_tokenizer_is_read(evaluate, tiny_model, monkeypatch):
    loads, load = [], Loader.load
    monkeypatch.setattr(Loader, "load", lambda *given: loads.append(1) or load(*given))
    assert tiny.model(tiny_model()).tokenizer.mask_token and not loads

    @claimbench.claim(at_least=0)
    def reads(model, layer):
        """It reads the tokenizer in every case."""
        return [len(model.tokenizer.tokenize(TEXTS[0])), model.hidden_states(TEXTS)[0, layer, 0]]

    on_disk.unload()
    assert len([case for case in evaluate(tiny_model(), claims=[reads], layers="all").cases if case.values]) > 1
    assert len(loads) == 1


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_an_untrained_model_is_seeded_and_has_no_edits(tiny_model, family):
    auto = tf.AutoModelForMaskedLM if family == "bert" else tf.AutoModelForCausalLM
    named, held = tiny.model(tiny_model(family, seed=1)), claimbench.Model(*tiny.loaded(tiny_model(family, 1), auto))
    expected = named.untrained(2).hidden_states(TEXTS)
    with held.patch(1, torch.zeros_like):
        np.testing.assert_allclose(held.untrained(2).hidden_states(TEXTS), expected, atol=1e-5)
    for other in (named, named.untrained(3)):
        assert np.abs(other.hidden_states(TEXTS) - expected).max() > 0.1
    assert np.isfinite(named.untrained().loglikelihood(TEXTS)).all()


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_a_classifiers_network_has_its_own_head(tiny_model, tmp_path, family):
    saved, tokenizer = tiny.loaded(tiny_model(family), tf.AutoModelForSequenceClassification)
    saved.config.tie_word_embeddings = False
    for part in (saved, tokenizer):
        part.save_pretrained(tmp_path)
    model, inputs = tiny.model(tmp_path), tokenizer(TEXTS[0], return_tensors="pt")
    torch.testing.assert_close(model.network(**inputs).logits, saved(**inputs).logits)
    np.testing.assert_allclose(model.hidden_states(TEXTS), claimbench.embed(tiny_model(family), TEXTS), atol=1e-5)

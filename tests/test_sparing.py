"""The shortcuts through linear layers change no number that is read."""

import numpy as np
import pytest
import tiny
import torch
from test_conformance import SPANS, TEXTS

import claimbench
from claimbench.encoders import heads, onednn, resident, sparing
from claimbench.encoders.loading import load_encoder


@pytest.fixture
def at_any_width(monkeypatch):
    """Tiny models are too narrow to be worth it."""

    def switch_on():
        monkeypatch.setattr(sparing, "_NARROWEST", 0)
        resident.unload()

    yield switch_on
    resident.unload()


@pytest.mark.filterwarnings("ignore:Recommended")
@pytest.mark.parametrize("family", [*tiny.FAMILIES, *tiny.MASKED, *tiny.CAUSAL])
def test_vectors_are_the_same(tiny_model, at_any_width, family):
    whole = claimbench.embed(tiny_model(family), TEXTS, SPANS, device="cpu")
    at_any_width()
    np.testing.assert_allclose(claimbench.embed(tiny_model(family), TEXTS, SPANS, device="cpu"), whole, atol=1e-5)


def test_only_what_follows_the_last_attention_is_left_out(tiny_model, at_any_width):
    at_any_width()
    loaded = load_encoder("bert", tiny_model())
    last, rows = loaded.network.encoder.layer[-1], []
    idle = {last.attention.self.query, last.attention.output.dense, last.intermediate.dense, last.output.dense}
    assert set(loaded.sparing.at_wanted_only) == idle
    ids, mask = torch.full((2, 5), 7), torch.tensor([[1, 1, 1, 1, 1], [1, 1, 0, 0, 0]])
    with torch.no_grad(), loaded.sparing.reading(mask, [3]):
        for layer in (last.attention.self.key, last.output.dense):
            layer.register_forward_pre_hook(lambda _, given: rows.append(len(given[0])))
        loaded.network(input_ids=ids, attention_mask=mask)
    assert rows == [7, 1]


@pytest.mark.parametrize("family", ["bert", "gpt2", "llama"])
def test_gradients_are_the_same(tiny_model, at_any_width, family):
    def gradients():
        loaded = heads.load_with_head(family, tiny_model(family))
        predictor = heads.predictor(loaded)
        prompts = predictor.prompts([("the manager ", " left"), ("the new manager did not call the ", "")])
        predictor.loss(prompts, [(8,), (9, 10)]).backward()
        return loaded, {name: weight.grad for name, weight in loaded.network.named_parameters()}

    _, whole = gradients()
    at_any_width()
    loaded, spared = gradients()
    assert loaded.sparing.at_wanted_only and loaded.sparing.without_padding
    torch.testing.assert_close(spared, whole, atol=1e-5, rtol=1e-4)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
def test_the_private_operator_of_torch_is_still_a_linear_layer():
    rows, weight, bias = torch.randn(2, 3, 8), torch.randn(5, 8), torch.randn(5)
    torch.testing.assert_close(onednn._onednn(rows, weight, bias), torch.nn.functional.linear(rows, weight, bias))

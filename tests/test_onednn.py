"""oneDNN's products give torch's own values, and never reach a model of the caller's."""

import numpy as np
import pytest
import tiny
import torch
import transformers as tf

import claimbench
from claimbench.models.inference import onednn

TEXTS = [f"the manager did not call the officer {number}" for number in range(20)]


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@pytest.mark.parametrize(("family", "auto"), [("bert", tf.AutoModelForMaskedLM), ("gpt2", tf.AutoModelForCausalLM)])
def test_a_model_by_name_gives_the_values_of_a_loaded_one(tiny_model, monkeypatch, family, auto):
    redirected, fits = [], onednn._fits
    monkeypatch.setattr(onednn, "is_faster", lambda: True)
    monkeypatch.setattr(onednn, "_LEAST_WIDTH", 0)
    monkeypatch.setattr(onednn, "_fits", lambda *given: redirected.append(fits(*given)) or redirected[-1])

    def values(model):
        return np.concatenate([model.loglikelihood(TEXTS), model.hidden_states(TEXTS, [(4, 11)] * 20).ravel()])

    expected = values(claimbench.Model(*tiny.loaded(tiny_model(family), auto)))
    assert not redirected
    np.testing.assert_allclose(values(claimbench.Model(tiny_model(family), device="cpu")), expected, atol=1e-4)
    assert any(redirected)

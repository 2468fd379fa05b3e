"""The tests that test_gpu.py runs in a process of their own, on the pretend device."""

import numpy as np
import pytest
import torch
import transformers as tf
from pretend_device import DEVICE, Available, moved
from test_gpu import CLAIMS, every_number
from test_use_claims import speaker  # noqa: F401 - a fixture

import claimbench
from claimbench.models import capacity


def loaded(folder, family):
    auto = tf.AutoModelForMaskedLM if family == "bert" else tf.AutoModelForCausalLM
    return auto.from_pretrained(folder, use_kernels=False), tf.AutoTokenizer.from_pretrained(folder)


def test_the_device_refuses_mixing_and_float64():
    with Available():
        there = torch.ones(2, device=DEVICE)
        assert (there + torch.tensor(1))[torch.tensor([0])].tolist() == [2]
        with pytest.raises(RuntimeError, match="two devices"):
            there + torch.ones(2)
        with pytest.raises(TypeError, match="float64"):
            there.double()


@pytest.mark.parametrize("family", ["bert", "gpt2", "llama"])
def test_a_model_gives_the_numbers_of_the_cpu(tiny_model, family):
    network, tokenizer = loaded(tiny_model(family), family)
    expected = every_number(claimbench.Model(network, tokenizer))
    with Available():
        np.testing.assert_allclose(every_number(claimbench.Model(moved(network), tokenizer)), expected, atol=1e-3)


def test_every_study_runs(evaluate, tiny_model, speaker, monkeypatch):  # noqa: F811
    monkeypatch.setattr(capacity, "memory", lambda device: 10**10)
    # A tensor of a class of its own looks like a quantized one.
    monkeypatch.setattr("claimbench.models.training.copying.is_quantized_or_offloaded", lambda network: False)
    for folder, claims in ((tiny_model(), CLAIMS), (speaker(), ["behaves", "used", "harmless"])):
        network, tokenizer = loaded(folder, "bert")
        with Available():
            record = evaluate(moved(network), tokenizer, claims=claims)
        assert record.run.device == DEVICE.type
        assert not [case.reason for case in record.cases if case.verdict == "error"]
        assert {case.key.claim for case in record.cases if case.values} == set(claims)

"""The tests that test_gpu.py runs in a process of their own, on the pretend device."""

import numpy as np
import pytest
import tiny
import torch
import transformers as tf
from pretend_device import DEVICE, Available, moved, waits
from test_gpu import CLAIMS, every_number
from test_use_claims import speaker  # noqa: F401 - a fixture

import claimbench
from claimbench.studies.use import data
from claimbench.studies.use.experiment import Experiment
from claimbench.studies.use.trials import divided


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
    for module in ("models.devices", "runner.roster"):
        monkeypatch.setattr(f"claimbench.{module}.device_memory", lambda device: 10**10)
    # A tensor of a class of its own looks like a quantized one.
    monkeypatch.setattr("claimbench.models.training.trainable.is_quantized_or_offloaded", lambda network: False)
    for folder, claims in ((tiny_model(), CLAIMS), (speaker(), ["behaves", "used", "harmless"])):
        network, tokenizer = loaded(folder, "bert")
        with Available():
            record = evaluate(moved(network), tokenizer, claims=claims)
        assert record.run.device == DEVICE.type
        assert not [case.reason for case in record.cases if case.verdict == "error"]
        assert {case.key.claim for case in record.cases if case.values} == set(claims)


def test_the_study_use_waits_for_the_device_by_pass_and_not_by_pair(speaker):  # noqa: F811
    network, tokenizer = loaded(speaker(), "bert")
    pairs, counts = data.load("so-neither"), []
    with Available():
        model = claimbench.Model(moved(network), tokenizer)
        for size in (12, 12, 48):  # the first has the trial passes
            waits.clear()
            fitted, edited, _ = divided(model, pairs.items, size, size, 0)
            Experiment(model, fitted, edited, pairs.words_of_role).used(pairs.main_role, 1)
            counts.append(len(waits))
    assert 0 < counts[1] == counts[2] < 60


def test_an_attached_eraser_waits_for_the_device_in_its_first_pass_only(tiny_model):
    network, _ = loaded(tiny_model("gpt2"), "gpt2")
    eraser = claimbench.Eraser("mean", *[np.eye(1, tiny.WIDTH)] * 2, np.zeros(tiny.WIDTH))

    def count():
        waits.clear()
        network(torch.ones(24, 5, dtype=torch.long, device=DEVICE))
        return len(waits)

    with Available():
        moved(network)
        plain = count()
        with eraser.attached(network, 1):
            assert count() > plain == count()

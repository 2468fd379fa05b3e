"""CUDA against the CPU, on models built from a config. Each body runs on the CPU too, so that it is known to work."""

import copy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
import transformers
from planted import skewed

import claimbench

CLAIMS = ["separable", "erased", "beyond-untrained", "tag-forms", "fine-tuned", "prefers"]
TEXTS, SPANS = ["the manager left", "the new manager did not call"], [(4, 11), (8, 15)]


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_vectors_agree(tiny_model, family, device):
    cpu, other = (claimbench.embed(tiny_model(family), TEXTS, SPANS, device=each) for each in ("cpu", device))
    np.testing.assert_allclose(other, cpu, atol=1e-4)


@pytest.mark.parametrize("method", ["inlp", "mean", "leace"])
def test_erasure_agrees(method, device):
    cpu, other = (claimbench.erase(*skewed(0), method=method, device=each) for each in ("cpu", device))
    np.testing.assert_allclose(other.accuracy.mean(axis=0), cpu.accuracy.mean(axis=0), atol=2e-3)


@pytest.mark.slow
def test_a_run_agrees(bench, tiny_model, device):
    model = f"--model={tiny_model()}"
    cpu, other = bench(model, "--device=cpu", out="one").record, bench(model, f"--device={device}", out="other").record
    assert other.run.device == device and "error" not in {case.verdict for case in other.cases}
    for ours, theirs in zip(cpu.cases, other.cases, strict=True):
        if ours.values and ours.key.claim in ("separable", "erased"):  # training draws other dropout on each device
            assert theirs.values["accuracy"].value == pytest.approx(ours.values["accuracy"].value, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "gpt2"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_loaded_model_is_measured_and_trained_where_it_is(evaluate, tiny_model, family, dtype, device):
    auto_class = transformers.AutoModelForMaskedLM if family == "bert" else transformers.AutoModelForCausalLM
    network, tokenizer = tiny.loaded(tiny_model(family), auto_class)
    on_cpu = evaluate(network, tokenizer, claims=CLAIMS)
    before = copy.deepcopy(network.to(device, dtype).state_dict())
    moved = evaluate(network, tokenizer, claims=CLAIMS)
    assert (on_cpu.run.device, moved.run.device, f"torch.{moved.run.dtype}") == ("cpu", device, str(dtype))
    assert [case.values.keys() for case in moved.cases] == [case.values.keys() for case in on_cpu.cases]
    assert {case.key.claim for case in moved.cases if case.values} == set(CLAIMS)
    for ours, theirs in zip(on_cpu.cases, moved.cases, strict=True):
        if ours.values and ours.key.claim == "separable" and dtype == torch.float32:
            assert theirs.values["accuracy"].value == pytest.approx(ours.values["accuracy"].value, abs=0.01)
    torch.testing.assert_close(network.state_dict(), before, atol=0, rtol=0)
    with pytest.raises(claimbench.InputError, match=f"device=.* is not the device of .* which is {network.device}"):
        evaluate(network, tokenizer, device="cuda" if device == "cpu" else "cpu")


def every_number(model):
    """The results of each method that runs the network, without edits and with them, in one array."""
    texts, gaps = [f"the manager did not call {number}" for number in range(20)], [("the manager ", ".")]
    eraser = claimbench.Eraser("mean", *[np.eye(1, tiny.WIDTH)] * 2, np.zeros(tiny.WIDTH))
    head, cached = claimbench.Site(1, "head", 1), model.cache_activations(gaps)

    def results():
        yield from (model.loglikelihood(texts), model.hidden_states(TEXTS, SPANS), model.activations(TEXTS, head))
        yield from (*model.attention(TEXTS, 1), model.rank_words(gaps, ["so", "xylo"]).logprobs, cached.rerun())
        words = [word for word in "tsawbo" if len(model.word_ids([word])[0]) == 1]
        sites = [0, head, claimbench.Site(2, "mlp")] * 4
        yield claimbench.activation_patching(model, ["the man did"] * 4, ["the man was"] * 4, [words[:2]] * 4, sites)

    def without_the_first_word(states, batch):
        return states * ~batch.mask([(0, 3)] * len(texts))[..., None]

    found = [*results(), model.untrained().hidden_states(TEXTS)]
    with model.patch(0, abs), model.patch(head, without_the_first_word), eraser.attached(model, 1):
        found += results()
        edited = model.hidden_states(TEXTS, SPANS)
    assert (edited[:, 0] >= 0).all() and not edited[:, 1, 0].any()
    return np.concatenate([np.asarray(each).ravel() for each in found])


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_scores_sites_patches_and_erasers_agree(tiny_model, family, device):
    auto_class = transformers.AutoModelForMaskedLM if family == "bert" else transformers.AutoModelForCausalLM
    network, tokenizer = tiny.loaded(tiny_model(family), auto_class)
    on_cpu = every_number(claimbench.Model(network, tokenizer))
    np.testing.assert_allclose(every_number(claimbench.Model(network.to(device), tokenizer)), on_cpu, atol=1e-3)


@pytest.mark.slow
def test_nothing_mixes_devices_or_needs_float64(tmp_path):
    tests = Path(__file__).with_name("on_pretend_device.py")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        f"--basetemp={tmp_path / 'inner'}",
        tests,
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "7 passed" in done.stdout, done.stdout + done.stderr

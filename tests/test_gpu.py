"""CUDA against the CPU, on models built from a config."""

import copy

import numpy as np
import pytest
import tiny
import torch
import transformers
from planted import skewed

import claimbench

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_vectors_agree(tiny_model, family):
    texts, spans = ["the manager left", "the new manager did not call"], [(4, 11), (8, 15)]
    cpu, cuda = (claimbench.embed(tiny_model(family), texts, spans, device=device) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(cuda, cpu, atol=1e-4)


@pytest.mark.parametrize("method", ["inlp", "mean", "leace"])
def test_erasure_agrees(method):
    cpu, cuda = (claimbench.erase(*skewed(0), method=method, device=device) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(cuda.accuracy.mean(axis=0), cpu.accuracy.mean(axis=0), atol=2e-3)


def test_a_run_agrees(bench, tiny_model):
    cpu, cuda = (
        bench(f"--model={tiny_model()}", f"--device={device}", out=device).record for device in ("cpu", "cuda")
    )
    assert cuda.run.device == "cuda" and "error" not in {case.verdict for case in cuda.cases}
    for ours, theirs in zip(cpu.cases, cuda.cases, strict=True):
        if ours.key.claim in ("separable", "erased"):  # training draws its dropout differently on each device
            assert theirs.values["accuracy"].value == pytest.approx(ours.values["accuracy"].value, abs=0.01)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_loaded_model_is_measured_and_trained_where_it_is(evaluate, tiny_model, family, dtype):
    auto_class = transformers.AutoModelForMaskedLM if family == "bert" else transformers.AutoModelForCausalLM
    network, tokenizer = tiny.loaded(tiny_model(family), auto_class)
    claims = ["separable", "erased", "beyond-untrained", "tag-forms", "fine-tuned", "behaves"]
    on_cpu = evaluate(network, tokenizer, claims=claims)
    before = copy.deepcopy(network.to("cuda", dtype).state_dict())
    on_gpu = evaluate(network, tokenizer, claims=claims)
    assert on_cpu.run.device == "cpu" and on_gpu.run.device == "cuda:0" and f"torch.{on_gpu.run.dtype}" == str(dtype)
    assert [case.values.keys() for case in on_gpu.cases] == [case.values.keys() for case in on_cpu.cases]
    assert {case.key.claim for case in on_gpu.cases if case.values} == set(claims)
    for ours, theirs in zip(on_cpu.cases, on_gpu.cases, strict=True):
        if ours.values and ours.key.claim == "separable" and dtype == torch.float32:
            assert theirs.values["accuracy"].value == pytest.approx(ours.values["accuracy"].value, abs=0.01)
    torch.testing.assert_close(network.state_dict(), before, atol=0, rtol=0)
    with pytest.raises(claimbench.InputError, match=r"device=.* is not the device of .* which is cuda:0"):
        evaluate(network, tokenizer, device="cpu")


def test_a_patch_and_an_eraser_edit_a_model_on_the_gpu(tiny_model):
    network, tokenizer = tiny.loaded(tiny_model())
    texts, spans = ["the manager left", "the new manager did not call"], [(4, 11), (8, 15)]
    eraser = claimbench.Eraser("mean", *[np.eye(1, tiny.WIDTH)] * 2, np.zeros(tiny.WIDTH))

    def edited(model):
        with model.patch(0, abs), eraser.attached(model, 1):
            return model.hidden_states(texts, spans)

    on_cpu = edited(claimbench.Model(network, tokenizer))
    assert (on_cpu[:, 0] >= 0).all() and not on_cpu[:, 1, 0].any()
    np.testing.assert_allclose(edited(claimbench.Model(network.cuda(), tokenizer)), on_cpu, atol=1e-4)

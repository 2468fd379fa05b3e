"""CUDA against the CPU, on models built from a config."""

import numpy as np
import pytest
import torch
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

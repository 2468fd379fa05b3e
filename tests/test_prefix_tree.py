"""Shared prefixes and half precision make scoring faster, and move no score by more than rounding."""

import functools

import accelerate
import numpy as np
import pytest
import tiny
import torch
import transformers as tf
from test_loglikelihood import ALIKE, TEXTS, by_token, plain, with_head

import claimbench
from claimbench.models.inference import head, prefix_tree
from claimbench.support.suite import FIXTURES


def test_a_shared_prefix_is_fed_once(tiny_model, passes):
    model = claimbench.Model(tiny_model("gpt2"))
    model.loglikelihood(ALIKE)
    prefixes = {each.ids[:end] for each in model.tokenize(ALIKE) for end in range(len(each.ids))}
    assert sum(len(tree.tokens) for tree in passes[1:]) == len(prefixes)  # the first is the trial


def test_a_few_rows_are_filled_evenly():
    rows = prefix_tree.packed({at: (at,) * 10 for at in range(10)}, 96)
    assert [len(row.tokens) for row in rows] == [50, 50]


def test_a_tree_that_changes_a_value_is_not_used(tmp_path, tiny_model, monkeypatch):
    monkeypatch.setattr(prefix_tree, "MODEL_TYPES", ("gpt2",))
    inputs = prefix_tree.inputs
    monkeypatch.setattr(prefix_tree, "inputs", lambda *given: {"input_ids": inputs(*given)["input_ids"]})
    network, tokenizer = with_head("gpt2", tmp_path, tiny_model, initializer_range=0.3)
    found = claimbench.Model(network, tokenizer).loglikelihood(TEXTS)
    np.testing.assert_allclose(found, plain(network, tokenizer, TEXTS), atol=1e-3)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_bfloat16_gives_no_ties_and_the_same_in_any_batch(tmp_path, tiny_model, family):
    network, tokenizer = with_head(family, tmp_path, tiny_model)
    with torch.no_grad():  # logits far from 0, where bfloat16 has wide steps
        network.get_output_embeddings().weight.add_(3)
        [each for each in network.modules() if isinstance(each, torch.nn.LayerNorm)][-1].bias.add_(2)
    words = [word for word in tiny.word_pieces() if word.isalpha() and word.isascii()]
    texts = [
        text for word in words if len(tokenizer.tokenize(text := f"the {word}")) == len(tokenizer.tokenize("the")) + 1
    ][:40]
    model, spans = claimbench.Model(network.bfloat16(), tokenizer), [(4, len(text)) for text in texts]
    found = model.loglikelihood(texts, spans)
    last = -1 if family == "gpt2" else 1
    rounded = {by_token(network, tokenizer, text, family == "bert")[last] for text in texts}
    assert len(rounded) < len(texts), "the loop has no ties"
    assert len(set(found)) == len(texts)
    np.testing.assert_allclose(model.loglikelihood(texts[:1], spans[:1]), found[:1], atol=0.005)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("family", ["gpt2", "gpt_neox", "llama", "gemma2"])
def test_in_half_precision_trees_are_as_near_to_float32_as_the_loop(tmp_path, tiny_model, passes, family, dtype):
    network, tokenizer = with_head(family, tmp_path, tiny_model, initializer_range=0.2)

    def loop():
        return np.concatenate([by_token(network, tokenizer, text, False) for text in TEXTS])

    network.to(dtype).float()
    exact = loop()
    found = np.concatenate(
        [each.logprobs for each in claimbench.Model(network.to(dtype), tokenizer).token_logprobs(TEXTS)]
    )
    assert sum(len(tree.paths) for tree in passes) >= len(TEXTS)
    # Most of both errors is the rounding in the layers, of which each has its own sample.
    assert np.abs(found - exact).mean() <= 1.1 * np.abs(loop() - exact).mean()


@pytest.mark.parametrize("offset", [0, 3, 30, 1000])
@pytest.mark.parametrize("family", ["bert", "gpt2", "llama"])
def test_the_rounded_logits_move_a_score_by_little(tmp_path, tiny_model, monkeypatch, family, offset):
    network, tokenizer = with_head(family, tmp_path, tiny_model)
    with torch.no_grad():
        weight = network.get_output_embeddings().weight
        weight.copy_(torch.randn(weight.shape, generator=torch.Generator().manual_seed(0)) + offset)
    model = claimbench.Model(network.bfloat16(), tokenizer)

    def logprobs():
        return np.concatenate([each.logprobs for each in model.token_logprobs(ALIKE)])

    found = logprobs()
    monkeypatch.setattr(head, "_MOST_ROUNDING", -1)  # every logit is then computed in float32
    apart = np.abs(found - logprobs()).max()
    assert apart < 0.01 and (apart > 0 or offset)


def test_trees_are_used_under_a_device_map_but_not_with_the_users_own_code(tiny_model, passes):
    network, tokenizer = tiny.loaded(tiny_model("llama"), tf.AutoModelForCausalLM)
    expected, block = plain(network, tokenizer, TEXTS), network.model.layers[0]

    def is_shared():
        passes.clear()
        np.testing.assert_allclose(claimbench.Model(network, tokenizer).loglikelihood(TEXTS), expected, atol=1e-3)
        return bool(passes)

    class Own(accelerate.hooks.ModelHook):
        pass

    accelerate.dispatch_model(network, {"": "cpu"}, force_hooks=True)
    assert hasattr(network, "_hf_hook") and is_shared()
    forward = block.forward
    block.forward = functools.wraps(forward)(lambda *given, **named: forward(*given, **named))
    assert not is_shared()
    block.forward = forward
    accelerate.hooks.add_hook_to_module(network, Own(), append=True)
    assert not is_shared()


@pytest.mark.slow
def test_a_real_model_in_bfloat16_is_as_near_to_float32_as_the_loop(real_model, monkeypatch):
    real_model(name := "HuggingFaceTB/SmolLM2-135M-Instruct")
    texts = (FIXTURES / "plain-en.txt").read_text(encoding="utf-8").splitlines()[:24]

    def logprobs(model):
        return np.concatenate([each.logprobs for each in model.token_logprobs(texts)])

    half, full = (claimbench.Model(name, device="cpu", dtype=dtype) for dtype in ("bfloat16", "float32"))
    found, exact, loop = logprobs(half), logprobs(full), []
    for ids in (torch.tensor(each.fed) for each in half.tokenize(texts)):
        with torch.no_grad():
            loop += (
                half.network(ids[None]).logits[0, :-1].float().log_softmax(1).gather(1, ids[1:, None])[:, 0].tolist()
            )
    assert np.abs(found - exact).mean() <= np.abs(loop - exact).mean()
    monkeypatch.setattr(head, "_MOST_ROUNDING", -1)
    assert 0 < np.abs(found - logprobs(half)).max() < 0.01

"""The faster linear layers give torch's own values and gradients, and never reach the user's own code."""

import numpy as np
import peft
import pytest
import tiny
import torch
import transformers as tf
from test_loglikelihood import with_head

import claimbench
from claimbench.models.inference import gaps, linear_layers, network
from claimbench.support import products

TEXTS = [f"the manager did not call the officer {number}" for number in range(20)]
GAPS = [("the manager did " + "not " * (number % 5), " the officer" * (number % 3)) for number in range(24)]
HAS_ONEDNN = torch.backends.mkldnn.is_available()


@pytest.fixture
def redirected(monkeypatch):
    """Treats a tiny model as a wide one, and gives the rows of each product that was redirected."""
    counts, linear = [], products.linear
    monkeypatch.setattr(products, "prefers_onednn", lambda: HAS_ONEDNN)
    monkeypatch.setattr(products, "_FEWEST_MULTIPLICATIONS", 0)
    monkeypatch.setattr(linear_layers, "_LEAST_WIDTH", 0)
    monkeypatch.setattr(
        products, "linear", lambda rows, *rest: counts.append(rows[..., 0].numel()) or linear(rows, *rest)
    )
    return counts


@pytest.mark.skipif(not HAS_ONEDNN, reason="this torch has no oneDNN")
@pytest.mark.parametrize(("family", "auto"), [("bert", tf.AutoModelForMaskedLM), ("gpt2", tf.AutoModelForCausalLM)])
def test_a_model_gives_torchs_values_and_its_own_hook_gets_torchs_products(tiny_model, redirected, family, auto):
    def values(model):
        return np.concatenate([model.loglikelihood(TEXTS), model.hidden_states(TEXTS, [(4, 11)] * 20).ravel()])

    loaded = claimbench.Model(*tiny.loaded(tiny_model(family), auto))
    with loaded.network.register_forward_hook(lambda *_: None):
        expected = values(loaded)
    assert not redirected
    for model in (loaded, claimbench.Model(tiny_model(family), device="cpu")):
        redirected.clear()
        np.testing.assert_allclose(values(model), expected, atol=1e-4)
        assert redirected


@pytest.mark.skipif(not HAS_ONEDNN, reason="this torch has no oneDNN")
@pytest.mark.parametrize("family", network._BY_POSITION)
def test_the_last_layer_leaves_out_the_tokens_that_nothing_reads(tiny_model, redirected, monkeypatch, tmp_path, family):
    model, spans = claimbench.Model(*with_head(family, tmp_path, tiny_model)), [(4, 11)] * 20

    def values():
        redirected.clear()
        found = [model.hidden_states(TEXTS, spans), model.activations(TEXTS, claimbench.Site(1, "mlp"), spans)]
        found += [model.loglikelihood(TEXTS, spans), model.rank_words(GAPS, ["so", "xylo"]).logprobs]
        for layer in (1, 2):
            with model.patch(layer, lambda states: states - states.mean(1, keepdim=True)):
                found += [model.loglikelihood(TEXTS, spans), model.hidden_states(TEXTS, spans)]
        return np.concatenate([each.ravel() for each in found]), sum(redirected)

    values()  # the trials
    found, rows = values()
    monkeypatch.setattr(network, "_BY_POSITION", ())
    expected, every_row = values()
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert rows < every_row


@pytest.mark.skipif(not HAS_ONEDNN, reason="this torch has no oneDNN")
def test_an_adapters_own_product_is_not_taken_for_a_batch_of_as_many_tokens(tiny_model, redirected, monkeypatch):
    module, tokenizer = tiny.loaded(tiny_model())
    config = peft.LoraConfig(target_modules=["intermediate.dense"], use_dora=True, init_lora_weights=False)
    model, text = claimbench.Model(peft.get_peft_model(module, config), tokenizer), "the " * (tiny.WIDTH - 2)
    found = model.hidden_states([text], [(0, 3)])
    monkeypatch.setattr(network, "_BY_POSITION", ())
    np.testing.assert_allclose(found, model.hidden_states([text], [(0, 3)]), atol=1e-5)


@pytest.mark.parametrize("is_square", [False, True])
@pytest.mark.parametrize("family", ["bert", "deberta", "modernbert", "convbert", "albert", "gpt2", "llama", "mixtral"])
def test_leaving_out_the_padding_changes_no_loss_and_no_gradient(
    tiny_model, redirected, monkeypatch, tmp_path, family, is_square
):
    is_causal = family in ("gpt2", "llama", "mixtral")
    auto = tf.AutoModelForCausalLM if is_causal else tf.AutoModelForMaskedLM
    folder = tiny.from_config(family, tmp_path, auto=auto) if family in tiny.BY_TYPE else tiny_model(family)
    loaded = (model := tiny.model(folder)).origin.network()
    if not is_causal and not loaded.tokenizer.mask_token:
        loaded.tokenizer = tf.RobertaTokenizer(**tiny.byte_pairs())
    loaded.no_head = None
    prompts = sorted(model.tokenize_gaps(GAPS), key=lambda prompt: -len(prompt.fed))
    prompts = (prompts * 2)[: len(prompts[0].fed) + is_causal] if is_square else prompts
    examples = [(prompt, (prompts[0].fed[2],)) for prompt in prompts]
    redirected.clear()

    def loss_and_gradients(is_fast):
        monkeypatch.setattr(linear_layers, "_LEAST_WIDTH", 0 if is_fast else np.inf)
        for weight in loaded.module.parameters():
            weight.grad = torch.zeros_like(weight)
        torch.manual_seed(0)
        loaded.module.train()
        (loss := gaps.loss(loaded, examples)).backward()
        return [loss.detach(), *(weight.grad for weight in loaded.module.parameters())]

    expected = loss_and_gradients(False)
    assert not redirected
    torch.testing.assert_close(loss_and_gradients(True), expected, atol=2e-5, rtol=1e-3)
    real = sum(len(prompt.fed) + is_causal for prompt in prompts)
    assert (real in redirected) == (not is_square and family not in ("convbert", "gpt2"))


@pytest.mark.parametrize("shape", [(20, 300, 16), (40, 64, 48), (3, 5, 7)])
def test_a_product_is_torchs_however_its_factors_lie_in_memory(redirected, shape):
    generator = torch.Generator().manual_seed(0)
    rows, weight = (torch.randn(count, 2 * shape[1], generator=generator)[:, ::2] for count in shape[::2])
    for left in (rows, rows.contiguous(), rows.T.contiguous().T):
        for right in (weight, weight.contiguous(), weight.T.contiguous().T):
            torch.testing.assert_close(products.linear(left, right), rows @ weight.T, atol=1e-4, rtol=1e-4)

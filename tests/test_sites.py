"""`activations`, `attention` and `patch` against plain torch hooks, on each family whose parts can be reached."""

import numpy as np
import pytest
import tiny
import torch
import transformers as tf
from test_loglikelihood import MASKED, with_head

import claimbench
from claimbench import InputError, Site

TEXTS, SPANS = ["the manager left", "the new manager did not call the officer"], [(4, 11), (8, 15)]
LLAMA, BERT = ("layers", "self_attn.o_proj", "mlp"), ("encoder.layer", "attention.output.dense", "output.dense")
# In the base model: the blocks; and in a block, the attention's output projection and what gives the MLP's output.
PATHS = {
    "gpt2": ("h", "attn.c_proj", "mlp.c_proj"),
    "gpt_neox": ("layers", "attention.dense", "mlp.dense_4h_to_h"),
    **dict.fromkeys(["llama", "mistral", "qwen2", "qwen3", "gemma2", "gemma3_text", "olmo2", "phi3", "mixtral"], LLAMA),
    **dict.fromkeys(["bert", "roberta", "xlm-roberta", "electra", "deberta"], BERT),
    "mpnet": ("encoder.layer", "attention.attn.o", "output.dense"),
    "distilbert": ("transformer.layer", "attention.out_lin", "ffn.lin2"),
    "modernbert": ("layers", "attn.Wo", "mlp.Wo"),
}


def plain_hook(network, family, site, edit):
    blocks, projection, mlp = PATHS[family]
    block = network.base_model.get_submodule(blocks)[site.layer - 1]

    def edit_head(_, given):
        heads = given[0].unflatten(-1, (network.config.num_attention_heads, -1)).clone()
        heads[..., site.head, :] = edit(heads[..., site.head, :])
        return heads.flatten(-2)

    def edit_output(_, __, output):
        return edit(output) if isinstance(output, torch.Tensor) else (edit(output[0]), *output[1:])

    if site.part == "head":
        return block.get_submodule(projection).register_forward_pre_hook(edit_head)
    path = {"output": "", "attention": projection, "mlp": mlp}[site.part]
    return block.get_submodule(path).register_forward_hook(edit_output)


def by_position(states):
    return states.flip(-1) * 2 + torch.arange(states.shape[1])[:, None]


def positions(tokenizer, text, span, shift):
    offsets = tokenizer(text, add_special_tokens=not shift, return_offsets_mapping=True)["offset_mapping"]
    marks = [token == "▁" for token in tokenizer.tokenize(text, add_special_tokens=not shift)]
    return [shift + at for at, (low, high) in enumerate(offsets) if low < span[1] and high > span[0] and not marks[at]]


@torch.no_grad()
def assert_equals_plain_hooks(model, network, family, layer, head):
    tokenizer, start = model.tokenizer, () if family in MASKED else model.tokenize(TEXTS)[0].opening
    ids = [torch.tensor([[*start, *tokenizer(text, add_special_tokens=not start)["input_ids"]]]) for text in TEXTS]
    words = [positions(tokenizer, text, span, len(start)) for text, span in zip(TEXTS, SPANS, strict=True)]
    close = {"atol": 2e-4, "rtol": 1e-3}

    def last_layer():
        return np.stack([network.base_model(each)[0][0, word].mean(0) for each, word in zip(ids, words, strict=True)])

    for site in (Site(layer), Site(layer, "attention"), Site(layer, "mlp"), Site(layer, "head", head)):
        seen = []
        with plain_hook(network, family, site, lambda states, seen=seen: seen.append(states[0].clone()) or states):
            unedited = last_layer()
        expected = np.stack([states[word].mean(0) for states, word in zip(seen, words, strict=True)])
        np.testing.assert_allclose(model.activations(TEXTS, site, SPANS), expected, **close)
        with plain_hook(network, family, site, by_position):
            expected = last_layer()
        with model.patch(site, by_position):
            np.testing.assert_allclose(model.activations(TEXTS, -1, SPANS), expected, **close)
        assert np.abs(expected - unedited).max() > 0.005, site

    implementation, found = model.network.config._attn_implementation, model.attention(TEXTS, layer)
    assert model.network.config._attn_implementation == implementation
    network.set_attn_implementation("eager")
    for each, weights in zip(ids, found, strict=True):
        np.testing.assert_allclose(weights, network(each, output_attentions=True).attentions[layer - 1][0], **close)


@pytest.mark.parametrize("family", PATHS)
def test_a_family_equals_plain_hooks(tiny_model, tmp_path, family):
    network, tokenizer = with_head(family, tmp_path, tiny_model)
    assert_equals_plain_hooks(claimbench.Model(network, tokenizer), network, family, 1, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "family"), [("openai-community/gpt2", "gpt2"), ("HuggingFaceTB/SmolLM2-135M-Instruct", "llama")]
)
def test_a_real_model_equals_plain_hooks(real_model, name, family):
    network = tf.AutoModelForCausalLM.from_pretrained(real_model(name), dtype=torch.float32)
    assert_equals_plain_hooks(claimbench.Model(name, device="cpu", dtype="float32"), network, family, 10, 6)


@pytest.mark.parametrize("family", ["mamba", "bloom", "convbert", "t5"])
def test_the_parts_of_another_family_are_refused_by_name(tiny_model, family):
    model = tiny.model(tiny_model(family))
    with pytest.raises(InputError, match=f"whose family is {family}"):
        model.activations(TEXTS, Site(1, "mlp"))
    assert model.activations(TEXTS, 1).shape == (2, tiny.WIDTH)


@pytest.mark.parametrize("family", ["mamba", "longformer", "fnet"])
def test_a_family_without_full_attention_is_refused_by_name(tiny_model, family):
    with pytest.raises(InputError, match=f"whose family is {family}"):
        tiny.model(tiny_model(family)).attention(TEXTS, 1)


@pytest.mark.parametrize(
    ("site", "message"),
    [
        ((0, "mlp"), "the first block is layer 1"),
        ((3,), "has layers 0 to 2"),
        ((1, "head", 2), "has heads 0 to 1"),
        ((1, "head"), "a head's number"),
        ((1, "mlp", 0), "a head's number"),
        ((1, "heads", 0), "must be one of"),
        ((1.0,), "whole numbers"),
    ],
)
def test_a_site_that_does_not_exist_is_refused(tiny_model, site, message):
    with pytest.raises(InputError, match=message):
        tiny.model(tiny_model("gpt2")).activations(TEXTS, Site(*site))


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_without_spans_the_whole_text_is_the_span(tiny_model, family):
    model = tiny.model(tiny_model(family), prefix="so: ")
    whole = model.hidden_states(TEXTS, [(0, len(text)) for text in TEXTS])
    np.testing.assert_array_equal(model.hidden_states(TEXTS), whole)
    np.testing.assert_array_equal(model.activations(TEXTS, 2), whole[:, 2])


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_the_batch_tells_an_edit_each_rows_text_and_span(tiny_model, family):
    model, texts = tiny.model(tiny_model(family)), [TEXTS[1], TEXTS[0], TEXTS[1], TEXTS[1]]
    spans = [SPANS[1], SPANS[0], (0, 3), None]

    def number_the_spans(states, batch):
        return torch.where(batch.mask(spans)[..., None], torch.tensor(batch.indexes)[:, None, None] + 1.0, states)

    plain, scores = model.activations(texts, 1, [SPANS[1], SPANS[0], SPANS[1], SPANS[1]]), model.loglikelihood(texts)
    with model.patch(1, number_the_spans):
        found = model.activations(texts, 1, [SPANS[1], SPANS[0], SPANS[1], SPANS[1]])
        assert np.isclose(model.loglikelihood(texts), scores, atol=1e-4).tolist() == [False, False, False, True]
        with pytest.raises(InputError, match="text 4 has none"):
            model.activations([*texts, "the end"], 1)
    np.testing.assert_allclose(found, [np.full(tiny.WIDTH, 1), np.full(tiny.WIDTH, 2), *plain[2:]], atol=1e-5)


def test_in_a_gap_the_last_position_is_the_one_that_predicts(tiny_model):
    model, lengths = tiny.model(tiny_model("gpt2")), []
    word = model.network.lm_head.weight[model.tokenizer.encode(" was")[0]].detach()

    def steer(states):
        lengths.append(states.shape[1])
        return torch.cat([states[:, :-1], 1000 * word.expand(len(states), 1, -1)], dim=1)

    assert model.likeliest([("the new ", " left")], 1) != [["was"]]
    with model.patch(2, steer):
        assert model.likeliest([("the new ", " left")], 1) == [["was"]]
    assert lengths == [1 + len(model.tokenizer.tokenize("the new"))]


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_a_users_hook_sees_trial_passes_only_in_the_first_call(tiny_model, tmp_path, family):
    network, tokenizer = with_head(family, tmp_path, tiny_model)
    model, fed = claimbench.Model(network, tokenizer), []
    network.get_input_embeddings().register_forward_pre_hook(lambda _, given: fed.extend(given[0].tolist()))
    model.hidden_states(TEXTS)
    fed.clear()
    model.hidden_states(TEXTS[:1])
    model.activations(TEXTS[:1], Site(1, "head", 0))
    model.attention(TEXTS[:1], 1)
    model.loglikelihood(TEXTS[:1], [(0, 3)])
    assert [len(ids) for ids in fed] == [len(model.tokenize(TEXTS)[0].fed)] * 4

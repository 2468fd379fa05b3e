"""Words' probabilities, against plain forward passes of one sentence at a time."""

import numpy as np
import pytest
import tiny
import torch
import transformers as tf

from claimbench.errors import InputError, NotApplicable
from claimbench.models.finding.source import describe
from claimbench.models.inference.gaps import loss
from claimbench.models.training.trainable import add_tokens

GAPS = [("das war gut, ", "?"), ("du kommst morgen doch auch wieder mit ", " ."), ("gut,", ""), ("", "!")]
WORDS = ["ja", "quux", "quiz", "xylo", "[new]"]
SHAPE = tiny.ENCODER | {"max_position_embeddings": 96}
GROUPED = SHAPE | {"num_key_value_heads": 1, "head_dim": 8}
# Each differs from GPT-2 and Llama in how it reaches its head, or in what it does with padding.
OTHERS = {
    "opt": SHAPE | {"ffn_dim": 32, "word_embed_proj_dim": 8},
    "gpt_neox": SHAPE,
    "gemma2": GROUPED | {"final_logit_softcapping": 1.0},
    "phi": SHAPE,
    "bloom": {"hidden_size": 16, "n_layer": 2, "n_head": 2},
    "mamba": {"hidden_size": 16, "num_hidden_layers": 2, "state_size": 4},
    "convbert": SHAPE | {"embedding_size": 16},
    "xlnet": {"d_model": 16, "n_layer": 2, "n_head": 2, "d_inner": 32, "initializer_range": 0.2},
}


@pytest.fixture
def load(tiny_model, tmp_path):
    def loaded(family):
        if family not in OTHERS:
            return tiny.model(tiny_model(family))
        masked = family == "convbert"
        tokenizer = tf.AutoTokenizer.from_pretrained(tiny_model("bert" if masked else "gpt2"))
        config = tf.AutoConfig.for_model(family, vocab_size=len(tokenizer), **OTHERS[family])
        torch.manual_seed(0)
        (tf.AutoModelForMaskedLM if masked else tf.AutoModelForCausalLM).from_config(config).save_pretrained(tmp_path)
        tokenizer.save_pretrained(tmp_path)
        return tiny.model(tmp_path)

    return loaded


@torch.no_grad()
def plain(loaded, ids):
    return loaded.network(input_ids=torch.tensor([ids])).logits[0].log_softmax(1)


def continued(loaded, before, word):
    tokenizer, before = loaded.tokenizer, before.rstrip()
    context = [tokenizer.bos_token_id, *tokenizer.encode(before, add_special_tokens=False)]
    if word == "[new]":
        return float(plain(loaded, context)[-1, tokenizer.convert_tokens_to_ids(word)])
    ids = [tokenizer.bos_token_id, *tokenizer.encode(f"{before} {word}", add_special_tokens=False)]
    steps = plain(loaded, ids)
    tokens = tokenizer.convert_ids_to_tokens(list(range(len(tokenizer))))
    # Spelt as the vocabulary has them: Ġ and ▁ are spaces, and a fallback byte may be a letter.
    starts = [bytes.fromhex(t[3:5]).decode("ascii", "replace") if t.startswith("<0x") else t for t in tokens]
    if "Ġ" in tokens:
        starts = [tokenizer.convert_tokens_to_string([token]) for token in tokens]
    ends = steps[-1, [not start[0].isalnum() for start in starts]].logsumexp(0)
    return float(sum(steps[at - 1, ids[at]] for at in range(len(context), len(ids))) + ends)


def filled(loaded, before, after, word):
    tokenizer, total = loaded.tokenizer, 0.0
    ids = tokenizer.encode(before.rstrip() + tokenizer.mask_token + after)
    whole, ending = tokenizer.encode(f"{before.rstrip()} so{after}"), len(tokenizer.encode(f"{before.rstrip()} so")) - 1
    ids = [*ids[: ids.index(tokenizer.mask_token_id) + 1], *whole[ending:]]  # what follows is as in the sentence
    for token in tokenizer.encode(word if word == "[new]" else f" {word}", add_special_tokens=False):
        at = ids.index(tokenizer.mask_token_id)
        total += float(plain(loaded, ids)[at, token])
        ids.insert(at, token)
    return total


def with_new_token(loaded):
    add_tokens(loaded.origin.network(), ["[new]"])
    assert [len(ids) > 1 for ids in loaded.word_ids(WORDS[1:])] == [True, True, True, False]
    return loaded


@pytest.mark.parametrize("family", ["gpt2", "llama", "opt", "gpt_neox", "gemma2", "phi", "bloom", "mamba"])
def test_a_continuation_equals_a_plain_pass(load, family):
    loaded = with_new_token(load(family))
    expected = [[continued(loaded, before, word) for word in WORDS] for before, _ in GAPS]
    np.testing.assert_allclose(loaded.rank_words(GAPS, WORDS).logprobs, expected, atol=1e-4)


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta", "xlm-roberta", "modernbert", "convbert"])
def test_a_masked_word_equals_plain_passes(load, family):
    loaded = with_new_token(load(family))
    expected = [[filled(loaded, *gap, word) for word in WORDS] for gap in GAPS]
    np.testing.assert_allclose(loaded.rank_words(GAPS, WORDS).logprobs, expected, atol=1e-4)


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert"])
def test_the_loss_is_the_mean_of_the_same_numbers(load, family):
    model = with_new_token(load(family))
    expected = -model.rank_words(GAPS, WORDS[1:]).logprobs.diagonal().mean()
    examples = list(zip(model.tokenize_gaps(GAPS), model.word_ids(WORDS[1:]), strict=True))
    found = loss(model.origin.network(), examples)
    assert found.requires_grad and found.item() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("family", "sees"), [("gpt2", False), ("llama", False), ("roberta", True)])
def test_only_a_masked_model_sees_what_follows_and_neither_sees_the_space(load, family, sees):
    gaps = [("gut, ", "?"), ("gut,", "?"), ("gut, ", ".")]
    spaced, tight, stated = load(family).rank_words(gaps, WORDS[:4]).logprobs
    np.testing.assert_allclose(spaced, tight, atol=1e-5)
    assert np.allclose(spaced, stated, atol=1e-5) != sees


def test_a_text_starts_with_one_bos_or_else_with_eos(load):
    model = load("llama")
    tokenizer = model.tokenizer
    [prompt] = model.tokenize_gaps(GAPS[:1])
    assert list(prompt.fed) == [tokenizer.bos_token_id, *tokenizer.encode("das war gut,", add_special_tokens=False)]
    model = load("gpt2")
    model.tokenizer.bos_token, model.tokenizer.eos_token = None, "</s>"
    assert model.tokenize_gaps(GAPS[:1])[0].fed[0] == model.tokenizer.convert_tokens_to_ids("</s>")


@pytest.mark.parametrize("family", ["gpt2", "llama", "xlm-roberta"])
def test_all_outcomes_add_up_to_one_though_words_share_their_first_token(load, family):
    loaded = with_new_token(load(family))
    assert len({ids[0] for ids in loaded.word_ids(["quux", "quiz"])}) == 1
    found = loaded.rank_words(GAPS, WORDS, count=len(loaded.tokenizer) + len(WORDS))
    np.testing.assert_allclose(found.probability.sum(axis=1), 1, atol=1e-5)
    assert (np.diff(found.probability) <= 0).all()
    for index, expected in enumerate(np.exp(found.logprobs.T)):
        np.testing.assert_allclose(found.probability[found.top == index], expected, rtol=1e-5)


def test_a_word_does_not_get_the_probability_of_a_longer_one(load):
    model, words = load("gpt2"), ["ja", "jax"]
    short, long = model.word_ids(words)
    assert long[:-1] == short
    optimizer = torch.optim.Adam(model.network.parameters(), 0.02)
    for _ in range(80):
        optimizer.zero_grad()
        loss(model.origin.network(), [(*model.tokenize_gaps(GAPS[:1]), long)]).backward()
        optimizer.step()
    [[of_short, of_long]] = np.exp(model.rank_words(GAPS[:1], words).logprobs)
    assert of_short < 0.05 and of_long > 0.9
    with pytest.raises(NotApplicable, match="cannot tell 'ja' from a word that starts with it"):
        load("bert").rank_words(GAPS, words)


@pytest.mark.parametrize("family", ["gpt2", "bert"])
def test_an_edit_finds_each_prompt_in_its_row_and_the_head_runs_only_where_needed(load, family):
    model, fed, read, numbers = load(family), [], [], []
    prompts, words = model.tokenize_gaps(GAPS), model.word_ids(WORDS[:2])
    model.network.get_input_embeddings().register_forward_hook(lambda _, given, __: fed.extend(given[0].tolist()))
    model.network.get_output_embeddings().register_forward_hook(lambda _, __, out: read.append(out[..., 0]))
    with model.patch(0, lambda states, batch: numbers.extend(batch.indexes) or states):
        model.rank_words(GAPS, WORDS[:2])
    assert len(fed) > len(GAPS) and set(numbers) == set(range(len(GAPS)))
    for row, prompt in zip(fed, map(prompts.__getitem__, numbers), strict=True):
        assert tuple(row[: prompt.gap]) == prompt.fed[: prompt.gap]
    assert sum(each.numel() for each in read) <= len(GAPS) * sum(len(word) + 1 for word in words)


@pytest.mark.parametrize("rows", [{}, {"vocab_size": 1024}], ids=["exact", "spare"])
@pytest.mark.parametrize("tied", [True, False])
def test_a_decoders_new_tokens_start_as_likely_as_the_others(tmp_path, tied, rows):
    loaded = tiny.model(tiny.build("gpt2", tmp_path, tie_word_embeddings=tied, **rows))
    known, head = len(loaded.tokenizer), loaded.network.lm_head
    with torch.no_grad():  # as in the real GPT-2, every logit lies far under zero
        head.weight[:known] -= 1
        loaded.network.transformer.ln_f.bias += 5
    ids = add_tokens(loaded.origin.network(), ["[new]", "[other]"])
    head = loaded.network.lm_head
    assert (head.weight is loaded.network.get_input_embeddings().weight) == tied
    scores = plain(loaded, [5, 6])[-1]
    assert scores[:known].min() < scores[ids].min() < scores[ids].max() < scores[:known].max()
    before = head.weight.clone()
    assert add_tokens(loaded.origin.network(), ["[other]"], seed=1) == ids[1:] and torch.equal(head.weight, before)


@pytest.mark.parametrize("family", ["gpt2", "bert"])
def test_a_sentence_must_leave_room_for_the_whole_word(load, family):
    model, gaps = load(family), [(" ja" * 93, "")]
    assert np.isfinite(model.rank_words(gaps, ["ja"]).logprobs).all()
    with pytest.raises(InputError, match="which is 96 tokens"):
        model.rank_words(gaps, ["xylo"])


def test_no_gaps_and_broken_weights(load):
    model = load("gpt2")
    assert model.rank_words([], WORDS).top.shape == (0, 3)
    torch.nn.init.constant_(model.network.transformer.ln_f.bias, torch.nan)
    with pytest.raises(InputError, match="not numbers"):
        model.rank_words(GAPS, WORDS)


def test_a_word_that_the_vocabulary_cannot_spell_is_refused(load):
    with pytest.raises(NotApplicable, match="cannot spell '語'"):
        load("bert").rank_words(GAPS, ["語"])


@pytest.mark.parametrize(
    ("family", "reason"),
    [*((family, "is an encoder-decoder") for family in ("t5", "bart", "marian")), ("xlnet", "sees the words that")],
)
def test_a_model_that_cannot_predict_is_not_applicable(load, family, reason):
    with pytest.raises(NotApplicable, match=reason):
        load(family).likeliest(GAPS)


@pytest.mark.parametrize("family", ["bert", "llama"])
def test_a_checkpoint_without_its_head_is_refused(tiny_model, tmp_path, family):
    tf.AutoModel.from_pretrained(tiny_model(family)).save_pretrained(tmp_path)
    tf.AutoTokenizer.from_pretrained(tiny_model(family)).save_pretrained(tmp_path)
    with pytest.raises(NotApplicable, match="no head that predicts words: its checkpoint lacks"):
        tiny.model(tmp_path).likeliest(GAPS)


@pytest.mark.parametrize("family", ["bert", "gpt2", "llama"])
def test_a_large_models_parameters_are_counted_from_the_config(tiny_model, monkeypatch, family):
    monkeypatch.setattr("claimbench.models.finding.architecture._ROUGH_UP_TO", 0)
    expected = tf.AutoModel.from_pretrained(tiny_model(family)).num_parameters()
    assert describe(str(tiny_model(family)), for_run=False).size == expected

"""Words' probabilities, against plain forward passes of one sentence at a time."""

import numpy as np
import pytest
import tiny
import torch
import transformers as tf

from claimbench.errors import InputError, NotApplicable
from claimbench.models.finding.checkpoint import Checkpoint
from claimbench.models.inference.heads import predictor
from claimbench.models.inference.prediction import encode_word, rank
from claimbench.models.loading.from_files import Loader
from claimbench.models.training.new_tokens import add_tokens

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
            return tiny.with_head(family, tiny_model(family))
        masked = family == "convbert"
        tokenizer = tf.AutoTokenizer.from_pretrained(tiny_model("bert" if masked else "gpt2"))
        config = tf.AutoConfig.for_model(family, vocab_size=len(tokenizer), **OTHERS[family])
        torch.manual_seed(0)
        (tf.AutoModelForMaskedLM if masked else tf.AutoModelForCausalLM).from_config(config).save_pretrained(tmp_path)
        tokenizer.save_pretrained(tmp_path)
        return tiny.with_head(family, tmp_path)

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
    add_tokens(loaded, ["[new]"])
    assert [len(encode_word(loaded, word)) > 1 for word in WORDS[1:]] == [True, True, True, False]
    return loaded


@pytest.mark.parametrize("family", ["gpt2", "llama", "opt", "gpt_neox", "gemma2", "phi", "bloom", "mamba"])
def test_a_continuation_equals_a_plain_pass(load, family):
    loaded = with_new_token(load(family))
    expected = [[continued(loaded, before, word) for word in WORDS] for before, _ in GAPS]
    np.testing.assert_allclose(rank(predictor(loaded), GAPS, WORDS).log_probabilities, expected, atol=1e-4)


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta", "xlm-roberta", "modernbert", "convbert"])
def test_a_masked_word_equals_plain_passes(load, family):
    loaded = with_new_token(load(family))
    expected = [[filled(loaded, *gap, word) for word in WORDS] for gap in GAPS]
    np.testing.assert_allclose(rank(predictor(loaded), GAPS, WORDS).log_probabilities, expected, atol=1e-4)


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert"])
def test_the_loss_is_the_mean_of_the_same_numbers(load, family):
    model = predictor(with_new_token(load(family)))
    expected = -rank(model, GAPS, WORDS[1:]).log_probabilities.diagonal().mean()
    loss = model.loss(model.prompts(GAPS), [encode_word(model.loaded, word) for word in WORDS[1:]])
    assert loss.requires_grad and loss.item() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("family", "sees"), [("gpt2", False), ("llama", False), ("roberta", True)])
def test_only_a_masked_model_sees_what_follows_and_neither_sees_the_space(load, family, sees):
    gaps = [("gut, ", "?"), ("gut,", "?"), ("gut, ", ".")]
    spaced, tight, stated = rank(predictor(load(family)), gaps, WORDS[:4]).log_probabilities
    np.testing.assert_allclose(spaced, tight, atol=1e-5)
    assert np.allclose(spaced, stated, atol=1e-5) != sees


def test_a_text_starts_with_one_bos_or_else_with_eos(load):
    model = predictor(load("llama"))
    tokenizer = model.loaded.tokenizer
    [prompt] = model.prompts(GAPS[:1])
    assert prompt.ids == [tokenizer.bos_token_id, *tokenizer.encode("das war gut,", add_special_tokens=False)]
    model = predictor(load("gpt2"))
    model.loaded.tokenizer.bos_token, model.loaded.tokenizer.eos_token = None, "</s>"
    assert model.prompts(GAPS[:1])[0].ids[0] == model.loaded.tokenizer.convert_tokens_to_ids("</s>")


@pytest.mark.parametrize("family", ["gpt2", "llama", "xlm-roberta"])
def test_all_outcomes_add_up_to_one_though_words_share_their_first_token(load, family):
    loaded = with_new_token(load(family))
    assert encode_word(loaded, "quux")[0] == encode_word(loaded, "quiz")[0]
    found = rank(predictor(loaded), GAPS, WORDS, places=len(loaded.tokenizer) + len(WORDS))
    np.testing.assert_allclose(found.probability.sum(axis=1), 1, atol=1e-5)
    assert (np.diff(found.probability) <= 0).all()
    for index, expected in enumerate(np.exp(found.log_probabilities.T)):
        np.testing.assert_allclose(found.probability[found.top == index], expected, rtol=1e-5)


def test_a_word_does_not_get_the_probability_of_a_longer_one(load):
    model, words = predictor(load("gpt2")), ["ja", "jax"]
    short, long = (encode_word(model.loaded, word) for word in words)
    assert long[:-1] == short
    optimizer = torch.optim.Adam(model.loaded.network.parameters(), 0.02)
    for _ in range(80):
        optimizer.zero_grad()
        model.loss(model.prompts(GAPS[:1]), [long]).backward()
        optimizer.step()
    [[of_short, of_long]] = np.exp(rank(model, GAPS[:1], words).log_probabilities)
    assert of_short < 0.05 and of_long > 0.9
    with pytest.raises(NotApplicable, match="cannot tell 'ja' from a word that starts with it"):
        rank(predictor(load("bert")), GAPS, words)


@pytest.mark.parametrize("family", ["gpt2", "bert"])
def test_a_hook_finds_each_prompt_in_its_row_and_the_head_runs_only_where_needed(load, family):
    model, fed, read = predictor(load(family)), [], []
    prompts, words = model.prompts(GAPS), [encode_word(model.loaded, word) for word in WORDS[:2]]
    model.loaded.network.get_input_embeddings().register_forward_hook(lambda _, given, __: fed.append(given[0]))
    model.loaded.network.get_output_embeddings().register_forward_hook(lambda _, __, out: read.append(out[..., 0]))
    model.log_probabilities(prompts, words)
    assert len(fed) > 1
    for ids in fed:
        for row, prompt in zip(ids.tolist(), prompts, strict=True):
            assert row[: prompt.position] == prompt.ids[: prompt.position]
    assert sum(each.numel() for each in read) <= len(GAPS) * sum(len(word) + 1 for word in words)


@pytest.mark.parametrize("rows", [{}, {"vocab_size": 1024}], ids=["exact", "spare"])
@pytest.mark.parametrize("tied", [True, False])
def test_a_decoders_new_tokens_start_as_likely_as_the_others(tmp_path, tied, rows):
    loaded = tiny.with_head("shifted", tiny.build("gpt2", tmp_path, tie_word_embeddings=tied, **rows))
    known, head = len(loaded.tokenizer), loaded.network.lm_head
    with torch.no_grad():  # as in the real GPT-2, every logit lies far under zero
        head.weight[:known] -= 1
        loaded.network.transformer.ln_f.bias += 5
    ids = add_tokens(loaded, ["[new]", "[other]"])
    head = loaded.network.lm_head
    assert (head.weight is loaded.network.get_input_embeddings().weight) == tied
    scores = plain(loaded, [5, 6])[-1]
    assert scores[:known].min() < scores[ids].min() < scores[ids].max() < scores[:known].max()
    before = head.weight.clone()
    assert add_tokens(loaded, ["[other]"], seed=1) == ids[1:] and torch.equal(head.weight, before)


@pytest.mark.parametrize("family", ["gpt2", "bert"])
def test_a_sentence_must_leave_room_for_the_whole_word(load, family):
    model, gaps = predictor(load(family)), [(" ja" * 93, "")]
    assert np.isfinite(rank(model, gaps, ["ja"]).log_probabilities).all()
    with pytest.raises(InputError, match="takes 96 tokens"):
        rank(model, gaps, ["xylo"])


def test_no_gaps_and_broken_weights(load):
    model = predictor(load("gpt2"))
    assert rank(model, [], WORDS).top.shape == (0, 3)
    torch.nn.init.constant_(model.loaded.network.transformer.ln_f.bias, torch.nan)
    with pytest.raises(InputError, match="not numbers"):
        rank(model, GAPS, WORDS)


def test_a_word_that_the_vocabulary_cannot_spell_is_refused(load):
    with pytest.raises(NotApplicable, match="cannot spell '語'"):
        encode_word(load("bert"), "語")


@pytest.mark.parametrize(
    ("family", "reason"),
    [*((family, "is an encoder-decoder") for family in ("t5", "bart", "marian")), ("xlnet", "sees the words that")],
)
def test_a_model_that_cannot_predict_is_not_applicable(load, family, reason):
    with pytest.raises(NotApplicable, match=reason):
        load(family)


@pytest.mark.parametrize("family", ["bert", "llama"])
def test_a_checkpoint_without_its_head_is_refused(tiny_model, tmp_path, family):
    tf.AutoModel.from_pretrained(tiny_model(family)).save_pretrained(tmp_path)
    tf.AutoTokenizer.from_pretrained(tiny_model(family)).save_pretrained(tmp_path)
    with pytest.raises(NotApplicable, match="no head that predicts words: its checkpoint lacks"):
        tiny.with_head("bare", tmp_path)


@pytest.mark.parametrize("family", ["bert", "gpt2", "llama"])
def test_parameters_are_counted_from_the_config(tiny_model, load, family):
    assert Loader(family, Checkpoint.of(tiny_model(family))).count_parameters() == load(family).network.num_parameters()

"""A tokenizer's word is not taken for what a text's characters, words and special tokens are."""

import numpy as np
import pytest
import tiny
import torch
import transformers as tf
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

import claimbench
from claimbench import InputError
from claimbench.core.preferences import Preferences

SHAPE = tiny.ENCODER | {"initializer_range": 0.5}


def causal(tokenizer, **settings):
    torch.manual_seed(0)
    config = tf.LlamaConfig(vocab_size=len(tokenizer), bos_token_id=None, eos_token_id=None, **SHAPE)
    return claimbench.Model(tf.LlamaForCausalLM(config).eval(), tokenizer, **settings)


def masked(tokenizer):
    torch.manual_seed(0)
    return claimbench.Model(tf.BertForMaskedLM(tf.BertConfig(vocab_size=len(tokenizer), **SHAPE)).eval(), tokenizer)


@torch.no_grad()
def plain(model, ids):
    """Each token's log-probability, from the second on."""
    ids = torch.tensor(ids)
    return model.network(ids[None]).logits[0, :-1].log_softmax(1).gather(1, ids[1:, None])[:, 0].numpy()


def forgetful(text, normalizer=None):
    """BPE without an unknown token, which drops every letter that this text lacks."""
    backend = Tokenizer(models.BPE())
    backend.normalizer, backend.pre_tokenizer = normalizer, pre_tokenizers.Whitespace()
    backend.train_from_iterator([text], trainers.BpeTrainer(special_tokens=["<eos>"], show_progress=False))
    return tf.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<eos>")


@pytest.mark.parametrize("text", ["der Bär ruht", "der Bar ruhtß", "ßder Bar", "der ß Bar", "der Bar ruht!"])
def test_a_text_that_loses_a_character_is_refused_everywhere(text):
    model = causal(forgetful("der Bar ruht"))
    calls = [model.loglikelihood, model.hidden_states, lambda texts: model.attention(texts, 1)]
    for call in [*calls, lambda texts: model.likeliest([(each, "") for each in texts])]:
        with pytest.raises(InputError, match=r"1 of 2 .*a character that the tokenizer drops"):
            call(["der Bar ruht", text])


def test_what_the_normalizer_changes_is_no_loss():
    steps = normalizers.Sequence([normalizers.NFD(), normalizers.StripAccents(), normalizers.Lowercase()])
    assert len(set(causal(forgetful("der bar ruht", steps)).loglikelihood(["Der Bär  ruht", "der bar ruht"]))) == 1
    bert = masked(tf.BertTokenizer(vocab=tiny.word_pieces()))
    assert len(set(bert.loglikelihood(["The café\u200b left", "the cafe left"]))) == 1


def test_a_run_leaves_out_and_counts_a_pair_that_loses_a_character(evaluate, tmp_path):
    model, rows = causal(forgetful("der Bar ruht")), ["der Bar ruht,der ruht Bar", "Bar ruht,ruht Bar", "Bär,Bar"]
    (tmp_path / "pairs.csv").write_text("\n".join(["good,bad", *rows]), encoding="utf-8")
    [case] = evaluate(model, pairs=tmp_path / "pairs.csv", claims="prefers").cases
    assert case.values and case.details["dropped"] == {"sentence has a character that the tokenizer drops": 1}


def test_a_vocabulary_without_latin_letters_is_scored():
    model = causal(tokenizer := forgetful(text := "собака лежит в саду"))
    expected = plain(model, [tokenizer.eos_token_id, *tokenizer.encode(text)])
    np.testing.assert_allclose(model.token_logprobs([text])[0].logprobs, expected, atol=1e-4)
    assert model.word_ids(["саду", "garden"]) == [tuple(tokenizer.encode("саду")), None]


def by_letter(text):
    """A tokenizer that, like Gemma's, takes a whole sentence for one word."""
    pieces = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "▁", *sorted(set(text) - {" "})]
    tokenizer = tf.GemmaTokenizer(vocab={piece: at for at, piece in enumerate(pieces)}, merges=[])
    tokenizer.add_bos_token = tokenizer.add_eos_token = True
    return tokenizer


def by_byte(_text):
    """A tokenizer that ends a word at each vowel sign and apostrophe."""
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    return tf.RobertaTokenizer(vocab={piece: at for at, piece in enumerate(pieces)}, merges=[])


@pytest.mark.parametrize(
    ("tokenizer", "words"),
    [
        (by_letter, ["eels", " swim", ",", " too", "."]),
        (by_letter, [*"狗在睡觉。"]),
        (by_letter, [*"แมวนอน"]),
        (by_letter, ["Otto", *"は寝る"]),
        (by_letter, ["개가", " 잔다"]),
        (by_byte, ["कुत्ता", " सोता"]),
        (by_byte, ["it", " didn't", " cost", " 3.50", "!"]),
        (by_byte, ["well", "-", "fed", " Bären"]),
    ],
)
@torch.no_grad()
def test_a_masked_model_hides_the_rest_of_what_a_reader_calls_a_word(tokenizer, words):
    model = masked(tokenizer := tokenizer(text := "".join(words)))
    ids, expected, start = tokenizer.encode(text), [], 1
    for word in words:
        end = start + len(tokenizer.tokenize(word))
        for at in range(start, end):
            row = [*ids[:at], *[tokenizer.mask_token_id] * (end - at), *ids[end:]]
            expected.append(model.network(torch.tensor([row])).logits[0, at].log_softmax(0)[ids[at]])
        start = end
    np.testing.assert_allclose(model.token_logprobs([text])[0].logprobs, expected, atol=1e-4)


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "deberta", "gpt2", "llama", "t5", "marian"])
def test_a_string_never_becomes_a_special_token(tiny_model, family):
    model = tiny.model(tiny_model(family))
    special = set(model.tokenizer.all_special_ids) - {model.tokenizer.unk_token_id}
    for tokens in model.tokenize([f"the {token} left{token}" for token in model.tokenizer.all_special_tokens]):
        assert tokens.problem or not special & set(tokens.ids)
        assert not tokens.problem or family in ("xlm-roberta", "deberta", "t5", "marian")  # they have no "<" or "["


def test_a_unigram_vocabulary_spells_a_special_token_out():
    vocab = [*tiny.unigrams("<s>", "<pad>", "</s>", "<unk>", "<mask>"), *((each, -9.0) for each in "</>")]
    [tokens] = (model := masked(tf.XLMRobertaTokenizer(vocab=vocab))).tokenize([text := "it is <s>old</s> new"])
    assert not tokens.problem and model.tokenizer.decode(tokens.ids, skip_special_tokens=True) == text


TEMPLATE = "{% for each in messages %}<|im_start|>{{ each.role }}\n{{ each.content }}<|im_end|>\n{% endfor %}"
CHAT = [{"role": "user", "content": "Did the manager call?"}, {"role": "assistant", "content": "The manager left"}]


def chat_tokenizer(adds_a_marker=False):
    """As after tuning for chat, turn markers have the roles of the start and the end token."""
    tokenizer = tf.GPT2Tokenizer(**tiny.byte_pairs(), bos_token="<|im_start|>", eos_token="<|im_end|>")
    tokenizer.chat_template = TEMPLATE
    if adds_a_marker:
        marker = ("<|im_start|>", tokenizer.bos_token_id)
        tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing("<|im_start|> $A", None, [marker])
    return tokenizer


@pytest.mark.parametrize("adds_a_marker", [False, True])
def test_a_plain_sentence_starts_and_ends_as_a_document_does(adds_a_marker):
    model = causal(tokenizer := chat_tokenizer(adds_a_marker))
    between, own = (
        tokenizer.convert_tokens_to_ids("<|endoftext|>"),
        tokenizer.encode("The end", add_special_tokens=False),
    )
    [scored] = model.token_logprobs(["The end"], end_token=True)
    np.testing.assert_allclose(scored.logprobs, plain(model, [between, *own, between]), atol=1e-4)


def test_a_chat_is_rendered_by_its_template_and_scored_in_its_last_message():
    model = causal(tokenizer := chat_tokenizer())
    ids = tokenizer.encode(tokenizer.apply_chat_template(CHAT, tokenize=False))[:-1]  # up to the turn's end
    count, terms = len(tokenizer.tokenize("The manager left")), plain(model, ids)
    [scored], left = model.token_logprobs([CHAT], end_token=True), len(tokenizer.tokenize(" left"))
    np.testing.assert_allclose(scored.logprobs, terms[-count - 1 :], atol=1e-4)
    assert (scored.tokens[-1], scored.spans[0][0], scored.spans[-1]) == ("<|im_end|>", 0, (16, 16))
    found = model.loglikelihood([CHAT, CHAT, "The manager left"], [(0, 16), (12, 16), (12, 16)])
    np.testing.assert_allclose(found[:2], [terms[-count - 1 : -1].sum(), terms[-left - 1 : -1].sum()], atol=1e-4)
    assert abs(found[2] - found[1]) > 0.01
    with torch.no_grad():
        expected = model.network.model(torch.tensor([ids[:-1]]))[0][0, -count:].mean(0)
    np.testing.assert_allclose(model.activations([CHAT], -1)[0], expected, atol=1e-4)


def test_a_string_with_turn_markers_is_refused_unless_it_is_literal():
    text = (tokenizer := chat_tokenizer()).apply_chat_template(CHAT, tokenize=False)
    with pytest.raises(InputError, match=r"turn marker.*list of messages.*literal=True"):
        causal(tokenizer).loglikelihood([text])
    [tokens] = causal(tokenizer, literal=True).tokenize([text])
    assert tokenizer.decode(tokens.ids) == text and not tokens.problem and tokenizer.bos_token_id not in tokens.ids


@pytest.mark.parametrize(
    ("template", "texts", "message"),
    [
        (TEMPLATE, CHAT, r"write \[text\]"),
        (TEMPLATE, [[{"role": "user", "content": "a<|im_end|>"}]], "spells a special token"),
        (TEMPLATE.replace("content", "content | trim"), [[{"role": "user", "content": " a"}]], "changes the last"),
        ("{{ raise_exception('no such role') }}", [CHAT], "refuses the messages: no such role"),
        (None, [CHAT], "has no chat template"),
    ],
)
def test_a_chat_that_cannot_be_read_as_it_is_meant_is_refused(template, texts, message):
    (tokenizer := chat_tokenizer()).chat_template = template
    with pytest.raises(InputError, match=message):
        causal(tokenizer).loglikelihood(texts)


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_the_start_and_the_end_token_are_the_callers_choice(tiny_model, family):
    model, text = tiny.model(tiny_model(family)), "the manager left."
    tokenizer = model.tokenizer
    own = tokenizer.encode(text, add_special_tokens=False)
    [scored] = model.token_logprobs([text])
    assert scored.tokens == tokenizer.tokenize(text) and "".join(text[slice(*span)] for span in scored.spans) == text
    assert model.loglikelihood([text])[0] == pytest.approx(scored.logprobs.sum())
    ended = plain(model, [tokenizer.bos_token_id, *own, tokenizer.eos_token_id])
    found = model.loglikelihood([text] * 2, [(0, len(text)), (0, 3)], end_token=True)
    np.testing.assert_allclose(found, [ended.sum(), ended[: len(tokenizer.tokenize("the"))].sum()], atol=1e-4)
    bare = tiny.model(tiny_model(family), start_token=False)
    found = [*bare.loglikelihood([text]), *model.loglikelihood([text], start_token=False)]
    np.testing.assert_allclose(found, plain(model, own).sum(), atol=1e-4)
    with pytest.raises(InputError, match="context only"):
        bare.loglikelihood(["a"])


def test_a_pair_of_which_one_sentence_starts_the_other_is_scored_with_its_end(tiny_model):
    model = tiny.model(tiny_model("gpt2"))
    good, bad = ["the manager left.", "the managers", "the manager left"], ["the manager left", "the manager", "a left"]
    ended = model.loglikelihood(good + bad, end_token=True).reshape(2, 3).T
    expected = [*ended[:2], model.loglikelihood([good[2], bad[2]])]
    np.testing.assert_allclose(Preferences.of(model, good, bad).loglikelihoods, expected, atol=1e-4)


def test_a_head_that_cannot_be_given_single_positions_takes_the_plain_route():
    tokenizer = tf.BertTokenizer(vocab=tiny.word_pieces())
    shape = {"hidden_size": 16, "num_decoder_layers": 2, "num_encoder_layers": 2, "num_decoder_attention_heads": 2}
    network = tf.ProphetNetForCausalLM(tf.ProphetNetConfig(vocab_size=len(tokenizer), init_std=0.5, **shape)).eval()
    ids = tokenizer.encode("the manager left", return_tensors="pt")[:, :-1]
    expected = network(ids, use_cache=False).logits[0, :-1].log_softmax(1).gather(1, ids[0, 1:, None]).sum().item()
    assert claimbench.Model(network, tokenizer).loglikelihood(["the manager left"]) == pytest.approx(expected, abs=1e-3)


def test_a_head_that_cannot_be_run_is_refused_by_name(tiny_model):
    network, tokenizer = tiny.loaded(tiny_model("gpt2"), tf.AutoModelForCausalLM)
    network.lm_head.register_forward_hook(lambda _, __, logits: logits[:, -1])
    with pytest.raises(InputError, match="a GPT2LMHeadModel, cannot be run"):
        claimbench.Model(network, tokenizer).loglikelihood(["the manager left"])


def test_under_longrope_a_result_does_not_depend_on_longer_neighbours(tmp_path):
    rope = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 4, "long_factor": [8.0] * 4}
    changes = {"rope_parameters": rope, "original_max_position_embeddings": 12, "initializer_range": 0.5}
    model = tiny.model(tiny.from_config("phi3", tmp_path, auto=tf.AutoModelForCausalLM, **changes))
    texts = ["the manager left" + " the" * count for count in range(20)]
    for method in (model.loglikelihood, model.hidden_states):
        np.testing.assert_allclose(method(texts), np.concatenate([method([text]) for text in texts]), atol=1e-3)

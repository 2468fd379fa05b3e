"""Every entry feeds a model the tokens of the whole sentence, and gives the numbers of a run."""

import copy
import inspect
import shutil
import string

import numpy as np
import pytest
import tiny
import torch
import transformers as tf
from tokenizers import Tokenizer, normalizers, pre_tokenizers

import claimbench
from claimbench.core import registry
from claimbench.plugin.vectors import WordVectors

TEXTS, SPANS = ["the manager left", "the new manager did not call"], [(0, 3), (8, 15)]


def test_the_defaults_are_those_of_a_run():
    protocol = registry.load().studies["traces"].protocol
    for entry in (claimbench.erase, claimbench.Model, WordVectors.__call__):  # the others leave them to the Model
        defaults = {name: each.default for name, each in inspect.signature(entry).parameters.items()}
        shared = defaults.keys() & protocol.keys() - {"echo"}  # a run has both readings
        assert len(shared) > 1 and all(defaults[name] == protocol[name] for name in shared), entry


def test_a_listed_prefix_is_added_as_in_a_run(tiny_model):
    network, tokenizer = tiny.loaded(tiny_model("t5"), tf.AutoModel)
    plain, prefix = claimbench.embed(network, TEXTS, SPANS, tokenizer), "translate English to German: "
    spans = [(start + len(prefix), end + len(prefix)) for start, end in SPANS]
    expected = claimbench.embed(network, [prefix + text for text in TEXTS], spans, tokenizer)
    network.name_or_path = "google-t5/t5-small"
    np.testing.assert_array_equal(claimbench.embed(network, TEXTS, SPANS, tokenizer), expected)
    np.testing.assert_array_equal(claimbench.embed(network, TEXTS, SPANS, tokenizer, prefix=""), plain)


def decoder(tokenizer, **config):
    shape = {"vocab_size": len(tokenizer), "n_embd": 8, "n_layer": 1, "n_head": 1, "bos_token_id": None}
    return claimbench.Model(
        tf.GPT2LMHeadModel(tf.GPT2Config(**shape | {"eos_token_id": None} | config)).eval(), tokenizer
    )


def test_one_rule_gives_the_start_token_for_vectors_and_for_scores():
    xglm = tf.XGLMTokenizer(vocab=tiny.unigrams("<s>", "<pad>", "</s>", "<unk>"))
    gpt2, bert = tf.GPT2Tokenizer(**tiny.byte_pairs()), tf.BertTokenizer(vocab=tiny.word_pieces())
    for tokenizer, token in ((xglm, "</s>"), (bert, "[CLS]"), (gpt2, "<|endoftext|>")):
        model, own = decoder(tokenizer), tokenizer("the manager", add_special_tokens=False)["input_ids"]
        expected, fed = [tokenizer.convert_tokens_to_ids(token), *own], []
        _ = model.depth  # the trial passes
        with model.network.transformer.wte.register_forward_pre_hook(lambda _, ids, to=fed: to.extend(ids[0].tolist())):
            model.likeliest([("the manager ", "")])
            model.hidden_states(["the manager"])
            model.loglikelihood(["the manager"])
        assert fed == [expected] * 3
    without = tf.PreTrainedTokenizerFast(tokenizer_object=gpt2.backend_tokenizer)
    [tokens] = decoder(without, bos_token_id=own[0], eos_token_id=own[0]).tokenize(["the manager"])
    assert tokens.opening == (), "it is an ordinary word"


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "deberta", "modernbert", "mpnet"])
def test_a_mask_takes_the_place_of_its_word_and_changes_no_other_token(tiny_model, family):
    model = tiny.model(tiny_model(family))
    tokenizer, [word] = model.tokenizer, model.word_ids(["so"])
    for after in (".", ", did he?", " did the others.", ""):
        [prompt] = model.tokenize_gaps([("the manager left, and ", after)])
        whole = tokenizer(f"the manager left, and so{after}")["input_ids"]
        assert [*prompt.fed[: prompt.gap], *word, *prompt.fed[prompt.gap + 1 :]] == whole
        assert prompt.fed[prompt.gap] == tokenizer.mask_token_id
    [prompt] = model.tokenize_gaps([("the manager left, and ", f"? {tokenizer.mask_token}")])
    assert prompt.problem or prompt.fed.count(tokenizer.mask_token_id) == 1


def test_dropout_is_off_while_we_tokenize(tiny_model, tmp_path):
    network, tokenizer = tiny.loaded(tiny_model("gpt2"), tf.AutoModel)
    expected = claimbench.embed(network, TEXTS, SPANS, tokenizer)
    tokenizer.backend_tokenizer.model.dropout = 1.0
    tokenizer.save_pretrained(folder := shutil.copytree(tiny_model("gpt2"), tmp_path / "model"))
    for found in (claimbench.embed(network, TEXTS, SPANS, tokenizer), claimbench.embed(folder, TEXTS, SPANS)):
        np.testing.assert_allclose(found, expected, atol=1e-5)
    assert tokenizer.backend_tokenizer.model.dropout == 1.0


def test_sentencepiece_does_not_sample(tiny_model):
    network, tokenizer = tiny.loaded(tiny_model("marian"), tf.AutoModel)
    sampling = {"enable_sampling": True, "alpha": 0.01, "nbest_size": -1}
    noisy = tf.AutoTokenizer.from_pretrained(tiny_model("marian"), sp_model_kwargs=sampling)
    assert len({tuple(noisy(TEXTS[1])["input_ids"]) for _ in range(9)}) > 1
    np.testing.assert_array_equal(*(claimbench.embed(network, TEXTS, SPANS, each) for each in (tokenizer, noisy)))


@pytest.mark.parametrize("family", ["bert", "gpt2", "llama"])
def test_the_tokenizer_is_as_its_file_defines_it(tiny_model, tmp_path, family):
    folder = shutil.copytree(tiny_model(family), tmp_path / "model")
    defined = Tokenizer.from_file(str(folder / "tokenizer.json"))
    defined.normalizer = normalizers.Replace("manager", "officer")
    defined.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Split("c", "isolated"), defined.pre_tokenizer])
    defined.save(str(folder / "tokenizer.json"))
    assert tiny.model(folder).tokenizer(TEXTS[1])["input_ids"] == defined.encode(TEXTS[1]).ids


def nllb():
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "▁", ".", *string.ascii_letters]
    return tf.NllbTokenizer(vocab={token: at for at, token in enumerate(tokens)}, merges=[])


@pytest.mark.parametrize(("language", "flag"), [("de", "deu_Latn"), ("ar", "arb_Arab"), ("zh", "zho_Hans")])
def test_the_source_language_is_flagged(tiny_model, language, flag):
    tokenizer = nllb()
    config = tf.M2M100Config(vocab_size=len(tokenizer), **tiny.SEQ2SEQ)
    [tokens] = claimbench.Model(tf.M2M100Model(config), tokenizer, language=language).tokenize(["ab"])
    assert list(tokens.fed) == [tokenizer.convert_tokens_to_ids(flag), *tokenizer("ab")["input_ids"][1:]]
    m2m = tiny.model(tiny_model("m2m100"), language=language)
    assert m2m.tokenize(["the"])[0].fed[0] == m2m.tokenizer.get_lang_id(language)


def test_a_run_flags_its_datas_language_or_asks_for_it(evaluate, tiny_model, tmp_path):
    network, tokenizer = tiny.loaded(tiny_model("m2m100"), tf.AutoModel)
    nouns = ["manager", "officer", "editor", "nurse", "farmer", "pilot", "teacher", "lawyer"]
    (pairs := tmp_path / "mine.csv").write_text(
        "\n".join(["a,b,word_a", *(f"the {noun} left,the {noun} never left,{noun}" for noun in nouns)])
    )
    opened = set()
    network.encoder.embed_tokens.register_forward_pre_hook(lambda _, given: opened.update(given[0][:, 0].tolist()))
    assert evaluate(network, tokenizer, claims="separable", pairs=pairs, data_language="fr").cases[0].values
    assert tokenizer.get_lang_id("fr") in opened and tokenizer.get_lang_id("en") not in opened
    assert "--data-language" in evaluate(network, tokenizer, claims="separable", pairs=pairs).cases[0].reason


@pytest.mark.parametrize("family", ["bert", "deberta", "distilbert", "gpt2", "llama"])
def test_the_head_computes_in_float32_and_ignores_return_dict(tiny_model, family):
    auto = tf.AutoModelForCausalLM if family in ("gpt2", "llama") else tf.AutoModelForMaskedLM
    network, tokenizer = tiny.loaded(tiny_model(family), auto)
    head = network.get_output_embeddings()
    head.bias = torch.nn.Parameter(torch.full((len(head.weight),), -128.0))  # it changes no probability

    def scores(network):
        return claimbench.Model(network, tokenizer).cache_activations([("the manager ", ".")]).logprobs

    network.config.return_dict = False
    half, full = scores(network.bfloat16()), scores(network.float())
    assert (half - full).abs().max() < 0.15 and len(half.unique()) > 100 and network.config.return_dict is False


def eraser(**about):
    direction = np.full((1, tiny.WIDTH), 0.25, np.float32) * (np.arange(tiny.WIDTH) % 2 * 2 - 1)
    return claimbench.Eraser("inlp", direction, direction, np.zeros(tiny.WIDTH), about)


@torch.no_grad()
def moved(network, context, **inputs):
    before = network(**inputs, output_hidden_states=True).hidden_states[1]
    with context:
        return ((network(**inputs, output_hidden_states=True).hidden_states[1] - before).norm(dim=2) > 1e-6).tolist()


@pytest.mark.parametrize("family", ["gpt2", "llama", "opt", "mamba"])
def test_an_attached_eraser_spares_a_causal_models_first_position(tiny_model, family):
    network, _ = tiny.loaded(tiny_model(family), tf.AutoModelForCausalLM)
    ids, mask = torch.tensor([[30, 31, 32], [33, 34, 35]]), torch.tensor([[1, 1, 1], [0, 1, 1]])
    if family != "mamba":  # its `hidden_states` are other layers
        assert moved(network, eraser().attached(network, 1), input_ids=ids) == [[False, True, True]] * 2
        found = moved(network, eraser().attached(network, 1), input_ids=ids, attention_mask=mask)
        assert found == [[False, True, True], [False, False, True]]
    with torch.no_grad(), eraser().attached(network, 1):
        made = network.generate(ids[:1], max_new_tokens=2, output_logits=True, return_dict_in_generate=True)
        whole = network(made.sequences[:, :-1]).logits
    torch.testing.assert_close(made.logits[-1], whole[:, -1], atol=1e-4, rtol=0)
    assert not torch.allclose(network(made.sequences[:, :-1]).logits[:, -1], whole[:, -1], atol=1e-4)


def test_an_attached_eraser_spares_the_tokens_around_a_text(tiny_model):
    network, tokenizer = tiny.loaded(tiny_model())
    inputs = tokenizer(["the [MASK]", "the"], padding=True, return_tensors="pt")
    expected = [[False, True, True, False], [False, True, False, False]]
    assert moved(network, eraser().attached(network, 1), **inputs) == expected
    network.name_or_path = ""
    for context in (
        eraser(framing_tokens=[0, 2, 3]).attached(network, 1),
        eraser().attached(network, 1, tokenizer),
        eraser().attached(claimbench.Model(network, tokenizer), 1),
    ):
        assert moved(network, context, **inputs) == expected


@pytest.mark.slow
@torch.no_grad()
def test_an_eraser_edits_a_model_that_has_run_compiled(tiny_model):
    network, tokenizer = tiny.loaded(tiny_model())
    inputs, compiled = tokenizer(TEXTS[0], return_tensors="pt"), torch.compile(network, backend="eager")
    with eraser().attached(other := copy.deepcopy(network), 1):
        expected = other(**inputs).logits
    plain = compiled(**inputs).logits
    with eraser().attached(compiled, 1):
        torch.testing.assert_close(compiled(**inputs).logits, expected)
    assert torch.equal(compiled(**inputs).logits, plain) and not torch.allclose(plain, expected)

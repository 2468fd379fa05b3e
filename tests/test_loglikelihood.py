"""`Model.loglikelihood` against a plain loop over single sentences, for each fault that other scorers have had."""

import tracemalloc

import numpy as np
import pytest
import tiny
import torch
import transformers as tf

import claimbench
from claimbench.models.inference import forward, head, prefix_tree, scoring

MASKED = ["bert", "distilbert", "roberta", "xlm-roberta", "mpnet", "deberta", "modernbert"]
MASKED += [family for family in tiny.MASKED if family not in ("xlnet", "t5gemma", "encoder-decoder")]
CAUSAL = ["gpt2", "llama", *(family for family in tiny.CAUSAL if family != "mistral3")]
ODD = ["The oboist was not amused.", " The manager left", "left", "The  café owner left. ", "We \U0001f600 like it"]
ALIKE = [
    f"The {noun} {verb} the {other}{end}"
    for noun in ("manager", "managers")
    for verb in ("called", "did not call")
    for other in ("officer", "oboist")
    for end in (".", " again.")
]
TEXTS = [*ODD, *ALIKE, "The manager called"]  # enough to share prefixes, and one is a prefix of others


def with_head(family, folder, tiny_model, **changes):
    auto = tf.AutoModelForMaskedLM if family in MASKED else tf.AutoModelForCausalLM
    if family in tiny.BY_TYPE:
        multimodal = family in ("gemma3", "llama4", "qwen3_5")
        tiny.from_config(family, folder, auto=tf.AutoModelForImageTextToText if multimodal else auto, **changes)
        auto = tf.AutoModelForImageTextToText if multimodal else auto
    else:
        folder = tiny.build(family, folder, **changes) if changes else tiny_model(family)
    network, tokenizer = tiny.loaded(folder, auto)
    if family in MASKED and not tokenizer.mask_token:
        tokenizer = tf.RobertaTokenizer(**tiny.byte_pairs())
    return network.eval(), tokenizer


@torch.no_grad()
def by_token(network, tokenizer, text, is_masked):
    """The plain loop: one sentence, all logits, and no padding."""

    def logits(ids):
        return network(input_ids=torch.tensor([ids])).logits[0].float().log_softmax(-1)

    if not is_masked:
        ids = [tokenizer.bos_token_id, *tokenizer(text, add_special_tokens=False)["input_ids"]]
        return [float(row[token]) for row, token in zip(logits(ids), ids[1:], strict=False)]
    encoded = tokenizer(text)
    ids, words, found = encoded["input_ids"], encoded.word_ids(), []
    # SentencePiece takes a full stop for part of the word before it.
    words = [-1 if token == "." else word for word, token in zip(words, encoded.tokens(), strict=True)]
    for at in (at for at, word in enumerate(words) if word is not None):
        hidden = [tokenizer.mask_token_id if i >= at and words[i] == words[at] else id_ for i, id_ in enumerate(ids)]
        found.append(float(logits(hidden)[at, ids[at]]))
    return found


def plain(network, tokenizer, texts, is_masked=False):
    return np.array([sum(by_token(network, tokenizer, text, is_masked)) for text in texts])


@pytest.mark.filterwarnings("ignore:Recommended")
@pytest.mark.parametrize("family", [*MASKED, *CAUSAL])
def test_a_family_gives_the_plain_loops_scores(tiny_model, tmp_path, monkeypatch, passes, family):
    monkeypatch.setattr(forward, "CPU_LOGITS", 30_000)  # so that the head runs in parts
    network, tokenizer = with_head(family, tmp_path, tiny_model)
    texts = [*ODD, *ALIKE[:3]] if family in MASKED else TEXTS
    found = claimbench.Model(network, tokenizer).loglikelihood(texts)
    assert (found.shape, found.dtype) == ((len(texts),), np.float64)
    np.testing.assert_allclose(found, plain(network, tokenizer, texts, family in MASKED), atol=1e-3, rtol=0)
    in_trees = sum(len(tree.paths) for tree in passes)
    assert (in_trees >= len(texts)) == (network.config.model_type in prefix_tree.MODEL_TYPES)


def test_every_type_that_shares_prefixes_is_tested_above():
    assert set(prefix_tree.MODEL_TYPES) <= set(CAUSAL)


@pytest.mark.parametrize("family", ["bert", "gpt2", "llama"])
def test_a_name_gives_the_same_in_any_batch_and_order(tiny_model, family):
    model = claimbench.Model(tiny_model(family))
    together = model.loglikelihood(TEXTS)
    np.testing.assert_allclose([model.loglikelihood([text])[0] for text in TEXTS[:8]], together[:8], atol=1e-4)
    np.testing.assert_allclose(model.loglikelihood(iter(TEXTS[::-1]))[::-1], together, atol=1e-4)
    assert model.loglikelihood([]).shape == (0,)


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("gemma2", {"final_logit_softcapping": 0.5}),
        ("mistral", {"sliding_window": 4}),
        ("mistral", {"sliding_window": 13}),
        ("granite", {"logits_scaling": 4.0}),
        ("cohere", {"logit_scale": 3.0}),
    ],
)
def test_capped_and_scaled_logits_and_windows_count(tmp_path, tiny_model, monkeypatch, family, changes):
    monkeypatch.setitem(tiny.BY_TYPE, family, tiny.DECODER)
    monkeypatch.setattr(forward, "CPU_LOGITS", 10_000)
    network, tokenizer = with_head(family, tmp_path / "with", tiny_model, **changes)
    found = claimbench.Model(network, tokenizer).loglikelihood(TEXTS)
    np.testing.assert_allclose(found, plain(network, tokenizer, TEXTS), atol=1e-3)
    assert np.abs(found - plain(*with_head(family, tmp_path / "without", tiny_model), TEXTS)).max() > 0.1


def test_a_start_token_is_neither_missing_nor_doubled_and_no_end_token_is_scored(tiny_model):
    network, _ = tiny.loaded(tiny_model("llama"), tf.AutoModelForCausalLM)
    for adds in ({"add_bos_token": False}, {"add_bos_token": True, "add_eos_token": True}):
        tokenizer = tf.AutoTokenizer.from_pretrained(tiny_model("llama"))
        for name, value in adds.items():
            setattr(tokenizer, name, value)
        assert len(tokenizer("a")["input_ids"]) == len(tokenizer.tokenize("a")) + 2 * adds["add_bos_token"]
        found = claimbench.Model(network, tokenizer).loglikelihood(ODD)
        np.testing.assert_allclose(found, plain(network, tokenizer, ODD), atol=1e-3)


def test_a_leading_space_is_scored_as_it_is_written(tiny_model):
    with_space, without = claimbench.Model(tiny_model("gpt2")).loglikelihood([" manager", "manager"])
    assert abs(with_space - without) > 0.01


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "gpt2", "llama"])
def test_a_span_has_its_words_tokens_and_the_spans_add_up_to_the_text(tmp_path, tiny_model, family):
    network, tokenizer = with_head(family, tmp_path, tiny_model)
    model, text = claimbench.Model(network, tokenizer), "The zyxq oboist was  not here"
    ends = [3, 8, 15, 19, 24, 29]
    spans = [(text.rfind(" ", 0, end) + 1, end) for end in ends]
    tokens = by_token(network, tokenizer, text, family in MASKED)
    cuts = [0, *(len(tokenizer.tokenize(text[:end])) for end in ends)]
    assert cuts[2] - cuts[1] > 1, "no word has several tokens"
    expected = [sum(tokens[cuts[at] : cuts[at + 1]]) for at in range(len(ends))]
    np.testing.assert_allclose(model.loglikelihood([text] * 18, spans * 3), expected * 3, atol=1e-3)
    with_space_and_several = model.loglikelihood([text] * 2, [(3, 8), (4, 19)])
    np.testing.assert_allclose(with_space_and_several, [expected[1], sum(expected[1:4])], atol=1e-3)


def test_a_prefix_is_read_and_not_scored(tiny_model):
    found = claimbench.Model(tiny_model("gpt2"), prefix="The manager ").loglikelihood(["left."])
    assert found == pytest.approx(claimbench.Model(tiny_model("gpt2")).loglikelihood(["The manager left."], [(12, 17)]))


def test_a_tokenizer_without_offsets_gives_the_same(tiny_model, tmp_path):
    network, fast = tiny.loaded(tiny_model())
    (tmp_path / "vocab.txt").write_text("\n".join(tiny.word_pieces()))
    slow = tf.models.bert.tokenization_bert_legacy.BertTokenizerLegacy(str(tmp_path / "vocab.txt"))
    for spans in (None, [(4, 8)] * 2):
        found = [
            claimbench.Model(network, each).loglikelihood(["the zyxq left, then.", "the zyxq"], spans)
            for each in (fast, slow)
        ]
        np.testing.assert_allclose(*found, atol=1e-4)


@pytest.mark.parametrize(
    ("family", "texts", "spans", "message"),
    [
        ("gpt2", ["The manager left"], [(0, 2)], "shares a token with its neighbour"),
        ("bert", ["the manager left"], [(0, 2)], "shares a token with its neighbour"),
        ("bert", ["the \u4e2d left"], [(4, 5)], "the unknown token"),
        ("bert", ["the manager", ""], None, r"1 of 2 texts: it has no token \(1\). The first is text 1"),
        ("bert", ["the " * 95], None, "length limit, which is 96 tokens"),
        ("gpt2", [" the" * 96], None, "length limit, which is 96 tokens"),
        ("gpt2", "The manager", None, r"write \[text\]"),
        ("gpt2", ["The manager", None], None, "text 1 is a NoneType"),
        ("t5", ["The manager"], None, "t5-0 is an encoder-decoder"),
        ("marian", ["The manager"], None, "marian-0 is an encoder-decoder"),
        ("mistral3", ["The manager"], None, "mistral3-0 has no head that predicts words"),
        ("electra", ["The manager"], None, "electra-0 has no head that predicts words"),
    ],
)
def test_what_cannot_be_scored_is_refused_by_name(tiny_model, family, texts, spans, message):
    with pytest.raises(claimbench.InputError, match=message):
        claimbench.Model(tiny_model(family)).loglikelihood(texts, spans)


def test_a_text_at_the_limit_is_scored_whole_whatever_the_tokenizer_would_cut(tiny_model):
    network, tokenizer = tiny.loaded(tiny_model("gpt2"), tf.AutoModelForCausalLM)
    expected = plain(network, tokenizer, [" the" * 95])
    tokenizer.backend_tokenizer.enable_truncation(8)
    np.testing.assert_allclose(claimbench.Model(network, tokenizer).loglikelihood([" the" * 95]), expected, atol=1e-3)
    assert tokenizer.backend_tokenizer.truncation["max_length"] == 8


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_patches_and_the_users_hooks_count_and_see_one_text_a_row(tmp_path, tiny_model, passes, family):
    network, tokenizer = with_head(family, tmp_path, tiny_model)
    model, texts = claimbench.Model(network, tokenizer), TEXTS[: 6 if family == "bert" else None]

    def by_position(states):
        return states + torch.arange(states.shape[1])[:, None] * torch.linspace(-1, 1, tiny.WIDTH)

    unedited = plain(network, tokenizer, texts, family == "bert")
    with model.patch(1, by_position):
        patched, expected = model.loglikelihood(texts), plain(network, tokenizer, texts, family == "bert")
    np.testing.assert_allclose(patched, expected, atol=1e-3)
    with network.get_input_embeddings().register_forward_hook(lambda _, __, output: by_position(output)):
        hooked, expected = model.loglikelihood(texts), plain(network, tokenizer, texts, family == "bert")
    np.testing.assert_allclose(hooked, expected, atol=1e-3)
    assert not passes and min(np.abs(each - unedited).max() for each in (patched, hooked)) > 0.01
    np.testing.assert_allclose(model.loglikelihood(texts), unedited, atol=1e-3)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_the_head_never_holds_the_logits_of_a_long_text(tmp_path, tiny_model, monkeypatch, family):
    monkeypatch.setattr(forward, "CPU_LOGITS", 10_000)
    model, sizes, logits = claimbench.Model(tiny_model(family)), [], head.Head.logits

    def measured(*given):
        for part in logits(*given):
            sizes.append(part[0].numel())
            yield part

    _ = model.depth  # the trial passes
    monkeypatch.setattr(head.Head, "logits", measured)
    model.loglikelihood([" the" * 90])
    assert len(sizes) > 2 and max(sizes) <= 10_000


def test_memory_does_not_grow_with_the_number_of_texts(tiny_model, monkeypatch):
    monkeypatch.setattr(scoring, "_TEXTS", 100)
    model, peaks = claimbench.Model(tiny_model("gpt2")), []
    for count in (4000, 200, 4000):  # the first fills Python's lists of free objects
        texts = [f"The manager {number} did not call the officer." for number in range(count)]
        tracemalloc.start()
        model.loglikelihood(texts)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 3800 * 300  # bytes; all texts' tokens at once would take ten times that


def test_a_batch_that_does_not_fit_is_halved(tiny_model):
    network, tokenizer = tiny.loaded(tiny_model())
    model = claimbench.Model(network, tokenizer)
    expected = model.loglikelihood(ODD)

    def small_memory(_, given):
        if len(given[0]) > 2:
            raise torch.OutOfMemoryError

    with network.get_input_embeddings().register_forward_pre_hook(small_memory):
        np.testing.assert_allclose(model.loglikelihood(ODD), expected, atol=1e-4)


def test_broken_weights_give_no_score(tiny_model):
    model = claimbench.Model(tiny_model())
    with model.patch(1, lambda states: states * torch.nan), pytest.raises(claimbench.InputError, match="not numbers"):
        model.loglikelihood(ODD)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "distilbert/distilbert-base-uncased"])
def test_a_real_model_gives_the_scores_of_minicons(real_model, name):
    real_model(name)
    scorer = pytest.importorskip("minicons.scorer")
    total = {"reduction": lambda scores: scores.sum().item()}
    texts = [text for text in TEXTS if text == text.strip()]  # minicons strips a text
    if name.endswith("uncased"):
        rival = scorer.MaskedLMScorer(name, "cpu")
        rival.tokenizer.batch_encode_plus = rival.tokenizer.__call__  # transformers 5 has dropped the name
        theirs = rival.sequence_score(texts, PLL_metric="within_word_l2r", **total)
    else:
        theirs = scorer.IncrementalLMScorer(name, "cpu").sequence_score(texts, bos_token=True, **total)
    np.testing.assert_allclose(claimbench.Model(name, device="cpu").loglikelihood(texts), theirs, atol=0.005, rtol=0)

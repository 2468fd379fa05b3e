"""`claimbench.embed` against a plain forward pass, one sentence at a time, for every model family."""

import os
import unicodedata

import numpy as np
import pytest
import torch
import transformers
from tiny import CAUSAL, FAMILIES, MASKED, REFUSED, in_bfloat16

import claimbench
from claimbench.models import on_disk
from claimbench.models.finding.source import describe
from claimbench.models.inference.network import Network

# Each is the text before the target, the target, and the text after it.
SENTENCES = [
    ("The ", "otter", " chased the other otter."),
    ("The otter chased the other ", "otter", "."),
    ("The ", "oboist", " was not amused."),
    ("", "Managers", " did not call"),
    ("The cafe\u0301 ", "owner", " left."),
    ("We \U0001f600 like the ", "otter", " here."),
    ("See the\u00a0", "otter", " swim."),
    ("See the  ", "otter", " swim."),
    ("A long sentence, in which the rude manager was astonished by the new ", "jobs", " and then by the old ones."),
]
TEXTS = ["".join(parts) for parts in SENTENCES]
SPANS = [(len(before), len(before) + len(word)) for before, word, _ in SENTENCES]
REAL = os.environ.get("CLAIMBENCH_TEST_MODELS", "").split()


def own_tokens(tokenizer, ids, word, occurrence):
    """Finds the word by spelling out the tokens, so it shares nothing with the offsets under test."""
    spelled = [token.removeprefix("##").strip("▁Ġ").lower() for token in tokenizer.convert_ids_to_tokens(ids)]
    runs = [
        list(range(first, last + 1))
        for first in range(len(ids))
        for last in range(first, len(ids))
        if spelled[first] and spelled[last] and "".join(spelled[first : last + 1]) == word.lower()
    ]
    return runs[occurrence]


def plain_forward(model, pool):
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    kind = transformers.AutoConfig.from_pretrained(model).model_type
    if kind.startswith("qwen"):  # their class puts its own splitting in the place of that in tokenizer.json
        tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(model)
    auto = transformers.AutoModelForSeq2SeqLM if kind == "encoder-decoder" else transformers.AutoModel
    network = auto.from_pretrained(model, dtype=torch.float32).eval()
    network = network.get_encoder() if network.config.is_encoder_decoder else network
    if kind == "opt":
        network.decoder.project_out = None
    for (before, word, _), text in zip(SENTENCES, TEXTS, strict=True):
        ids = tokenizer(text)["input_ids"]
        with torch.no_grad():
            states = network(input_ids=torch.tensor([ids]), output_hidden_states=True).hidden_states
            if kind in ("mamba", "rwkv"):  # they leave out the embeddings, and give the last block twice
                states = (network.embeddings(torch.tensor([ids])), *states[:-2], states[-1])
        yield pool(torch.cat(states)[:, own_tokens(tokenizer, ids, word, before.count(word))]).numpy()


def adds_a_start_token(model):
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    return tokenizer("a")["input_ids"][0] == tokenizer.bos_token_id


def assert_conforms(model, pooling="mean"):
    pool = {"mean": lambda v: v.mean(1), "first": lambda v: v[:, 0], "last": lambda v: v[:, -1]}[pooling]
    expected = np.stack(list(plain_forward(model, pool)))
    options = {"pooling": pooling, "start_token": adds_a_start_token(model), "prefix": ""}
    found = claimbench.embed(model, TEXTS, SPANS, device="cpu", dtype="float32", **options)
    assert found.dtype == np.float32
    assert found.shape == expected.shape
    assert (np.abs(found - expected) <= 1e-4 * np.abs(expected).max(axis=2, keepdims=True).clip(1)).all()
    assert np.abs(found[0, -1] - found[1, -1]).max() > 1e-4, "the two otters are one vector"
    return found


@pytest.mark.filterwarnings("ignore:Recommended")
@pytest.mark.parametrize("family", [*FAMILIES, *MASKED, *CAUSAL])
def test_family_conforms(tiny_model, family, tmp_path, as_large):
    together = assert_conforms(tiny_model(family))
    model = claimbench.Model(tiny_model(family), device="cpu", start_token=adds_a_start_token(tiny_model(family)))
    alone = claimbench.embed(model, TEXTS[2:3], SPANS[2:3])
    np.testing.assert_allclose(alone[0], together[2], atol=1e-4)
    assert together.shape[1] == (4 if family in ("t5", "bart", "marian", "m2m100") else 3)
    assert (describe(str(tiny_model(family))).objective == "causal") == (family in ("gpt2", "llama", *CAUSAL))

    # A pass that ends at the highest layer that is wanted gives the same vectors.
    blocks, reached = model.origin.network().layers.blocks, []
    for block in blocks[-1:]:
        block.forward = lambda *given, forward=block.forward, **named: reached.append(1) or forward(*given, **named)
    _ = model.depth  # the trial passes of the changed network
    for layer in (0, 1):
        reached.clear()
        np.testing.assert_array_equal(model.activations(TEXTS[2:3], layer, SPANS[2:3]), alone[:, layer])
        assert not reached or family not in ("bert", "gpt2", "llama", "t5")

    # Weights that stay in bfloat16 give the vectors of the same weights in float32.
    folder = in_bfloat16(tiny_model(family), tmp_path / "half")
    wide = claimbench.Model(folder, device="cpu", dtype="float32")
    as_large()
    narrow = claimbench.embed(folder, TEXTS, SPANS, device="cpu", dtype="float32")
    np.testing.assert_allclose(narrow, wide.hidden_states(TEXTS, SPANS), atol=2e-5)
    [loaded] = on_disk._kept.values()
    has_stayed = any(weight.dtype == torch.bfloat16 for weight in loaded.module.parameters())
    assert has_stayed == (family != "marian")  # its table of positions is computed


def test_a_family_that_lacks_bfloat16_is_told_the_remedy(tiny_model):
    with pytest.raises(claimbench.InputError, match="or needs --dtype=float32"):
        claimbench.embed(tiny_model("fnet"), TEXTS, SPANS, device="cpu", dtype="bfloat16")


@pytest.mark.parametrize("family", REFUSED)
def test_family_is_refused_by_name(tiny_model, family):
    with pytest.raises(claimbench.InputError, match=rf"{family}-0 (is not a text model|does not keep one vector)"):
        claimbench.embed(tiny_model(family), TEXTS, SPANS, device="cpu")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(("family", "is_padded"), [("bert", True), ("gpt2", True), ("convbert", False)])
def test_lengths_mix_only_where_padding_is_ignored(tiny_model, monkeypatch, family, is_padded, dtype):
    batches, padded = [], Network.padded
    monkeypatch.setattr(Network, "padded", lambda loaded, batch: batches.append(batch) or padded(loaded, batch))
    claimbench.embed(tiny_model(family), TEXTS, SPANS, device="cpu", dtype=dtype)
    assert any(len(set(map(len, batch))) > 1 for batch in batches) == is_padded


@pytest.mark.parametrize("pooling", ["first", "last"])
@pytest.mark.parametrize("family", ["t5", "gpt2"])
def test_pooling_takes_a_token_of_the_word(tiny_model, family, pooling):
    assert_conforms(tiny_model(family), pooling)


def test_the_t5_case_has_a_bare_space_mark(tiny_model):
    assert "▁" in transformers.AutoTokenizer.from_pretrained(tiny_model("t5")).tokenize("The oboist")


@pytest.mark.parametrize("family", ["bert", "gpt2", "marian"])
def test_a_target_with_a_combining_accent(tiny_model, family):
    text = unicodedata.normalize("NFD", "the café opened")
    vectors = claimbench.embed(tiny_model(family), [text, text], [(4, 9), (10, 16)])
    assert np.abs(vectors[0] - vectors[1]).max() > 1e-3


@pytest.mark.slow
@pytest.mark.skipif(not REAL, reason="name real checkpoints in CLAIMBENCH_TEST_MODELS, and run `make test-models`")
@pytest.mark.parametrize("model", REAL or [None])
def test_real_checkpoint_conforms(model):
    assert_conforms(model)

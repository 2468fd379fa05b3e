"""The start token and the echo reading, against sentences that spell both out."""

from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch
import transformers

import claimbench
from claimbench.encoders.store import Targets, VectorStore
from claimbench.models.devices import Runtime
from claimbench.models.finding.source import describe
from claimbench.models.on_disk import OnDisk
from claimbench.support.cache import Cache

TEXTS = ["The manager left.", "The manager did not leave.", "The manager did not leave.", "Managers call"]
TARGETS = Targets(TEXTS, [(4, 11), (4, 11), (20, 25), (0, 8)])
ROWS = range(len(TEXTS))


@pytest.fixture
def store(tiny_model, tmp_path):
    def store(family, prefix="", **options):
        source = replace(describe(str(tiny_model(family))), prefix=prefix)
        return VectorStore(claimbench.Model(OnDisk(source, Runtime(Cache(tmp_path)))), [2], **options)

    return store


@pytest.mark.parametrize(
    ("family", "passes"), [("gpt2", 3), ("llama", 3), ("mamba", 3), ("gemma3", 3), ("bert", 6), ("marian", 6)]
)
def test_one_pass_gives_both_readings_if_the_model_cannot_look_ahead(store, forward_passes, family, passes):
    once, twice = (store(family, "so: ", start_token=True, echo=echo) for echo in (False, True))
    plain, echoed = (twice.read(TARGETS, 2, ROWS, echoed=echoed)[0] for echoed in (False, True))
    assert len(forward_passes) == passes
    np.testing.assert_allclose(plain, once.read(TARGETS, 2, ROWS)[0], atol=1e-4)
    moved = [(len(text) + 1 + a, len(text) + 1 + b) for text, (a, b) in zip(TEXTS, TARGETS.spans, strict=True)]
    spelled_out = Targets([f"{text} {text}" for text in TEXTS], moved)
    np.testing.assert_allclose(echoed, once.read(spelled_out, 2, ROWS)[0], atol=1e-4)


def test_only_the_echoed_subject_has_seen_the_negation(tiny_model):
    plain, echoed = (claimbench.embed(tiny_model("llama"), TEXTS, TARGETS.spans, echo=echo) for echo in (False, True))
    assert np.abs(plain[0] - plain[1]).max() < 1e-4 < 0.01 < np.abs(echoed[0] - echoed[1]).max()


def test_a_sentence_that_fits_only_once_keeps_its_plain_reading(store):
    long, too_long = "the" + " the" * 60, "the" + " the" * 100
    targets = Targets([too_long, long, "the end"], [(4, 7)] * 3)
    twice = store("gpt2", echo=True)
    twice.read(TARGETS, 2, ROWS, [targets])  # written as a companion, so that its rows do not come first
    plain, problems = twice.read(targets, 2, [1, 2])
    np.testing.assert_allclose(plain, store("gpt2").read(targets, 2, [1, 2])[0], atol=1e-4)
    assert list(problems) == [0]
    problems = twice.read(targets, 2, [2], echoed=True)[1]
    assert sorted(problems) == [0, 1] and "twice" in problems[1]


def test_the_echoed_reading_needs_a_store_that_echoes(store):
    with pytest.raises(ValueError, match="echo=True"):
        store("gpt2").read(TARGETS, 2, ROWS, echoed=True)


def test_the_start_token_goes_before_the_first_word(store, tiny_model):
    folder = tiny_model("gpt2")
    tokenizer, network = (
        transformers.AutoTokenizer.from_pretrained(folder),
        transformers.AutoModel.from_pretrained(folder),
    )
    ids = [tokenizer.bos_token_id, *tokenizer("Managers")["input_ids"]]
    with torch.no_grad():
        expected = network(torch.tensor([ids])).last_hidden_state[0, 1:].mean(0).numpy()
    assert np.abs(store("gpt2", start_token=False).read(TARGETS, 2, [3])[0] - expected).max() > 0.01
    np.testing.assert_allclose(store("gpt2", start_token=True).read(TARGETS, 2, [3])[0][0], expected, atol=1e-4)
    np.testing.assert_allclose(
        claimbench.embed(folder, TEXTS, TARGETS.spans, start_token=True)[3, 2], expected, atol=1e-4
    )


def test_no_second_start_token_and_none_for_an_encoder(store):
    llama = store("llama").model
    [tokens] = llama.tokenize(TEXTS[:1])
    assert list(tokens.fed) == llama.tokenizer(TEXTS[0])["input_ids"]
    found, expected = (store("t5", start_token=start).read(TARGETS, 2, ROWS)[0] for start in (True, False))
    np.testing.assert_array_equal(found, expected)


def test_the_end_token_stands_in_for_a_missing_start_token(tmp_path):
    folder = tiny.build("gpt2", tmp_path)
    tokenizer = transformers.GPT2Tokenizer(**tiny.byte_pairs(), bos_token=None, eos_token="</s>")
    tokenizer.save_pretrained(folder)
    assert tiny.model(folder).tokenize(TEXTS)[0].opening == (tokenizer.eos_token_id,)


def test_the_start_token_counts_towards_the_length_limit(store):
    targets = Targets([" the" * 96], [(1, 4)])
    assert [len(store("gpt2", start_token=start).read(targets, 2, [0])[1]) for start in (False, True)] == [0, 1]

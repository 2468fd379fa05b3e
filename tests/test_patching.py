"""`activation_patching` gives what a full pass with a plain hook gives."""

from contextlib import ExitStack
from functools import partial

import numpy as np
import pytest
import torch
from test_loglikelihood import with_head

import claimbench
from claimbench import Site
from claimbench.models import patching

ENDS = [("did not call the", "did not see the"), ("left", "called"), ("was here with the", "was here with a")]
SITES = [0, 1, -1, *(Site(layer, part) for layer in (1, 2) for part in ("attention", "mlp"))]
SITES += [*(Site(layer, "head", head) for layer in (1, 2) for head in (0, 1)), [Site(1, "head", 0), Site(2, "mlp")], []]


def inputs_of(model):
    """Pairs of equal length, and answers of one token, in this model's vocabulary."""
    pairs = [[f"{start} {end}" for end in ends] for start in ("the manager", "then the new officer") for ends in ENDS]
    pairs += [["the manager did", "the officer did"], ["the man", "the man"]]
    pairs = [pair for pair in pairs if len({len(each.ids) for each in model.tokenize(pair)}) == 1]
    words = ["the", "a", "not", "did", "was", "by", *"tswbo"]
    single = [word for word, ids in zip(words, model.word_ids(words), strict=True) if len(ids) == 1]
    assert len(pairs) >= 3
    return *zip(*pairs, strict=True), [(single[at % 2], single[-1]) for at in range(len(pairs))]


def plain(model, texts, counterfactuals, answers, sites):
    """A whole pass for each text and site, with patches that record and replace."""

    def log_odds(text, words):
        [right], [wrong] = model.word_ids(words)
        return float(np.subtract(*model.cache_activations([(text, "")]).logprobs[0, [right, wrong]].numpy()))

    found = np.zeros((len(texts), len(sites)))
    for row, (text, other, words) in enumerate(zip(texts, counterfactuals, answers, strict=True)):
        for column, group in enumerate(each if isinstance(each, list) else [each] for each in sites):
            kept = {}
            with ExitStack() as patches:
                for site in group:
                    patches.enter_context(model.patch(site, partial(kept.setdefault, site)))
                log_odds(other, words)  # it records, and the next pass replaces
                found[row, column] = log_odds(text, words)
        found[row] -= log_odds(text, words)
    return found


@pytest.mark.parametrize("family", ["gpt2", "llama", "gpt_neox", "bert"])
def test_it_equals_a_full_pass_for_each_site(tmp_path, tiny_model, monkeypatch, passes, family):
    model = claimbench.Model(*with_head(family, tmp_path, tiny_model, initializer_range=0.4))
    given = inputs_of(model)
    expected = plain(model, *given, SITES)
    assert (np.abs(expected).max(0)[:-1] > 1e-3).all()
    np.testing.assert_allclose(claimbench.activation_patching(model, *given, SITES), expected, atol=2e-4)
    assert bool(passes) == (family != "bert")
    monkeypatch.setattr(patching, "_HELD", 1)  # one text at a time
    np.testing.assert_allclose(claimbench.activation_patching(model, *given, SITES), expected, atol=2e-4)


def test_it_counts_the_users_own_hook_once(tmp_path, tiny_model):
    model = claimbench.Model(*with_head("gpt2", tmp_path, tiny_model, initializer_range=0.4))
    given = inputs_of(model)
    with model.network.transformer.h[0].register_forward_hook(lambda _, __, out: out + torch.linspace(-1, 1, 16)):
        found = claimbench.activation_patching(model, *given, SITES)
        np.testing.assert_allclose(found, plain(model, *given, SITES), atol=2e-4)
    assert np.abs(found - claimbench.activation_patching(model, *given, SITES)).max() > 0.01


def test_the_tokens_before_the_first_difference_are_fed_once(tiny_model, passes):
    model = claimbench.Model(tiny_model("gpt2"))
    texts, answers = ["the manager did not call the", "the manager did not call a"], inputs_of(model)[2][:1]
    claimbench.activation_patching(model, texts[:1], texts[1:], answers, [Site(2, "head", 0)] * 20)
    assert len(passes[-1].tokens) == len(model.tokenize(texts)[0].fed) - 1 + 20


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"counterfactuals": ["the manager did not"]}, "tokens, and its counterfactual"),
        ({"answers": [("zyxq", "the")]}, "'zyxq' is not one token"),
        ({"answers": ["to"]}, "must be two words"),
        ({"answers": []}, "three lists of the same length"),
        ({"texts": "a"}, "three lists of the same length"),
        ({"sites": [Site(1, "head", 99)]}, "no head 99"),
        ({"sites": ["mlp"]}, "whole numbers"),
        ({"model": "gpt2"}, "takes a claimbench.Model"),
    ],
)
def test_what_cannot_be_patched_is_refused(tiny_model, changes, message):
    given = {
        "model": claimbench.Model(tiny_model("gpt2")),
        "texts": ["the manager"],
        "counterfactuals": ["the manager"],
    }
    with pytest.raises(claimbench.InputError, match=message):
        claimbench.activation_patching(**given | {"answers": [("the", "a")], "sites": [1]} | changes)


def test_no_text_or_no_site_gives_an_empty_array(tiny_model):
    model = claimbench.Model(tiny_model("gpt2"))
    assert claimbench.activation_patching(model, [], [], [], [1]).shape == (0, 1)
    assert claimbench.activation_patching(model, ["the"], ["the"], [("the", "a")], []).shape == (1, 0)

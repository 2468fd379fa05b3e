"""The study `circuits` on real networks. test_every_claim.py plants each of its effects."""

from dataclasses import replace

import numpy as np
import pytest
import tiny
import transformers as tf
from planted_functions import called

import claimbench
from claimbench.core import registry
from claimbench.studies.circuits import claims, data, views

CLAIMS = list(registry.load().studies["circuits"].claims)


def test_a_prompt_differs_from_its_counterfactual_in_the_giver_alone_and_the_data_never_changes():
    prompts = data.load("indirect-objects")
    for each in prompts.items:
        words = zip(each.text.split(), each.counterfactual.split(), strict=True)
        assert [pair for pair in words if pair[0] != pair[1]] == [(each.giver, each.recipient)]
    for half in (prompts.items[::2], prompts.items[1::2]):
        assert np.mean([each.text.index(each.giver) < each.text.index(each.recipient) for each in half]) == 0.5
    assert (prompts.digest[:12], data.load("repeated-words").digest[:12]) == ("c90f7a389679", "fa394e6a8de6")


def test_a_share_has_the_ratio_of_the_means_and_no_error_where_every_prompt_has_that_ratio():
    whole = np.array([0.01, 2, 4, 6])
    np.testing.assert_allclose(claims.shares(0.5 * whole[:, None], whole), 0.5)
    assert claims.shares(np.array([[1.0], [0], [2], [3]]), whole).mean() == pytest.approx(6 / whole.sum())


def test_a_family_whose_heads_cannot_be_reached_is_named(evaluate, tmp_path):
    folder = tiny.from_config("opt", tmp_path, auto=tf.AutoModelForCausalLM)
    cases = evaluate(folder, claims=["few-heads", "induction-head"], language="en").cases
    assert [(case.verdict, "whose family is opt" in case.reason) for case in cases] == [("not applicable", True)] * 2


@pytest.mark.slow
def test_on_a_random_model_no_claim_holds(evaluate, real_model):
    tokenizer = tf.AutoTokenizer.from_pretrained(real_model("openai-community/gpt2"))
    tf.set_seed(0)
    network = tf.GPT2LMHeadModel(tf.GPT2Config(n_layer=4, n_embd=64, n_head=4))
    verdicts = {
        case.key.claim: case.verdict for case in evaluate(network, tokenizer, claims=CLAIMS, language="en").cases
    }
    assert verdicts.keys() == set(CLAIMS) and set(verdicts.values()) == {"fails", "not applicable"}


@pytest.mark.slow
def test_in_gpt2_it_finds_the_papers_heads(real_model):
    model, prompts = claimbench.Model(real_model("openai-community/gpt2")), data.load("indirect-objects")
    found = called("few-heads", model, replace(prompts, items=prompts.items[:32]))
    effects = np.array([row[1:] for row in found.details["tables"][0]["rows"]])
    best = ["{}.{}".format(*divmod(at, 12)) for at in claims.best_and_random(effects, 10, 0)[0]]
    assert len(views.ROLES.keys() & best) >= 6 and found.values["share"].low > 0.5

"""A model that the user has loaded is measured as it is, and left as it was."""

import copy
import pickle
import tempfile
import threading

import numpy as np
import peft
import pytest
import tiny
import torch
import transformers as tf
from torch.nn.utils import prune

import claimbench

TEXTS, SPANS = ["the man left", "the officer did not call"], [(4, 7), (4, 11)]
QUICK = {"claims": "closer", "datasets": "templ-pas"}
TRAINS = {"claims": "tag-class-certain"}


def numbers(record):
    return [each.value for case in record.cases for each in case.values.values()]


def half_off(_module, _given, output):
    return output * (torch.arange(tiny.WIDTH) % 2)


class Wrapped(torch.nn.Module):
    def __init__(self, block):
        super().__init__()
        self.block = block

    def forward(self, *given, **named):
        return half_off(None, None, self.block(*given, **named))


def with_lora(network, **options):
    torch.manual_seed(0)
    config = {"target_modules": ["value", "dense"], "init_lora_weights": False} | options
    return peft.get_peft_model(network, peft.LoraConfig(**config)).eval()


def hook_a_layer(network):
    network(torch.tensor([[5, 6]]), output_hidden_states=True)  # so that transformers' own hooks come first
    network.bert.encoder.layer[0].register_forward_hook(half_off)


def hook_the_input(network):
    def shift(_module, given, named):
        return given, named | {"input_ids": named["input_ids"] + 1}

    network.register_forward_pre_hook(shift, with_kwargs=True)


def wrap_a_layer(network):
    network.bert.encoder.layer[0] = Wrapped(network.bert.encoder.layer[0])


def replace_a_method(network):
    forward = (dense := network.bert.encoder.layer[0].output.dense).forward
    dense.forward = lambda rows: 3 * forward(rows)


def drop_a_layer(network):
    del network.bert.encoder.layer[0]


def quantize(network):
    torch.ao.quantization.quantize_dynamic(network.bert, {torch.nn.Linear}, inplace=True)


def mask_weights(network):
    prune.l1_unstructured(network.bert.encoder.layer[0].output.dense, "weight", 0.8)


EDITS = [hook_a_layer, hook_the_input, wrap_a_layer, replace_a_method, drop_a_layer, quantize, mask_weights, with_lora]


def what_the_next_module_reads(network, tokenizer):
    """The first target's vector at each layer, from a plain pass of the whole model."""
    seen, readers = [], [*network.bert.encoder.layer, network.cls]
    hooks = [each.register_forward_pre_hook(lambda _, given: seen.append(given[0][0, 2])) for each in readers]
    with torch.no_grad():
        network(input_ids=tokenizer(TEXTS[0], return_tensors="pt")["input_ids"])
    for hook in hooks:
        hook.remove()
    return torch.stack(seen).numpy()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*quantiz")
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_measured(evaluate, tiny_model, edit):
    network, tokenizer = tiny.loaded(tiny_model())
    model, before = claimbench.Model(network, tokenizer), evaluate(tiny_model(), **QUICK)
    assert len(tokenizer.tokenize("the man")) == 2 and model.depth == 2
    edit(network)
    found = model.hidden_states(TEXTS[:1], SPANS[:1])[0]
    np.testing.assert_allclose(found, what_the_next_module_reads(network, tokenizer), atol=1e-5)
    after = numbers(evaluate(network, tokenizer, **QUICK))
    assert after and after != pytest.approx(numbers(before), abs=1e-4)


def test_the_gate_fails_a_model_whose_vectors_are_noise(evaluate, tiny_model):
    network, tokenizer = tiny.loaded(tiny_model())
    evaluate(network, tokenizer, claims="separable").save("baseline.json")
    network.bert.embeddings.register_forward_hook(lambda _, __, output: torch.randn_like(output))
    with pytest.warns(claimbench.RegressionWarning):
        assert evaluate(network, tokenizer, claims="separable", baseline="baseline.json").status == 1


def test_an_adapter_that_is_off_or_on_a_tied_head_changes_no_vector(evaluate, tiny_model):
    network, tokenizer = tiny.loaded(tiny_model())
    base, adapted = numbers(evaluate(network, tokenizer, **QUICK)), with_lora(copy.deepcopy(network))
    with adapted.disable_adapter():
        assert numbers(evaluate(adapted, tokenizer, **QUICK)) == base
    assert numbers(evaluate(with_lora(network, target_modules=["decoder"]), tokenizer, **QUICK)) == base


def test_an_adapter_on_4_bit_weights_keeps_its_effect(tmp_path):
    pytest.importorskip("bitsandbytes")
    options = {"quantization_config": tf.BitsAndBytesConfig(load_in_4bit=True), "device_map": "cpu"}
    tokenizer = tf.AutoTokenizer.from_pretrained(tiny.build("bert", tmp_path, **tiny.QUANTIZABLE))
    adapted = with_lora(tf.AutoModelForMaskedLM.from_pretrained(tmp_path, **options))
    found = claimbench.embed(adapted, TEXTS[:1], SPANS[:1], tokenizer)[0]
    np.testing.assert_allclose(found, what_the_next_module_reads(adapted.get_base_model(), tokenizer), atol=1e-4)


def test_compiled_code_does_not_hide_a_patch(tiny_model):
    network, tokenizer = tiny.loaded(tiny_model())
    network.bert.compile(backend=lambda graph, inputs: pytest.fail("it was compiled"))
    model = claimbench.Model(torch.compile(network), tokenizer)
    with model.patch(1, torch.ones_like):
        assert (model.hidden_states(TEXTS, SPANS)[:, 1] == 1).all()


@pytest.mark.parametrize(
    "stated", [{"dtype": "float32"}, {"dtype": torch.float16}, {"device": "cuda"}, {"device": "mps"}]
)
def test_another_device_or_precision_is_refused_by_name(evaluate, tiny_model, stated):
    network, tokenizer = tiny.loaded(tiny_model())
    [(name, _)] = stated.items()
    for call in (
        lambda: claimbench.Model(network.bfloat16(), tokenizer, **stated),
        lambda: claimbench.embed(network, TEXTS, SPANS, tokenizer, **stated),
        lambda: evaluate(network, tokenizer, **stated),
    ):
        with pytest.raises(claimbench.InputError, match=f"{name}=.* is not the {name} of .* which is (cpu|bfloat16)"):
            call()


def test_it_is_measured_in_its_own_precision_whatever_the_baseline_had(evaluate, tiny_model):
    network, tokenizer = tiny.loaded(tiny_model())
    evaluate(network, tokenizer, dtype=torch.float32, device="cpu", **QUICK).save("baseline.json")
    found = evaluate(network.double(), tokenizer, baseline="baseline.json", **QUICK)
    assert found.run.dtype == "float64" and "The dtype was float32 and is now float64." in found.comparison.notes
    with pytest.raises(claimbench.InputError, match="loaded already"):
        evaluate(network, tokenizer, model_arg="device_map=auto")


def test_it_replicates_nothing_under_any_name(evaluate, tiny_model):
    found = evaluate(*tiny.loaded(tiny_model()), name="google-bert/bert-base-uncased", **QUICK)
    assert [finding.standing for finding in found.findings] == ["extension"]


def state_of(network, tokenizer):
    """Pickles hold every weight, mode, hook and setting."""
    backend = tokenizer.backend_tokenizer
    of_tokenizer = backend.to_str(), backend.encode_special_tokens, repr(tokenizer)
    attributes = [(id(each), each.training, sorted(vars(each)), len(each._forward_hooks)) for each in network.modules()]
    weights = [(each.tolist(), each.requires_grad, each.grad) for each in network.parameters()]
    return bool(pickle.dumps(network)), attributes, weights, copy.deepcopy(vars(network.config)), of_tokenizer


@pytest.mark.parametrize(
    ("family", "changes"),
    [("bert", {}), ("big_bird", {"block_size": 4, "num_random_blocks": 1}), ("rwkv", {"rescale_every": 1})],
)
def test_it_and_its_tokenizer_are_left_as_they_were(evaluate, tmp_path, family, changes):
    network, tokenizer = tiny.loaded(tiny.build(family, tmp_path / "model", **changes), tf.AutoModel)
    tokenizer.backend_tokenizer.enable_truncation(16), tokenizer.backend_tokenizer.enable_padding(length=16)
    next(network.train().children()).eval()
    before, model = state_of(network, tokenizer), claimbench.Model(network, tokenizer)
    eraser = claimbench.Eraser("mean", *[np.zeros((1, tiny.WIDTH))] * 2, np.zeros(tiny.WIDTH))
    with model.patch(1 + (family == "rwkv"), abs), eraser.attached(network, 2):
        model.hidden_states(TEXTS, SPANS)
    assert numbers(evaluate(network, tokenizer, claims=["closer", "beyond-untrained"], datasets="templ-pas"))
    with pytest.raises(claimbench.InputError, match="length limit"):
        tokenizer.model_max_length, limit = 2, tokenizer.model_max_length
        model.hidden_states(TEXTS, SPANS)
    tokenizer.model_max_length = limit
    assert (
        state_of(network, tokenizer) == before and getattr(network, "attention_type", "block_sparse") == "block_sparse"
    )


@pytest.mark.slow
def test_every_study_runs_on_it_and_nothing_is_written(evaluate, tiny_model, tmp_path, monkeypatch, own_cache):
    network, tokenizer = tiny.loaded(tiny_model())
    claims = ["erased", "beyond-untrained", "tag-forms", "fine-tuned", "behaves"]
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("CLAIMBENCH_CACHE", str(tmp_path.with_name(f"{tmp_path.name}-cache")))
        expected = evaluate(tiny_model(), claims=claims)
    network.generation_config = tf.GenerationConfig()
    network.generation_config.temperature = 0.6  # transformers refuses to save this without sampling
    before, written, step = state_of(network, tokenizer), set(), torch.optim.AdamW.step
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def watching(optimizer):
        written.update(path for path in tmp_path.rglob("*") if path.is_file())
        return step(optimizer)

    monkeypatch.setattr(torch.optim.AdamW, "step", watching)
    found = evaluate(network, tokenizer, claims=claims)
    assert [case.verdict for case in found.cases] == [case.verdict for case in expected.cases]
    assert numbers(found) == pytest.approx(numbers(expected), abs=1e-3)
    assert not written and not [path for path in tmp_path.rglob("*") if path.is_file()]
    assert state_of(network, tokenizer) == before


@pytest.mark.parametrize("edit", [hook_a_layer, mask_weights, with_lora])
def test_training_starts_from_a_copy_with_the_edit(evaluate, tiny_model, edit):
    network, tokenizer = tiny.loaded(tiny_model())
    edit(network)
    model, ids = claimbench.Model(network, tokenizer), torch.tensor([[7, 8, 9]])
    copied = model.trainable_copy("float32").network
    torch.testing.assert_close(copied(ids).logits, network(ids).logits, atol=1e-4, rtol=0)
    assert all(weight.requires_grad for weight in copied.parameters())
    found = numbers(evaluate(network, tokenizer, **TRAINS))
    assert found and found != numbers(evaluate(tiny_model(), **TRAINS))
    assert all(weight.grad is None for weight in network.parameters())


def test_an_adapter_that_is_off_is_not_trained_into_the_copy(evaluate, tiny_model):
    network, tokenizer = tiny.loaded(tiny_model())
    adapted = with_lora(network, modules_to_save=["LayerNorm"])
    with adapted.disable_adapter():
        found = numbers(evaluate(adapted, tokenizer, **TRAINS))
    assert found and found == pytest.approx(numbers(evaluate(tiny_model(), **TRAINS)), abs=1e-3)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*quantiz")
@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda network: setattr(network, "lock", threading.Lock()), "cannot be copied for fine-tuning: cannot pickle"),
        (replace_a_method, "still uses the original's weights"),
        (quantize, "quantized or offloaded weights cannot be trained"),
    ],
)
def test_only_training_refuses_a_model_that_cannot_be_copied(evaluate, tiny_model, edit, reason):
    network, tokenizer = tiny.loaded(tiny_model())
    edit(network)
    cases = evaluate(network, tokenizer, claims=["closer", "tag-class-certain"]).cases
    assert {(case.key.claim, bool(case.values), reason in (case.reason or "")) for case in cases} == {
        ("closer", True, False),
        ("tag-class-certain", False, True),
    }


@pytest.mark.slow
def test_the_tuned_copy_is_saved_only_if_a_folder_can_hold_it(evaluate, tiny_model, tmp_path):
    network, tokenizer = tiny.loaded(tiny_model())
    for _ in range(2):
        evaluate(with_lora(copy.deepcopy(network)), tokenizer, claims="fine-tuned", save_tuned=tmp_path / "tuned")
    assert not any(tf.AutoModelForMaskedLM.from_pretrained(tmp_path / "tuned", output_loading_info=True)[1].values())
    hook_a_layer(network)
    [first, *_] = evaluate(network, tokenizer, claims="fine-tuned", save_tuned=tmp_path / "hooked").cases
    assert "which a saved model would lose" in first.reason and not list((tmp_path / "hooked").iterdir())

"""A peft adapter, alone or beside its base, gives the adapted model or one clear message."""

import json
import shutil
import sys

import numpy as np
import peft
import pytest
import tiny
import torch
import transformers as tf
from safetensors.torch import load_file, save_file
from test_models import TARGETS, edit_weights, read

import claimbench
from claimbench.errors import InputError


def embed(folder):
    return claimbench.embed(folder, TARGETS.texts, TARGETS.spans, device="cpu")


def adapt(base, folder, auto=tf.AutoModel, seed=0, grow=0, **options):
    """Saves an adapter in `folder`, and gives a folder with the model as peft merges it."""
    torch.manual_seed(seed)
    model = auto.from_pretrained(base)
    if grow:
        model.resize_token_embeddings(model.config.vocab_size + grow, mean_resizing=False)
    options = {"r": 2, "target_modules": "all-linear", "init_lora_weights": False} | options
    adapted = peft.get_peft_model(model, peft.LoraConfig(**options))
    adapted.save_pretrained(folder, save_embedding_layers=bool(grow))
    merged = folder.with_name(f"merged-{seed}")
    adapted.merge_and_unload().save_pretrained(merged)
    tf.AutoTokenizer.from_pretrained(base).save_pretrained(merged)
    return merged


def edit_adapter(folder, **changes):
    path = folder / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("beside", [False, True], ids=["alone", "beside"])
@pytest.mark.parametrize(
    ("family", "auto", "options"),
    [
        ("bert", tf.AutoModel, {}),
        ("bert", tf.AutoModelForSequenceClassification, {"task_type": "SEQ_CLS"}),
        ("gpt2", tf.AutoModelForCausalLM, {"task_type": "CAUSAL_LM", "fan_in_fan_out": True}),
        ("llama", tf.AutoModelForCausalLM, {"target_modules": r"model\.layers\.0\..*_proj|lm_head", "use_dora": True}),
        ("llama", tf.AutoModelForCausalLM, {"grow": 3, "modules_to_save": ["embed_tokens", "lm_head"]}),
        ("t5", tf.AutoModelForSeq2SeqLM, {"task_type": "SEQ_2_SEQ_LM"}),
        ("gemma3", tf.AutoModelForImageTextToText, {}),
    ],
    ids=["no-head", "classifier", "gpt2", "by-full-name", "added-tokens", "t5", "multimodal"],
)
def test_an_adapter_gives_the_merged_model(tiny_model, tmp_path, family, auto, options, beside):
    base, folder = tiny_model(family), tmp_path / "adapter"
    expected = embed(adapt(base, folder, auto, **options))
    if beside:
        shutil.copytree(base, folder, dirs_exist_ok=True)
        edit_adapter(folder, base_model_name_or_path="./gone")
    np.testing.assert_allclose(embed(folder), expected, atol=1e-4)
    assert np.abs(embed(base) - expected).max() > 0.01


@pytest.mark.parametrize("trained_as", [tf.AutoModel, tf.AutoModelForCausalLM])
def test_an_adapter_reaches_a_model_with_a_head(tiny_model, tmp_path, trained_as):
    merged = adapt(tiny_model("llama"), tmp_path / "adapter", trained_as)
    model = tiny.model(tmp_path / "adapter").network
    assert isinstance(model, tf.LlamaForCausalLM)
    torch.testing.assert_close(model.model.state_dict(), tf.AutoModel.from_pretrained(merged).state_dict())


def test_an_adapter_on_a_tied_head_changes_the_predictions_and_no_vector(tiny_model, tmp_path):
    base, tokenizer = tiny.loaded(tiny_model("gpt2"), tf.AutoModelForCausalLM)
    adapted = peft.get_peft_model(base, peft.LoraConfig(target_modules=["lm_head"], init_lora_weights=False)).eval()
    adapted.save_pretrained(tmp_path / "adapter", save_embedding_layers=False)
    np.testing.assert_allclose(embed(tmp_path / "adapter"), embed(tiny_model("gpt2")), atol=1e-5)
    inputs = tokenizer("the manager left", return_tensors="pt")
    torch.testing.assert_close(
        claimbench.Model(tmp_path / "adapter").network(**inputs).logits, adapted(**inputs).logits
    )


def test_the_cache_follows_the_adapter_and_its_base(tiny_model, tmp_path):
    base, folder = shutil.copytree(tiny_model(), tmp_path / "base"), tmp_path / "adapter"
    found = []
    for seed in (0, 1):
        adapt(base, folder, seed=seed)
        found.append(read(folder, tmp_path / "cache")[0])
    shutil.copyfile(tiny_model(seed=1) / "model.safetensors", base / "model.safetensors")
    found.append(read(folder, tmp_path / "cache")[0])
    assert np.abs(np.diff(found, axis=0)).max(axis=(1, 2)).min() > 0.1


def rename_a_layer(folder):
    weights = load_file(folder / "adapter_model.safetensors")
    save_file({k.replace("layer.1", "layer.7"): v.clone() for k, v in weights.items()}, folder / "new")
    (folder / "new").replace(folder / "adapter_model.safetensors")


def make_it_a_prompt(folder):
    base = json.loads((folder / "adapter_config.json").read_text())["base_model_name_or_path"]
    peft.PromptTuningConfig(num_virtual_tokens=2, base_model_name_or_path=base).save_pretrained(folder)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: edit_adapter(folder, base_model_name_or_path="./gone"), "adapter whose base .*'./gone'"),
        (lambda folder: edit_adapter(folder, base_model_name_or_path=str(folder)), "is an adapter itself"),
        (lambda folder: (folder / "adapter_model.safetensors").unlink(), "but no adapter_model.safetensors"),
        (lambda folder: (folder / "adapter_config.json").unlink(), "no readable adapter_config.json"),
        (lambda folder: edit_adapter(folder, r=4), "adapter that cannot be applied"),
        (rename_a_layer, "adapter that does not fit its base"),
        (make_it_a_prompt, "adapter that adds a prompt"),
    ],
)
def test_a_broken_adapter_gives_one_message(tiny_model, tmp_path, damage, message):
    adapt(tiny_model(), tmp_path / "adapter")
    damage(tmp_path / "adapter")
    with pytest.raises(InputError, match=message):
        embed(tmp_path / "adapter")


def test_an_adapter_is_never_passed_over_for_want_of_peft(tiny_model, tmp_path, monkeypatch):
    adapt(tiny_model(), shutil.copytree(tiny_model(), tmp_path / "both"))
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(InputError, match=r"adapter that cannot be applied: .*peft"):
        embed(tmp_path / "both")


def test_an_adapter_does_not_hide_missing_base_weights(tiny_model, tmp_path):
    adapt(tiny_model(), folder := shutil.copytree(tiny_model(), tmp_path / "both"))
    edit_weights(folder, lambda weights: {k: v for k, v in weights.items() if "layer.1.output" not in k})
    with pytest.raises(InputError, match="of its encoder's weights"):
        embed(folder)


@pytest.mark.parametrize("family", ["gemma3", "llama4", "mistral3", "qwen3_5"])
def test_a_multimodal_model_loads_with_its_head(tmp_path, family):
    folder = tiny.from_config(family, tmp_path, auto=tf.AutoModelForImageTextToText)
    model, missing = tiny.in_run(folder, tmp_path / "cache").origin.loader._network(tf.AutoModelForImageTextToText)
    assert not missing and model(input_ids=torch.tensor([[7, 8]])).logits.shape[:2] == (1, 2)
    assert embed(folder).shape == (2, 3, tiny.WIDTH)

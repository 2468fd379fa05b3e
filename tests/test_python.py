"""evaluate, embed on a loaded model, erasers on tensors and models, the Trainer's callback and the fixture."""

import copy
import random
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from tiny import loaded

import claimbench
from claimbench.support import suite

TEXTS, SPANS = ["the otter bit the eel", "the eel was bitten by the otter"], [(4, 9), (26, 31)]
CLAIMS = ["separable", "erased", "tag-class-certain"]


def values(record):
    return [(case.key._replace(model=""), case.values) for case in record.cases]


def random_state():
    return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()


@pytest.mark.slow
@pytest.mark.usefixtures("own_cache")
def test_a_folder_and_a_loaded_model_give_the_commands_values(evaluate, bench, tiny_model, tmp_path, monkeypatch):
    command = bench(f"--model={tiny_model()}", *(f"--claim={claim}" for claim in CLAIMS), "--seed=3").record
    monkeypatch.setenv("CLAIMBENCH_CACHE", str(tmp_path / "another"))
    assert evaluate(tiny_model(), seed=3, claims=CLAIMS).cases == command.cases
    model, tokenizer = loaded(tiny_model())
    model.train().bert.embeddings.eval()
    modes, weights = [each.training for each in model.modules()], copy.deepcopy(model.state_dict())
    config, before = dict(vars(model.config)), random_state()
    with torch.inference_mode():
        record = evaluate(model, tokenizer, seed=3, name="mine", claims=CLAIMS)
    assert values(record) == values(command) and {finding.model for finding in record.findings} == {"mine"}
    assert (modes, config, before) == ([each.training for each in model.modules()], vars(model.config), random_state())
    assert all(torch.equal(weights[name], weight) for name, weight in model.state_dict().items())
    assert all(weight.grad is None and weight.requires_grad for weight in model.parameters())
    assert not list((tmp_path / "empty").iterdir())


def test_changed_weights_are_measured_anew_and_compared(evaluate, tiny_model, tmp_path):
    model, tokenizer = loaded(tiny_model())
    old = evaluate(model, tokenizer, claims="separable", layers=[-1], report_dir=tmp_path / "old")
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight *= "attention.output.dense" not in name and "position_emb" not in name
    new = evaluate(model, tokenizer, claims="separable", layers=-1)
    new.save(str(tmp_path / "new.json"))
    assert claimbench.load(str(tmp_path / "new.json")) == new and (tmp_path / "old" / "index.html").exists()
    assert claimbench.compare(tmp_path / "old", new).regressions and not claimbench.compare(old, old).regressions
    row = old.rows()[0]
    assert (row["claim"], row["layer"]) == ("separable", 2) and row["accuracy_low"] < row["accuracy"] < row[
        "accuracy_high"
    ]
    assert "separable" in claimbench.summary(old) and len(repr(old)) < 200


def test_a_loaded_model_keeps_its_facts_but_replicates_nothing(evaluate, tiny_model):
    model, tokenizer = loaded(tiny_model("t5"), transformers.AutoModel)
    model.name_or_path = "google-t5/t5-small"
    [facts] = evaluate(model, tokenizer, claims="separable").run.models.values()
    assert (facts.objective, facts.prefix[:9], facts.stands_for) == ("translation", "translate", None)


def test_a_peft_model_is_measured_with_its_adapter(evaluate, tiny_model):
    import peft

    model, tokenizer = loaded(tiny_model())
    adapted = peft.get_peft_model(model, peft.LoraConfig(target_modules=["value", "dense"], init_lora_weights=False))
    merged = copy.deepcopy(adapted).merge_and_unload()
    found, expected, base = (
        [each.value for case in evaluate(*model, claims="closer").cases for each in case.values.values()]
        for model in ([adapted, tokenizer], [merged, tokenizer], [tiny_model()])
    )
    assert found == pytest.approx(expected, abs=1e-4) and found != pytest.approx(base, abs=1e-2)
    assert any("lora" in name for name, _ in adapted.named_parameters())
    assert claimbench.embed(adapted, TEXTS, SPANS, tokenizer) == pytest.approx(
        claimbench.embed(merged, TEXTS, SPANS, tokenizer), abs=1e-4
    )


def test_wrong_arguments(evaluate, tiny_model):
    model, _ = loaded(tiny_model())
    for arguments, options, message in (
        ([model], {}, "needs its loaded tokenizer"),
        ([3], {}, "not a int"),
        ([tiny_model()], {"seed": -1}, "--seed"),
        ([tiny_model()], {"claims": "erazed"}, "erazed is unknown"),
    ):
        with pytest.raises(claimbench.InputError, match=message):
            evaluate(*arguments, **options)
    with pytest.raises(TypeError, match="sead"):
        claimbench.TrainerCallback(sead=1)


@pytest.mark.parametrize(
    ("family", "auto"),
    [("bert", "ForMaskedLM"), ("gpt2", "ForCausalLM"), ("t5", "ForSeq2SeqLM"), ("bart", "ForSeq2SeqLM"), ("llama", "")],
)
def test_embed_reads_a_loaded_model_as_its_folder(tiny_model, family, auto):
    model, tokenizer = loaded(tiny_model(family), getattr(transformers, f"AutoModel{auto}"))
    before = random_state()
    found = claimbench.embed(model.train(), TEXTS, SPANS, tokenizer=tokenizer, start_token=True)
    assert model.training and random_state() == before
    assert found == pytest.approx(claimbench.embed(tiny_model(family), TEXTS, SPANS, start_token=True), abs=1e-4)


def eraser_of(width):
    direction = np.linalg.qr(np.random.default_rng(0).normal(size=(width, 2))).Q.T.astype(np.float32)
    return claimbench.Eraser("inlp", direction, direction, np.zeros(width, np.float32))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
def test_an_eraser_keeps_a_tensors_precision_and_gradient(dtype):
    eraser, vectors = (
        eraser_of(8),
        torch.randn(3, 8, generator=torch.Generator().manual_seed(0)).to(dtype).requires_grad_(),
    )
    erased = eraser(vectors)
    erased.sum().backward()
    assert erased.dtype == dtype and isinstance(eraser(np.ones(8)), np.ndarray)
    assert erased.detach().double().numpy() == pytest.approx(eraser(vectors.detach().double().numpy()), abs=0.01)
    assert vectors.grad[0].double().numpy() == pytest.approx(eraser(np.ones(8)), abs=0.01)


@pytest.mark.parametrize(
    "family", ["bert", "distilbert", "modernbert", "gpt2", "llama", "t5", "bart", "opt", "mamba", "gemma3"]
)
def test_an_attached_eraser_changes_its_layer_and_those_above(tiny_model, family):
    model, tokenizer = loaded(tiny_model(family), transformers.AutoModel)
    plain = claimbench.embed(model, TEXTS, SPANS, tokenizer)
    eraser, reader = eraser_of(plain.shape[2]), lambda: claimbench.embed(model, TEXTS, SPANS, tokenizer)
    for layer in range(plain.shape[1]):
        with eraser.attached(model, layer=layer):
            edited = reader()
        assert edited[:, :layer] == pytest.approx(plain[:, :layer], abs=1e-5)
        assert edited[:, layer] == pytest.approx(eraser(plain[:, layer]), abs=1e-4), layer
        assert (np.abs(edited - plain)[:, layer:].max(axis=(0, 2)) > 1e-5).all()
    assert (reader() == plain).all()


def test_layers_that_share_a_module_or_do_not_exist_are_refused(tiny_model):
    albert, _ = loaded(tiny_model("albert"))
    for layer, message in ((1, "cannot be edited"), (7, "no layer 7"), (None, "pass layer=")):
        with pytest.raises(claimbench.InputError, match=message):
            eraser_of(4).attached(albert, layer)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_an_exported_eraser_knows_its_place_and_erases_the_models_own_vectors(bench, tiny_model, tmp_path, family):
    from claimbench.studies.traces.data import builtin

    options = f"--model={tiny_model(family)}", "--claim=erased", "--dataset=templ-pas", "--eraser=mean"
    for _ in range(2):
        run = bench(*options, f"--save-erasers={tmp_path / 'erasers'}")
    [path] = (tmp_path / "erasers").glob("*/templ-pas-verb-layer2.safetensors")
    eraser, model = claimbench.Eraser.load(path), str(tiny_model(family))
    assert run.code == 0 and [eraser.about[name] for name in ("model", "role", "layer")] == [model, "verb", 2]
    assert eraser.about["weights"] == run.record.run.model(model).weights
    pairs = [pair for pair in builtin.load("templ-pas", size=60).items if pair.role == "verb"]
    sides = [([p.a for p in pairs], [p.span_a for p in pairs]), ([p.b for p in pairs], [p.span_b for p in pairs])]
    gap = np.subtract(*(claimbench.embed(model, *side, start_token=True)[:, 2].mean(axis=0) for side in sides))
    assert np.linalg.norm(eraser(gap)) < 0.4 * np.linalg.norm(gap)

    eraser_of(4).save(path)
    refused = bench(*options, f"--save-erasers={tmp_path / 'erasers'}")
    assert refused.code == 4 and "was edited since claimbench wrote it" in refused.text


OWN_CASE = """
def test_mine(word_vectors{argument}):
    vectors = word_vectors({model}, {texts}, {spans})
    assert vectors.device.type == word_vectors.device
    assert abs(vectors.numpy() - __import__("claimbench").embed({model}, {texts}, {spans})).max() < 1e-5
"""


@pytest.mark.slow
@pytest.mark.usefixtures("own_cache")
def test_the_fixture_serves_another_suite_and_a_case_in_bench(tiny_model, tiny_profile, tmp_path):
    def passes(folder, *options):
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", *options], cwd=folder, capture_output=True, text=True
        )
        assert done.returncode == 0 and "1 passed" in done.stdout, done.stdout + done.stderr

    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "conftest.py").write_text('pytest_plugins = ["claimbench.plugin.vectors"]')
    case = OWN_CASE.format(argument="", model=repr(str(tiny_model())), texts=TEXTS, spans=SPANS)
    (tmp_path / "own" / "test_mine.py").write_text(case)
    passes(tmp_path / "own")
    assert len(list((tmp_path / "cache" / "vectors").iterdir())) == 1

    for name in ("bench", "cases"):
        shutil.copytree(suite.ROOT / name, tmp_path / "clone" / name)
    for name in ("conftest.py", "pytest.ini"):
        shutil.copy(suite.ROOT / name, tmp_path / "clone")
    case = OWN_CASE.format(argument=", run_model", model="run_model", texts=TEXTS, spans=SPANS)
    (tmp_path / "clone" / "bench" / "test_mine.py").write_text(case)
    passes(tmp_path / "clone", "bench/test_mine.py", f"--model={tiny_model()}", f"--profile={tiny_profile}")
    assert len(list((tmp_path / "cache" / "vectors").iterdir())) == 1

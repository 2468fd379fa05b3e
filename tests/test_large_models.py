"""Precision, placement and memory. Tiny models count as large here."""

import gc
import json
import shutil
import weakref
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import tiny
import torch
import transformers
from records import case, record
from test_conformance import SPANS, TEXTS
from tiny import in_bfloat16

import claimbench
from claimbench.errors import InputError
from claimbench.measures import Verdict
from claimbench.models import devices, on_disk
from claimbench.models.finding import checkpoint
from claimbench.models.finding.source import Source, describe
from claimbench.models.loading import bfloat16_weights, from_files
from claimbench.results.merge import merge
from claimbench.results.record import Record
from claimbench.runner import model_args
from claimbench.sweep import jobs

ONE_CLAIM = ("--claim=separable", "--dataset=templ-pas")


def values(run):
    return {(each.key, name): found.value for each in run.record.cases for name, found in each.values.items()}


def test_a_checkpoint_with_any_wider_weight_is_not_rounded(tiny_model, tmp_path, as_large):
    from safetensors.torch import load_file, save_file

    as_large()
    folder = in_bfloat16(tiny_model(), tmp_path / "half")
    assert checkpoint.Checkpoint.of(folder).can_stay_in_bfloat16()
    weights = load_file(folder / "model.safetensors")
    save_file(weights | {min(weights): weights[min(weights)].float()}, folder / "model.safetensors")
    assert not checkpoint.Checkpoint.of(folder).can_stay_in_bfloat16()


@pytest.mark.slow
def test_a_run_holds_one_network_at_a_time_and_reads_each_once(bench, tiny_model, tmp_path, as_large, monkeypatch):
    folder, alive, loads = in_bfloat16(tiny_model("llama"), tmp_path / "half"), weakref.WeakSet(), []
    options = [f"--model={folder}", "--language=en", "--dtype=float32", "--dataset=templ-pas", "--dataset=so-neither"]
    options += ["--claim=separable", "--claim=beyond-untrained", "--claim=behaves"]
    wide = bench(*options, out="wide")

    def watched(loader, tokenizer, load=from_files.Loader.load):
        device = loader.runtime.device
        assert device == "meta" or not alive, "an earlier network is still in memory"
        found = load(loader, tokenizer)
        if device != "meta":
            alive.add(found.module.get_input_embeddings())
        loads.append(f"{'trained' if loader.untrained_seed is None else 'untrained'} {device}")
        return found

    monkeypatch.setenv("CLAIMBENCH_CACHE", str(tmp_path / "another"))
    monkeypatch.setattr(from_files.Loader, "load", watched)
    as_large()
    narrow = bench(*options)
    assert loads == ["trained meta", "trained cpu", "untrained cpu", "trained cpu"]
    assert values(narrow) == pytest.approx(values(wide), abs=0.02)
    on_disk.unload()
    gc.collect()
    assert not alive


def test_a_large_checkpoint_that_lacks_weights_is_refused_without_reading_any(bench, tiny_model, tmp_path, as_large):
    folder = in_bfloat16(tiny_model("llama"), tmp_path / "half")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": config["num_hidden_layers"] + 1}))
    as_large()
    run = bench(f"--model={folder}", *ONE_CLAIM)
    assert run.code == 4 and "of its encoder's weights" in run.text


@pytest.mark.parametrize(("native", "expected"), [(True, "bfloat16"), (False, "float32")])
def test_auto_follows_checkpoint_and_device(bench, tiny_model, tmp_path, monkeypatch, native, expected):
    monkeypatch.setattr(devices, "computes_bfloat16", lambda device: native)
    half = in_bfloat16(tiny_model(), tmp_path / "half")
    run = bench(f"--model={half}", f"--model={tiny_model()}", *ONE_CLAIM).record.run
    assert (run.model(str(half)).dtype, run.model(str(tiny_model())).dtype) == (expected, "float32")
    assert run.dtype == ("auto" if native else "float32")
    assert claimbench.embed(half, TEXTS, SPANS, dtype="auto", device="cpu").dtype == np.float32
    [loaded] = on_disk._kept.values()
    assert loaded.module.dtype == getattr(torch, expected)


def test_a_float32_baseline_keeps_its_precision(bench, tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "computes_bfloat16", lambda device: True)
    options = [f"--model={in_bfloat16(tiny_model(), tmp_path / 'half')}", *ONE_CLAIM]
    bench(*options, "--dtype=float32", out="old")
    gated = bench(*options, f"--baseline={tmp_path / 'old'}")
    assert gated.code == 0 and gated.record.run.dtype == "float32" and "dtype = float32" in gated.text


def test_records_merge_if_each_model_had_its_own_precision():
    def of(model, dtype, is_auto):
        plain = record(case(0.9, model=model))
        return Record(plain.run.but(dtype=dtype, dtype_is_auto=is_auto), plain.cases)

    merged = merge([of("a", "float32", False), of("b", "bfloat16", True)])
    assert merged.run.dtype == "auto" and len(merge([merged, of("c", "float32", True)]).cases) == 3
    with pytest.raises(InputError, match="dtype is float32, then bfloat16"):
        merge([of("a", "float32", True), of("b", "bfloat16", False)])


def test_what_cannot_fit_is_refused_before_it_is_downloaded(bench, tmp_path, monkeypatch):
    transformers.MixtralConfig().save_pretrained(tmp_path / "experts")
    assert describe(str(tmp_path / "experts"), for_run=False).size == pytest.approx(46.6e9, rel=0.01)
    monkeypatch.setattr("claimbench.runner.roster.device_memory", lambda device: 100e9)
    monkeypatch.setattr(Source, "checkpoint", lambda source: pytest.fail("it was fetched"))
    run = bench(f"--model={tmp_path / 'experts'}", *ONE_CLAIM)
    assert run.code == 4 and "needs 186.3 GB" in run.text and "Try --dtype=bfloat16; or a quantized" in run.text
    assert "would be refused" in bench(f"--model={tmp_path / 'experts'}", *ONE_CLAIM, "--dry-run").text


@pytest.mark.slow
@pytest.mark.usefixtures("own_cache")
def test_a_device_map_that_offloads_gives_the_same_values(bench, tiny_model, tmp_path, monkeypatch):
    options = [f"--model={tiny_model('llama')}", "--language=en", *ONE_CLAIM, "--claim=behaves", "--dataset=so-neither"]
    plain = bench(*options, out="plain")
    monkeypatch.setenv("CLAIMBENCH_CACHE", str(tmp_path / "another"))
    placed = ['device_map={"": "disk"}', f"offload_folder={tmp_path / 'disk'}"]
    run = bench(*options, *(f"--model-arg={each}" for each in placed), "--probe-device=cpu")
    assert values(run) == pytest.approx(values(plain), abs=1e-4) and values(run)
    assert run.record.run.model(str(tiny_model("llama"))).arguments == {}


@pytest.mark.usefixtures("own_cache")
def test_an_untrained_model_that_did_not_fit_is_measured_where_it_does(bench, tiny_model, tmp_path, monkeypatch):
    placed = ["--model-arg=device_map=cpu", f"--model-arg=offload_folder={tmp_path / 'disk'}"]
    options = [f"--model={tiny_model()}", "--claim=beyond-untrained", "--dataset=templ-pas", "--layers=1", *placed]
    with monkeypatch.context() as small:
        small.setattr(devices, "device_memory", lambda device: 1)
        assert {"the untrained model" in each.reason for each in bench(*options).record.cases} == {True}
    assert all(each.values for each in bench(*options).record.cases)


@pytest.mark.slow
@pytest.mark.usefixtures("own_cache")
def test_a_result_of_lora_does_not_stand_in_on_a_larger_machine(bench, tiny_model, monkeypatch):
    def note():
        run = bench(f"--model={tiny_model()}", "--claim=beyond-prior", "--dataset=tags-standin")
        return run.record.cases[0].details["note"]

    with monkeypatch.context() as small:
        small.setattr(devices, "device_memory", lambda device: 8 * describe(str(tiny_model())).size)
        assert "LoRA" in note()
    assert "LoRA" not in note()


def test_a_quantized_model_is_measured_and_not_tuned(bench, tmp_path):
    pytest.importorskip("bitsandbytes")
    config = {"quant_method": "bitsandbytes", "load_in_4bit": True}
    folder = tiny.build("llama", tmp_path / "model", **tiny.QUANTIZABLE)
    options = [f"--model={folder}", *ONE_CLAIM, "--claim=fine-tuned", "--dataset=tags-standin"]
    plain, run = (
        bench(*options[:3], out="plain"),
        bench(*options, f"--model-arg=quantization_config={json.dumps(config)}"),
    )
    assert values(run).keys() == values(plain).keys() and values(run) != values(plain)
    assert run.record.run.model(str(folder)).arguments == {"quantization_config": config}
    tuned = [each for each in run.record.cases if each.key.claim == "fine-tuned" and not each.key.variant]
    assert [(each.verdict, "quantized" in each.reason) for each in tuned] == [(Verdict.NOT_APPLICABLE, True)]


def test_model_arguments_are_typed(tiny_model, tmp_path, monkeypatch):
    given = ["device_map=auto", "a = 3", "b=True", 'max_memory={"0": "9GB", "cpu": "1GB"}', "c=x=y"]
    expected = {"device_map": "auto", "a": 3, "b": True, "max_memory": {0: "9GB", "cpu": "1GB"}, "c": "x=y"}
    monkeypatch.setattr(transformers.AutoModelForMaskedLM, "from_pretrained", load := Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError):
        tiny.in_run(tiny_model(), tmp_path, arguments=model_args.parse(given)).origin.network()
    assert {name: load.call_args.kwargs[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("auto", "takes KEY=VALUE"),
        ("torch_dtype=float16", "use --dtype"),
        ("token=secret", "hf auth login"),
        ("max_memory={0: 1}", "is not JSON"),
        ("devise_map=auto", "devise_map"),
    ],
)
def test_a_wrong_model_argument_is_refused(bench, tiny_model, argument, message):
    run = bench(f"--model={tiny_model()}", *ONE_CLAIM, f"--model-arg={argument}")
    assert run.code == 4 and message in run.text and "secret" not in run.text


def test_no_kernel_is_fetched_from_the_hub(tiny_model, monkeypatch):
    monkeypatch.setattr(transformers.modeling_utils, "kernelize", lambda *_, **__: pytest.fail("a kernel was sought"))
    network = tiny.model(tiny_model()).network
    assert not network.train().use_kernels


def test_a_sweep_leaves_large_weights_for_its_jobs_to_read(tiny_model, tmp_path, as_large, monkeypatch):
    as_large()
    monkeypatch.setattr(checkpoint, "file_digest", lambda path: pytest.fail(f"{path} was read"))
    folder = shutil.copytree(tiny_model(), tmp_path / "model")
    before = jobs.plan([str(folder)], [], tmp_path)
    assert jobs.plan([str(folder)], [], tmp_path) == before
    shutil.copyfile(tiny_model(seed=1) / "model.safetensors", folder / "model.safetensors")
    assert jobs.plan([str(folder)], [], tmp_path) != before


def test_shards_are_hashed_in_their_order(tmp_path):
    from claimbench.files import digest, file_digest

    shards = [tmp_path / f"model-{number:02}.safetensors" for number in range(20)]
    for number, shard in enumerate(shards):
        shard.write_bytes(bytes([number]) * (20 - number) * 50_000)
    uncached = SimpleNamespace(json=lambda kind, key, compute: compute())
    assert checkpoint.content_digests(tmp_path, uncached)["weights"] == digest(list(map(file_digest, shards)))


@pytest.mark.parametrize("family", ["bert", "gpt2", "llama"])
def test_an_untrained_model_in_bfloat16_is_the_float32_one_rounded(tiny_model, tmp_path, as_large, family):
    def untrained(folder):
        return tiny.in_run(folder, tmp_path / "cache").untrained(0)

    folder = in_bfloat16(tiny_model(family), tmp_path / "half")
    wide = dict(untrained(folder).network.named_parameters())
    as_large()
    narrow = untrained(folder).network.named_parameters()
    stored = {bfloat16_weights.stored_name(name): weight for name, weight in narrow if weight.ndim > 1}
    assert stored and all(torch.equal(weight, wide[name].bfloat16()) for name, weight in stored.items())

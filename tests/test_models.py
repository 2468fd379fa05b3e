"""Odd models and odd targets: the result is right, or loud."""

import json
import os
import shutil
from unittest.mock import Mock

import huggingface_hub
import numpy as np
import pytest
import tiny
import torch
from safetensors.torch import load_file, save_file

import claimbench
from claimbench.encoders.store import Targets, VectorStore
from claimbench.errors import InputError, Unavailable
from claimbench.models.finding.source import describe
from claimbench.models.inference.network import Network

TARGETS = Targets(["the manager left", "the new manager did not call"], [(4, 11), (8, 15)])


def read(folder, cache, targets=TARGETS, dtype="float32", pooling="mean"):
    model = tiny.in_run(folder, cache, dtype=dtype)
    return VectorStore(model, [1, 2], pooling).read(targets, 2, range(len(targets.texts)))


def edit_weights(folder, change):
    save_file(change(load_file(folder / "model.safetensors")), folder / "new", {"format": "pt"})
    (folder / "new").replace(folder / "model.safetensors")


def edit_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


@pytest.fixture
def copy(tiny_model, tmp_path):
    return lambda family="bert": shutil.copytree(tiny_model(family), tmp_path / family)


@pytest.mark.parametrize(
    ("family", "text", "span", "reason"),
    [
        ("bert", "the 中 left", (4, 5), "unknown token"),
        ("t5", "the 中 left", (4, 5), "unknown token"),
        ("marian", "the 中 left", (4, 5), "unknown token"),
        ("bert", "the " * 200 + "end", (800, 803), "length limit"),
        ("gpt2", "the " * 200 + "end", (800, 803), "length limit"),
        ("roberta", "the" + " the" * 92, (4, 7), "length limit"),  # 95 tokens, and 96 positions of which 2 are unused
        ("bert", "was not", (0, 2), "shares a token"),
        ("marian", "it was not", (3, 5), "shares a token"),
        ("bert", "the   end", (4, 5), "no token"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_target_with_no_vector_is_counted_or_refused(tiny_model, tmp_path, family, text, span, reason):
    texts, spans = ["the end", text], [(0, 3), span]
    with pytest.raises(InputError, match=f"1 of 2 targets: .*{reason}"):
        claimbench.embed(tiny_model(family), texts, spans)
    vectors, problems = read(tiny_model(family), tmp_path, Targets(texts, spans))
    assert list(problems) == [1] and reason in problems[1]
    np.testing.assert_allclose(vectors[0], claimbench.embed(tiny_model(family), texts[:1], spans[:1])[0, 2], atol=1e-5)


@pytest.mark.parametrize("family", ["bert", "t5"])
def test_overflow_in_half_precision_is_an_error_and_is_not_cached(copy, tmp_path, family):
    folder, large = copy(family), ("intermediate.dense.weight", "output.dense.weight", "wi.weight", "wo.weight")
    edit_weights(folder, lambda weights: {k: v * (3000 if k.endswith(large) else 1) for k, v in weights.items()})
    with pytest.raises(InputError, match=f"{family} overflow .* float16"):
        read(folder, tmp_path / "cache", dtype="float16")
    assert not list((tmp_path / "cache").glob("vectors/*/*"))
    assert np.isfinite(read(folder, tmp_path / "cache")[0]).all()


def test_the_cache_follows_content(copy, tiny_model, tmp_path, forward_passes):
    folder, cache = copy(), tmp_path / "cache"
    first = read(folder, cache)[0]
    np.testing.assert_array_equal(read(tiny_model(), cache)[0], first)
    assert len(forward_passes) == 2, "the same model in another folder is a hit"
    read(folder, cache, pooling="last")
    read(folder, cache, dtype="bfloat16")
    read(folder, cache, Targets(TARGETS.texts, [(0, 3), (8, 15)]))
    assert len(forward_passes) == 8

    embedded, old = claimbench.embed(folder, TARGETS.texts, TARGETS.spans), (folder / "model.safetensors").stat()
    shutil.copyfile(tiny_model(seed=1) / "model.safetensors", folder / "model.safetensors")
    os.utime(folder / "model.safetensors", ns=(old.st_atime_ns, old.st_mtime_ns))
    assert np.abs(claimbench.embed(folder, TARGETS.texts, TARGETS.spans) - embedded).max() > 0.1
    assert np.abs(read(folder, cache)[0] - first).max() > 0.1


@pytest.mark.parametrize("family", ["bert", "t5", "marian"])
def test_missing_encoder_weights_are_an_error(copy, family):
    folder = copy(family)
    edit_weights(folder, lambda weights: {k: v for k, v in weights.items() if not ("encoder" in k and ".1." in k)})
    with pytest.raises(InputError, match=r"lacks \d+ of its encoder's weights"):
        claimbench.embed(folder, TARGETS.texts, TARGETS.spans)


def test_missing_decoder_weights_do_not_matter(copy, tiny_model):
    folder = copy("t5")
    edit_weights(folder, lambda weights: {k: v for k, v in weights.items() if "decoder" not in k})
    found, expected = (claimbench.embed(each, TARGETS.texts, TARGETS.spans) for each in (folder, tiny_model("t5")))
    np.testing.assert_array_equal(found, expected)


def test_marians_computed_positions_are_the_ones_it_was_built_with(tiny_model):
    table = claimbench.Model(tiny_model("marian")).network.embed_positions
    torch.testing.assert_close(table.weight, table.create_weight())


def test_the_untrained_model_has_other_weights_and_is_seeded(tiny_model, tmp_path):
    def vectors(cache, untrained):
        model = tiny.in_run(tiny_model(seed=1), tmp_path / cache)
        return VectorStore(model if untrained is None else model.untrained(untrained), [2]).read(TARGETS, 2, [0])[0]

    untrained = vectors("a", 0)
    assert np.abs(untrained - vectors("a", None)).max() > 0.1
    np.testing.assert_array_equal(untrained, vectors("b", 0))


def test_remote_code_runs_only_when_trusted(copy, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    folder, mark = copy(), tmp_path / "it ran"
    (folder / "own.py").write_text(
        f"import pathlib, transformers\npathlib.Path({str(mark)!r}).touch()\n"
        "class OwnConfig(transformers.BertConfig):\n    model_type = 'own'\n"
        "class OwnModel(transformers.BertModel):\n    config_class = OwnConfig\n"
    )
    edit_config(folder, model_type="own", auto_map={"AutoConfig": "own.OwnConfig", "AutoModel": "own.OwnModel"})
    with pytest.raises(InputError, match="--trust-remote-code"):
        claimbench.embed(folder, TARGETS.texts, TARGETS.spans)
    assert not mark.exists()
    assert claimbench.embed(folder, TARGETS.texts, TARGETS.spans, trust_remote_code=True).shape == (2, 3, tiny.WIDTH)
    assert mark.exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "config.json").unlink(), "no readable config.json"),
        (lambda folder: (folder / "model.safetensors").unlink(), "has no weights"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"version git-lfs"), "cannot be loaded"),
        (lambda folder: [path.unlink() for path in folder.glob("tokenizer*")], "no tokenizer files"),
        (lambda folder: edit_config(folder, model_type="vit", image_size=224), "not a text model"),
        (lambda folder: edit_config(folder, hidden_size=32), "cannot be loaded"),
    ],
)
def test_a_broken_folder_gives_one_message(copy, damage, message):
    damage(folder := copy())
    with pytest.raises(InputError, match=message):
        claimbench.embed(folder, TARGETS.texts, TARGETS.spans)


def test_missing_and_gated_models(monkeypatch):
    with pytest.raises(Unavailable, match="no-one/nothing is not a folder, and could not be downloaded"):
        describe("no-one/nothing")
    with pytest.raises(InputError, match="neither a folder nor a name"):
        describe("./no/such/folder")
    gated = huggingface_hub.errors.GatedRepoError("403", response=Mock(headers={}))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", Mock(side_effect=gated))
    with pytest.raises(Unavailable, match="is gated"):
        describe("some-one/private")


def test_objective_and_language_come_from_config_and_card(copy, tiny_model):
    objectives = [describe(str(tiny_model(family))).objective for family in ("bert", "llama", "marian", "bart")]
    assert objectives == ["masked", "causal", "translation", "masked"]
    folder = copy()
    assert describe(str(folder)).language is None
    (folder / "README.md").write_text("---\nlanguage: de-CH\n---\n")
    assert describe(str(folder)).language == ["de"]


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (MPS allocated")])
def test_batches_halve_when_memory_runs_out(tiny_model, monkeypatch, error):
    texts, spans, padded = [f"the {'new ' * (n % 3)}job {n}" for n in range(40)], [(0, 3)] * 40, Network.padded
    expected = claimbench.embed(tiny_model(), texts, spans)

    def short_of_memory(loaded, sentences):
        if len(sentences) > 3:
            raise error
        return padded(loaded, sentences)

    monkeypatch.setattr(Network, "padded", short_of_memory)
    np.testing.assert_allclose(claimbench.embed(tiny_model(), texts, spans), expected, atol=1e-5)


@pytest.mark.parametrize("spans", [[(0, 99)], [(2, 2)], [(-1, 2)], [(0.0, 2.0)], [3], []])
def test_bad_spans_are_refused(tiny_model, spans):
    with pytest.raises(InputError, match="span"):
        claimbench.embed(tiny_model(), ["the end"], spans)

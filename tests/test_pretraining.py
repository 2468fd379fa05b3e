"""`claimbench train`: what it learns, and what it leaves in its folder."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import made_up_languages
import pytest
import torch
import transformers as tf
from made_up_languages import CIPHERS, english, translated
from safetensors import SafetensorError

import claimbench
from claimbench.cli import main
from claimbench.files import file_digest
from claimbench.pretraining import fitting
from claimbench.pretraining.job import Training
from claimbench.pretraining.model_folder import Checkpoints, ModelFolder

SAMPLE = Path(__file__).parent / "samples" / "training-format-1.json"


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    return made_up_languages.write(tmp_path_factory.mktemp("text"), english())


def train(out, *options, steps=6):
    return main(["train", str(out), "--size=tiny", "--device=cpu", f"--steps={steps}", *options])


def outcome(folder):
    return json.loads((folder / "training.json").read_text())["outcome"]


def contents(folder):
    return {str(path.relative_to(folder)): file_digest(path) for path in folder.rglob("*") if path.is_file()}


def test_a_tiny_model_learns_both_targets_and_a_claim_is_judged_on_it(text, tmp_path, capsys, evaluate):
    out = tmp_path / "model"
    assert train(out, *text, steps=200) == 0
    said, scores = capsys.readouterr().out, outcome(out)["scores"]
    for language in CIPHERS:
        assert scores[language]["value"] > 90 > 10 > scores[language]["rival"]
        assert f"Into {language} it has a chrF of {scores[language]['value']}, and copying the source has" in said
    assert "too little" not in said

    tokenizer, network = tf.AutoTokenizer.from_pretrained(out), tf.AutoModelForSeq2SeqLM.from_pretrained(out)
    inputs = tokenizer(sentence := english()[0], return_tensors="pt")
    for language, flag in (("xx", {}), ("yy", {"decoder_start_token_id": tokenizer.convert_tokens_to_ids("<2yy>")})):
        [ids] = network.generate(**inputs, **flag)
        assert tokenizer.decode(ids, skip_special_tokens=True) == translated(sentence, language)

    results = evaluate(out, claims=["separable", "transfer-dataset-translation", "tag-forms"])
    facts = results.run.model(str(out))
    assert (facts.objective, facts.targets, facts.language, facts.prefix) == ("translation", 2, ["en"], "")
    judged = {each.claim: each.standing for each in results.findings if each.is_judged}
    assert judged == dict.fromkeys(["separable", "transfer-dataset-translation"], "extension")
    assert f"a chrF of {scores['yy']['value']}" in " ".join(claimbench.summary(results).split())
    for model in (claimbench.Model(out), claimbench.Model(network, tokenizer)):
        assert (model.source.objective, model.source.targets) == ("translation", 2)


def test_the_masked_control_learns_and_has_the_translators_encoder(tmp_path, capsys):
    words = sorted({word for sentence in english() for word in sentence.split()})
    repeated = [" ".join([word] * count) for word in words for count in range(4, 14)]
    options = made_up_languages.write(tmp_path / "text", repeated)
    assert train(tmp_path / "masked", *options, "--objective=masked", steps=100) == 0
    assert "--target is not read" in capsys.readouterr().err
    [score] = outcome(tmp_path / "masked")["scores"].values()
    assert score["value"] > 90 > 50 > score["rival"]

    assert train(tmp_path / "untrained", *options[:2], steps=0) == 0
    assert "It has learnt too little" in capsys.readouterr().out
    masked, translator = (claimbench.Model(tmp_path / name) for name in ("masked", "untrained"))
    assert [(each.source.objective, each.source.targets) for each in (masked, translator)] == [
        ("masked", None),
        ("translation", 1),
    ]
    assert not tf.AutoModelForMaskedLM.from_pretrained(tmp_path / "masked", output_loading_info=True)[1]["missing_keys"]
    shapes = [
        {name: weight.shape for name, weight in each.network.base_model.encoder.named_parameters()}
        for each in (masked, translator)
    ]
    assert shapes[0] == shapes[1]
    mixed = f"{repeated[0]} {translated(repeated[0], 'xx')} unseen"
    assert masked.tokenizer.tokenize(mixed) == translator.tokenizer.tokenize(mixed)


@pytest.mark.parametrize("objective", ["translation", "masked"])
def test_a_seed_decides_the_model_however_often_it_is_stopped(text, tmp_path, monkeypatch, capsys, objective):
    from dataclasses import replace

    from claimbench.pretraining.job import SIZES

    monkeypatch.setitem(SIZES, "tiny", replace(SIZES["tiny"], dropout=0.1, batch_tokens=4096))  # past one epoch
    options = [*text, f"--objective={objective}"]
    assert train(tmp_path / "whole", *options) == train(tmp_path / "other", *options, "--seed=1") == 0

    def keep(checkpoints, step, keep=Checkpoints.keep):
        if step == 4 and not stopped:  # before that checkpoint is known to be whole
            stopped.append((checkpoints.folder / "checkpoint-4" / "optimizer.pt").write_text("cut off"))
            raise KeyboardInterrupt
        keep(checkpoints, step)
        if step == 6:
            raise KeyboardInterrupt

    stopped = []
    monkeypatch.setattr(Checkpoints, "keep", keep)
    assert [train(tmp_path / "stopped", *options) for _ in range(3)] == [2, 2, 0]
    said = capsys.readouterr().err
    assert "from step 3." in said and "from step 6." in said
    assert contents(tmp_path / "stopped") == contents(tmp_path / "whole")
    assert outcome(tmp_path / "whole")["epochs"] > 1 and not (tmp_path / "whole" / "checkpoints").exists()
    assert contents(tmp_path / "other")["model.safetensors"] != contents(tmp_path / "whole")["model.safetensors"]


@pytest.mark.slow
def test_a_killed_process_is_resumed_to_the_same_model(text, tmp_path):
    def start(out):
        command = [sys.executable, "-m", "claimbench", "train", out, "--size=tiny", "--steps=100", *text]
        return subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)

    killed = start("killed")
    while not list(tmp_path.glob("killed/checkpoints/step-*")):
        assert killed.poll() is None
        time.sleep(0.01)
    os.kill(killed.pid, signal.SIGKILL)
    killed.communicate()
    said = [start(out).communicate()[1] for out in ("killed", "whole")]
    assert "from step" in said[0] and "from step" not in said[1]
    whole = contents(tmp_path / "whole")
    assert "model.safetensors" in whole and whole.items() <= contents(tmp_path / "killed").items()


def test_progress_names_the_step_and_the_time_left(text, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("claimbench.support.progress.EVERY", 1e-9)
    monkeypatch.setattr(fitting, "_PROGRESS_SECONDS", 0)
    train(tmp_path / "model", *text)
    [line] = [line for line in capsys.readouterr().err.splitlines() if " 5/6 " in line]
    assert "training" in line and "<00:0" in line and "held-out loss" in line


def test_a_finished_model_is_never_trained_again_or_replaced(text, tmp_path, capsys):
    out = tmp_path / "model"
    assert train(out, *text) == 0
    (out / "notes.txt").write_text("mine")
    before, first = contents(out), capsys.readouterr().out
    assert train(out, *text) == 0
    again = capsys.readouterr()
    assert again.out == first and "nothing is trained" in again.err
    shorter = made_up_languages.write(tmp_path / "text", english(100))
    for options, named in (
        ([*text, "--seed=1"], "--seed"),
        (text[:2], "--target"),
        (shorter, "--source, --target"),
    ):
        assert train(out, *options) == 4
        assert f"holds a model that was trained with another {named}." in capsys.readouterr().err
    assert contents(out) == before
    (out / "model.safetensors").write_text("tuned further")
    assert train(out, *text) == 4 and "model.safetensors was changed" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["notes.txt", "config.json", "training.json", "checkpoints/step-5/optimizer.pt"])
def test_a_folder_with_someone_elses_files_is_refused_untouched(text, tmp_path, capsys, name):
    (path := tmp_path / "out" / name).parent.mkdir(parents=True)
    path.write_text("mine")
    before = contents(tmp_path)
    assert train(tmp_path / "out", *text) == 4
    assert f"did not write: {name.partition('/')[0]}." in capsys.readouterr().err and contents(tmp_path) == before


def test_a_users_files_in_an_unfinished_training_are_kept(text, tmp_path, monkeypatch, capsys):
    def stop(checkpoints, step, keep=Checkpoints.keep):
        keep(checkpoints, step)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "keep", stop)
        train(out := tmp_path / "model", *text)
    for name in ("README.md", "checkpoints/step-1/notes.txt"):
        (out / name).write_text("mine")
    assert train(out, *text) == 4 and "README.md is not claimbench's" in capsys.readouterr().err
    (out / "README.md").rename(out / "mine.md")
    assert train(out, *text) == 0
    assert (out / "mine.md").read_text() == (out / "checkpoints/step-1/notes.txt").read_text() == "mine"


def test_two_trainings_cannot_share_a_folder(text, tmp_path, capsys):
    with ModelFolder(tmp_path / "model").locked():
        assert train(tmp_path / "model", *text) == 4
    assert "another process is training" in capsys.readouterr().err


def test_the_first_format_of_training_json_opens():
    found = Training.model_validate_json(SAMPLE.read_bytes())
    assert (found.recipe.target[1][0], found.outcome.scores["yy"].rival) == ("yy", 0.2)


@pytest.mark.parametrize("stop_at", range(1, 11))
def test_a_stop_after_any_write_is_resumed(text, tmp_path, monkeypatch, stop_at):
    writes = []

    def stopping(write):
        def stopped(*given, **options):
            found = write(*given, **options)
            writes.append(write)
            if len(writes) == stop_at:
                raise KeyboardInterrupt
            return found

        return stopped

    with monkeypatch.context() as patch:
        for owner, name in ((Path, "replace"), (Path, "rename"), (tf.PreTrainedModel, "save_pretrained")):
            patch.setattr(owner, name, stopping(getattr(owner, name)))
        assert train(tmp_path / "model", *text, steps=2) == 2, f"there are only {len(writes)} writes"
    assert train(tmp_path / "model", *text, steps=2) == 0 and outcome(tmp_path / "model")


@pytest.mark.parametrize(
    "error",
    [
        OSError(28, "No space left on device"),
        SafetensorError("Error while serializing: I/O error: No space left on device (os error 28)"),
        RuntimeError("[enforce fail at inline_container.cc:668] . unexpected pos 704 vs 598"),
    ],
)
def test_a_full_disk_gives_one_line_and_the_training_goes_on_later(text, tmp_path, monkeypatch, capsys, error):
    with monkeypatch.context() as patch:
        patch.setattr(tf.PreTrainedModel, "save_pretrained", Mock(side_effect=error))
        assert train(tmp_path / "model", *text, steps=2) == 4
    assert capsys.readouterr().err.splitlines()[-1].startswith(f"claimbench: cannot write in {tmp_path / 'model'}")
    assert train(tmp_path / "model", *text, steps=2) == 0


@pytest.mark.parametrize(("capability", "precision"), [((8, 0), "bfloat16"), ((7, 5), "float16")])
def test_a_gpu_gets_mixed_precision(monkeypatch, capability, precision):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert fitting.precision_on("cuda:0") == precision


@pytest.mark.slow
def test_a_device_learns_the_same_model_twice(text, tmp_path, device):
    for out in "ab":
        command = [sys.executable, "-m", "claimbench", "train", out, "--size=tiny", f"--device={device}", "--steps=200"]
        subprocess.run([*command, *text], cwd=tmp_path, check=True)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert outcome(tmp_path / "a")["precision"] != "float32" or device == "cpu"
    assert outcome(tmp_path / "a")["scores"]["yy"]["value"] > 90

"""claimbench deletes or replaces only what it can show that it wrote, and finds a clash before any work."""

import os
import shutil

import pytest
from records import case, record
from test_report_records import full_record

from claimbench.cli import main
from claimbench.errors import InputError
from claimbench.reporting.report import MANIFEST, check_folder, write_report
from claimbench.results.output import ResultsFolder
from claimbench.results.record import load, save

QUICK = ("--claim=separable", "--dataset=templ-pas")


@pytest.fixture
def model(tiny_model):
    return f"--model={tiny_model()}"


def put(path, text="{}"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.usefixtures("own_cache")
def test_pruning_takes_only_what_the_cache_wrote(bench, model, tmp_path):
    bench(model, *QUICK, "--claim=tag-class-certain", "--dataset=tags-standin")
    cache = tmp_path / "cache"
    theirs = [put(cache / name) for name in ("models/mine/value.json", f"tuned/{'a' * 32}/model.bin", "fits/notes")]
    theirs.append(put(next((cache / "vectors").iterdir()) / "3.npy"))
    assert main(["cache", "prune", "--all"]) == 0
    left = [path for path in cache.rglob("*") if path.is_file() and not {"locks", "pytest"} & set(path.parts)]
    assert sorted(left) == sorted(theirs)


@pytest.mark.parametrize(
    "name",
    [
        *("results.json", "results.previous.json", "results.partial.json", "report.md", "index.html", MANIFEST),
        *("tables/claim-separable.csv", "tables/table-1.md", "figures/curves.png", "tables"),
    ],
)
def test_a_clash_is_refused_before_any_work(model, tiny_profile, tmp_path, forward_passes, capfd, name):
    theirs = put(tmp_path / "out" / name, '{"eval_loss": {"a": "b"}}')
    assert main(["run", model, *QUICK, f"--profile={tiny_profile}", f"--report-dir={tmp_path / 'out'}"]) == 4
    save(record(case(0.9)), tmp_path / "one.json")
    assert main(["merge", str(tmp_path / "one.json"), f"--report-dir={tmp_path / 'out'}"]) == 4
    assert main(["sweep", model, "--executor=local", f"--report-dir={tmp_path / 'out'}"]) == 4
    assert capfd.readouterr().err.count(str(theirs)) == 3 and not forward_passes
    assert [path for path in (tmp_path / "out").rglob("*") if path.is_file()] == [theirs]


def test_every_name_that_a_report_writes_is_checked_beforehand(tmp_path):
    write_report(full_record(datasets=("templ-pas", "mine"), roles=("verb",), layers=(1,)), tmp_path)
    put(tmp_path / "figures" / "mine.png")
    check_folder(tmp_path, whole=True, comparison=False)
    for path in [path for path in tmp_path.rglob("*.*") if path.name not in (MANIFEST, "mine.png")]:
        ours = path.read_bytes()
        path.write_bytes(b"edited")
        with pytest.raises(InputError, match=f"{path.name} was edited"):
            check_folder(tmp_path, whole=True, comparison=False)
        path.write_bytes(ours)


def test_two_runs_on_one_folder_keep_both_records(tmp_path):
    slow, quick = ResultsFolder(tmp_path), ResultsFolder(tmp_path)
    first, second = record(case(0.9, model="slow")), record(case(0.8, model="quick"))
    slow.write(record(complete=False))
    quick.write(second)
    slow.write(record(complete=False))
    assert load(tmp_path) == second
    slow.write(first)
    assert (load(tmp_path), load(tmp_path / "results.previous.json")) == (first, second)


def test_a_record_that_the_manifest_does_not_list_is_never_lost(tmp_path):
    theirs = {name: record(case(0.9, model=name)) for name in ("results.json", "results.previous.json")}
    for name, each in theirs.items():
        save(each, tmp_path / name)
    ours = [record(case(0.8, model=f"run {number}")) for number in range(4)]
    for each in ours:
        ResultsFolder(tmp_path).write(each)
    left = {path.name: load(path) for path in tmp_path.glob("results*")}
    kept = {"results.kept-1.json": theirs["results.previous.json"], "results.kept-2.json": theirs["results.json"]}
    assert left == kept | {"results.json": ours[3], "results.previous.json": ours[2]}


def test_a_file_that_appears_during_a_run_is_kept_and_the_gate_is_still_shown(bench, model, tmp_path, monkeypatch):
    from claimbench.runner.recorder import Recorder

    bench(model, *QUICK, out="base")
    add = Recorder.add
    monkeypatch.setattr(Recorder, "add", lambda *given: (put(tmp_path / "out" / "report.md", "mine"), add(*given)))
    run = bench(model, *QUICK, f"--baseline={tmp_path / 'base'}", report=True)
    assert run.code == 4 and "The gate passes." in run.text and "report.md is not claimbench's" in run.text
    assert (tmp_path / "out" / "report.md").read_text() == "mine" and (tmp_path / "out" / "comparison.md").exists()


def test_no_report_leaves_no_earlier_page_beside_the_new_record(bench, model, tmp_path):
    bench(model, *QUICK, report=True)
    put(tmp_path / "out" / "tables" / "table-1.md", "edited")
    assert "earlier run" in bench(model, *QUICK).text
    left = {path.name for path in (tmp_path / "out").rglob("[!.]*.*")}
    assert left == {"results.json", "results.previous.json", "table-1.md"}


@pytest.mark.parametrize("name", ["history.md", "history.csv", "history.png", "history.svg"])
def test_history_replaces_its_own_files_only(tmp_path, name):
    save(record(case(0.9)), tmp_path / "results.json")
    command = ["history", f"--report-dir={tmp_path}"]
    assert main(command) == main(command) == 0
    put(tmp_path / name, "epoch,loss")
    assert main(command) == 4
    for path in tmp_path.glob("history.*"):
        if path.name != name:
            path.unlink()
    assert main(command) == 4 and (tmp_path / name).read_text() == "epoch,loss"


@pytest.mark.slow
def test_save_tuned_takes_its_own_folder_again_and_no_other(bench, model, tiny_model, tmp_path):
    options = [model, "--claim=fine-tuned", f"--save-tuned={tmp_path / 'tuned'}", "--fail-on=errors"]
    assert bench(*options).code == bench(*options).code == 0
    weights = (tmp_path / "tuned" / "model.safetensors").read_bytes()
    assert bench(*options, "--seed=1").code == 4
    put(tmp_path / "tuned" / "config.json")
    assert bench(*options).code == 4 and (tmp_path / "tuned" / "model.safetensors").read_bytes() == weights
    shutil.copytree(tiny_model(), tmp_path / "theirs")
    assert bench(*options, f"--save-tuned={tmp_path / 'theirs'}").code == 4


@pytest.mark.parametrize("folder", ["out%j", "%A/out"])
def test_a_sweep_refuses_a_path_that_slurm_would_rewrite(tmp_path, folder, capfd, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: name)
    assert main(["sweep", "--model=a", "--executor=slurm", f"--report-dir={tmp_path / folder}"]) == 4
    assert "would replace the %" in capfd.readouterr().err and not os.listdir(tmp_path)  # noqa: PTH208

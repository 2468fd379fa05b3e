"""Whatever goes wrong: no wrong number, no stuck lock, no exit 0 with cases missing, and a rerun does what is left."""

import errno
import os
import shutil
import signal
import subprocess
import sys

import pytest

from claimbench.encoders import store
from claimbench.results.record import load
from claimbench.support.cache import Cache

CASES = ("--claim=separable", "--claim=erased")

# A pytest plugin for the run under test: it logs forward passes, and sends a signal while the captions' vectors are
# half written and their lock is held. It first waits until the controller has heard of every case that has ended.
SABOTEUR = """
import os, pathlib, signal, time
import pytest
from claimbench.encoders.store import VectorStore
from claimbench.models.inference.network import Network
from claimbench.runner import recorder

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs inherit "ignore"
write, padded, ended = VectorStore._write, Network.padded, []
REPORTED = pathlib.Path(os.environ["PASSES"]).with_name("reported")
# A process that is killed has only what it saved as it went. Any other must save at its end, so it saves no sooner.
recorder._SAVE_EVERY, recorder._SAVING_SHARE = 0 if os.environ["FAULT"] == "SIGKILL" else 1e9, 1e9

@pytest.hookimpl(trylast=True)
def pytest_runtest_logreport(report):
    if report.when == "teardown":
        ended.append(report.nodeid)
        if "PYTEST_XDIST_WORKER" not in os.environ:
            REPORTED.write_text(str(len(ended)))

def logged(loaded, sentences):
    with open(os.environ["PASSES"], "a") as log:
        log.writelines(f"{ids}\\n" for ids in sentences)
    return padded(loaded, sentences)

def fatal(loaded, sentences):
    while not REPORTED.exists() or REPORTED.read_text() != str(len(ended)):
        time.sleep(0.01)
    fault = signal.Signals[os.environ["FAULT"]]
    os.kill(os.getpid(), fault) if fault == signal.SIGKILL else os.killpg(0, fault)
    return padded(loaded, sentences)

def writing(self, sets, *rest):
    captions = any(" is " in text for targets in sets.values() for text in targets.texts)
    Network.padded = fatal if captions and os.environ["FAULT"] else logged
    write(self, sets, *rest)

VectorStore._write = writing
"""


@pytest.fixture
def model(tiny_model):
    return f"--model={tiny_model()}"


@pytest.fixture
def start(model, tiny_profile, tmp_path):
    (tmp_path / "saboteur.py").write_text(SABOTEUR)

    def process(*options, fault="", out="out"):
        command = [sys.executable, "-m", "claimbench", "run", "-p", "saboteur", model, *CASES, *options]
        command += [f"--profile={tiny_profile}", f"--report-dir={tmp_path / out}", "--no-report", "--device=cpu"]
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "FAULT": fault, "PASSES": str(tmp_path / "passes")}
        environment.pop("PYTEST_XDIST_WORKER", None)  # of the process that runs this test
        return subprocess.Popen(command, env=environment, start_new_session=True, stdout=subprocess.DEVNULL)

    return process


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "workers", "code"),
    [
        ("SIGKILL", "1", 1),
        ("SIGINT", "0", 2),
        ("SIGINT", "1", 2),
        ("SIGTERM", "0", 2),
        ("SIGKILL", "0", -signal.SIGKILL),
    ],
)
@pytest.mark.usefixtures("own_cache")
def test_a_run_that_dies_keeps_what_it_measured(
    start, bench, model, tmp_path, forward_passes, monkeypatch, fault, workers, code
):
    assert start("-n", workers, fault=fault).wait(120) == code
    broken = load(tmp_path / "out")
    verdicts = {(case.key.dataset, case.verdict == "not run") for case in broken.cases}
    assert not broken.run.complete
    assert verdicts == {("templ-pas", False), ("captions-pas", True)}, "every case that was reported is kept"

    rerun = bench(model, *CASES)
    assert rerun.record.run.complete and len(forward_passes) == 2 * 60, "only the captions were left"
    assert not list((tmp_path / "cache").rglob("*.part"))
    monkeypatch.setenv("CLAIMBENCH_CACHE", str(tmp_path / "clean"))
    assert bench(model, *CASES, out="clean-out").record.cases == rerun.record.cases


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["SIGKILL", "SIGINT"])
@pytest.mark.usefixtures("own_cache")
def test_a_run_that_dies_leaves_earlier_results_alone(start, bench, model, tmp_path, fault):
    bench(model, *CASES, "--dataset=templ-neg")
    earlier = (tmp_path / "out" / "results.json").read_bytes()
    assert start(fault=fault).wait(120) != 0
    assert (tmp_path / "out" / "results.json").read_bytes() == earlier
    assert any(case.values for case in load(tmp_path / "out" / "results.partial.json").cases)


@pytest.mark.slow
@pytest.mark.usefixtures("own_cache")
def test_two_runs_share_a_cache_and_its_work(start, tmp_path):
    runs = [start(out=name) for name in ("first", "second")]
    assert {run.wait(120) for run in runs} <= {0, 1}
    first, second = load(tmp_path / "first"), load(tmp_path / "second")
    assert first.cases == second.cases and all(case.values for case in first.cases)
    assert len((tmp_path / "passes").read_text().splitlines()) == 4 * 60


@pytest.mark.slow
@pytest.mark.parametrize("keep", [0, 0.5])
@pytest.mark.usefixtures("own_cache")
def test_truncated_cache_files_are_made_again(bench, model, tmp_path, keep):
    first = bench(model, *CASES)
    for path in (tmp_path / "cache").glob("*/*/*"):
        if path.suffix in (".npy", ".safetensors") or path.name == "value.json":
            os.truncate(path, int(path.stat().st_size * keep))
    assert bench(model, *CASES).record.cases == first.record.cases


@pytest.mark.slow
@pytest.mark.parametrize("name", ["value.json", "2.npy", "arrays.safetensors"])
@pytest.mark.usefixtures("own_cache")
def test_a_flipped_bit_in_the_cache_changes_no_number(bench, model, tmp_path, name):
    first = bench(model, *CASES)
    for kind in {"value.json": (), "arrays.safetensors": ["measurements"]}.get(name, ["measurements", "fits"]):
        shutil.rmtree(tmp_path / "cache" / kind)
    paths = list((tmp_path / "cache").glob(f"[!m]*/*/{name}")) or list((tmp_path / "cache").glob(f"me*/*/{name}"))
    sound = {path: path.read_bytes() for path in paths}
    for path, content in sound.items():
        at = content.find(b'"value": ') + 9 if name == "value.json" else len(content) // 2
        path.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
    assert bench(model, *CASES).record.cases == first.record.cases
    assert sound and {path: path.read_bytes() for path in paths} == sound


def test_an_error_about_a_long_sentence_does_not_quote_it(bench, model, tmp_path):
    rows = [f"{'geheim ' * 250}{n} ja.,tag" for n in range(150)]
    (tmp_path / "long.csv").write_text("\n".join(["text,label", *rows]))
    run = bench(model, f"--tags={tmp_path / 'long.csv'}", "--claim=fine-tuned")
    assert "length limit" in run.text and "geheim" not in (tmp_path / "out" / "results.json").read_text()


@pytest.mark.slow
@pytest.mark.usefixtures("own_cache")
def test_a_full_cache_is_an_error_that_names_it(bench, model, tmp_path, monkeypatch):
    tries = []

    def full(file, start, shape):
        tries.append(shape)
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(store, "_reserve", full)
        run = bench(model, *CASES)
    assert run.code == 1 and len(tries) == 2, "one try for each data set"
    assert all(
        case.verdict == "error" and f"{tmp_path / 'cache'}: No space" in case.reason for case in run.record.cases
    )
    assert not list((tmp_path / "cache").glob("vectors/*/*"))
    assert all(case.values for case in bench(model, *CASES).record.cases)


def test_a_read_only_cache_is_refused_at_once(bench, model, monkeypatch, forward_passes):
    def read_only(**_):
        raise OSError(errno.EROFS, "Read-only file system")  # file modes would not stop root

    monkeypatch.setattr("claimbench.support.cache.tempfile", type("tempfile", (), {"TemporaryFile": read_only}))
    run = bench(model, *CASES)
    assert (
        (run.code, forward_passes) == (4, []) and "Read-only file system" in run.text and "CLAIMBENCH_CACHE" in run.text
    )


def test_pruning_spares_an_entry_in_use(tmp_path):
    entry = Cache(tmp_path).entry("vectors", "key")
    with Cache(tmp_path).holding(entry):
        assert not Cache(tmp_path).discard(entry)
    assert Cache(tmp_path).discard(entry) and not entry.exists()

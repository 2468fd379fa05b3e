import functools
import gc
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock
from hypothesis import settings

from claimbench.models.inference import prefix_tree

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
os.environ["HF_HUB_OFFLINE"] = "1"  # the tests download nothing

collect_ignore = ["samples"]


def pytest_collection_finish():
    """Unloading a model collects garbage, which would walk all of torch and transformers each time."""
    gc.freeze()


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """One folder for the whole test run, whichever worker asks."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session", autouse=True)
def shared_cache(shared_folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLAIMBENCH_CACHE", str(shared_folder / "cache"))
        patch.delenv("CLAIMBENCH_DATA", raising=False)
        patch.delenv("GITHUB_STEP_SUMMARY", raising=False)
        yield


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """An empty cache, for a test that counts work, reads the cache, or replaces code that measures."""
    monkeypatch.setenv("CLAIMBENCH_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("CLAIMBENCH_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip(
            "needs real corpora: set CLAIMBENCH_TEST_DATA to a folder with those that docs/development.md lists"
        )
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def real_model():
    """A function that gives a real checkpoint's name back, or skips the test if it has not been downloaded."""

    def named(name):
        if name not in os.environ.get("CLAIMBENCH_TEST_MODELS", "").split():
            pytest.skip(f"needs {name}: add it to CLAIMBENCH_TEST_MODELS, and run `make test-models`")
        return name

    return named


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """A test of the GPU runs on the CPU too, so that a fault in the test shows on every machine."""
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    return request.param


@pytest.fixture(scope="session")
def tiny_model(shared_folder):
    """The folder of a tiny model of a family in tiny.FAMILIES. It is shared: copy it before changing it."""

    @functools.cache
    def folder(family="bert", seed=0):
        import tiny

        path = shared_folder / "models" / f"{family}-{seed}"
        with FileLock(shared_folder / "models" / f"{family.replace('/', '-')}-{seed}.lock"):
            return path if path.exists() else tiny.build(family, path, seed)

    return folder


@pytest.fixture(scope="session")
def agreeing_model(shared_folder):
    """The folder of a tiny model that has learnt agreement: "right", "backwards" or "none"."""

    def folder(kind="right"):
        import agreeing

        path, options = shared_folder / f"agrees-{kind}", {"backwards": {"texts": agreeing.BAD}, "none": {"steps": 0}}
        with FileLock(f"{path}.lock"):
            return path if path.exists() else agreeing.train(path, **options.get(kind, {}))

    return folder


@pytest.fixture(scope="session")
def tiny_profile():
    return Path(__file__).parent / "samples" / "tiny-profile.toml"


@pytest.fixture
def bench(tmp_path, tiny_profile, capfd, monkeypatch):
    """`claimbench run` in this process, with the tiny profile. Gives the exit code, the output and the record."""
    from claimbench.cli import main
    from claimbench.results.record import load

    # Where a sentence wraps would depend on the length of the temporary folder's name.
    monkeypatch.setattr("claimbench.reporting.summary.WIDTH", 1000)

    def run(*options, out="out", report=False):
        fixed = [f"--profile={tiny_profile}", f"--report-dir={tmp_path / out}", "--device=cpu", "-q", "-n0"]
        code = main(["run", *fixed, *["--no-report"] * (not report), *options])
        results = tmp_path / out / "results.json"
        return SimpleNamespace(code=code, text="".join(capfd.readouterr()), record=results.exists() and load(results))

    return run


@pytest.fixture
def as_large(monkeypatch, own_cache):
    """A function after which tiny models count as large."""
    from claimbench.models import on_disk

    def switch_on():
        monkeypatch.setattr("claimbench.models.finding.checkpoint.LARGE", 0)
        on_disk.unload()

    yield switch_on
    on_disk.unload()


@pytest.fixture
def evaluate(tiny_profile, tmp_path, monkeypatch):
    """`claimbench.evaluate` with the tiny profile, from an empty folder."""
    import claimbench

    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    return lambda *model, **options: claimbench.evaluate(*model, **{"profile": tiny_profile} | options)


@pytest.fixture
def forward_passes(monkeypatch, own_cache):
    """The sentences, as ids, that go through an encoder."""
    from claimbench.models.inference.network import Network

    seen, padded = [], Network.padded

    def counting(loaded, sentences):
        seen.extend(map(tuple, sentences))
        return padded(loaded, sentences)

    monkeypatch.setattr(Network, "padded", counting)
    return seen


@pytest.fixture
def file(tmp_path):
    """Write a user's file from its lines, and give its path."""

    def write(*lines, name="mine.csv"):
        (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
        return str(tmp_path / name)

    return write


@pytest.fixture
def passes(monkeypatch):
    """The trees that are fed."""
    seen, inputs = [], prefix_tree.inputs
    monkeypatch.setattr(prefix_tree, "inputs", lambda batch, *rest: seen.extend(batch) or inputs(batch, *rest))
    return seen

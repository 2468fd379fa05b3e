import functools
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
os.environ["HF_HUB_OFFLINE"] = "1"  # the tests download nothing

collect_ignore = ["samples"]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAIMBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CLAIMBENCH_DATA", raising=False)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("CLAIMBENCH_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real corpora: set CLAIMBENCH_TEST_DATA to a folder with sick/, german/ and ud/")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a tiny model of a family in tiny.FAMILIES. It is shared: copy it before changing it."""

    @functools.cache
    def folder(family="bert", seed=0):
        import tiny

        return tiny.build(family, tmp_path_factory.mktemp("models") / f"{family}-{seed}", seed)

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
def forward_passes(monkeypatch):
    """The sentences, as ids, that go through an encoder."""
    from claimbench.encoders import forward

    seen, padded = [], forward.padded

    def counting(loaded, sentences):
        seen.extend(map(tuple, sentences))
        return padded(loaded, sentences)

    monkeypatch.setattr(forward, "padded", counting)
    return seen

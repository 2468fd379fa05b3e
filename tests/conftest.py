import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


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

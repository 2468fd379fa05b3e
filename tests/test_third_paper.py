"""The steps of docs/extending.md."""

import shutil
import subprocess
import sys

from claimbench import suite
from claimbench.results.record import load


def test_a_third_study_needs_three_files_and_no_edit(tiny_model, tmp_path):
    example = suite.ROOT / "examples" / "third-paper"
    for folder, added in (("bench", "test_identity.py"), ("cases", "identity.toml")):
        shutil.copy(example / added, shutil.copytree(suite.ROOT / folder, tmp_path / folder))
    for path in (suite.ROOT / "conftest.py", suite.ROOT / "pytest.ini", example / "identity.py"):
        shutil.copy(path, tmp_path)

    command = [sys.executable, "-m", "pytest", "bench", "-m", "identity", f"--model={tiny_model()}", "--device=cpu"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    cases = load(tmp_path / "claimbench-out").cases
    assert [(case.key.claim, case.key.layer) for case in cases] == [("nearest-is-itself", 1), ("nearest-is-itself", 2)]
    assert all(0 < case.values["share"].value < 1 for case in cases), done.stdout
    assert "nearest passive neighbour" in (tmp_path / "claimbench-out" / "index.html").read_text(encoding="utf-8")

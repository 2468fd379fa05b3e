"""Studies that are a file in cases/ and a class, without a package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from claimbench.core import profiles, registry
from claimbench.errors import InputError
from claimbench.results.compare import compare
from claimbench.results.merge import merge
from claimbench.results.record import Record, load
from claimbench.results.upgrade import upgrade
from claimbench.runner.plan import Plan
from claimbench.runner.settings import RunSettings
from claimbench.support import suite

SAMPLE = Path(__file__).parent / "samples" / "study-in-a-clone"


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """A copy of the suite, with the study added."""
    for folder, added in (("bench", "test_identity.py"), ("cases", "identity.toml")):
        shutil.copy(SAMPLE / added, shutil.copytree(suite.ROOT / folder, tmp_path / folder))
    for path in (suite.ROOT / "conftest.py", suite.ROOT / "pytest.ini"):
        shutil.copy(path, tmp_path)
    (tmp_path / "code").mkdir()
    monkeypatch.syspath_prepend(Path(shutil.copy(SAMPLE / "identity.py", tmp_path / "code")).parent)
    return tmp_path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def pytest_bench(clone, *options):
    command = [sys.executable, "-m", "pytest", "bench", "--device=cpu", *options]
    environment = os.environ | {"PYTHONPATH": "code", "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(command, cwd=clone, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.slow
def test_a_study_without_a_package_runs(clone, tiny_model):
    done = pytest_bench(clone, "-m", "identity", f"--model={tiny_model()}")
    cases = load(clone / "claimbench-out").cases
    assert [(case.key.claim, case.key.layer) for case in cases] == [("nearest-is-itself", 1), ("nearest-is-itself", 2)]
    assert all(0 < case.values["share"].value < 1 for case in cases), done.stdout
    assert "nearest passive neighbour" in (clone / "claimbench-out" / "index.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_each_study_has_its_own_data_under_a_shared_name(clone, tiny_model, tiny_profile):
    options = [f"--model={tiny_model()}", f"--profile={tiny_profile}", "--dataset=templ-pas", "--no-report"]
    claims = {"traces": "--claim=separable", "identity": "--claim=nearest-is-itself"}
    pytest_bench(clone, *options, *claims.values(), "--report-dir=both")
    both = load(clone / "both")
    assert [both.run.dataset(study, "templ-pas").size for study in claims] == [3 * 60, 3 * 200]
    for study, claim in claims.items():
        assert pytest_bench(clone, *options, claim, "--baseline=both", f"--report-dir={study}").returncode == 0
    assert compare(both, merge([load(clone / study) for study in reversed(claims)])).compared == len(both.cases)

    # As release 0.1.0 stored it: one entry for the name, of either study.
    studies = {name: about.but(datasets={}) for name, about in both.run.studies.items()}
    earlier = Record(
        *upgrade(both.run.but(studies=studies, datasets=both.run.studies["identity"].datasets), both.cases)
    )
    assert compare(earlier, load(clone / "traces")).compared == 3


@pytest.mark.slow
@pytest.mark.usefixtures("own_cache")
def test_an_edit_to_a_studys_helper_module_is_a_cache_miss(clone, tiny_model):
    edit(
        clone / "code/identity.py",
        "        return Measurement({",
        "        import helper\n\n        return Measurement({",
    )
    edit(clone / "code/identity.py", "share.interval()}", "share.interval()}, {'note': helper.NOTE}")
    (clone / "code/helper.py").write_text("from deeper import NOTE")
    for note in ("first", "second"):
        (clone / "code/deeper.py").write_text(f"NOTE = {note!r}")
        pytest_bench(clone, "-m", "identity", f"--model={tiny_model()}", "--no-report")
        assert {case.details["note"] for case in load(clone / "claimbench-out").cases} == {note}


def test_one_studys_rules_do_not_bind_another(clone):
    edit(clone / "cases/identity.toml", "pairs = 200", 'pairs = 200\ndropout = 0.0\neraser = "rlace"\nitems = -1')
    catalog = registry.load(clone / "cases")
    protocol = profiles.load("smoke", catalog, {}).studies["identity"].protocol
    assert protocol == {"pairs": 200, "dropout": 0.0, "eraser": "rlace", "items": -1}
    (clone / "own.toml").write_text("[identity]\ndropout = 'none'")
    with pytest.raises(InputError, match=r"own.toml \[identity\]: dropout must be a valid number, not 'none'"):
        profiles.load(str(clone / "own.toml"), catalog, {})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("claims.nearest-is-itself", "claims.erased", "the claim erased is in both .*identity.toml and .*traces.toml"),
        ("criterion =", "criterium =", r"identity.toml \[claims.nearest-is-itself\]: 'criterium' is none of statement"),
        ("at_least", "atleast", "checks.0: 'atleast' is none of name, at_least, at_most"),
        (", at_least = 0.5", "", "the check on share needs at_least, at_most or both"),
        ("0.5 }", "'0.5' }", "checks.0.at_least must be a valid number, not '0.5'"),
        ("title =", "titel =", "identity.toml: study: 'titel' is none of title"),
        ('language = "en"', "", "study.language is missing"),
        ("[protocol]", "[protocoll]", "'protocoll' is none of study, protocol"),
        ("[profiles.standard]", "[profiles.smoke]", r"a study needs \[profiles.standard\]"),
        ("layers =", "layer =", "'layer' is none of models"),
        ("checks =", "qualifies = 'erase'\nchecks =", "qualifies: 'erase' is none of"),
        ("identity:Identity", "identity:Identiti", "the code of the study identity, .* cannot be imported"),
        ("checks =", "rules = [{ when.objectve = 'causal', unjudged = 'x' }]\nchecks =", "'objectve' is none of obj"),
        ("[protocol]", "[[known]]\nwhen = { claim = 'erased', modle = 'm' }\nreason = 'x'\n[protocol]", "'modle' is"),
        ("[protocol]", "[[known]]\nwhen.clam = 'erased'\nreason = 'x'\n[protocol]", "'clam' is none of"),
        ("[protocol]", "[[published]]\nwhen.data = 'd'\nnearest-is-itself.verb.1 = 0.5\n[protocol]", "'data' is none"),
    ],
)
def test_a_slip_in_a_studys_file_is_named(clone, tiny_model, old, new, message):
    edit(clone / "cases/identity.toml", old, new)
    with pytest.raises(InputError, match=message):
        Plan(RunSettings(model=[str(tiny_model())]), registry.load(clone / "cases")).close()

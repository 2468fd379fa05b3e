"""The docs' Python examples run as they stand, and their links lead somewhere. test_guides.py runs their commands."""

import inspect
import re
import runpy
import shutil
import subprocess
import sys

import pytest
import transformers

import claimbench
from claimbench.core import profiles, registry
from claimbench.runner import settings
from claimbench.support import suite

PAGES = sorted(page for pattern in ("*.md", "report/README.md", "docs/**/*.md") for page in suite.ROOT.glob(pattern))


def examples(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page) and page.name != "studies.md"], ids=lambda page: page.name
)
def test_a_pages_examples_run_in_order(page, tiny_model, tmp_path):
    """A folder under the name of the examples' model stands in for the download."""
    shutil.copytree(tiny_model(), tmp_path / "distilbert" / "distilbert-base-uncased")
    script = "\n".join(examples(page))
    (tmp_path / "example.py").write_text(script)
    # pytest runs the script as it imports it, and then its tests.
    runner = ["-m", "pytest", "-q"] if "pytest_plugins" in script else []
    done = subprocess.run([sys.executable, *runner, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_readmes_claim_has_ten_lines_and_prints_what_it_shows(bench, agreeing_model, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    [source] = examples(readme := suite.ROOT / "README.md")
    (tmp_path / "my_claims.py").write_text(source)
    run = bench(str(tmp_path / "my_claims.py"), f"--model={agreeing_model()}")
    row = "agrees-in-number  The verb agrees with its subject  "
    assert len(source.splitlines()) <= 10 and row in run.text and row in readme.read_text(encoding="utf-8")


@pytest.mark.parametrize(("language", "file"), [("python", "claims.py"), ("toml", "identity.toml")])
def test_the_guide_to_studies_shows_the_example_that_its_commands_run(language, file):
    [shown] = examples(suite.ROOT / "docs" / "studies.md", language)
    assert shown in (suite.ROOT / "examples/third-paper/claimbench_identity" / file).read_text(encoding="utf-8")


def test_the_claim_on_a_classifier_runs_as_it_stands(bench, tiny_model, tmp_path, monkeypatch):
    [source] = (each for each in examples(suite.ROOT / "docs" / "own-claims.md") if "pytest.fixture" in each)
    (tmp_path / "of_classifier.py").write_text(source)
    labels = {0: "NEGATIVE", 1: "POSITIVE"}
    network = transformers.AutoModelForSequenceClassification.from_pretrained(tiny_model(), id2label=labels)
    for part in (network, transformers.AutoTokenizer.from_pretrained(tiny_model())):
        part.save_pretrained(tmp_path / "my-classifier")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    cases = bench("of_classifier.py").record.cases
    assert {case.key.variant: len(case.items.ids) for case in cases} == {"like": 32, "enjoy": 32}


def test_every_block_of_code_is_of_a_kind_that_a_test_runs_or_reads():
    fences = {
        fence for page in PAGES for fence in re.findall(r"^```(.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    }
    assert fences == {"sh", "python", "csv", "toml", "json", "text"}


def test_every_make_command_exists():
    named = {name for page in PAGES for name in re.findall(r"`make ([\w-]+)", page.read_text(encoding="utf-8"))}
    assert "report" in named
    assert named <= set(re.findall(r"^([\w-]+):", (suite.ROOT / "Makefile").read_text(), re.MULTILINE))


def test_the_manual_stays_short():
    manual = [suite.ROOT / "README.md", *suite.ROOT.glob("docs/**/*.md")]
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in manual) < 17_000


def test_every_public_function_documents_its_arguments():
    for name, members in runpy.run_path(str(suite.ROOT / "tools" / "reference.py"))["_PYTHON"].items():
        owner = getattr(claimbench, name)
        public = [owner, *(getattr(owner, each) for each in members.split())]
        for function in (each for each in public if inspect.isfunction(each) or inspect.ismethod(each)):
            parameters = inspect.signature(function).parameters.keys() - {"self", "unnamed"}
            assert parameters <= set(re.findall(r"\w+", inspect.getdoc(function))), function


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(suite.ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], path


def test_the_generated_reference_is_up_to_date():
    pages = runpy.run_path(str(suite.ROOT / "tools" / "reference.py"))["pages"]()
    assert {path: path.read_text(encoding="utf-8") for path in pages} == pages, "run `make docs`"
    options, claims, _ = pages.values()
    assert all(f"`{option.flag}" in options for option in settings.options())
    assert all(f"- `{claim}`" in claims for claim in registry.load().claims)


def test_the_example_profile_loads(tmp_path):
    page = (suite.ROOT / "docs" / "reference" / "running.md").read_text(encoding="utf-8")
    (tmp_path / "mine.toml").write_text(re.findall(r"^```toml\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[0])
    assert profiles.load(str(tmp_path / "mine.toml"), registry.load(), {}).studies["traces"].protocol.splits == 10

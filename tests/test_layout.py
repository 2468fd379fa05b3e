"""The core knows no paper, and imports run one way."""

import ast
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import claimbench
from claimbench.core import registry
from claimbench.studies.tags.data.sentences import WORDS
from claimbench.studies.traces.data.pairs import ROLES
from claimbench.support import suite

SOURCE = suite.ROOT / "src" / "claimbench"
BUILT_IN = [registry.load().studies[name] for name in ("traces", "tags", "use", "preference", "negation", "blimp")]
WHOLE_STRINGS = [*ROLES, "used", "cue", "rest", "number", "prefers", "role-order"]  # any message may have these words
NAMES = [*(name for spec in BUILT_IN for name in (*spec.claims, *spec.datasets) if name not in WHOLE_STRINGS), *WORDS]
PLAIN_ENGLISH = {name for name in NAMES if "-" not in name} - set(WORDS) | {"fine-tuned"}


def named(source, python=True):
    """A name that is also an English word counts in a string, a role as a whole string, and any other anywhere."""
    strings = source
    if python:
        tree = ast.parse(source)
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in docstrings)
        strings = "\n".join(node.value for node in constants if isinstance(node.value, str))
    found = [
        name
        for name in NAMES
        if re.search(rf"\b{name.replace('-', '[-_]')}\b", strings if name in PLAIN_ENGLISH else source)
    ]
    return found + [word for word in WHOLE_STRINGS if word in strings.splitlines()]


def test_no_code_outside_the_studies_names_a_claim_a_data_set_a_role_or_a_tag_word():
    files = [path for path in SOURCE.rglob("*") if path.suffix in (".py", ".html", ".css")]
    generic = [path for path in files if path.relative_to(SOURCE).parts[0] not in ("studies",)]
    assert len(generic) > 50
    found = {path.name: named(path.read_text(encoding="utf-8"), path.suffix == ".py") for path in generic}
    assert not {name: words for name, words in found.items() if words}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('x = claim == "erased"', ["erased"]),
        ('x = f"{name} of sick-pas"', ["sick-pas"]),
        ("def transfer_role(): ...", ["transfer-role"]),
        ('x = role == "object"', ["object"]),
        ("x = 1  # as for nicht", ["nicht"]),
        ('"""What is erased."""\nerased = 1', []),
    ],
)
def test_that_check_finds_a_planted_name(source, expected):
    assert named(source) == expected


def undocumented(source):
    """List the names from models/ and encoders/, and the members of a `Model`, that the reference does not show."""
    documented = runpy.run_path(str(suite.ROOT / "tools" / "reference.py"))["_PYTHON"]
    members = {name for name in (*dir(claimbench.Model), "origin") if not name.startswith("__")}
    private, found = members - set(documented["Model"].split()), []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and re.match(r"claimbench\.(models|encoders)\b", node.module or ""):
            found += [alias.name for alias in node.names if alias.name not in documented]
        elif isinstance(node, ast.Import):
            found += [alias.name for alias in node.names if re.match(r"claimbench\.(models|encoders)\b", alias.name)]
        elif isinstance(node, ast.Attribute) and node.attr in private and "model" in ast.unparse(node.value):
            found.append(node.attr)
    return found


def test_a_built_in_claim_uses_only_what_is_documented():
    files = [*(SOURCE / "studies").rglob("*.py"), *(suite.ROOT / "bench").glob("*.py")]
    assert not {path: found for path in files if (found := undocumented(path.read_text(encoding="utf-8")))}
    assert undocumented("from claimbench.models.text.tokens import Tokens, LOST\nself.model.origin") == [
        "LOST",
        "origin",
    ]


def test_one_function_calls_the_network():
    called = re.compile(r"(module|network|stack|body)\((\*\*|input_ids)")
    files = [path for part in ("models", "encoders", "studies", "core") for path in (SOURCE / part).rglob("*.py")]
    assert [path.name for path in files for _ in called.findall(path.read_text(encoding="utf-8"))] == ["hooks.py"]


def test_the_guides_layout_names_the_parts_that_there_are():
    guide = (suite.ROOT / "docs" / "development.md").read_text(encoding="utf-8")
    rows = guide.partition("| Part | Does |")[2].partition("\n\n")[0].splitlines()
    shown = {name for row in rows[2:] for name in re.findall(r"`(\w+)/?`", row.split("|")[1])}
    assert shown == {path.stem for path in SOURCE.glob("[a-z]*") if path.suffix in ("", ".py")}


@pytest.mark.parametrize(
    ("module", "planted"),
    [
        (None, None),
        ("results/record.py", "claimbench.runner.plan"),
        ("cli/merge.py", "claimbench.studies.tags.study"),
        ("models/finding/source.py", "claimbench.models.model"),
        ("runner/loop.py", "pytest"),
        ("studies/tags/views.py", "torch"),
        ("studies/traces/views/figures.py", "torch"),
        ("studies/use/study.py", "claimbench.models.inference.forward"),
    ],
)
def test_imports_run_one_way(tmp_path, module, planted):
    shutil.copytree(SOURCE, tmp_path / "claimbench", ignore=shutil.ignore_patterns("__pycache__"))
    if module:
        assert (SOURCE / module).is_file()  # a new file would break the contracts for another reason, or for none
        with (tmp_path / "claimbench" / module).open("a") as source:
            source.write(f"import {planted}\n")
    command = [
        Path(sys.executable).with_name("lint-imports"),
        "--no-cache",
        f"--config={suite.ROOT / 'pyproject.toml'}",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, "BROKEN" in done.stdout) == ((1, True) if module else (0, False)), done.stdout

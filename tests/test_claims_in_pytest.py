"""A decorated function is an ordinary pytest item, and the plugin is a good guest in another project's suite."""

import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

import claimbench

WORKERS = [pytest.param([], id="alone"), pytest.param(["-n", "2"], id="workers", marks=pytest.mark.slow)]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Gives a function that writes a file of the project."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(name, source):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"import claimbench, pytest\n{textwrap.dedent(source)}", encoding="utf-8")

    return write


def run(*arguments, front=("pytest", "-p", "claimbench.plugin"), report=False):
    results = Path("claimbench-out/results.json")
    results.unlink(missing_ok=True)
    command = [sys.executable, "-m", *front, *([] if report else ["--no-report"]), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    record = claimbench.load(results) if results.exists() else None
    return SimpleNamespace(code=done.returncode, text=done.stdout + done.stderr, record=record)


def command(*arguments, **options):
    return run(*arguments, front=("claimbench", "run"), **options)


def verdicts(record):
    return {(case.key.claim, case.key.variant): case.verdict.value for case in record.cases}


MARKED = """
    import enum
    Mood = enum.Enum("Mood", "CALM")

    @pytest.mark.parametrize("size", [20, pytest.param(30, id="größer"), pytest.param(3, marks=pytest.mark.skip)])
    @claimbench.claim(at_least=0.7)
    @pytest.mark.parametrize(("language", "right"), [("en", True), ("de", False)])
    def per_language(language, right, size):
        return [right] * size

    @pytest.mark.parametrize("odd", [None, 1.5, Mood.CALM, len, [1], "a", "a", "x1", "x1", "It is a sentence."])
    @claimbench.claim(at_least=0.7)
    def ids(odd):
        return [True] * 20

    @pytest.mark.parametrize("word", ["a", "b"], ids=str.upper)
    @pytest.mark.parametrize("number", [1, 2], ids=["one", None])
    @claimbench.claim(at_least=0.7)
    def own_ids(word, number):
        return [True] * 20

    @pytest.mark.skipif(True, reason="not today")
    @claimbench.claim(at_least=0.7)
    def never_wanted():
        raise RuntimeError

    @pytest.mark.xfail(reason="it is being mended")
    @claimbench.claim(at_least=0.7)
    def expected_to_fail():
        return [False] * 20

    class English:
        right = True

        @claimbench.claim(at_least=0.7)
        def in_a_class(self):
            return [self.right] * 20

    class TestGerman(English):
        right = False
"""


@pytest.mark.parametrize("workers", WORKERS)
def test_marks_parameters_and_classes_count_in_pytest_as_in_evaluate(project, workers):
    project("test_mine.py", MARKED)
    found = run(*workers)
    assert found.code == 1 and "3 failed, 17 passed, 3 skipped, 1 xfailed" in found.text, found.text
    expected = {
        ("per-language", "en-True-20"): "holds",
        ("per-language", "de-False-größer"): "fails",
        ("per-language", "en-True-3"): "not applicable",
        ("never-wanted", None): "not applicable",
        ("in-a-class", "English"): "holds",
        ("in-a-class", "TestGerman"): "fails",
    }
    assert verdicts(found.record).items() >= expected.items() and found.record.run.complete
    assert "It is a sentence" not in Path("claimbench-out/results.json").read_text()
    evaluated = claimbench.evaluate(claims_file="test_mine.py")
    assert (evaluated.status, verdicts(evaluated)) == (1, verdicts(found.record))
    assert [case.known for case in evaluated.cases] == [case.known for case in found.record.cases]


def test_selecting_skipping_and_expecting_leave_the_status_to_pytest(project):
    project("test_mine.py", MARKED)
    project("test_absent.py", "pytest.importorskip('not_installed')\n@claimbench.claim(at_least=1)\ndef gone(): ...")
    for chosen, count in (("never-wanted", 1), ("expected_to_fail", 1), ("English", 1), ("own-ids and one", 2)):
        found = run("-k", chosen)
        assert (found.code, len(found.record.cases)) == (0, count), found.text
    assert len(command("test_mine.py::per_language[en-True-20]").record.cases) == 1


FIXTURES = """
    @pytest.fixture(scope="module", params=["small", "large"])
    def classifier(request):
        print("loading", request.param)
        return lambda text: ("not" in text) != SWAPPED

    @claimbench.claim(at_least=0.7)
    def finds_negation(classifier, tmp_path):
        '''It finds a negation.'''
        texts = [f"I do not like number {number}." for number in range(20)]
        return claimbench.Scores([classifier(text) for text in texts], texts)

    def test_plain(classifier):
        assert classifier("not") != SWAPPED
"""


@pytest.mark.parametrize("workers", WORKERS)
def test_a_claim_without_a_model_is_judged_reported_and_gated(project, workers):
    project("tests/test_mine.py", f"    SWAPPED = False\n{FIXTURES}")
    project("conftest.py", "import sys\ndef pytest_sessionfinish(): print('torch' in sys.modules)")
    first = run("--name=my-classifier", "-s", *workers, report=True)
    assert first.code == 0 and "4 passed" in first.text, first.text
    assert {case.key.model for case in first.record.cases} == {"my-classifier"}
    assert workers or (first.text.count("loading small"), "False\n" in first.text) == (1, True)
    assert "It finds a negation" in Path("claimbench-out/index.html").read_text()
    first.record.save("baseline.json")
    assert run("--baseline=baseline.json", *workers).code == 0
    project("tests/test_mine.py", f"    SWAPPED = True\n{FIXTURES}")
    swapped = run("--baseline=baseline.json", *workers)
    assert swapped.code == 1 and "holds -> fails" in swapped.text and "I do not like number" in swapped.text
    with pytest.raises(claimbench.InputError, match="finds_negation in test_mine.py needs the fixture classifier"):  # noqa: RUF043
        claimbench.evaluate(claims_file="tests/test_mine.py")


def test_the_command_finds_each_files_fixtures_and_runs_no_other_test(project):
    for folder, right in (("en", True), ("de", False)):
        project(f"{folder}/conftest.py", f"@pytest.fixture\ndef right(): return {right}")
        claim = f"@pytest.mark.mine\n@claimbench.claim(at_least=0.7)\ndef in_{folder}(right): return [right] * 20"
        project(f"{folder}/claims.py", f"{claim}\ndef test_plain(): raise RuntimeError")
    project("conftest.py", "def pytest_addoption(parser): parser.addoption('--name')")
    found = command("en/claims.py", "de/claims.py", "--name=ours")
    assert verdicts(found.record) == {("in-en", None): "holds", ("in-de", None): "fails"}, found.text
    assert "RuntimeError" not in found.text and list(found.record.run.models) == ["ours"]
    assert not list(Path().glob("*/__pycache__/claims*"))


def test_the_command_says_once_why_a_file_cannot_be_imported(project):
    project("claims.py", "share = 1 / 0")
    found = command("claims.py")
    assert found.code == 4 and found.text.count("ZeroDivisionError") == 1 and "test session" not in found.text


def test_assertions_are_explained_in_a_claim_and_beside_it(project):
    source = "@claimbench.claim(at_least=0.7)\ndef asserts():\n    got = 5\n    assert got == 6\n"
    project("test_mine.py", f"{source}def test_plain():\n    got = 41\n    assert got == 42")
    found = run()
    assert found.code == 1 and "assert 5 == 6" in found.text and "assert 41 == 42" in found.text
    assert "asserts raised AssertionError in line 5 of test_mine.py: assert 5 == 6" in found.record.cases[0].reason


def test_a_fixture_gets_the_model_and_a_projects_own_model_is_not_replaced(project, tiny_model):
    source = """
        @pytest.fixture
        def depth(model):
            return model.depth

        @claimbench.claim(at_least=0.7)
        def is_shallow(model, depth):
            return [depth == 2] * 20
    """
    project("test_mine.py", source)
    project("conftest.py", "import types\n@pytest.fixture\ndef model(): return types.SimpleNamespace(depth=9)")
    theirs, ours = run().record.cases, run(f"--model={tiny_model()}").record.cases
    assert [(case.key.model, case.verdict) for case in (*theirs, *ours)] == [
        ("your-fixtures", "fails"),
        (str(tiny_model()), "holds"),
    ]


@pytest.mark.parametrize("loaded_by", ["option", "conftest"])
def test_no_option_collides_with_the_projects(project, loaded_by):
    plugins = "pytest_plugins = ['claimbench.plugin']\n" if loaded_by == "conftest" else ""
    project("conftest.py", f"{plugins}def pytest_addoption(parser): parser.addoption('--seed', default='theirs')")
    project("deep/er/conftest.py", "def pytest_addoption(parser): parser.addoption('--device', default='tpu')")
    source = """
        @claimbench.claim(at_least=0.7)
        def sees_theirs(pytestconfig):
            return [(pytestconfig.option.seed, pytestconfig.getoption("--device")) == ("abc", "tpu")] * 20
    """
    project("deep/er/test_mine.py", source)
    front = ("pytest",) if loaded_by == "conftest" else ("pytest", "-p", "claimbench.plugin")
    found = run("--seed=abc", "--claimbench-seed=4", "--name=two words", front=front)
    assert (found.code, found.record.run.seed, list(found.record.run.models)) == (0, 4, ["two words"]), found.text


@pytest.mark.parametrize("workers", WORKERS)
def test_a_baseline_fails_if_it_is_missing_or_nothing_was_compared(project, workers):
    project("tests/test_app.py", "def test_ok(): pass")
    project("tests/my_claims.py", "@claimbench.claim(at_least=0.7)\ndef agrees(): return [True] * 20")
    run("tests/my_claims.py").record.save("baseline.json")
    assert run("tests", *workers).code == 0
    nothing, missing = (
        run("tests", "--baseline=baseline.json", *workers),
        run("tests", "--baseline=gone.json", *workers),
    )
    assert (nothing.code, missing.code) == (1, 4) and "compared nothing" in nothing.text and "gone.json" in missing.text
    project("tests/my_claims.py", "@pytest.mark.skip\n@claimbench.claim(at_least=0.7)\ndef agrees(): ...")
    assert run("tests/my_claims.py", "--baseline=baseline.json", *workers).code == 1


@pytest.mark.parametrize("front", ["pytest", "command", "evaluate"])
def test_two_folders_each_get_their_own_sibling_modules(project, front, monkeypatch):
    for name in ("sentences", "late", "late.inner"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    for folder, count in (("en", 20), ("de", 30)):
        project(f"{folder}/sentences.py", f"COUNT = {count}")
        project(f"{folder}/late/__init__.py", "")
        project(f"{folder}/late/inner.py", f"COUNT = {count}")
        body = "    from late.inner import COUNT as LATE\n    return [LATE == COUNT] * COUNT"
        project(
            f"{folder}/claims_{folder}.py",
            f"from sentences import COUNT\n@claimbench.claim(at_least=0.7)\ndef in_{folder}():\n{body}",
        )
    files = ["en/claims_en.py", "de/claims_de.py"]
    record = (
        claimbench.evaluate(claims_file=files)
        if front == "evaluate"
        else (run if front == "pytest" else command)(*files).record
    )
    found = {case.key.claim: (case.verdict, len(case.items.ids)) for case in record.cases}
    assert found == {"in-en": ("holds", 20), "in-de": ("holds", 30)}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "import unittest\nclass TestIt(unittest.TestCase):\n    @claim\n    def test_it(self): ...",
            "drop the base class",
        ),
        ("@claim\ndef twice(): ...\n@claim\ndef test_twice(): ...", "another claim called twice"),
    ],
)
def test_a_claim_that_would_be_lost_is_refused(project, source, message):
    project("test_mine.py", f"claim = claimbench.claim(at_least=0.7)\n{source}")
    found = run()
    assert found.code == 4 and message in found.text


def test_a_claim_that_is_imported_for_its_control_runs_once(project):
    project("test_first.py", "@claimbench.claim(at_least=0.7)\ndef first(): return [True] * 20")
    control = "@claimbench.claim(at_least=0.7, qualifies=first)\ndef control(): return [True] * 20"
    project("test_second.py", f"from test_first import first\n{control}")
    assert "2 passed" in run().text


def test_an_inconclusive_value_on_the_wrong_side_fails_and_is_excused_like_any_failure(project):
    project("test_mine.py", "@claimbench.claim(at_least=0.7)\ndef few(): return [False] * 3")
    Path("known.toml").write_text("[[known]]\nwhen.claim = 'few'\nreason = 'it is hard'")
    found = run()
    assert (found.code, found.record.cases[0].verdict) == (1, "inconclusive") and "1 failed" in found.text
    found.record.save("baseline.json")
    excuses = [{"fail_on": "errors"}, {"baseline": "baseline.json"}, {"profile": "known.toml"}]
    assert [claimbench.evaluate(claims_file="test_mine.py", **each).status for each in ({}, *excuses)] == [1, 0, 0, 0]
    assert "1 xfailed" in run("--profile=known.toml").text
    project("test_mine.py", "@claimbench.claim(at_least=0.7)\ndef few(): return [True] * 3")
    assert claimbench.evaluate(claims_file="test_mine.py").status == 0


BY_LAYER = """
    @claimbench.claim(at_least=0.7, {options})
    def in_the_middle(model, layer):
        return [layer == 1] * 60
"""


@pytest.mark.parametrize(
    ("options", "answer"),
    [
        ("layers=1", "holds"),
        ("layers=[-1]", "fails"),
        ("at_any_layer=True", "holds"),
        ("layers=[0, 2], at_any_layer=True", "fails"),
    ],
)
def test_the_answer_rests_on_the_stated_layers_whatever_the_option_says(project, bench, tiny_model, options, answer):
    project("mine.py", BY_LAYER.format(options=options))
    for layers in ([], ["--layers=0"], ["--layers=1"]):
        found = bench("mine.py", f"--model={tiny_model()}", *layers)
        [finding] = found.record.findings
        assert (finding.outcome, finding.missing, found.code) == (answer, None, int(answer == "fails"))
        assert (" failed" in found.text) == (answer == "fails")


def test_a_claim_over_layers_gets_a_figure(project, bench, tiny_model, tmp_path):
    project("mine.py", BY_LAYER.format(options="layers=1"))
    bench("mine.py", f"--model={tiny_model()}", report=True)
    assert "wanted: at least 0.7" in (tmp_path / "out/figures/by-layer-in-the-middle.svg").read_text()
    project("mine.py", BY_LAYER.format(options="layers=7"))
    assert "rests on no layer" in bench("mine.py", f"--model={tiny_model()}", out="other").text


SECRETS = """
    TEXT = "The secret otter swims."

    @pytest.fixture
    def broken():
        raise KeyError(TEXT)

    @pytest.mark.parametrize("end", ["asserts", "raises", "skips", "does not apply", "prints", "is refused", TEXT])
    @claimbench.claim(at_least=0.7)
    def leaks(end):
        print(TEXT)
        assert end != "asserts", f"too long: {TEXT}"
        if end == "raises":
            raise ValueError(f"cannot read {TEXT}")
        if end == "skips":
            pytest.skip(f"cannot read {TEXT}")
        if end in ("does not apply", "is refused"):
            raise (claimbench.InputError if end == "is refused" else claimbench.NotApplicable)(f"cannot read {TEXT}")
        return claimbench.Scores([False] * 20, [f"{TEXT} {at}" for at in range(20)], lambda text: text)

    @claimbench.claim(at_least=0.7)
    def in_a_fixture(broken): ...
"""


@pytest.mark.parametrize("front", [run, command])
def test_with_no_text_no_sentence_leaves_by_any_way(project, front):
    def everything(*options):
        found = front(
            "mine.py", "--junitxml=claimbench-out/junit.xml", "-o", "junit_logging=all", "-rA", *options, report=True
        )
        assert found.code == 1 and len(list(ElementTree.parse("claimbench-out/junit.xml").iter("testcase"))) == 8
        return found.text + "".join(path.read_text(errors="ignore") for path in Path("claimbench-out").rglob("*.*"))

    project("mine.py", SECRETS)
    assert "secret" not in everything("--no-text") and "secret" in everything()
    project("mine.py", "raise ValueError('cannot read The secret otter swims.')")
    assert "secret" not in (found := front("mine.py", "--no-text")).text and found.code == 4

"""pytest and `evaluate` are two fronts on one loop: the same options and bench functions give the same record."""

import json
import shutil
import sys
import warnings
from pathlib import Path

import pytest
import test_syntaxgym
import tiny
from test_models import edit_weights

import claimbench
from claimbench import packages
from claimbench.cli import main
from claimbench.reporting.views import installed_views
from claimbench.runner.settings import options as every_option

CLAIMS = {"claim": ["separable", "erased", "preserved"], "dataset": ["templ-pas"]}
PAIRS = {"claim": ["separable"], "pairs": ["../pairs.csv"], "column": ["a=Satz"], "encoding": "cp1252"}
TAGS = {"claim": ["tag-class-certain"], "tags": ["../tags.csv"], "label": ["tag=TQ"]}
# Each differs from a run with CLAIMS alone, in its record, its status or the files that it writes.
RUNS = {
    "model": CLAIMS | {"model": ["../model", "../wrecked"], "layers": "1,-1"},
    "name": CLAIMS | {"name": "mine", "language": "en", "objective": "causal", "tokenizer": "../model"},
    "machine": CLAIMS | {"dtype": "bfloat16", "probe_device": "cpu", "trust_remote_code": True},
    "loading": CLAIMS | {"model_arg": ["attn_implementation=eager"], "data_dir": "../data", "no_report": False},
    "method": CLAIMS | {"pooling": "last", "seed": 3, "eraser": "mean", "iterations": 1},
    "pairs": PAIRS | {"data_language": "de", "caveat": "Made up.", "stanza_dir": "../data"},
    "tags": TAGS | {"claim": ["fine-tuned"], "save_tuned": "tuned"},
    "kept": CLAIMS | {"save": "v1", "save_erasers": "erasers"},
    "wordless": CLAIMS | {"iterations": 8, "no_text": True, "no_report": False},
    "lenient": CLAIMS | {"iterations": 8, "fail_on": "errors"},
    "strict": CLAIMS | {"iterations": 8, "fail_on": "claims"},
    "pinned": CLAIMS | {"settings_from": "../baseline.json"},
    "gated": CLAIMS | {"model": ["../wrecked"], "baseline": "../baseline.json", "tolerance": 0.5},
    "own": {
        "claims_file": ["../claims.py"],
        "claim": ["long", "prefers"],
        "pairs": ["../good.csv"],
        "skip_bad_rows": True,
    },
    "text": {"text": "../text.txt", "claim": "text-loss", "ignore_head": True},
    "functions": {"labelled": "../labelled.csv", "suite": "../suite.json"},
    "dry": CLAIMS | {"dry_run": True},
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, tiny_model, tiny_profile):
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "data").mkdir()
    for name in ("model", "wrecked"):
        shutil.copytree(tiny_model(), folder / name)
    edit_weights(
        folder / "wrecked", lambda weights: {key: each * ("position" not in key) for key, each in weights.items()}
    )
    claimbench.evaluate(folder / "model", profile=tiny_profile, seed=5, **CLAIMS).save(folder / "baseline.json")
    nouns = ["Bäcker", "Lehrer", "Fahrer", "Gärtner", "Maler", "Richter", "Förster", "Jäger"]
    rows = [f"Der {x} ruft den {y}.,Der {y} wird vom {x} gerufen.,{x}" for x in nouns for y in nouns if x != y]
    (folder / "pairs.csv").write_text("\n".join(["Satz,b,word_a", *rows]), encoding="cp1252")
    rows = [f"Das ist {n} {'ja?,TQ' if n % 2 else 'nicht.,no-tag'}" for n in range(150)]
    (folder / "tags.csv").write_text("\n".join(["text,label", *rows]))
    (folder / "good.csv").write_text("good,bad\nIt is.,It are.\nThey are.,They is.\nA bad row.,")
    (folder / "text.txt").write_text("It is.\nThey are.")
    (folder / "labelled.csv").write_text("\n".join(["text,label", *rows[:40]]))
    (folder / "suite.json").write_text(json.dumps(test_syntaxgym.suite()))
    function = "def long(model):\n    return model.loglikelihood(['it', 'the end'])"
    (folder / "claims.py").write_text(f"import claimbench\n@claimbench.claim(at_most=0)\n{function}")
    return folder


def as_flags(options):
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if value is True:
            yield flag
        elif value is not False:
            yield from (f"{flag}={each}" for each in (value if isinstance(value, list) else [value]))


def common(tiny_profile):
    return {"model": ["../model"], "profile": tiny_profile, "device": "cpu", "report_dir": "out", "no_report": True}


def test_the_runs_below_use_every_option(tiny_profile):
    assert {name for run in (common(tiny_profile), *RUNS.values()) for name in run} == {o.name for o in every_option()}


@pytest.mark.filterwarnings("ignore::claimbench.RegressionWarning")
@pytest.mark.parametrize("run", RUNS)
def test_both_fronts_give_the_same_record_status_and_files(inputs, tiny_profile, monkeypatch, capfd, run):
    def outcome(front, options):
        (folder := inputs / f"{run}-{front}").mkdir()
        monkeypatch.chdir(folder)
        options, record = common(tiny_profile) | options, None
        if front == "pytest":
            status = main(["run", "-q", "-n0", *as_flags(options)])
        else:
            status = (record := claimbench.evaluate(options.pop("model"), **options)).status
        files = sorted(path.as_posix() for path in Path().rglob("*"))
        if not files:
            return status, [
                line for line in capfd.readouterr().out.splitlines() if line.startswith(("Cases", "Memory"))
            ]
        stored = claimbench.load("out")
        assert record in (None, stored)
        return status, files, stored.run.but(started=None).plain(), stored.cases

    through_pytest = outcome("pytest", RUNS[run])
    assert outcome("evaluate", RUNS[run]) == through_pytest != outcome("plain", CLAIMS)
    assert through_pytest[0] == {"lenient": 0, "strict": 1, "gated": 1, "dry": 0}.get(run, through_pytest[0]) < 2
    assert run == "dry" or any(case.values for case in through_pytest[-1])


def test_a_regression_reaches_the_caller_every_time(evaluate, inputs):
    options = CLAIMS | {"baseline": inputs / "baseline.json"}
    with warnings.catch_warnings(record=True) as caught:
        warnings.resetwarnings()
        unchanged, *wrecked = (evaluate(inputs / name, **options) for name in ("model", "wrecked", "wrecked"))
    assert (unchanged.status, unchanged.comparison.regressions) == (0, ())
    assert unchanged.comparison.compared == sum(case.verdict != "not applicable" for case in unchanged.cases) > 0
    assert wrecked[0].status == 1 and wrecked[0].comparison == claimbench.compare(options["baseline"], wrecked[0])
    told = [str(each.message) for each in caught if each.category is claimbench.RegressionWarning]
    assert len(told) == 2 and told[0].startswith("The gate fails.\n  separable (templ-pas, ")
    assert not list(Path().iterdir())


def test_save_keeps_the_record_where_the_command_would(evaluate, inputs):
    record = evaluate(*tiny.loaded(inputs / "model"), save="v1", **CLAIMS)
    assert list(Path().rglob("*.json")) == [Path("claimbench-out/history/v1.json")]
    assert claimbench.load("claimbench-out/history/v1.json") == record


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtype": "half"}, "--dtype must be one of auto, float32"),
        ({"fail_on": "all"}, "--fail-on must be one of controls"),
        ({"tolerance": "wide"}, "--tolerance must be a valid number"),
        ({"column": {"a": "b"}}, "--column must be one text or a list"),
        ({"name": "both"}, "--name is for one model"),
    ],
)
def test_a_wrong_value_is_refused_by_name(evaluate, inputs, options, message):
    with pytest.raises(claimbench.InputError, match=message):
        evaluate([inputs / "model", inputs / "wrecked"], **options)


STUDY = """
import pathlib, types
from claimbench import measures, packages
from claimbench.core.claim import Measurement
from claimbench.core.study import Study, measured

here = pathlib.Path(__file__).parent
options = [packages.Option("--amount", {"type": int})]
PACKAGE = packages.StudyPackage(here / "toy.toml", [here / "test_outside.py"], options)

class Toy(Study):
    def load(self, name):
        return types.SimpleNamespace(name=name, items=[1], digest="1", origin="", caveat=None, dropped={})

    def cells(self, claim):
        return [measures.Key(claim, model, "few") for model in self.models]

    @measured
    def score(self, cell):
        x = float((self.context.options["amount"] or 0) + sum(self.layers(cell.model)))
        return Measurement({"x": measures.Value(x, x - 0.1, x + 0.1)})
"""
TOML = """
study = {title = "Toy", paper = "None", code = "outside_toy:Toy", language = "en", datasets = ["few"]}
profiles.standard = {models = [], layers = [1]}
claims.score = {statement = "It is high", criterion = "5 or more", checks = [{name = "x", at_least = 5}]}
"""


@pytest.fixture
def outside(tmp_path, monkeypatch):
    """Installs a study, and gives a function that writes its bench module."""
    (info := (site := tmp_path / "site") / "toy-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: toy\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[claimbench.studies]\ntoy = outside_toy:PACKAGE\n")
    (site / "outside_toy.py").write_text(STUDY)
    (site / "toy.toml").write_text(TOML)
    monkeypatch.syspath_prepend(site)

    def forget():
        packages._load.cache_clear(), installed_views.cache_clear()
        for name in ("outside_toy", "test_outside"):
            sys.modules.pop(name, None)

    forget()
    yield lambda text: (site / "test_outside.py").write_text(f"import pytest\n{text}")
    forget()


START, JUDGE = "def test_score(toy, cell, claim):\n    ", "claim.judge(toy.score(cell))"


@pytest.mark.parametrize(
    ("text", "amount", "verdict", "reason"),
    [
        (f"{START}assert {JUDGE}.holds", 9, "holds", ""),
        (f"{START}assert {JUDGE}.holds", 0, "fails", "x is 1.000"),
        (f"{START}{JUDGE}", 0, "fails", "x is 1.000"),
        (f"{START}{JUDGE}; raise AssertionError('more')", 9, "error", "more"),
        (f"{START}{JUDGE}; 1 / 0", 0, "error", "ZeroDivisionError"),
        (f"{START}pass", 9, "error", "never calls claim.judge"),
        (f"{START}pytest.skip('too deep')", 9, "not applicable", "too deep"),
        (f"{START}pytest.fail('broken')", 9, "error", "broken"),
        (f"@pytest.mark.skipif(True, reason='not here')\n{START}{JUDGE}", 9, "not applicable", "not here"),
    ],
)
def test_however_a_bench_function_ends_both_fronts_agree(
    outside, bench, evaluate, tiny_model, text, amount, verdict, reason
):
    outside(text)
    run = bench(f"--model={tiny_model()}", "--claim=score", f"--amount={amount}")
    found = evaluate(tiny_model(), claims="score", amount=amount)
    [case] = found.cases
    assert (found.status, found.cases, found.run.complete) == (run.code, run.record.cases, run.record.run.complete)
    assert (case.verdict, run.code) == (verdict, int(verdict != "holds")) and reason in (case.reason or "")


@pytest.mark.parametrize(
    "text",
    [
        f"def test_score(toy, cell, claim, tmp_path):\n    {JUDGE}",
        f"@pytest.mark.usefixtures('tmp_path')\n{START}{JUDGE}",
        f"@pytest.fixture(autouse=True)\ndef tmp_path():\n    pass\n{START}{JUDGE}",
    ],
)
def test_evaluate_names_a_fixture_that_it_cannot_give(outside, evaluate, tiny_model, text):
    outside(text)
    with pytest.raises(claimbench.InputError, match=r"test_score in test_outside\.py needs the fixture tmp_path"):
        evaluate(tiny_model(), claims="score")


@pytest.mark.usefixtures("own_cache")
def test_a_studys_option_and_the_runs_layers_are_in_its_cache_key(outside, evaluate, tiny_model):
    outside(START + JUDGE)
    runs = [evaluate(tiny_model(), claims="score", amount=a, layers=b) for a, b in [(10, 1), ("20", 1), (10, 2)]]
    assert [run.cases[0].values["x"].value for run in runs] == [11, 21, 12]

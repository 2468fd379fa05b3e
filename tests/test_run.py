"""Whole runs of the suite on tiny models."""

import shutil
import subprocess
import sys
from collections import Counter
from xml.etree import ElementTree

import pytest
from test_models import edit_weights

from claimbench.cli import main
from claimbench.core import registry
from claimbench.core.claim import Measurement
from claimbench.errors import Unavailable
from claimbench.measures import Key, Value
from claimbench.plugin import workers
from claimbench.studies.tags.data import open_tags
from claimbench.studies.traces.data import sick
from claimbench.support import suite

QUICK = ("--claim=separable", "--dataset=templ-pas")


@pytest.fixture
def model(tiny_model):
    return f"--model={tiny_model()}"


@pytest.mark.slow
def test_every_claim_gets_a_verdict_and_a_second_run_computes_nothing(
    bench, model, tmp_path, forward_passes, monkeypatch
):
    # Those on downloaded data alone are run in test_behaviour_studies.py and test_syntaxgym.py.
    downloaded = ("blimp", "negation", "syntaxgym")
    claims = [name for name, claim in registry.load().claims.items() if claim.study not in downloaded]
    datasets = ("templ-pas", "templ-neg", "captions-neg", "so-neither", "grammar-96", "tags-standin", "plain-en")
    every = [*(f"--claim={claim}" for claim in claims), *(f"--dataset={name}" for name in datasets)]
    every += ["--layers=middle,last", "--dataset=indirect-objects", "--dataset=repeated-words"]
    every += [f"--labelled={suite.ROOT / 'examples' / 'tense.csv'}"]
    first = bench(model, *every, f"--save-tuned={tmp_path / 'tuned'}", "--save=first")
    assert {case.key.claim for case in first.record.cases} == set(claims)
    assert not {"error", "not run"} & {case.verdict for case in first.record.cases}
    assert len({case.key for case in first.record.cases}) == len(first.record.cases)
    assert all(v.low <= v.value <= v.high for case in first.record.cases for v in case.values.values())
    assert first.code == 1 and "does not hold" in first.text
    assert (tmp_path / "tuned" / "model.safetensors").exists() and list((tmp_path / "out" / "history").iterdir())

    assert forward_passes
    monkeypatch.setattr("claimbench.models.on_disk.OnDisk.loader", None)
    second = bench(model, *every, f"--baseline={tmp_path / 'out' / 'results.json'}", out="second")
    assert (second.code, second.record.cases) == (0, first.record.cases)


@pytest.mark.slow
def test_each_sentence_goes_through_the_model_once(bench, model, forward_passes):
    bench(
        model,
        "--claim=separable",
        "--claim=transfer-role",
        "--dataset=templ-pas",
        "--dataset=templ-neg",
        "--layers=all",
    )
    assert Counter(Counter(forward_passes).values()) == {1: 3 * 60}  # the two sets share their active sentences


@pytest.mark.slow
@pytest.mark.usefixtures("own_cache")
def test_two_workers_agree_with_none_and_junit_has_the_values(bench, model, tmp_path, monkeypatch):
    alone = bench(model, "-m", "traces", "-n0")
    monkeypatch.setenv("CLAIMBENCH_CACHE", str(tmp_path / "another"))
    monkeypatch.setattr(workers, "share_threads", lambda count: None)  # it would outlast this test
    shared = bench(model, "-m", "traces", "-n", "2", f"--junitxml={tmp_path / 'junit.xml'}", out="two")
    assert alone.code == shared.code
    for ours, theirs in zip(alone.record.cases, shared.record.cases, strict=True):
        assert (ours.key, ours.verdict) == (theirs.key, theirs.verdict)
        assert all(v.value == pytest.approx(theirs.values[name].value, abs=1e-3) for name, v in ours.values.items())
    cases = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    junit = [{each.get("name"): each.get("value") for each in case.iter("property")} for case in cases]
    assert sorted(each["verdict"] for each in junit) == sorted(case.verdict for case in shared.record.cases)
    assert all(0 <= float(each["accuracy"]) <= 1 for each in junit if each["claim"] == "erased")


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--model=no-one/nothing", "could not be downloaded"),
        ("--layers=7", "has layers 0 to 2"),
        ("--layers=-9", "there is no layer -9"),
        ("--layers=top", "layer 'top' is not a number"),
        ("--claim=seperable", "choose from separable"),
        ("--dataset=sick", "choose from templ-pas"),
        ("--profile=quick", "one of smoke"),
        ("--device=cuda:99", "not available"),
        ("--device=gpu", "unknown device"),
        ("--eraser=pca", "one of inlp"),
        ("--iterations=0", "until-chance"),
        ("--seed=-1", "whole number"),
        ("--pairs=absent.csv", "absent.csv"),
        ("--baseline=absent.json", "absent.json"),
        ("--tolerance=0.1", "needs --baseline"),
    ],
)
def test_a_wrong_option_is_one_message_before_any_work(bench, model, forward_passes, option, message):
    run = bench(model, option)
    assert (run.code, run.text.count(message), run.record, forward_passes) == (4, 1, False, [])
    assert "Traceback" not in run.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[traces]\nsplit = 3", "'split' is none of"),
        ("[traces]\nsplits = 2.5", "splits must be a positive whole number"),
        ("[traces]\nmodels = 'bert'", "models must be a list"),
        ("splits = 3", "'splits' is none of"),
        ("[models.m]\ntargets = 'two'", "models.m.targets must be a positive whole number"),
        ("[traces", "cannot read"),
    ],
)
def test_a_wrong_profile_is_named(bench, model, tmp_path, text, message):
    (tmp_path / "own.toml").write_text(text)
    run = bench(model, f"--profile={tmp_path / 'own.toml'}")
    assert run.code == 4 and message in run.text


def test_a_broken_checkpoint_is_one_message(bench, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model(), tmp_path / "broken")
    edit_weights(folder, lambda weights: {key: value for key, value in weights.items() if "layer.1" not in key})
    run = bench(f"--model={folder}", *QUICK)
    assert run.code == 4 and "of its encoder's weights" in run.text and not run.record


def test_a_run_that_measures_nothing_does_not_pass(bench, model):
    run = bench(model, *QUICK, "--language=de")
    assert run.code == 1 and {case.verdict for case in run.record.cases} == {"not applicable"}


@pytest.mark.slow
def test_what_cannot_be_downloaded_is_not_run_unless_it_was_named(bench, model, tmp_path, monkeypatch):
    def offline(*_):
        raise Unavailable("put SICK.txt here")

    monkeypatch.setattr(sick, "load", offline)
    (tmp_path / "own.toml").write_text("[traces]\nmodels = ['no-one/nothing']\npairs = 40\nlayers = [1]")
    run = bench(model, "--claim=no-leak", f"--profile={tmp_path / 'own.toml'}")
    assert {case.key.dataset for case in run.record.cases if case.verdict == "not run"} == {"sick-pas", "sick-neg"}
    assert run.code == 0 and "Not run, 6 cases of no-leak: put SICK.txt here" in run.text
    assert bench(model, "--dataset=sick-pas").code == 4
    run = bench("--claim=no-leak", f"--profile={tmp_path / 'own.toml'}")
    assert run.code == 1 and {case.verdict for case in run.record.cases} == {"not run"}


@pytest.mark.slow
def test_the_stand_in_takes_the_place_of_real_german_and_the_run_says_so(bench, model, tmp_path, monkeypatch):
    def offline(_):
        raise Unavailable("put its source files here")

    monkeypatch.setattr(open_tags, "load", offline)
    (tmp_path / "own.toml").write_text("[tags]\nstarts = 1\nrepeats = 2")
    options = model, "--claim=tag-forms", f"--profile={tmp_path / 'own.toml'}", "--fail-on=errors"
    run, warning = bench(*options, report=True), "tags-open could not be downloaded, so this run used its stand-in"
    assert run.code == 0 and {case.key.dataset for case in run.record.cases} == {"tags-standin"}
    page = (tmp_path / "out" / "index.html").read_text()
    for text in (run.text, page.partition("<h1")[2]):
        assert text.index(warning) < text.index("German question tags")
    named = bench(*options, "--dataset=tags-open")
    assert named.code == 4 and "put its source files here" in named.text


@pytest.mark.slow
def test_a_users_caveat_is_in_the_finding_the_tables_and_the_figures(bench, model, tmp_path):
    pairs = f"--pairs={suite.ROOT / 'examples' / 'dative.csv'}"
    run = bench(model, pairs, "--claim=erased", "--caveat=Labelled by a model.", report=True)
    assert [finding.sentences[-1] for finding in run.record.findings] == ["Labelled by a model."]
    for name in ("tables/claim-erased.md", "figures/curves.svg"):
        assert "Labelled by a model." in (tmp_path / "out" / name).read_text()
    assert "no file of yours" in bench(model, "--caveat=x").text


@pytest.mark.slow
@pytest.mark.usefixtures("own_cache")
def test_several_trainings_give_their_mean(bench, model, tiny_profile, tmp_path):
    (tmp_path / "own.toml").write_text(tiny_profile.read_text() + "trainings = 3\n")
    once, thrice = (
        bench(model, "--claim=tag-class-certain", *more).record.cases[0]
        for more in ([], [f"--profile={tmp_path / 'own.toml'}"])
    )
    assert "Trained 3 times" in thrice.details["note"] and once.values != thrice.values
    assert len(list((tmp_path / "cache" / "tuned").iterdir())) == 3


def test_a_comparison_with_a_model_that_could_not_be_fetched_is_not_run(bench, tiny_model, tmp_path):
    profile = f"[traces]\nmodels = ['no-one/mt', '{tiny_model()}']\n[models.'no-one/mt']\nobjective = 'translation'"
    (tmp_path / "own.toml").write_text(profile)
    run = bench("--claim=transfer-objective", "--dataset=captions-pas", f"--profile={tmp_path / 'own.toml'}")
    assert {case.verdict for case in run.record.cases} == {"not run"}


def test_an_error_is_never_an_expected_failure(bench, model, tmp_path, monkeypatch):
    bench(model, *QUICK)
    monkeypatch.setattr("claimbench.studies.traces.study.Traces.cached", lambda *_: bytearray(2**62))
    run = bench(model, *QUICK, f"--baseline={tmp_path / 'out' / 'results.json'}", out="new")
    found = {(case.verdict, "raised MemoryError" in case.reason) for case in run.record.cases}
    assert run.code == 1 and found == {("error", True)}


def test_known_non_replications_are_expected_and_stale_ones_warn(bench, model, monkeypatch):
    read = registry.read_toml
    known = {"known": [{"when": {"claim": claim}, "reason": "it is random"} for claim in ("preserved", "closer")]}
    monkeypatch.setattr(registry, "read_toml", lambda path: read(path) | (known if path.stem == "models" else {}))
    run = bench(model, "--claim=preserved", "--claim=closer", "--dataset=templ-pas", "--iterations=8")
    assert {case.known for case in run.record.cases if case.verdict == "fails"} == {"it is random"}
    assert run.code == 0 and "known non-replication of closer holds in this run" in run.text


def test_known_non_replications_do_not_excuse_a_users_data():
    claim = registry.load().claims["erased-fresh"]
    found = Measurement(dict.fromkeys(("accuracy", "before"), Value(0.8, 0.75, 0.85)))
    ours, theirs = (claim.judge(Key(claim.id, "google-t5/t5-small", name), {}, found) for name in ("sick-pas", "mine"))
    assert ours.known and not theirs.known and ours.verdict == theirs.verdict == "fails"


@pytest.mark.slow
def test_the_gate_passes_noise_and_filters_and_catches_damage(bench, model, tiny_model, tmp_path):
    import torch

    bench(model, "-m", "traces or controls", "--dataset=templ-pas", out="base")
    gate = ["--dataset=templ-pas", f"--baseline={tmp_path / 'base' / 'results.json'}"]
    assert bench(model, *gate, "-k", "erased and verb").code == 0
    assert bench(model, *gate, "--eraser=mean").code == 4

    folder = shutil.copytree(tiny_model(), tmp_path / "next")
    edit_weights(
        folder, lambda weights: {key: value + 1e-5 * torch.randn_like(value) for key, value in weights.items()}
    )
    assert bench(f"--model={folder}", *gate).code == 0
    edit_weights(folder, lambda weights: {key: value * ("position" not in key) for key, value in weights.items()})
    run = bench(f"--model={folder}", *gate)
    assert run.code == 1 and "The gate fails" in run.text and "error" not in {case.verdict for case in run.record.cases}


def test_a_users_file_goes_to_a_report_in_one_command(bench, model, tmp_path):
    run = bench(model, f"--pairs={suite.ROOT / 'examples' / 'dative.csv'}", report=True)
    assert list(run.record.run.datasets) == ["dative"]
    assert {"separable", "erased", "closer", "erased-fresh"} <= {
        case.key.claim for case in run.record.cases if case.values
    }
    assert "recipient" in (tmp_path / "out" / "index.html").read_text()


def test_a_small_tags_file_is_not_applicable_with_counts(bench, model, tmp_path):
    (tmp_path / "few.csv").write_text(
        'text,label\n"Das ist gut, ne?",tag\nIch weiß es nicht.,no-tag\n', encoding="utf-8"
    )
    run = bench(model, f"--tags={tmp_path / 'few.csv'}")
    assert {case.verdict for case in run.record.cases} == {"not applicable"}
    assert all(any(map(str.isdigit, case.reason)) for case in run.record.cases)


@pytest.mark.slow
def test_collecting_loads_no_heavy_library_once_a_model_has_been_seen(bench, model):
    bench(model, "--co")
    program = (
        f"import sys, claimbench.cli; code = claimbench.cli.main(['run', '--co', '-q', {model!r}]);"
        "sys.exit(code or ' '.join({'torch', 'transformers', 'sklearn', 'matplotlib'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "test_separable[bert-0-templ-pas-verb-L1]" in done.stdout


@pytest.mark.parametrize(
    ("devices", "cores", "memory", "parameters", "expected"),
    [(["cpu"], 2, 24, 1e8, 2), (["cpu"], 64, 13, 1e8, 3), (["cpu"], 64, 999, 1e8, 10), (["cpu"], 8, 64, 7e9, 1),
     (["cuda:0", "cuda:1"], 64, 999, 1e8, 2)],
)  # fmt: skip
def test_auto_picks_what_the_machine_can_bear(devices, cores, memory, parameters, expected):
    assert workers.worker_count(devices, cores, memory * workers.GIB, int(parameters), groups=10) == expected


def test_workers_share_the_cores(monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 16)
    monkeypatch.setattr(workers.os, "environ", {"MKL_NUM_THREADS": "2"})
    workers.share_threads(4)
    assert (workers.os.environ["OMP_NUM_THREADS"], workers.os.environ["MKL_NUM_THREADS"]) == ("4", "2")


@pytest.mark.usefixtures("own_cache")
def test_the_cache_command_shows_and_prunes(bench, model, tmp_path, capfd):
    bench(model, *QUICK)
    assert main(["cache", "prune"]) == 0 and "Removed 0 entries" in capfd.readouterr().out
    assert list((tmp_path / "cache" / "vectors").iterdir())
    assert main(["cache", "prune", "--all"]) == 0
    assert not list((tmp_path / "cache" / "vectors").iterdir())

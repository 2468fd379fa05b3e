"""Status 0 means that every case of the baseline was compared, on today's weights, under the baseline's rules."""

import json
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
import tiny
from records import HIGH, case, record

import claimbench
from claimbench.cli import main
from claimbench.errors import Unavailable
from claimbench.measures import Check, Verdict
from claimbench.models.finding import location
from claimbench.results.compare import compare
from claimbench.results.merge import merge
from claimbench.results.record import save
from claimbench.sweep.jobs import plan

QUICK = ("--claim=separable", "--dataset=templ-pas")


@pytest.fixture(autouse=True)
def in_a_folder(tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_model(), "a")


@pytest.fixture
def gate(bench):
    """A run with no profile of its own against the record in base/."""
    return lambda *options, **how: bench("--profile=smoke", *options, "--baseline=base", **how)


def edit_baseline(change):
    stored = json.loads((path := Path("base/results.json")).read_text())
    change(stored["run"])
    path.write_text(json.dumps(stored))


def test_the_baselines_own_tolerance_and_threshold_decide():
    strict = {"separable": {"tolerance": 0.001, "own": ["tolerance"]}}
    usual, lax = {"separable": {"tolerance": 0.02}}, {"separable": {"tolerance": 0.1, "own": ["tolerance"]}}
    old, new = record(case(0.90), claims=strict), record(case(0.89), claims=usual)
    [change] = compare(old, new).regressions
    assert change.move.allowed == 0.001 and compare(old, record(case(0.89), claims=lax)).passes
    assert compare(merge([record(case(0.9, layer=2), claims=usual), old]), new).regressions[-1].move.allowed == 0.001
    old = record(case(0.965, (Check("accuracy", at_least=0.95),)), claims={"separable": {"own": ["threshold"]}})
    [change] = compare(old, record(case(0.95, HIGH), claims=usual)).regressions
    assert (change.old, change.new) == (Verdict.HOLDS, Verdict.INCONCLUSIVE)


def test_a_run_takes_the_rules_the_arguments_and_the_facts_of_its_baseline(bench, gate, tiny_profile):
    rules = "[claims.separable]\ntolerance = 0.001\nchecks = [{name = 'accuracy', at_least = 0.3}]\n"
    Path("own.toml").write_text(f"{tiny_profile.read_text()}\n{rules}[models.a]\nprefix = 'so '")
    stated = ["--objective=translation", "--language=en", "--model-arg=attn_implementation=eager"]
    base = bench("--model=a", *QUICK, "--profile=own.toml", *stated, out="base").record
    shutil.copytree("a", "b")
    run = gate("--model=b", *QUICK)
    now = run.record.run
    assert run.code == 0 and now.own_rules == base.run.own_rules and now.model("b") == base.run.model("a")
    assert [(each.checks, each.values) for each in run.record.cases] == [(c.checks, c.values) for c in base.cases]
    assert not gate("--model=b", *QUICK, "--model-arg=attn_implementation=None").record.run.model("b").arguments

    edit_baseline(lambda run: run["models"]["a"].pop("stated"))  # as release 0.2.0 wrote it
    assert gate("--model=a", *QUICK).record.cases == base.cases
    edit_baseline(lambda run: run["models"]["a"].update(arguments={"use_kernels": True}))
    refused = gate("--model=a", *QUICK)
    assert refused.code == 4 and "runs downloaded code" in refused.text


def test_a_merged_baseline_pins_the_layers_and_the_arguments_of_each_model(bench, gate, tiny_model):
    shutil.copytree(tiny_model(seed=1), "b")
    eager = "--model-arg=attn_implementation=eager"
    for name, *options in (("1", "--model=a"), ("2", "--model=a"), ("0", "--model=b", eager)):
        bench(*options, *QUICK, f"--layers={name}", out=name)
    main(["merge", "1", "2", "0", "--report-dir=base"])
    run = gate("--model=a", "--model=b", *QUICK)
    compared = compare(claimbench.load("base"), run.record)
    assert run.code == 0 and {(key.model, key.layer) for key in compared.gated} == {("a", 1), ("a", 2), ("b", 0)}
    assert [len(run.record.run.model(name).arguments) for name in "ab"] == [0, 1]


@pytest.mark.parametrize(
    ("before", "now", "status"),
    [("all", "all", 1), ("all", None, 1), ("2", None, 1), ("last", "last", 1), ("1", None, 1), ("all", "1", 0)],
)
def test_a_model_that_has_lost_layers_fails_unless_those_are_left_out(bench, gate, before, now, status):
    bench("--model=a", *QUICK, f"--layers={before}", out="base")
    network, _ = tiny.loaded("a")
    del network.bert.encoder.layer[1]
    network.config.num_hidden_layers = 1
    network.save_pretrained("a")
    run = gate("--model=a", *QUICK, *[f"--layers={now}"] * bool(now))
    assert run.code == main(["compare", "base", "out"]) == status and "a had 2 layers and now has 1" in run.text
    assert ("options left out: 6." in run.text) == (status == 0)


def test_a_revised_claim_fails_with_the_command_that_renews_the_baseline(bench, gate, capfd):
    bench("--model=a", *QUICK, "--claim=closer", out="base")
    edit_baseline(lambda run: run["claims"]["closer"].update(version=7))
    run = gate("--model=a", *QUICK, "--claim=closer", "--junitxml=junit.xml")
    [line] = [line for line in run.text.splitlines() if "renew" in line]
    assert run.code == 1 and "The gate fails.\nRevised" in run.text and "3 cases were compared" in run.text
    assert line.startswith("Revised, not compared: closer (3 cases).")
    assert ElementTree.parse("junit.xml").find("testsuite").get("failures") == "1"
    assert main(["compare", "base", "out"]) == 1 and line in capfd.readouterr().out
    with pytest.raises(claimbench.GateError, match="renew") as raised:
        claimbench.compare("base", "out")
    assert (raised.value.comparison.compared, raised.value.comparison.regressions) == (3, ())
    assert gate("--model=a", *QUICK).code == 0, "the user's own selection leaves the claim out"

    running, copying = (shlex.split(part) for part in line.partition("accept: ")[2].split(" && "))
    assert main([*running[1:], "-n0", "--no-report"]) == 0
    shutil.copy(*copying[1:])
    assert gate("--model=a", *QUICK, "--claim=closer").code == 0


@pytest.mark.parametrize("now", [[], [case(Verdict.NOT_RUN, dataset="gone")]])
def test_missing_data_fails_and_says_how_to_renew(now):
    found = compare(record(case(0.9), case(0.9, dataset="gone")), record(case(0.9), *now, datasets={"d": {}}))
    [line] = found.obstacles
    assert not found.passes and line.startswith("Data is missing, not compared: gone (1 case). To renew")


@pytest.mark.parametrize(
    ("new", "cause"),
    [(record(case(0.9), complete=False), "incomplete"), (record(case(0.9), case(Verdict.ERROR, layer=2)), "in error")],
)
def test_compare_in_python_passes_only_where_the_command_does(new, cause):
    save(record(case(0.9)), Path("base/results.json"))
    save(new, Path("out/results.json"))
    assert main(["compare", "base", "out"]) == 1
    with pytest.raises(claimbench.GateError, match=cause):
        claimbench.compare("base", new)
    shutil.copy("out/results.json", "base/results.partial.json")
    with pytest.raises(claimbench.InputError, match="did not finish"):
        claimbench.compare(record(case(0.9)), "base")


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """A function that puts a commit of org/model into the hub's cache, as its main branch."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))

    def put(commit):
        shutil.copytree("a", (repository := tmp_path / "hub/models--org--model") / "snapshots" / commit)
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs/main").write_text(commit)

    return put


def test_a_new_commit_makes_a_new_job_and_an_unknown_one_is_never_reused(publish, tmp_path):
    [unknown] = plan(["org/model"], [], tmp_path)
    save(record(case(0.9)), unknown.folder / "results.json")
    unknown.forget()
    assert not unknown.is_identified and unknown.shortfall() == "no results"
    folders = set()
    for commit in "ab":
        publish(commit * 40)
        folders |= {plan(["org/model"], [], tmp_path)[0].folder for _ in range(2)}
    assert len(folders) == 2


def test_a_gate_does_not_judge_the_last_download_when_the_hub_is_silent(bench, gate, publish, monkeypatch):
    def silent(*_):
        raise Unavailable("no answer")

    publish("a" * 40)
    bench("--model=org/model", *QUICK, out="base")
    assert gate("--model=org/model", *QUICK).code == 0, "the user has chosen to work offline"
    monkeypatch.setattr(location, "latest_commit", silent)
    refused = gate("--model=org/model", *QUICK)
    assert refused.code == 4 and f"--model=org/model@{'a' * 40}" in refused.text
    assert gate(f"--model=org/model@{'a' * 40}", *QUICK).code == 0


def test_the_advice_to_fail_on_errors_is_given_only_where_it_helps(capfd):
    from claimbench.runner.finish import OutputPlan, finish
    from claimbench.runner.settings import RunSettings

    outputs = OutputPlan.checked(RunSettings.of(report_dir="out", no_report=True, save="v1"))
    assert "--fail-on=errors would pass" in finish(record(case(0.1)), outputs).why
    assert "--fail-on" not in finish(record(case(0.1), complete=False), outputs).why
    shutil.rmtree("out/history")
    Path("out/history").write_text("mine")
    assert "--fail-on" not in finish(record(case(0.1)), outputs).why

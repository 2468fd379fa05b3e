"""The gate through real runs: no false green, no false alarm, and red that looks red."""

import json
import re
import shutil
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from test_models import edit_weights

from claimbench.cli import main
from claimbench.core import registry
from claimbench.results.compare import compare
from claimbench.results.record import Record, load, save
from claimbench.support import suite

QUICK = ("--claim=separable", "--dataset=templ-pas")


def wreck(folder):
    edit_weights(folder, lambda weights: {key: value * 0 for key, value in weights.items()})
    return folder


@pytest.fixture
def models(tiny_model, tmp_path, monkeypatch):
    """The folders a and b, in the current folder."""
    monkeypatch.chdir(tmp_path)
    return [shutil.copytree(tiny_model(seed=seed), tmp_path / name) for seed, name in enumerate("ab")]


@pytest.fixture
def gate(bench, tmp_path):
    """A run against the record in base/."""
    return lambda *options, **how: bench(*options, f"--baseline={tmp_path / 'base'}", **how)


def pairs_file(path, verb="left"):
    nouns = "manager officer editor nurse farmer pilot teacher lawyer".split() * 3  # noqa: SIM905
    rows = [f"the {noun} {verb} {n},the {noun} never {verb} {n},subject,{noun}" for n, noun in enumerate(nouns)]
    path.write_text("\n".join(["a,b,role,word_a", *rows]))
    return f"--pairs={path}"


@pytest.mark.parametrize("spelling", ["b/", "./b", "link", "renamed"])
def test_a_wrecked_model_does_not_escape_under_another_name(bench, gate, models, tmp_path, spelling):
    bench("--model=a", "--model=b", *QUICK, out="base")
    (tmp_path / "link").symlink_to("b")
    folder = shutil.copytree("b", tmp_path / "renamed") if spelling == "renamed" else models[1]
    unchanged = gate("--model=a", f"--model={spelling}", *QUICK)
    assert unchanged.code == 0 and "6 cases were compared" in unchanged.text
    wreck(folder)
    assert gate("--model=a", f"--model={spelling}", *QUICK).code == 1


@pytest.mark.slow
def test_where_it_is_unclear_which_model_is_meant_the_run_is_refused(bench, gate, models, tiny_model, forward_passes):
    bench("--model=a", "--model=b", *QUICK, out="base")
    forward_passes.clear()
    run = gate(f"--model={tiny_model('gpt2')}", *QUICK)
    assert (run.code, forward_passes) == (4, []) and "unclear which of the baseline's models (a, b)" in run.text


@pytest.mark.slow
def test_one_folder_is_one_model_with_one_set_of_facts(bench, models, tmp_path, tiny_profile):
    (tmp_path / "own.toml").write_text(tiny_profile.read_text() + "[models.'./a']\nprefix = 'so '")
    run = bench("--model=a/", f"--model={models[0]}", *QUICK, "--profile=own.toml")
    assert {name: model.prefix for name, model in run.record.run.models.items()} == {"a/": "so "}
    bench("--model=a", *QUICK, "--profile=own.toml", out="other")
    main(["merge", "out", "other", "--report-dir=merged"])
    assert load(tmp_path / "merged").cases == run.record.cases


@pytest.mark.slow
def test_a_renamed_file_is_still_gated_and_a_changed_one_is_refused(bench, gate, models, tmp_path):
    options = ["--model=a", *QUICK]
    bench(*options, pairs_file(tmp_path / "first.csv"), out="base")
    assert "4 cases were compared" in gate(*options, pairs_file(tmp_path / "second.csv")).text
    run = gate(*options, pairs_file(tmp_path / "third.csv", "called"))
    assert run.code == 4 and "data set first is missing" in run.text
    assert gate("--model=a", "--claim=separable").code == 1, "no option left the file out"


def test_a_run_never_replaces_its_own_baseline(bench, models, tmp_path):
    bench("--model=a", *QUICK)
    baseline = (tmp_path / "out" / "results.json").read_bytes()
    wreck(models[0])
    assert [bench("--model=a", *QUICK, "--baseline=out/results.json").code for _ in range(3)] == [1, 1, 1]
    assert (tmp_path / "out" / "results.json").read_bytes() == baseline
    assert main(["compare", "out", "out/gated"]) == 1


@pytest.mark.slow
def test_what_pytest_left_out_by_the_last_run_is_not_excused(bench, gate, models):
    options = ["--model=a", "--claim=separable", "--claim=erased-fresh", "--claim=preserved", "--iterations=8"]
    base = bench(*options, out="base")
    assert gate(*options, "--lf").code == gate(*options, "--stepwise").code == 4
    assert 0 < len(bench(*options, "--lf").record.cases) < len(base.record.cases)
    assert main(["compare", "base", "out"]) == 1


def test_an_unfinished_run_neither_gates_nor_passes(bench, gate, models, tmp_path, capfd):
    whole = bench("--model=a", *QUICK).record
    save(Record(whole.run.but(complete=False), whole.cases), tmp_path / "base" / "results.json")
    assert "the baseline is incomplete" in gate("--model=a", *QUICK).text
    assert (main(["compare", "base", "out"]), main(["compare", "out", "base"])) == (4, 1)
    shutil.copy("base/results.json", "out/results.partial.json")
    assert main(["compare", "out", "out"]) == main(["compare", "out", "out/results.json"]) == 4
    assert "did not finish" in capfd.readouterr().err


def test_compare_fails_on_errors_as_a_run_does(bench, gate, models, monkeypatch):
    bench("--model=a", *QUICK, out="base")
    monkeypatch.setattr("claimbench.studies.traces.study.Traces.save_eraser", lambda *_: 1 / 0)
    assert gate("--model=a", *QUICK, "--claim=erased").code == main(["compare", "base", "out"]) == 1


def test_a_model_folder_may_be_spelt_like_a_variant(bench, gate, models):
    shutil.copytree(models[0].rename("tags"), "tags-v2")
    bench("--model=tags", "--claim=tag-class-certain", out="base")
    assert gate("--model=tags-v2", "--claim=tag-class-certain").code == 0


CLAIMS = ("separable", "erased", "transfer-dataset", "transfer-objective")
FILTERS = st.fixed_dictionaries(
    {},
    optional={
        "--claim": st.sets(st.sampled_from(CLAIMS), min_size=1),
        "--dataset": st.sets(st.sampled_from(["templ-pas", "captions-pas"]), min_size=1),
        "--layers": st.sampled_from(["-1", "middle", "1", "2", "1..-1", "first,last"]).map(lambda each: [each]),
        "-k": st.sampled_from(["verb", "not object", "L1 or L2"]).map(lambda each: [each]),
    },
)


@pytest.mark.slow
def test_whatever_the_filters_only_a_wrecked_model_regresses(bench, gate, tmp_path, tiny_model, tiny_profile):
    import tiny

    translator = shutil.copytree(tiny_model("marian"), tmp_path / "marian")  # a copy, since it is swapped below
    good = [str(translator), str(tiny.build("bert", tmp_path / "deep", num_hidden_layers=4))]
    bad = [str(wreck(shutil.copytree(folder, tmp_path / f"bad-{at}"))) for at, folder in enumerate(good)]
    skipped = [claim for claim in registry.load().studies["traces"].claims if claim not in CLAIMS]
    text = tiny_profile.read_text().replace('["last"]', f'["1..-1"]\nskip = {skipped}')
    (tmp_path / "own.toml").write_text(text.replace("[tags]", "[tags]\ndatasets = []"))
    profile = f"--profile={tmp_path / 'own.toml'}"
    base = bench(profile, *(f"--model={folder}" for folder in good), out="base").record
    assert any(case.key.claim == "transfer-objective" and case.values for case in base.cases)

    @settings(max_examples=20, suppress_health_check=list(HealthCheck))
    @given(FILTERS, st.sampled_from([[0], [1], [0, 1]]), st.data())
    def check(filters, chosen, data):
        options = [profile, *(f"{flag}={each}" for flag, values in filters.items() for each in sorted(values))]
        unchanged = gate(*options, *(f"--model={good[at]}" for at in chosen))
        if "--baseline compared nothing" in unchanged.text:
            assert unchanged.code == 1 and re.search(r"1 failed, \d+ deselected", unchanged.text), unchanged.text
            return
        if unchanged.code == 4:
            assert re.search("no case has|no measured case in common", unchanged.text), unchanged.text
            return
        assert unchanged.code == 0 and compare(base, unchanged.record).compared, unchanged.text
        measured = {model for case in unchanged.record.cases if case.values for model in base.rests_on(case).models}
        victim = data.draw(st.sampled_from(sorted(measured)))
        # With one model in the run, it keeps its name; beside the other, it gets a new one.
        if len(chosen) == 1:
            aside = shutil.move(victim, tmp_path / "aside")
            shutil.copytree(bad[good.index(victim)], victim)
        names = [bad[at] if good[at] == victim and len(chosen) > 1 else good[at] for at in chosen]
        wrecked = gate(*options, *(f"--model={name}" for name in names))
        if len(chosen) == 1:
            shutil.rmtree(victim)
            shutil.move(aside, victim)
        assert wrecked.code == 1 and compare(base, wrecked.record).regressions, wrecked.text

    check()


@pytest.mark.parametrize("workers", ["0", pytest.param("1", marks=pytest.mark.slow)])
def test_regressions_are_failures_in_the_last_line_in_junit_and_on_the_page(
    bench, gate, models, tmp_path, monkeypatch, workers
):
    monkeypatch.setattr("claimbench.plugin.workers.share_threads", lambda count: None)
    bench("--model=a", *QUICK, "--layers=1,2", out="base")
    wreck(models[0])
    run = gate("--model=a", *QUICK, "--junitxml=junit.xml", "-n", workers, report=True)  # layer 1 vanishes
    assert run.code == 1 and run.text.splitlines()[-1].startswith("6 failed")
    assert ElementTree.parse(tmp_path / "junit.xml").find("testsuite").get("failures") == "6"
    assert "The gate fails.\n  separable (3 cases): " in run.text and "-> vanished" in run.text
    assert main(["report", "out", "--report-dir=again"]) == 0
    for folder in ("out", "again"):
        assert 'role="alert">The gate fails.</p>' in (tmp_path / folder / "index.html").read_text()
        assert (tmp_path / folder / "comparison.md").read_text().count("-\\>") == 6
    bench("--model=b", *QUICK)
    assert not list((tmp_path / "out").glob("comparison.*"))


def test_a_baseline_pins_what_the_command_line_and_the_users_profile_leave_open(bench, gate, models, tmp_path):
    chosen = ["--seed=3", "--dtype=bfloat16", "--iterations=3", "--dataset=templ-neg", "--layers=1"]
    base = bench("--model=a", "--claim=erased", *chosen, out="base").record
    (tmp_path / "bare.toml").write_text("extends = 'paper'")
    for profile in ("bare.toml", "smoke"):
        run = gate("--model=a", "--claim=erased", f"--profile={profile}")
        assert (run.code, run.record.cases) == (0, base.cases)
    assert "Taken from the baseline: seed = 3, dtype = bfloat16, traces.control_pairs = 40, traces.it" in run.text
    assert "The seed was 3 and is now 0" in gate("--model=a", "--claim=erased", "--profile=smoke", "--seed=0").text
    (tmp_path / "bare.toml").write_text("[traces]\nsplits = 5")
    assert "traces.splits is 4, then 5" in gate("--model=a", "--claim=erased", "--profile=bare.toml").text


def test_a_baseline_outlives_a_new_setting_and_a_revised_claim(bench, gate, models, tmp_path, monkeypatch):
    options = ["--model=a", *QUICK, "--claim=erased", "--profile=smoke"]
    bench(*options[:-1], out="base")
    stored = json.loads((tmp_path / "base" / "results.json").read_text())
    del stored["run"]["protocol"]["traces"]["iterations"], stored["run"]["claims"]["erased"]["version"]
    (tmp_path / "base" / "results.json").write_text(json.dumps(stored))
    read = registry.read_toml

    def upgraded(path):
        file = read(path)
        if path.stem == "traces":
            file["protocol"]["iterations"], file.setdefault("earlier", {})["iterations"] = 5, 2
            file["claims"]["erased"] |= {"version": 9, "checks": [{"name": "accuracy", "at_most": 0.1}]}
        return file

    monkeypatch.setattr(registry, "read_toml", upgraded)
    run = gate(*options)
    assert (run.code, run.record.run.protocol["traces"]["iterations"]) == (1, 2)
    assert "Revised, not compared: erased (3 cases)" in run.text and "3 cases were compared" in run.text


def test_the_released_baseline_pins_its_own_run():
    from claimbench.core import profiles

    baseline = load(suite.ROOT / "tests" / "samples" / "smoke-baseline-0.1.0.json")
    studies = profiles.load("standard", registry.load(), {}, baseline).studies
    for study, pinned in ((name, studies[name]) for name in ("traces", "tags")):
        assert baseline.run.protocol[study].items() <= dict(pinned.protocol).items()
        assert set(pinned.datasets) == {c.key.dataset for c in baseline.cases if baseline.study_of(c.key) == study}


def test_deselect_takes_the_id_that_is_printed(bench, gate, models):
    bench("--model=a", *QUICK, out="base")
    [printed] = re.findall(r"(\S+verb-L2\]) PASSED", bench("--model=a", *QUICK, "-vv").text)
    run = gate("--model=a", *QUICK, f"--deselect={printed}")
    assert (run.code, [case.key.role for case in run.record.cases]) == (0, ["object", "subject"])

"""What the commands print for a new user."""

import os
import pty
import re
import subprocess
import sys
from dataclasses import replace

import pytest
from records import case, record

import claimbench
from claimbench.cli import main
from claimbench.core import profiles, registry
from claimbench.measures import Check, Value, Verdict
from claimbench.plugin.display import TimeLeft
from claimbench.reporting.views import installed_views
from claimbench.support import progress, suite

CATALOG = registry.load()


@pytest.fixture
def command(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capfd.readouterr()  # what building a tiny model printed
        code = main(list(map(str, arguments)))
        return code, "".join(capfd.readouterr()).splitlines()

    return run


@pytest.fixture
def run(command, tiny_model, tiny_profile, tmp_path):
    (tmp_path / "mine").symlink_to(tiny_model())
    return lambda *more: command("run", "--model", "./mine", "--profile", tiny_profile, "--no-report", *more)


@pytest.mark.parametrize("language", ["en", pytest.param("de", marks=pytest.mark.slow)])
def test_one_model_gets_a_header_and_one_short_table(run, language):
    code, lines = run("--language", language)
    assert len(lines) <= 40, "\n".join(lines)
    assert max(map(len, lines)) <= 100, "\n".join(lines)
    assert lines[0].startswith(f"claimbench {claimbench.__version__}") and lines[1].startswith("./mine (masked")
    assert lines[-1].startswith(f"Status {code}")
    assert not any("test_" in line or "passed" in line for line in lines)
    assert sum({"en": "  separable ", "de": "  fine-tuned "}[language] in line for line in lines) == 1


@pytest.mark.usefixtures("own_cache")
def test_a_refusal_is_one_line_and_an_error_is_shown(run, monkeypatch):
    code, lines = run("--layers", "9")
    assert code == 4 and "there is no layer 9" in lines[0]
    monkeypatch.setattr("claimbench.studies.traces.probing.Probing.accuracy", lambda *_: 1 / 0)
    code, lines = run("--claim", "separable")
    assert code == 1 and sum("ZeroDivisionError" in line for line in lines) == 1
    assert lines[-1] == "Status 1, FAILED (cases in error: 6)."


def test_a_run_that_selects_nothing_shows_what_pytest_says(run):
    code, lines = run("-k", "nothing")
    assert code == 5 and "deselected" in lines[-1]


def test_a_dry_run_counts_the_cases_and_does_no_work(run, command, tmp_path, forward_passes):
    options = "--language=en", "--claim=separable", "--claim=tag-forms", "--dataset=sick-pas", "--dataset=tags-open"
    code, lines = run("--dry-run", *options)
    assert code == 0 and not forward_passes and not (tmp_path / "claimbench-out").exists()
    assert lines[2] == "Study traces: sick-pas; layers 2."
    assert [line.split(".")[0] for line in lines[3:5]] == ["Cases: 3 of 7 apply", "Downloads: SICK (2 MB unpacked)"]
    assert [line.split(":")[0] for line in lines[5:]] == ["Memory", "Time"]


def test_workers_are_the_default_where_they_pay(run, monkeypatch):
    assert "workers" not in run("--dry-run")[1][0]
    monkeypatch.setattr("claimbench.runner.forecast.core_seconds", lambda plan, cells: 600)
    monkeypatch.setattr("claimbench.plugin.workers.cores", lambda: 2)
    monkeypatch.setattr("claimbench.plugin.workers.free_memory", lambda: 2**40)
    assert "2 workers" in run("--dry-run")[1][0] and "workers" not in run("--dry-run", "-n0")[1][0]


@pytest.mark.slow
@pytest.mark.usefixtures("own_cache")
def test_in_a_terminal_all_workers_share_one_line_of_progress(tiny_model, tiny_profile, tmp_path):
    reader, writer = pty.openpty()
    arguments = ["run", f"--model={tiny_model()}", f"--profile={tiny_profile}", "--no-report", "-n2", "-m", "tags"]
    process = subprocess.Popen(
        [sys.executable, "-m", "claimbench", *arguments],
        stdout=writer,
        stderr=writer,
        cwd=tmp_path,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(writer)
    shown = b""
    with pytest.raises(OSError, match="Input/output"):  # a terminal's end of file
        while chunk := os.read(reader, 4096):
            shown += chunk
    assert process.wait() in (0, 1)
    [drawn] = [line for line in shown.decode().split("\n") if " cases, 0" in line]
    assert drawn.count("\r[") > 1 and " left" in drawn and "2 workers" in shown.decode()


@pytest.mark.slow
@pytest.mark.usefixtures("own_cache")
def test_a_run_that_the_cache_answers_starts_no_workers(run, monkeypatch, tmp_path):
    monkeypatch.setattr("claimbench.plugin.workers.cores", lambda: 2)
    monkeypatch.setattr("claimbench.plugin.workers.free_memory", lambda: 2**40)

    def header_and_cases(*more):
        return run("-n", "auto", "--claim=separable", *more)[1][0], claimbench.load(tmp_path / "claimbench-out").cases

    (first, measured), (again, cached) = header_and_cases(), header_and_cases()
    assert "2 workers" in first and "workers" not in again and cached == measured
    assert "2 workers" in header_and_cases("--seed=1")[0]

    def has_workers_on(*nouns):
        rows = (f"the {noun} is old,the {noun} are old\n" for noun in nouns)
        (tmp_path / "mine.csv").write_text("good,bad\n" + "".join(rows))
        return "2 workers" in header_and_cases("--pairs=mine.csv", "--claim=prefers", "--dataset=templ-pas")[0]

    assert [has_workers_on("man", noun) for noun in ("dog", "dog", "cat")] == [True, False, True]


def test_the_time_left_starts_from_the_forecast_and_follows_the_pace():
    left, unknown = (TimeLeft(dict.fromkeys(range(10), 60.0), is_for_this_device=each) for each in (True, False))
    assert [left.in_words(seconds) for seconds in (0, 120, 590, 601)] == [
        *("roughly 10 min left", "roughly 8 min left", "under a minute left", None)
    ]
    for done in range(5):  # half of the work takes twice its forecast
        assert (unknown.in_words(120 * done) is None) == (done < 3)
        for each in (left, unknown):
            each.finish(done, 120 * (done + 1))
    assert (left.in_words(600), unknown.in_words(600)) == ("roughly 8 min left", "roughly 10 min left")


def test_parts_of_long_work_share_one_bar_with_its_time_left(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "board", tmp_path)
    with progress.progress_over_parts("all", 2, "parts") as whole:
        with progress.progress_bar("one", 5, "texts") as part:
            part.update(5)
        whole.update()
        whole.refresh()
        assert re.fullmatch(r"all 50%, (\d\d:\d\d|\?) left", next(tmp_path.iterdir()).read_text())
    assert part.disable


def test_a_first_look_says_what_to_run_next(run):
    code, lines = run("--dataset=grammar-96", "--fail-on=errors")
    assert code == 0 and lines[-3].startswith("Next, ") and lines[-2] == "  claimbench run --model=./mine"
    assert not any("Next, " in line for line in run("--dataset=grammar-96", "--baseline=claimbench-out")[1])


def test_the_help_is_ours_and_short(command):
    code, lines = command("run", "--help")
    assert code == 0 and len(lines) < 70 and max(map(len, lines)) <= 100 and any("--pairs" in line for line in lines)
    with pytest.raises(SystemExit, match="0"):
        command("--version")


def test_all_that_is_listed_can_be_shown(command):
    listed = " ".join(command("list")[1])
    datasets = [name for spec in CATALOG.studies.values() for name in spec.datasets]
    for name in (*CATALOG.claims, *datasets, *profiles.NAMES):
        code, lines = command("show", name)
        assert name in listed and code == 0 and lines and max(map(len, lines)) <= 100
    assert "did not" in command("show", "templ-neg")[1][1] and "Chance is 0.5" in " ".join(command("show", "it-2")[1])
    assert command("show", "erazed")[0] == command("show", "xyz")[0] == 4


def test_every_built_in_claim_and_data_set_has_plain_words():
    for name, spec in CATALOG.studies.items():
        views = installed_views()[name]
        assert (
            {id_ for id_, claim in spec.claims.items() if not claim.qualifies}
            <= views.briefs.keys()
            <= spec.claims.keys()
        )
        assert set(spec.datasets) <= views.terms.keys()
        assert all(len(brief.words) <= 36 for brief in views.briefs.values())


def test_why_a_claim_does_not_apply_is_said_if_it_was_asked_for_and_a_cut_list_says_so():
    published, german = claimbench.load(suite.ROOT / "report"), "google-bert/bert-base-german-cased"
    few = tuple(each for each in published.cases if each.key[:2] in (("fine-tuned", german), ("substitutes", german)))
    unasked, why = replace(published, cases=few), "not applicable: the test set has 0 ne tags"
    asked = replace(unasked, run=published.run.but(filters=published.run.filters.but(claims=["substitutes"])))
    assert [why in claimbench.summary(*each) for each in ([unasked], [unasked, True], [asked])] == [False, True, True]
    lost = (
        replace(few[0], key=few[0].key._replace(layer=n), verdict=Verdict.ERROR, reason=str(n), values={})
        for n in range(6)
    )
    assert "And 2 more, for other reasons" in claimbench.summary(replace(published, cases=tuple(lost)))


def test_a_line_that_is_cut_keeps_what_tells_it_from_the_next():
    claims, datasets = {"mine": {"statement": "Many words " * 12}}, {name: {"own": True} for name in ("one", "two")}
    cases = (case(0.9, claim="mine", dataset=name) for name in datasets)
    lines = claimbench.summary(record(*cases, claims=claims, datasets=datasets)).splitlines()
    assert re.findall(r"\.\.\. \(on (\w+)\)", "\n".join(lines)) == ["one", "two"] and max(map(len, lines)) <= 100


def test_a_value_has_the_digits_that_show_its_verdict():
    just_over = case(Value(0.0104, 0.0096, 0.0112), (Check("accuracy", at_most=0.01),), claim="mine")
    assert "0.0104 [0.0096, 0.0112]" in claimbench.summary(record(just_over))

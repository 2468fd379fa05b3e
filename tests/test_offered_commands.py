"""Each command that the terminal or the page offers gives the cases that it promises."""

import html
import re
import shlex
from dataclasses import replace

import pytest
from test_items import SWAPPED, pairs_file

import claimbench
from claimbench.cli import main
from claimbench.measures import SCORED, Verdict
from claimbench.reporting import remedies

pytestmark = pytest.mark.slow


@pytest.fixture
def run(capfd, tmp_path, monkeypatch, tiny_model):
    """Give a function that runs a command, and gives its record and the commands that it offers."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").symlink_to(tiny_model())

    def run(command, folder="claimbench-out"):
        capfd.readouterr()
        assert main([*shlex.split(command, comments=True)[1:], "-n0", f"--report-dir={folder}"]) in (0, 1)
        in_terminal = re.findall(r"^  (claimbench run .*)", capfd.readouterr().out, re.MULTILINE)
        on_page = re.findall(r'class="command">([^<]*)', (tmp_path / folder / "index.html").read_text(encoding="utf-8"))
        return claimbench.load(folder), list(dict.fromkeys([*in_terminal, *map(html.unescape, on_page)]))

    return run


def judged(record):
    return {case.key for case in record.cases if case.verdict in SCORED or case.values}


def test_the_command_for_a_missing_control_runs_it_on_the_same_cases(run, agreeing_model, tmp_path):
    pairs = pairs_file(tmp_path, SWAPPED)
    first, [command] = run(f"claimbench run --model={agreeing_model()} --claim=prefers {pairs}")
    assert first.findings[0].controls_not_run == ["beyond-length"] and command.endswith("the options for your files")
    then, offered = run(f"{command.partition('#')[0]} {pairs}", "then")
    assert judged(first) <= judged(then) and "beyond-length" in {case.key.claim for case in then.cases}
    assert not offered and not then.findings[0].controls_not_run


def test_the_command_for_missing_main_cases_gives_the_whole_answer(run):
    first, [command, *_] = run(
        "claimbench run --model=./mine --language=en --profile=smoke --claim=apart-in-map --dataset=templ-pas"
    )
    then, offered = run(command, "then")
    assert first.findings[0].missing and then.findings[0].is_judged and not then.findings[0].missing
    assert command not in offered


def test_the_command_for_claims_that_a_profile_skips_runs_each(run):
    first, commands = run("claimbench run --model=./mine --language=en --profile=smoke -m traces")
    [command] = (each for each in commands if "--claim=apart-in-map" in each)
    promised = set(re.findall(r"--claim=(\S+)", command))
    assert promised.isdisjoint(first.run.claims) and promised <= {
        case.key.claim for case in run(command, "then")[0].cases
    }


def test_the_command_for_data_in_another_language_runs_it(run):
    first, commands = run("claimbench run --model=./mine --language=de --claim=prefers --dataset=grammar-96")
    [command] = (each for each in commands if "--language=en" in each)
    assert not judged(first) and judged(run(command, "then")[0])


def test_the_command_for_cases_that_an_interrupted_run_left_gives_them(run):
    first, _ = run("claimbench run --model=./mine --language=en --profile=smoke --claim=separable")
    lost = replace(first.cases[-1], verdict=Verdict.NOT_RUN, reason="it ended", values={}, checks=(), items=None)
    [remedy, *_] = remedies.not_run(replace(first, cases=(*first.cases[:-1], lost)))
    assert lost.key in judged(run(remedy.command, "then")[0])

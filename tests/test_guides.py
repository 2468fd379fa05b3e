"""Every command of the README and the guides runs, in order, in a folder that has what its page names.

Tiny models stand in for the hub's, under their names. Profiles and trainings are shrunk, and pip takes no dependencies.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tiny
import transformers as tf
from made_up_languages import english, translated
from test_docs import PAGES, examples

from claimbench.cli import main
from claimbench.core import profiles
from claimbench.errors import Unavailable
from claimbench.results.record import load
from claimbench.studies.circuits import data as prompts
from claimbench.studies.tags.data import tags_file
from claimbench.support import suite

MASKED = ["distilbert/distilbert-base-uncased", "google-bert/bert-base-uncased", "google-bert/bert-large-uncased"]
MASKED += ["google-bert/bert-base-german-cased", "my-model", "my-run/checkpoint-1", "my-run/checkpoint-2"]
CAUSAL = ["distilbert/distilgpt2", "openai-community/gpt2", "openai-community/gpt2-large", "my-gpt2"]
SMALL = {"pairs": 60, "control_pairs": 40, "splits": 4, "fitted": 24, "edited": 24, "causal_pairs": 2}
SMALL |= {"masked_pairs": 2, "starts": 1, "repeats": 2, "most_training": 160, "epochs": 1}


def blocks(page):
    found = re.findall(r"^```sh\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    return [[shlex.split(line, comments=True) for line in block.splitlines()] for block in found]


@pytest.fixture
def folder(tmp_path, tiny_model, monkeypatch):
    for name in (*MASKED, *CAUSAL):
        shutil.copytree(tiny_model("bert" if name in MASKED else "gpt2"), tmp_path / name)
    shutil.copytree(suite.ROOT / "examples", tmp_path / "examples")
    (tmp_path / "my_claims.py").write_text(examples(suite.ROOT / "README.md")[0])
    (tmp_path / "posts.tsv").write_text("\n".join(["text", *(item.text for item in tags_file.standin().items[::8])]))
    for language, cipher in {"en": None, "de": "xx", "fr": "yy"}.items():
        lines = (translated(each, cipher) if cipher else each for each in english(100))
        (tmp_path / f"text.{language}").write_text("\n".join(lines))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


@pytest.fixture
def shrunk(monkeypatch):
    def settings(where, spec, chosen, overrides, whole=profiles._settings):
        small = {name: value for name, value in SMALL.items() if name in spec.protocol}
        return whole(where, spec, {**chosen, **small}, overrides)

    def offline(files, *_):
        if files:
            raise Unavailable("the tests download nothing")

    monkeypatch.setattr(profiles, "_settings", settings)
    for module in ("corpora.downloading", "studies.traces.data.sick"):
        monkeypatch.setattr(f"claimbench.{module}.download", offline)


def give_each_name_a_token(folder):
    network, tokenizer = tiny.loaded(folder, tf.AutoModelForCausalLM)
    tokenizer.add_tokens(sorted({prompt.giver for prompt in prompts.load("indirect-objects").items}))
    network.resize_token_embeddings(len(tokenizer))
    shutil.rmtree(folder)
    for part in (network, tokenizer):
        part.save_pretrained(folder)


def install(sources, site):
    options = ["--quiet", "--no-deps", "--no-build-isolation", f"--target={site}"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, *sources], cwd=suite.ROOT, check=True)


def make(target, folder, profile):
    """Run a target in the checkout, with this environment in place of the one that it would build."""
    on_tiny_model = f"--model={folder / 'my-model'} --profile={profile} --claim=separable --fail-on=errors --no-report"
    options = {"bench": f"{on_tiny_model} --report-dir={folder / 'made'}", "test": "tests/test_study_rows.py"}
    command = ["make", "--assume-old=.venv/installed", f"BIN={Path(sys.executable).parent}", f"ARGS={options[target]}"]
    subprocess.run([*command, target], cwd=suite.ROOT, check=True)
    assert load(folder / "made").finding("separable", str(folder / "my-model")).is_judged


def in_new_process(program, arguments, site=None):
    environment = os.environ | ({"PYTHONPATH": str(site)} if site else {})
    return subprocess.run([sys.executable, "-m", program, *arguments], env=environment).returncode


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_a_pages_commands_run_in_order(page, folder, shrunk, monkeypatch, request):
    if page.name == "reproduce.md":
        monkeypatch.setenv("CLAIMBENCH_DATA", str(request.getfixturevalue("real_data")))
        give_each_name_a_token(folder / "openai-community/gpt2")
    for block in blocks(page):
        site = None
        for program, *arguments in block:
            if program == "pip":
                install(arguments[1:], site := folder / "site")
            elif program == "make":
                make(*arguments, folder, request.getfixturevalue("tiny_profile"))
            elif program == "cp":
                shutil.copy(*arguments)
            elif program == "pytest":
                assert in_new_process(program, arguments) in (0, 1) and load(folder / "claimbench-out").cases
            else:
                assert program == "claimbench"
                # A tiny model's claims may fail. An error, or a run that measures nothing, still gives status 1.
                more = {"run": ["--fail-on=errors", "-n0"], "sweep": ["--fail-on=errors", "--executor=local"]}
                arguments += (more | {"train": ["--size=tiny", "--steps=2"]}).get(arguments[0], [])
                if "identity" in arguments:
                    arguments.append("--model=my-model")
                assert (in_new_process(program, arguments, site) if site else main(arguments)) == 0, arguments


def test_the_guides_files_are_read_as_they_stand(tmp_path, bench, tiny_model):
    page = (suite.ROOT / "docs" / "own-data.md").read_text(encoding="utf-8")
    for text in re.findall(r"^```csv\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        (tmp_path / "mine.csv").write_text(text, encoding="utf-8")
        option = "--tags" if text.startswith("text") else "--pairs"
        run = bench(f"{option}={tmp_path / 'mine.csv'}", f"--model={tiny_model()}", "--dry-run")
        assert run.code == 0 and re.search(r"Study \w+: mine", run.text), run.text

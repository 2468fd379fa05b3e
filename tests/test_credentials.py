"""No credential reaches the terminal or a file, and a name stays text."""

import json
import logging
import re
from pathlib import Path

import pytest
import yaml
from records import case, record

import claimbench
from claimbench import credentials
from claimbench.cli import main
from claimbench.models.finding import location
from claimbench.reporting.report import write_report
from claimbench.results.record import save
from claimbench.runner import model_args
from claimbench.support import suite

SECRET = "hunter2-hunter2"
TOKEN = "hf_" + "k" * 34


def everything(folder, capfd):
    files = (path.read_bytes().decode(errors="replace") for path in folder.rglob("*") if path.is_file())
    return "".join([*capfd.readouterr(), *files])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("at https://bob:pw@host/x.", "at https://***@host/x."),
        ("socks5://bob:p@ss@host:9", "socks5://***@host:9"),
        ("http://bob:a/b@host", "http://***@host"),
        ("https://host/f?v=1&X-Amz-Signature=ab&token=cd", "https://host/f?v=1&X-Amz-Signature=***&token=***"),
        (f"sent {TOKEN} and Bearer abcdefgh", "sent *** and Bearer ***"),
        *[(same, same) for same in ("org/model@main", "http://host:80/org/model@main", "https://host/a?download=1")],
    ],
)
def test_what_is_masked(text, expected):
    assert credentials.masked(text) == str(claimbench.InputError(text)) == expected


@pytest.mark.parametrize("command", [["run"], ["sweep", "--executor=local"]])
@pytest.mark.parametrize(
    "option",
    [
        f'--model-arg=proxies={{"https": "http://bob:{SECRET}@127.0.0.1:9"}}',
        f"--model-arg=use_auth_token={SECRET}",
        f"--model-arg=api_key={SECRET}",
        f'--model-arg=storage={{"options": [{{"password": "{SECRET}"}}]}}',
        f'--model-arg=storage={{"password": "{SECRET}"',
        f"--model-arg={SECRET}",
        f"--model-arg=mirror=https://bob:{SECRET}@127.0.0.1:9",
        f"--model=https://bob:{SECRET}@127.0.0.1:9/model",
        f"--tokenizer=https://127.0.0.1:9/model?token={SECRET}",
        f"--no-such-option=https://bob:{SECRET}@127.0.0.1:9",
    ],
)
def test_a_credential_in_an_option_is_refused_and_not_repeated(tiny_model, tmp_path, capfd, command, option):
    assert main([*command, f"--model={tiny_model()}", f"--report-dir={tmp_path}", option]) == 4
    said = everything(tmp_path, capfd)
    assert said and SECRET not in said


def test_ordinary_arguments_are_no_credentials():
    given = ["pad_token_id=0", "num_key_value_heads=2", 'quantization_config={"bits": 4}', "bos_token=<s>"]
    assert len(model_args.parse(given)) == 4


def test_an_error_does_not_publish_the_environments_secret(bench, tiny_model, tmp_path, capfd, monkeypatch):
    def request(study, cell, measure, headers=f"authorization: {SECRET}"):
        print(headers)
        raise RuntimeError(f"refused {headers}")

    monkeypatch.setenv("HF_TOKEN", SECRET)
    monkeypatch.setattr("claimbench.studies.traces.study.Traces.cached", request)
    run = bench(f"--model={tiny_model()}", "--claim=separable", f"--junitxml={tmp_path / 'junit.xml'}")
    said = run.text + everything(tmp_path, capfd)
    assert run.code == 1 and "refused authorization: ***" in said and SECRET not in said


def test_the_hubs_client_does_not_log_a_password(caplog):
    with pytest.raises(claimbench.InputError) as raised, location._hub_errors("org/model"):
        logging.getLogger("elsewhere").warning("retrying %s", "https://bob:pw@host/config.json")
        raise OSError("no answer from https://bob:pw@host")
    assert "***@host" in caplog.text and "pw@" not in caplog.text + str(raised.value)
    assert raised.value.__suppress_context__ and not raised.value.__cause__


def test_a_password_that_an_earlier_release_stored_is_not_repeated(tmp_path, capfd):
    save(record(case(0.9)), path := tmp_path / "old.json")
    stored = json.loads(path.read_text())
    stored["run"]["models"]["m"]["arguments"] = {"proxies": {"https": f"http://bob:{SECRET}@host"}, "bits": 4}
    path.write_text(json.dumps(stored))
    arguments = claimbench.load(path).run.model("m").arguments
    assert arguments == {"proxies": {"https": "http://***@host"}, "bits": 4}
    assert model_args.inherited(arguments, {}) == {"bits": 4}


def test_names_stay_text_in_the_markdown_report(tmp_path):
    name = "<img src=x> [a](b)\n# c"
    results = record(case(0.9, model=name), models={name: {"language_from": "unknown"}})
    text = write_report(results, tmp_path).with_name("report.md").read_text()
    assert "No single language" in text and not re.search(r"(?<!\\)(<img|\[a\])|\n# c", text)


def test_the_example_workflow_caches_no_weights():
    steps = yaml.safe_load(Path(suite.ROOT, "examples/github-workflow.yml").read_text())["jobs"]["gate"]["steps"]
    cached = [step["with"]["path"] for step in steps if step.get("uses", "").startswith("actions/cache")]
    assert cached == ["~/.cache/claimbench/measurements"]

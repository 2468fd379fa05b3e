"""What release 0.3.0 stored still serves: a model that it trained, and its run of that model with erasers and history.

test_record.py and test_erasure.py have the files of the earlier releases.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from made_up_languages import english
from test_record import holds_all_of, unpacked_noise

import claimbench
from claimbench.cli import main
from claimbench.measures import JUDGED

RUN = ["run", "--model=trained", "--claim=separable", "--claim=erased", "--claim=prefers", "--no-report", "-n0"]


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "samples" / "stored-0.3.0", tmp_path / "stored"))


def test_its_results_open_whole_and_make_a_report():
    record, stored = claimbench.load("out"), json.loads(Path("out/results.json").read_bytes())
    assert record.run.versions["claimbench"] == "0.3.0"
    record.save("again.json")
    again = unpacked_noise(Path("again.json"))
    assert holds_all_of(again["run"], stored["run"])
    assert [each["values"] for each in again["cases"]] == [each["values"] for each in stored["cases"]]
    assert [each.answer for each in record.findings] == [each["answer"] for each in stored["findings"]]
    assert len(record.finding("prefers", "trained").cases[0].items.scores) == 96
    assert main(["report", "out", "--report-dir=page"]) == 0 and Path("page/index.html").exists()


def test_its_baseline_gates_its_model_and_its_history_goes_on(capfd):
    assert main([*RUN, "--baseline=out/history/v1.json", "--report-dir=out", "--save=v2"]) == 0
    compared, baseline = claimbench.compare("out/history/v1.json", "out"), claimbench.load("out/history/v1.json")
    assert compared.passes and compared.compared == sum(case.verdict in JUDGED for case in baseline.cases) == 12
    assert main(["history", "--report-dir=out"]) == 0
    first, second = (
        line.split(",") for line in Path("out/history.csv").read_text().splitlines() if "separable" in line
    )
    assert (first[2], second[2]) == ('"v1"', '"v2"') and float(first[4]) == pytest.approx(float(second[4]), abs=0.02)


def test_its_eraser_erases_in_its_model():
    eraser, model = (
        claimbench.Eraser.load("erasers/trained/templ-pas-verb-layer2.safetensors"),
        claimbench.Model("trained"),
    )
    text, span = ["the officer ignored the editors"], [(12, 19)]
    before = model.activations(text, 2, span)
    with eraser.attached(model):
        after = model.activations(text, 2, span)
    assert np.abs(before @ eraser.directions.T).max() > 0.01 > np.abs(after @ eraser.directions.T).max()


def test_its_model_is_known_to_be_trained_already(capfd):
    Path("text.en").write_text("\n".join(english(100)))
    assert main(["train", "trained", "--source=text.en", "--objective=masked", "--size=tiny", "--steps=20"]) == 0
    assert "has this model already" in capfd.readouterr().err

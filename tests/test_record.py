import json
from pathlib import Path

import pytest

from claimbench.errors import InputError
from claimbench.results.record import load, save

SAMPLE = Path(__file__).parent / "samples" / "results-format-1.json"


def test_a_record_of_format_1_opens_whole(tmp_path):
    record = load(SAMPLE)
    assert all(len(case.values["accuracy"].noise) == 32 for case in record.cases if case.key.claim == "erased")
    save(record, tmp_path / "again.json")
    again = json.loads((tmp_path / "again.json").read_bytes())
    assert again.pop("findings") and again == json.loads(SAMPLE.read_bytes())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2', "has results format 2"),
        ('"format": 1', '"format": "1"', "has results format '1'"),
        ('"noise":[', '"noise":[Infinity,', "it holds Infinity"),
        ('"noise":[', '"noise":["x",', "not a claimbench results file"),
        ("\n]}", "", "not a claimbench results file"),
    ],
)
def test_other_files_are_refused_by_name(tmp_path, old, new, message):
    (tmp_path / "odd.json").write_text(SAMPLE.read_text(encoding="utf-8").replace(old, new, 1), encoding="utf-8")
    with pytest.raises(InputError, match=f"odd.json.*{message}"):
        load(tmp_path / "odd.json")

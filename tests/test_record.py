import json
from pathlib import Path

import pytest

from claimbench.errors import InputError
from claimbench.results.record import load, save
from claimbench.results.storage import unpacked

SAMPLE = Path(__file__).parent / "samples" / "results-format-1.json"


def holds_all_of(new, old):
    if isinstance(old, dict):
        return all(name in new and holds_all_of(new[name], part) for name, part in old.items())
    return len(new) == len(old) and all(map(holds_all_of, new, old)) if isinstance(old, list) else new == old


def unpacked_noise(path):
    """The file's JSON, with each value's draws and all details in their place, as releases up to 0.3.0 wrote them."""
    stored = json.loads(path.read_bytes())
    for each in stored["cases"]:
        each["details"] |= dict(unpacked(each.pop("packed_details"))) if "packed_details" in each else {}
        each["values"] = {name: own | {"noise": []} for name, own in each["values"].items()}
    for at, name, *draws in unpacked(stored.pop("noise")):
        stored["cases"][at]["values"][name]["noise"] = draws
    return stored


def test_a_record_of_format_1_opens_whole(tmp_path):
    record = load(SAMPLE)
    assert all(len(case.values["accuracy"].noise) == 32 for case in record.cases if case.key.claim == "erased")
    save(record, tmp_path / "again.json")
    again = unpacked_noise(tmp_path / "again.json")
    assert again.pop("findings") and holds_all_of(again, json.loads(SAMPLE.read_bytes()))
    assert load(tmp_path / "again.json") == record


@pytest.mark.parametrize(
    "path", [SAMPLE.with_name("smoke-baseline-0.1.0.json"), SAMPLE.with_name("results-0.2.0.json")]
)
def test_a_released_record_loses_nothing_in_the_upgrade(tmp_path, path):
    save(load(path), tmp_path / "again.json")
    again, stored = unpacked_noise(tmp_path / "again.json"), json.loads(path.read_bytes())
    # Findings are derived from the cases at each load, by today's rules.
    assert [each["claim"] for each in stored.pop("findings", again["findings"])] == [
        each["claim"] for each in again["findings"]
    ]
    assert holds_all_of(again, stored) and (again["cases"] == stored["cases"]) == ("0.2.0" in path.name)
    assert not holds_all_of(again, stored | {"run": stored["run"] | {"seed": 9}})


def test_the_upgrade_adds_what_the_first_release_did_not_store():
    record = load(SAMPLE.with_name("smoke-baseline-0.1.0.json"))
    transfer = next(case for case in record.cases if case.key.claim == "transfer-dataset")
    assert record.rests_on(transfer).datasets == (transfer.key.dataset, transfer.key.variant)
    assert "bert-base-uncased" in record.run.claim("erased").tested and record.run.claim("tag-forms").main
    assert list(record.run.study("tags").datasets) == ["tags-standin"]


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

"""Programs written against release 0.1.0."""

import json
from importlib import import_module

import pytest
from records import case, record

from claimbench import forwards


@pytest.mark.parametrize("old", dict.fromkeys([*forwards.MODULES, *forwards.NAMES]))
def test_an_old_path_gives_todays_module_and_its_old_names(old):
    module = import_module(f"claimbench.{old}")
    assert module is import_module(f"claimbench.{forwards.MODULES.get(old, old)}")
    assert all(hasattr(module, name) for name in forwards.NAMES.get(old, ())) and not hasattr(module, "absent")


def test_the_documented_import_of_the_built_in_data():
    from claimbench.corpora import builtin

    assert builtin.load("templ-pas", size=10).items[0].role == "verb"


def test_a_run_still_reads_as_plain_json():
    run = record(case(0.9), later={"field": 1}).run
    assert (run["models"]["m"]["layers"], run.get("device"), "seed" in run, run["later"]) == (
        12,
        None,
        True,
        {"field": 1},
    )
    assert json.loads(json.dumps(dict(run))) == run | {} == run


def test_the_steps_of_a_merge(tmp_path):
    from claimbench.cli.merge import summarize, write

    failing = write(record(case(0.5)), tmp_path, report=False)
    assert (summarize(failing), summarize(failing, gated=True)) == (1, 0) and (tmp_path / "results.json").exists()


def test_the_helpers_for_records():
    from claimbench.reporting.reading import datasets_of, roles
    from claimbench.results.matching import differences, rename, study_of

    transfer = case(0.9, claim="transfer-dataset", role="object", variant="source")
    assert (datasets_of(transfer), roles([transfer, case(0.9)])) == (["d", "source"], ["verb", "object"])
    assert rename(transfer.key, {"m": "n"}) == transfer.key._replace(model="n")
    assert study_of("erased", {}, {"claims": {"erased": {"study": "traces"}}}) == "traces"
    runs = [{"datasets": {"d": {"digest": digest}}} for digest in "ab"]
    assert differences(*runs) == ["data set d has other content (digest a, then b)"]

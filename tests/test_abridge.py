"""The published record is cut down, and still gives the whole run's answers."""

import runpy
from dataclasses import replace

import pytest

from claimbench.measures import Verdict
from claimbench.reasons import Reason
from claimbench.results.record import Record, load
from claimbench.support import suite


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.syspath_prepend(suite.ROOT / "tools")
    return runpy.run_path(str(suite.ROOT / "tools" / "abridge.py"))


@pytest.fixture
def whole_and_short(tmp_path, tool):
    whole = load(suite.ROOT / ".ci" / "smoke-baseline.json")
    (tmp_path / "results.json").write_text(tool["as_text"](tool["abridged"](whole)), encoding="utf-8")
    return whole, load(tmp_path)


def test_an_abridged_file_has_the_main_answers_and_no_items(whole_and_short, tool):
    whole, short = whole_and_short
    main = tool["main_answers"](whole)
    assert any(each.is_judged for each in main) and tool["main_answers"](short) == main
    assert any(case.items for case in whole.cases) and not any(case.items for case in short.cases)


def test_an_expected_failure_stays_a_failure_without_its_excuse(whole_and_short):
    whole, short = whole_and_short
    expected = {case.key: case.verdict for case in whole.cases if case.known}
    kept = [case for case in short.cases if case.key in expected]
    assert kept and all(case.verdict is expected[case.key] and not case.known for case in kept)


def test_a_claim_that_does_not_apply_is_not_abridged_into_one_that_was_not_run(whole_and_short):
    whole, short = whole_and_short
    unjudged = [each for each in whole.findings if not each.is_judged and not each.is_main]
    assert unjudged and all(
        short.finding(each.claim, each.model, each.scope).answer == each.answer for each in unjudged
    )


def test_a_claim_with_no_main_answer_keeps_its_other_answers(tool):
    published = load(suite.ROOT / "report" / "results.json")
    own = [each for each in published.findings if (each.claim, each.model) == ("transfer-role", "google-t5/t5-small")]
    assert own and all(each.is_judged and not each.is_main for each in own)
    assert all(each in tool["abridged"](published).findings for each in own)


def test_a_reason_loses_only_what_its_case_has_as_numbers(tool):
    whole = load(suite.ROOT / ".ci" / "smoke-baseline.json")
    case = next(case for case in tool["abridged"](whole).cases if case.verdict is Verdict.FAILS)
    case = next(each for each in whole.cases if each.key == case.key)
    assert ", wanted " in case.reason
    doubted = replace(case, reason=Reason.of("missed", **case.reason.arguments | {"doubt": "a planted doubt"}))
    short = tool["abridged"](Record(whole.run, tuple(doubted if each is case else each for each in whole.cases)))
    reason = next(each.reason for each in short.cases if each.key == case.key)
    assert reason.endswith("a planted doubt") and ", wanted " not in reason


def test_the_published_records_are_under_two_megabytes_each():
    sizes = [path.stat().st_size for path in (suite.ROOT / "report").rglob("*.json")]
    assert sizes and max(sizes) < 2_000_000

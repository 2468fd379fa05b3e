"""A user's own thresholds, tolerances and expected failures, and --fail-on."""

import pytest
from records import case, record

from claimbench.cli import main
from claimbench.core import registry
from claimbench.core.profiles import OwnRules
from claimbench.results.record import load
from claimbench.runner.finish import failures

STRICT = "[claims.erased]\ntolerance = 0.5\nchecks = [{ name = 'accuracy', at_least = 0.59 }]\n"


@pytest.fixture
def run_with(bench, tiny_model, tiny_profile, tmp_path):
    def run(rules, *options, **how):
        (tmp_path / "own.toml").write_text(tiny_profile.read_text() + rules)
        fixed = ["--claim=erased", "--dataset=templ-pas", f"--profile={tmp_path / 'own.toml'}", "--eraser=inlp"]
        return bench(f"--model={tiny_model()}", *fixed, "--iterations=8", *options, **how)

    return run


def test_a_threshold_decides_and_is_said_to_be_the_users(run_with, tmp_path):
    assert run_with("").code == 0
    run = run_with(STRICT, report=True)
    assert run.code == 1 and {str(case.checks[0]) for case in run.record.cases} == {"between 0.59 and 0.6"}
    about = run.record.run.claim("erased")
    assert (about.tolerance, about.own) == (0.5, ["tolerance", "threshold"])
    files = [(tmp_path / "out" / name).read_text() for name in ("tables/claim-erased.csv", "tables/table-1.tex")]
    assert all("The threshold is the user's own" in text for text in (run.text, *files))


def test_an_expected_failure_passes_and_an_idle_entry_warns(run_with, tiny_model, tmp_path):
    known = f"[[known]]\nwhen = {{ claim = 'erased', model = '{tiny_model()}/' }}\nreason = 'too strict'\n"
    idle = "[[known]]\nwhen.claim = 'erazed'\nreason = 'misspelt'\n[models.nobody]\nprefix = 'x'\n"
    run = run_with(STRICT + known + idle)
    assert run.code == 0 and {case.known for case in run.record.cases} == {"expected by the user's profile: too strict"}
    warnings = [line for line in run.text.splitlines() if line.startswith("Warning")]
    assert len(warnings) == 2 and "'misspelt' matches no case" in warnings[0] and "nobody" in warnings[1]


@pytest.mark.slow
def test_a_merge_judges_by_the_rules_in_its_records(run_with, tiny_model, tmp_path):
    rules = "[claims.transfer-objective]\nchecks = [{ name = 'difference', at_least = 9 }]"
    options = [
        "--claim=transfer-dataset",
        "--claim=transfer-dataset-translation",
        "--claim=transfer-objective",
        "--dataset=captions-pas",
    ]
    run = run_with(rules, f"--model={tiny_model('marian')}", *options)
    assert any(check.at_least == 9 for case in run.record.cases for check in case.checks)
    main(["merge", str(tmp_path / "out"), f"--report-dir={tmp_path / 'merged'}"])
    assert load(tmp_path / "merged").cases == run.record.cases


def test_a_bound_moves_only_where_the_claim_has_it():
    rules = OwnRules.model_validate({"claims": {"fine-tuned": {"checks": [{"name": "gain_equal", "at_least": 0.2}]}}})
    claim = rules.apply(registry.load()).claims["fine-tuned"]
    assert [str(checks[0].check) for checks in (claim.checks, claim.rules[0].checks)] == ["above 0.2", "above 0"]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("[claims.erazed]\ntolerance = 0.1", "'erazed' is none of separable"),
        ("[claims.erased]\nthreshold = 0.1", "'threshold' is none of checks, tolerance"),
        ("[claims.erased]\ntolerance = -1", "tolerance must be greater than or equal to 0"),
        ("[claims.erased]\nchecks = [{ name = 'acc', at_most = 1 }]", "'acc' is none of accuracy"),
        ("[claims.erased]\nchecks = [{ name = 'accuracy', at_least = 0.7 }]", "at least 0.7 and at most 0.6"),
        ("[claims.separable]\nchecks = [{ name = 'accuracy', at_most = 1 }]", "has no at_most for accuracy"),
        ("[[known]]\nwhen.claim = 'erased'", "known.0.reason is missing"),
        ("[[known]]\nwhen = { claim = 'erased', layr = 1 }\nreason = 'x'", "'layr' is none of"),
    ],
)
def test_a_wrong_rule_is_named(run_with, rules, message):
    run = run_with(rules)
    assert run.code == 4 and message in run.text


@pytest.mark.parametrize(
    ("fail_on", "expected"), [("controls", ["claim", "control"]), ("claims", ["claim"]), ("errors", [])]
)
def test_fail_on(fail_on, expected, run_with):
    both = record(case(0.1, claim="claim"), case(0.1, claim="control"), claims={"control": {"qualifies": "claim"}})
    assert [case.key.claim for case in failures(both, fail_on=fail_on)] == expected
    assert run_with(STRICT, f"--fail-on={fail_on}").code == ("claim" in expected)
    control = '[claims.no-leak]\nchecks = [{ name = "accuracy", at_least = 0.9, at_most = 1 }]\n'
    assert run_with(control, "--claim=no-leak", f"--fail-on={fail_on}").code == ("control" in expected)

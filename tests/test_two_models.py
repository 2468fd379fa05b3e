"""Is one model better than another?"""

import re

import numpy as np
import pytest
from records import case, record, value
from test_items import SWAPPED, pairs_file

import claimbench
from claimbench.cli import main
from claimbench.core.scores import mean_of
from claimbench.errors import InputError
from claimbench.measures import Check
from claimbench.results.record import save

CLAIMS, GROUPS, RUNS = 8, 40, 200


def simulated(seed, lead=0.0, level=1.0, as_share=True):
    """Two models answer the same items. A group is harder or easier for both, and each has its own luck with it."""
    rng, cases = np.random.default_rng(seed), []
    for claim in range(CLAIMS):
        units = [f"{seed} {claim} {group}" for group in range(GROUPS) for _ in range(5)]
        shared = np.repeat(rng.normal(level, 1, GROUPS), 5) + rng.normal(0, 1, len(units))
        for model in "ab":
            own = shared + np.repeat(rng.normal(0, 0.4, GROUPS), 5) + rng.normal(0, 0.4, len(units))
            own += lead * (model == "a" and claim == 0)
            cases.append(case(mean_of(own > 0 if as_share else own, units), claim=f"claim-{claim}", model=model))
    return [each.verdict for each in claimbench.compare_models(record(*cases))]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [{}, {"level": 3.0}, {"as_share": False}], ids=["share", "near 1", "score"])
def test_a_false_difference_is_found_in_at_most_one_run_of_twenty(kind):
    false = sum(set(simulated(seed, **kind)) != {"cannot tell"} for seed in range(RUNS))
    print(f"{false} of {RUNS}")
    assert false <= 0.05 * RUNS


def test_a_planted_difference_is_found():
    assert [simulated(seed, lead=1.2)[0] for seed in range(5)] == ["better"] * 5
    assert simulated(0, lead=-1.2) == ["worse", *["cannot tell"] * (CLAIMS - 1)]


@pytest.mark.parametrize(
    ("check", "first", "second", "expected"),
    [
        (Check("accuracy", at_most=0.5), 0.2, 0.4, "better"),
        (Check("accuracy", at_least=0.5), 0.2, 0.4, "worse"),
        (Check("accuracy", 0.4, 0.6), 0.52, 0.3, "better"),
        (Check("accuracy", 0.4, 0.6), 0.7, 0.3, "cannot tell"),
    ],
)
def test_better_means_further_on_the_claims_side(check, first, second, expected):
    cases = [case(value(each, paired=False), (check,), model=name) for name, each in (("a", first), ("b", second))]
    assert [each.verdict for each in claimbench.compare_models(record(*cases))] == [expected]


def test_no_model_differs_from_itself():
    published = claimbench.load("report/results.json")
    for model in {each.model for each in published.findings if each.is_judged}:
        found = claimbench.compare_models(published, models=[model, model])
        assert found and {(each.verdict, each.lead.value) for each in found} == {("cannot tell", 0)}


def test_two_models_of_a_run_or_of_two_records(bench, agreeing_model, tmp_path, capfd):
    pairs, (knows, ignores) = pairs_file(tmp_path, SWAPPED), (agreeing_model(), agreeing_model("none"))
    run = bench(pairs, "--claim=prefers", f"--model={knows}", f"--model={ignores}")
    assert re.search(r"is (better|worse) in prefers", " ".join(run.text.split()))
    detailed = bench(pairs, "--claim=prefers", f"--model={knows}", f"--model={ignores}", "-v").text
    assert re.search(r"^prefers \(mine\) .*  worse$", detailed, re.MULTILINE)
    assert len(re.findall(r"^prefers \(mine, \w+\) ", detailed, re.MULTILINE)) == 16, "each group has a difference too"
    for name, model in (("one", knows), ("other", ignores)):
        bench(pairs, "--claim=prefers", f"--model={model}", out=name)
    assert main(["compare-models", str(tmp_path / "other"), str(tmp_path / "one")]) == 0
    assert "better in 0, worse in 1, cannot tell in 16" in " ".join(capfd.readouterr().out.split())
    apart = claimbench.compare_models(tmp_path / "one", tmp_path / "other")
    assert max(each.lead.high for each in apart) == 1, "no share leads by more"
    assert apart == claimbench.compare_models(run.record, models=[str(knows), str(ignores)])


def test_what_cannot_be_compared_is_refused(tmp_path):
    three = record(*(case(0.9, model=name) for name in "abc"))
    with pytest.raises(InputError, match=r"name the two models.*a, b, c"):
        claimbench.compare_models(three)
    with pytest.raises(InputError, match="d has no judged case"):
        claimbench.compare_models(three, models=["a", "d"])
    with pytest.raises(InputError, match="no judged case in common"):
        claimbench.compare_models(record(case(0.9, model="a"), case(0.9, model="b", dataset="other")))
    save(record(case(0.9), datasets={"d": {"digest": "other sentences"}}), tmp_path / "other.json")
    with pytest.raises(InputError, match="cannot be compared"):
        claimbench.compare_models(record(case(0.9)), tmp_path / "other.json")

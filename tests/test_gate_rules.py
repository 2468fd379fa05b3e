"""The gate tells worse from different (docs/reference/gate-rules.md)."""

import json
import math
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from records import case, record, value

import claimbench
from claimbench.core import registry
from claimbench.core.scores import of_scores
from claimbench.errors import InputError
from claimbench.measures import Case, Check, Key, Value, Verdict
from claimbench.packages import claim_of
from claimbench.reporting.comparison import render
from claimbench.reporting.history import table
from claimbench.results.compare import compare
from claimbench.results.merge import merge
from claimbench.results.record import load
from claimbench.results.trends import follow
from claimbench.support import suite

pytestmark = pytest.mark.filterwarnings("ignore::claimbench.RegressionWarning")


def run_of(*scores, spelling="item", groups=None, by_layer=False, **stated):
    """The record of a claim of the user's for each list of scores, or of one claim with a layer for each."""
    claim, cases = claim_of(claimbench.claim(**stated or {"at_least": 0.7})(run_of)), []
    for at, own in enumerate(scores):
        name = "claim-0" if by_layer else f"claim-{at}"
        texts = [f"{spelling} {name} {item}" for item in range(len(own))]
        found = of_scores("score", claimbench.Scores(own, texts), groups)
        cases.append(claim.judge(Key(name, "m", "own-items", layer=at if by_layer else None), {}, found))
    return record(*cases, claims={each.key.claim: claim.about() for each in cases})


def equally_good(rng, claims, kind):
    """Two models' scores. Neither is better, and they differ in about 6% of the items, or by a tenth of the spread."""
    if kind == "scores":
        shared = rng.lognormal(0, 1, (claims, 40)) - 1.5
        return [shared + rng.standard_t(5, shared.shape) * 0.3 for _ in range(2)]
    if kind == "groups":
        shared = np.repeat(rng.normal(1, 1, (claims, 24)), 4, axis=1) + rng.normal(0, 1, (claims, 96))
        lucks = (np.repeat(rng.normal(0, 0.3, (claims, 24)), 4, axis=1) for _ in range(2))
        return [shared + luck + rng.normal(0, 0.2, shared.shape) > 0 for luck in lucks]
    drawn = rng.choice(4, (claims, 96), p=[0.82, 0.03, 0.03, 0.12])
    return drawn <= 1, drawn % 2 == 0


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["flips", "groups", "scores"])
@pytest.mark.parametrize(("claims", "gates"), [(1, 1000), (30, 200), (300, 40)])
def test_an_equally_good_model_fails_at_most_one_gate_of_twenty(claims, gates, kind):
    rng, options = (
        np.random.default_rng(claims),
        {"groups": [str(at // 4) for at in range(96)]} if kind == "groups" else {},
    )
    pairs = ([run_of(*side, **options) for side in equally_good(rng, claims, kind)] for _ in range(gates))
    alarms = sum(not compare(*pair).passes for pair in pairs)
    print(f"{alarms} of {gates}")
    assert alarms <= 0.05 * gates


def test_one_claim_among_many_that_got_worse_is_found():
    old, new = equally_good(np.random.default_rng(0), 30, "flips")
    assert compare(run_of(*old), run_of(*new)).passes
    new[7, :20] = False
    assert [each.key.claim for each in compare(run_of(*old), run_of(*new)).regressions] == ["claim-7"]


def test_the_noise_allows_for_the_number_of_claims():
    right, worse = np.ones(96, bool), np.arange(96) >= 6
    assert not compare(run_of(right), run_of(worse)).passes
    assert compare(run_of(*[right] * 30), run_of(worse, *[right] * 29)).passes


@pytest.mark.parametrize(("flipped", "passes"), [(3, True), (4, False)])
def test_the_spelling_of_the_items_changes_nothing(flipped, passes):
    sides = np.ones(16, bool), np.arange(16) >= flipped
    found = [compare(*(run_of(side, spelling=word) for side in sides)) for word in "abcdefghij"]
    assert {each.passes for each in found} == {passes}
    assert len({round(change.move.allowed, 12) for each in found for change in each.regressions}) <= 1
    assert f"Of 16 scored items, {flipped} went from right to wrong and 0 from wrong" in " ".join(
        render(found[0]).split()
    )


def test_repeated_texts_are_not_more_evidence():
    def repeated(flipped):
        scores = claimbench.Scores(np.repeat(np.arange(16) >= flipped, 10), np.repeat([*"abcdefghijklmnop"], 10))
        return replace(
            run_of([True]).cases[0],
            **{"items": (found := of_scores("score", scores, None)).items, "values": found.values},
        )

    assert compare(record(repeated(0)), record(repeated(2))).passes


def test_the_cases_of_an_answer_are_pooled():
    right = np.ones((12, 96), bool)
    worse = np.arange(96) // 4 != np.arange(12)[:, None]
    assert compare(run_of(*right), run_of(*worse)).passes, "as twelve claims, each loses too little"
    found = compare(run_of(*right, by_layer=True), run_of(*worse, by_layer=True))
    assert len(found.regressions) == 12 and "mean over the claim's cases is clearly worse" in " ".join(
        render(found).split()
    )
    assert compare(run_of(*right, by_layer=True), run_of(*[worse[0]] * 12, by_layer=True)).passes, "the same four items"


@pytest.mark.parametrize("scale", [1e-6, 1e-3, 1, 1e5])
@pytest.mark.parametrize("stated", [{"at_least": 0}, {"better": "higher"}])
def test_the_default_tolerance_follows_the_scale(scale, stated):
    scores = scale * np.linspace(1, 2, 16)
    passes = [
        compare(run_of(scores, **stated), run_of(scores * factor, **stated)).passes for factor in (2, 0.99, 0.97, -1)
    ]
    assert passes == [True, True, False, False]


def test_a_tolerance_of_0_lets_no_item_get_worse():
    old, swapped, better = np.arange(96) > 0, np.arange(96) != 1, np.ones(96, bool)
    exact = {"at_least": 0.7, "tolerance": 0}
    [change] = compare(run_of(old, **exact), run_of(swapped, **exact)).regressions
    assert [(each.before, each.after) for each in change.worst_items] == [(1, 0)]
    assert (
        compare(run_of(old, **exact), run_of(better, **exact)).passes and compare(run_of(old), run_of(swapped)).passes
    )
    assert not compare(run_of(old), run_of(swapped), tolerance=0).passes
    assert not compare(run_of(old, at_least=0.7, tolerance=0.5), run_of(swapped, **exact)).passes, (
        "the function says it now"
    )


def test_a_direction_in_place_of_a_threshold(evaluate, tmp_path):
    scores = [2.0, 3.0, 4.0]

    @claimbench.claim(better="lower")
    def errors():
        """Errors in each answer."""
        return dict(zip(["one", "two", "three"], scores, strict=True))

    old = evaluate(claims=errors, report_dir=tmp_path / "base")
    assert (old.status, old.cases[0].verdict, old.findings[0].value) == (0, Verdict.MEASURED, 3)
    assert "3.00 [0.52, 5.48]  lower" in old.output and load(tmp_path / "base").cases == old.cases
    scores[:] = 1.0, 2.0, 3.0
    assert len(evaluate(claims=errors, baseline=tmp_path / "base").comparison.improvements) == 1
    scores[:] = 3.0, 4.1, 5.0
    worse = evaluate(claims=errors, baseline=tmp_path / "base")
    assert worse.status == 1 and "errors: score 3.000 -> 4.033" in worse.output and "3.00 -> 4.10  two" in worse.output
    for wrong in ({"better": "up"}, {"better": "lower", "at_most": 1}, {"better": "lower", "qualifies": errors}):
        with pytest.raises(InputError, match=r"higher, lower|either a threshold or a direction|need a threshold"):
            claimbench.claim(**wrong)


def loss(bits=1.2):
    values = {"bits_per_byte": value(bits, 0.03), "perplexity": Value(*[2 ** (bits * 4.5)] * 3)}
    return Case(Key("text-loss", "m", "d"), Verdict.MEASURED, values=values)


KINDS = {"closer": {"kind": "description"}, "text-loss": {"watch": {"bits_per_byte": "lower"}}}


def described(*numbers, also=(), claims=KINDS, **run):
    return record(
        *(case(each, claim="closer", layer=at) for at, each in enumerate(numbers)), *also, claims=claims, **run
    )


@pytest.mark.parametrize(("rise", "passes"), [(-0.3, True), (0.015, True), (0.025, False)])
def test_the_loss_has_a_tolerance_of_two_percent_of_the_perplexity(rise, passes):
    for seed in (0, 1):
        found = compare(described(also=[loss()]), described(also=[loss(1.2 + math.log2(1 + rise) / 4.5)], seed=seed))
        assert found.passes == passes and found.perplexities[0].rise.value == pytest.approx(rise, abs=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "with_loss", "without"),
    [
        ([0.9] * 3, [0.8] * 3, 0, 3),
        ([0.9] * 3, [0.7] * 3, 0, 3),
        ([0.9] * 3, [0.9, 0.9, 0.5], 0, 1),
        ([0.9] * 3, [0.9, 0.5, 0.5], 2, 2),
        ([0.7] * 3, [0.5] * 3, 0, 3),
        ([0.5] * 3, [0.9] * 3, 0, 0),
    ],
)
def test_beside_a_loss_a_description_regresses_only_when_its_finding_is_overturned(old, new, with_loss, without):
    found = compare(described(*old, also=[loss()]), described(*new, also=[loss()]))
    moves = sum(a != b for a, b in zip(old, new, strict=True))
    assert (len(found.regressions), len(found.moved), found.improvements) == (with_loss, moves - with_loss, ())
    assert ("Descriptions that moved: closer" in render(found)) == (moves > with_loss)
    assert len(compare(described(*old), described(*new)).regressions) == without
    older = compare(described(*old), described(*new, also=[loss()]))
    assert len(older.regressions) == without and "A renewed one would add the loss." in older.notes[0]
    only = {"filters": {"claims": ["closer"]}}
    assert len(compare(described(*old, also=[loss()]), described(*new, **only)).regressions) == without


def test_a_description_with_a_tolerance_of_the_users_is_gated_on_its_moves():
    own = KINDS | {"closer": {"kind": "description", "tolerance": 0.05, "own": ["tolerance"]}}
    assert not compare(described(0.9, also=[loss()], claims=own), described(0.8, also=[loss()])).passes
    assert not compare(described(0.9, also=[loss()]), described(0.89, also=[loss()]), tolerance=0).passes


def test_a_record_of_an_earlier_release_gets_the_kinds_of_today():
    today, stored = registry.load().claims, load(suite.ROOT / "report" / "results.json").run.claims
    assert {claim: about.kind for claim, about in stored.items()} == {claim: today[claim].kind for claim in stored}
    assert all(claim.kind == "description" for claim in today.values() if claim.qualifies)


def test_descriptions_are_higher_or_lower_and_never_better():
    ceiling = (Check("accuracy", at_most=0.95),)
    cases = [case(each, ceiling, claim="closer", model=name) for name, each in (("a", 0.9), ("b", 0.6))]
    both = record(*cases, claims=KINDS)
    assert [claimbench.compare_models(both, models=list(order))[0].verdict for order in ("ab", "ba")] == [
        "higher",
        "lower",
    ]


@pytest.mark.parametrize(("device", "passes"), [("cpu", False), ("cuda", True), (None, False)])
def test_a_training_on_another_kind_of_device_is_another_training(device, passes):
    claims = {"separable": {"trained": True, "luck": {"accuracy": 0.3}}}
    old, new = record(case(0.9), claims=claims, device="cpu"), record(case(0.8), claims=claims, device=device)
    assert compare(old, new).passes == passes
    assert not compare(record(case(0.9), device="cpu"), record(case(0.8), device=device)).passes


def test_items_that_can_no_longer_be_scored_are_a_failure(evaluate, tiny_model, tmp_path, file):
    nouns = "manager officer editor nurse farmer pilot teacher lawyer".split()  # noqa: SIM905
    rows = [f"the {noun} {more}left,the {noun} {more}left left" for noun in nouns for more in ("", "never " * 30)]
    short = shutil.copytree(tiny_model("gpt2"), tmp_path / "short") / "tokenizer_config.json"
    short.write_text(json.dumps(json.loads(short.read_text()) | {"model_max_length": 24}))
    options = {"pairs": file("good,bad", *rows), "claims": "prefers"}
    (old := evaluate(tiny_model("gpt2"), **options)).save("base.json")
    new = evaluate(short.parent, baseline="base.json", **options)
    assert new.status == 1 and "8 of 16 items cannot be scored: sentence is past" in " ".join(new.output.split())
    assert not new.comparison.improvements and compare(new, old).passes
    history = table(follow({"old": old, "new": new}))
    assert [row[history.columns.index("cases")] for row in history.rows] == ["1 (set 1)", "1 (set 2)"]


def test_scores_of_other_items_are_set_side_by_side_nowhere():
    old, new = (run_of([True] * 16, spelling=word) for word in "ab")
    assert compare(old, new).obstacles[0].startswith("Scored on other items, not compared: claim-0 (1 case).")
    assert [point.stretch for point in follow({"old": old, "new": new}).trends[0].points] == [0, 1]
    for both in (lambda: merge([old, new]), lambda: claimbench.compare_models(old, new)):
        with pytest.raises(InputError, match=r"has other items|no judged case in common"):
            both()


def test_a_list_of_scores_for_other_sentences_fails(evaluate, tiny_model):
    texts = [f"the manager left {number}" for number in range(9)]

    @claimbench.claim(better="higher")
    def likely(model):
        return model.loglikelihood(texts)

    evaluate(tiny_model("gpt2"), claims=likely).save("base.json")
    texts[:] = [f"so {number}" for number in range(9)]
    new = evaluate(tiny_model("gpt2"), claims=likely, baseline="base.json")
    assert new.status == 1 and "Scored on other items" in new.output


@pytest.fixture
def classifier(tiny_model, tmp_path):
    """A function that saves a tiny classifier under a name, after a change."""

    def saved(name, change=lambda network: None, family="bert"):
        torch.manual_seed(0)
        change(network := transformers.AutoModelForSequenceClassification.from_pretrained(tiny_model(family)))
        network.save_pretrained(tmp_path / name)
        transformers.AutoTokenizer.from_pretrained(tiny_model(family)).save_pretrained(tmp_path / name)
        return str(tmp_path / name)

    return saved


def invert(network):
    for weight in (network.classifier if hasattr(network, "classifier") else network.score).parameters():
        weight.data *= -1


def swap_labels(network):
    network.config.id2label = {0: "LABEL_1", 1: "LABEL_0"}


QUICK = {"claims": "separable", "datasets": "templ-pas"}


@pytest.mark.parametrize(
    ("change", "family"),
    [
        (invert, "bert"),
        (invert, "gpt2"),
        (swap_labels, "bert"),
        (lambda net: net.bert.pooler.dense.bias.data.add_(1), "bert"),
    ],
)
def test_a_changed_task_head_that_no_claim_reads_fails(evaluate, classifier, change, family):
    evaluate(classifier("old", family=family), **QUICK).save("base.json")
    assert evaluate(classifier("same", family=family), baseline="base.json", **QUICK).status == 0
    new = evaluate(changed := classifier("new", change, family), baseline="base.json", **QUICK)
    assert new.status == 1 and "--ignore-head" in new.output and "Write a claim" in new.comparison.obstacles[0]
    excused = evaluate(changed, baseline="base.json", ignore_head=True, **QUICK)
    assert excused.status == 0 and claimbench.compare("base.json", excused).passes


def test_a_loaded_classifier_has_the_head_of_its_files(evaluate, classifier):
    evaluate(folder := classifier("old"), **QUICK).save("base.json")
    network = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    assert evaluate(network, tokenizer, baseline="base.json", **QUICK).status == 0
    invert(network)
    assert evaluate(network, tokenizer, baseline="base.json", **QUICK).status == 1
    stored = json.loads((path := Path("base.json")).read_text())
    del stored["run"]["models"][folder]["task_head"]  # as release 0.3.0 wrote it
    path.write_text(json.dumps(stored))
    assert (
        "A renewed one would check it"
        in evaluate(network, tokenizer, baseline="base.json", **QUICK).comparison.notes[0]
    )


def test_only_a_claim_that_runs_this_very_head_reads_it(evaluate, classifier):
    old, new = classifier("old"), classifier("new", lambda network: network.classifier.bias.data.add_(1))
    texts = [f"the manager left {number}" for number in range(9)]

    @claimbench.claim(better="higher")
    def own_network(model):
        return model.network(**model.tokenizer(texts, return_tensors="pt", padding=True)).logits.softmax(1)[:, 0]

    @claimbench.claim(better="higher")
    def own_pipeline(model):
        return [each["score"] for each in transformers.pipeline("text-classification", model.source.location)(texts)]

    @claimbench.claim(better="higher")
    def other_pipeline(model):
        return [
            each["score"] * bool(model.network) for each in transformers.pipeline("text-classification", old)(texts)
        ]

    for claim, status in ((own_network, 0), (own_pipeline, 0), (other_pipeline, 1)):
        evaluate(old, claims=claim).save("base.json")
        assert evaluate(new, claims=claim, baseline="base.json").status == status


def test_a_new_version_reuses_the_untrained_model(evaluate, tiny_model, own_cache, monkeypatch):
    from claimbench.models.loading import from_files

    built, build = [], from_files.untrained_network
    monkeypatch.setattr(from_files, "untrained_network", lambda *given: built.append(given[0]) or build(*given))
    options = {"claims": "beyond-untrained", "datasets": "templ-pas"}
    first, second, other = (
        evaluate(model, **options) for model in (tiny_model(), tiny_model(seed=1), tiny_model("gpt2"))
    )
    assert built == [str(tiny_model()), str(tiny_model("gpt2"))] and other.cases
    ours, theirs = (
        [[each.values[name] for each in run.cases] for run in (first, second)]
        for name in ("code_length", "untrained_code_length")
    )
    assert ours[0] != ours[1] and theirs[0] == theirs[1]


def test_the_committed_baseline_is_small():
    assert (suite.ROOT / ".ci" / "smoke-baseline.json").stat().st_size < 300_000

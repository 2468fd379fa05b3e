"""The studies `blimp`, `negation` and `preference`: their data, their figures, and the gate on a head."""

import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from agreeing import BAD, GOOD
from planted_behaviour import Wired, knows, measured, misses_the_harder
from records import case, record, value
from test_models import edit_weights

import claimbench
from claimbench.core import registry
from claimbench.measures import IS_SAMPLE
from claimbench.studies.blimp import data as blimp
from claimbench.studies.negation import data as negation
from claimbench.studies.preference.data import built_in

ABOUT = {"claims": {"separable": {"tested": ["m"], "figures_within": 0.01, "main": {"variant": ""}}}}


def test_blimp_is_sampled_the_same_way_at_every_size(real_data):
    content = (real_data / "blimp" / "BLiMP.zip").read_bytes()
    few, more, whole = (blimp.read(content, count).items for count in (4, 16, 1000))
    assert set(few) < set(more) < set(whole) and len({pair.id for pair in whole}) == 67_000
    assert set(Counter(pair.paradigm for pair in few).values()) == {4} and len(blimp.phenomena()) == 12
    assert {int(pair.id.split()[1]) // 500 for pair in more} == {0, 1}, "it is no random sample"


def test_the_published_figures_are_the_means_of_the_paradigms():
    claims, facts = registry.load().claims, {"model": "gpt2-large", "role": None, "layer": None}

    def mean(pattern):
        own = [each.gpt2_large for each in blimp.paradigms() if each.fits(pattern)]
        return sum(own) / len(own)

    for name in (None, *blimp.phenomena()):
        assert claims["grammatical"].paper(facts | {"variant": name}) == pytest.approx(mean(name or ".*"), abs=6e-4)
    for name, (easier, harder) in blimp.CONTRASTS.items():
        assert claims["harder"].paper(facts | {"variant": name}) == pytest.approx(mean(easier) - mean(harder), abs=6e-4)
    assert claims["grammatical"].paper(facts | {"model": "gpt2", "variant": None}) is None


def test_a_phenomenon_has_its_paradigms_with_the_human_agreement():
    found = measured("grammatical", "grammatical", Wired(misses_the_harder), "blimp", "subject-verb agreement")
    rows = {row[0]: row[1:4] for row in found.details["tables"][0]["rows"]}
    assert rows["distractor_agreement_relational_noun"] == [16, 0, 0.81] and len(rows) == 6
    assert (
        found.values["accuracy"].value == pytest.approx(4 / 6, abs=1e-4) and "A sample of 16" in found.details["note"]
    )


def test_ettingers_items(real_data):
    def read(name):
        return negation.read(name, [(real_data / "ettinger" / file.path).read_bytes() for file in negation.FILES[name]])

    statements, roles = read("neg-136").items, read("role-88").items
    assert Counter(item.kind for item in statements if item.is_negated) == {
        "simple": 18,
        "natural": 8,
        "less natural": 8,
    }
    for each in (own for item in statements if item.kind == "simple" for own in (item.good, item.bad)):
        assert each.context.split()[-1] == ("an" if each.word[0] in "aeiou" else "a")
    assert all(a.good.word == b.bad.word for a, b in zip(statements[::2], statements[1::2], strict=True))
    assert len(roles) == 44 and all(item.good.word == item.bad.word for item in roles)
    assert negation.without("we saw which cat the dog had", "neither") == "we saw which one the other had"


def test_both_studies_run_from_a_data_folder_and_the_page_has_one_figure(bench, real_data, tiny_model, tmp_path):
    (tmp_path / "few.toml").write_text("[blimp]\ncausal_pairs = 2\nmasked_pairs = 2")
    options = [f"--model={tiny_model(family)}" for family in ("gpt2", "llama", "t5")]
    options += [f"--dataset={name}" for name in ("blimp", "neg-136", "role-88")]
    run = bench(*options, f"--profile={tmp_path / 'few.toml'}", f"--data-dir={real_data}", "--language=en", report=True)
    verdicts = {(each.key.model, each.verdict == "not applicable") for each in run.record.cases}
    assert run.code == 0 and verdicts == {(str(tiny_model(name)), name == "t5") for name in ("gpt2", "llama", "t5")}
    figure = (tmp_path / "out" / "figures" / "blimp.svg").read_text()
    assert all(name in figure for name in (*blimp.phenomena(), "gpt2-0", "llama-0", "human agreement"))
    assert GOOD[0] not in figure and "animate_subject_passive" in (tmp_path / "out" / "index.html").read_text()


@pytest.mark.parametrize(
    ("ours", "is_sample", "outcome"),
    [
        (0.805, False, "holds; the paper's figures replicate"),
        (0.83, False, "holds; the paper's figures do not replicate"),
        (0.83, True, "holds; the paper's figures replicate"),
        (0.87, True, "holds; the paper's figures do not replicate"),
    ],
)
def test_a_figure_replicates_only_within_its_limit_and_the_samples_error(ours, is_sample, outcome):
    whole, part = case(value(0.9, 0.04)), case(value(ours, 0.04), variant="binding")
    cases = replace(whole, paper=0.9), replace(part, paper=0.8, details={IS_SAMPLE: is_sample})
    [found] = record(*cases, **ABOUT).findings
    assert (found.outcome, "binding" in found.says) == (outcome, "not" in outcome)
    [other] = record(
        *(replace(each, key=each.key._replace(model="other"), paper=None) for each in cases), **ABOUT
    ).findings
    assert (other.outcome, other.standing) == ("holds", "extension")


def test_a_failure_that_the_paper_found_replicates():
    [found] = record(replace(case(value(0.0)), paper=0.0), **ABOUT).findings
    assert (found.outcome, found.agreement) == ("fails; the paper's figure replicates", "agree")


def test_the_smoke_profile_scores_good_and_bad_sentences(evaluate, tiny_model):
    assert Counter(pair.group for pair in built_in().items) == dict.fromkeys(built_in().groups, 16)
    record = evaluate(tiny_model("gpt2"), profile="smoke", claims="prefers")
    assert len(record.cases) == 7 and all(each.values for each in record.cases)


@pytest.mark.filterwarnings("ignore::claimbench.RegressionWarning")
def test_a_damaged_head_fails_the_gate_although_the_vectors_are_the_same(evaluate, agreeing_model, tmp_path):
    (pairs := tmp_path / "pairs.csv").write_text("\n".join(["good,bad", *map(",".join, zip(GOOD, BAD, strict=True))]))
    evaluate(agreeing_model(), pairs=pairs).save(tmp_path / "baseline.json")
    damaged = shutil.copytree(agreeing_model(), tmp_path / "damaged")
    (damaged / "config.json").write_text(
        (damaged / "config.json").read_text().replace('embeddings": true', 'embeddings": false')
    )
    edit_weights(damaged, lambda weights: weights | {"lm_head.weight": -weights["transformer.wte.weight"]})
    vectors = [claimbench.embed(folder, GOOD[:1], [(4, 7)]) for folder in (agreeing_model(), damaged)]
    assert (vectors[0] == vectors[1]).all()
    assert evaluate(damaged, pairs=pairs, baseline=tmp_path / "baseline.json").status == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["google-bert/bert-base-uncased", "google-bert/bert-large-uncased"])
def test_bert_gives_ettingers_counts(real_data, real_model, name):
    real_model(name)
    found = claimbench.evaluate(name, claims=["true-affirmative", "true-negated"], data_dir=real_data).findings
    assert [each.agreement for each in found] == ["agree", "agree"]


@pytest.mark.parametrize(("profile", "expected"), [("standard", ("", False)), ("paper", (" ", True))])
def test_only_the_paper_profile_scores_blimp_as_its_authors_did(profile, expected):
    model, seen = Wired(knows), set()

    def loglikelihood(texts, spans=None, end_token=False):
        seen.update((text[: len(text) - len(text.lstrip())], end_token) for text in texts)
        return np.zeros(len(texts))

    model.loglikelihood = loglikelihood
    found = measured("grammatical", "grammatical", model, "blimp", profile=profile)
    assert seen == {expected} and ("as the authors did" in found.details["note"]) == (profile == "paper")

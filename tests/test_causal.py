"""Both studies on a causal model: the two readings, standardized dimensions, and outlying rows."""

import experiments
import numpy as np
import pytest
from planted import planted
from planted_traces import TRACES

from claimbench.analysis import dimensions
from claimbench.errors import NotApplicable
from claimbench.measures import JUDGED, Key
from claimbench.results.record import save
from claimbench.studies.traces.data import builtin
from claimbench.studies.traces.data.pairs import ROLES
from claimbench.studies.traces.pair_vectors import PairVectors, require_cue
from claimbench.studies.traces.probing import Probing
from claimbench.support import suite

AS_RELEASED = "start_token = false\necho = false\nstandardize = 'never'\n"


@pytest.fixture
def gpt2(tiny_model):
    return f"--model={tiny_model('gpt2')}"


@pytest.fixture
def as_released(tiny_profile, tmp_path):
    (tmp_path / "released.toml").write_text(tiny_profile.read_text().replace("[traces]\n", f"[traces]\n{AS_RELEASED}"))
    return f"--profile={tmp_path / 'released.toml'}"


@pytest.mark.parametrize("variant", [None, "verb", "one, two"])
def test_the_reading_goes_into_a_key_and_out_again(variant):
    key = Key("c", "m", "d", variant=variant)
    echo = key.read_as(echo=True)
    assert (key.is_echo, echo.is_echo, echo.plain, echo.read_as(echo=True)) == (False, True, key, echo)


@pytest.mark.parametrize("family", ["templ", "captions"])
@pytest.mark.parametrize(("kind", "early"), [("pas", {"subject", "object"}), ("neg", {"subject"})])
def test_which_roles_come_before_every_cue(family, kind, early):
    data = builtin.load(f"{family}-{kind}", size=50)
    for role in set(ROLES) - early:
        require_cue(data, role)
    for role in early:
        with pytest.raises(NotApplicable, match=r"in 50 of 50 pairs.*echo reading"):
            require_cue(data, role)


def test_every_role_is_judged_in_a_reading_that_has_seen_the_cue(bench, gpt2, tmp_path, forward_passes):
    run = bench(gpt2, "--claim=separable", "--dataset=templ-neg", report=True)
    judged = {(case.key.role, case.key.is_echo) for case in run.record.cases if case.verdict in JUDGED}
    assert judged == {(role, echo) for role in ROLES for echo in (False, True)} - {("subject", False)}
    assert len(forward_passes) == 2 * 60, "one pass gives both readings"
    assert "(echo reading)" in (tmp_path / "out" / "tables" / "table-1.md").read_text()
    assert sum(run.record.findings[0].counts.values()) == 6


def test_a_masked_model_has_one_reading(bench, tiny_model):
    assert not any(case.key.is_echo for case in bench(f"--model={tiny_model()}", "--claim=separable").record.cases)


def test_without_the_echo_equal_vectors_are_still_not_judged(bench, gpt2, as_released, tmp_path):
    nouns = "bcdefghijklmnopqrstu"
    rows = [f"the {noun} sat,{'a' if noun < 'e' else 'the'} {noun} did not sit,subject,{noun}" for noun in nouns]
    (tmp_path / "own.csv").write_text("\n".join(["a,b,role,word_a", *rows]))
    [case] = bench(gpt2, as_released, "--claim=separable", f"--pairs={tmp_path / 'own.csv'}").record.cases
    assert case.verdict == "not applicable"
    assert "equal in 17 of 20 pairs: a causal model" in case.reason


def test_a_baseline_from_before_these_settings_keeps_gating(bench, gpt2, as_released, tmp_path):
    old = bench(gpt2, as_released, "--claim=separable", out="old").record
    protocol = {name: value for name, value in old.run.protocol["traces"].items() if name not in AS_RELEASED.split()}
    save(type(old)(old.run.but(protocol={"traces": protocol}), old.cases), tmp_path / "baseline.json")
    run = bench(gpt2, "--claim=separable", f"--baseline={tmp_path / 'baseline.json'}")
    assert run.code == 0 and run.record.cases == old.cases and "traces.echo = False" in run.text


@pytest.mark.slow
def test_transfers_stay_within_a_reading_and_are_compared_with_a_translator(bench, gpt2, tiny_model):
    causal, translator = str(tiny_model("gpt2")), str(tiny_model("marian"))
    run = bench(gpt2, f"--model={translator}", "--claim=transfer-objective", "--claim=transfer-dataset")
    compared = [case for case in run.record.cases if case.key.claim == "transfer-objective"]
    assert {case.key.variant for case in compared} == {causal, f"{causal}, echo reading"}
    assert {case.rests_on.datasets for case in run.record.cases if case.key.role} == {("captions-pas", "templ-pas")}
    assert any(case.values and case.key.is_echo for case in compared)
    assert not [case for case in run.record.cases if case.verdict == "error"]


@pytest.mark.slow
def test_a_renamed_source_is_found_in_the_echo_reading_too(bench, gpt2, tmp_path):
    rows = (suite.ROOT / "examples" / "dative.csv").read_text().splitlines()
    rows = [f"{rows[0]},alternation", *(f"{row},passive" for row in rows[1:])]
    for name, own in (("one", rows[1:300]), ("two", rows[300:]), ("renamed", rows[300:])):
        (tmp_path / f"{name}.csv").write_text("\n".join([rows[0], *own]))
    options = gpt2, "--claim=transfer-dataset", f"--pairs={tmp_path / 'one.csv'}"
    old = bench(*options, f"--pairs={tmp_path / 'two.csv'}", out="old").record
    assert any(case.verdict in JUDGED and case.key.variant == "two, echo reading" for case in old.cases)
    assert bench(*options, f"--pairs={tmp_path / 'renamed.csv'}", f"--baseline={tmp_path / 'old'}").code == 0


@pytest.mark.slow
def test_the_tags_need_the_echo_for_punctuation_and_say_what_training_cannot_see(bench, gpt2):
    run = bench(gpt2, "--claim=punctuation", "--claim=fine-tuned")
    cases = {(case.key.claim, case.key.variant): case for case in run.record.cases}
    assert "cannot see the mark" in cases["punctuation", None].reason
    assert cases["punctuation", "echo reading"].verdict in JUDGED
    assert cases["fine-tuned", None].verdict in JUDGED
    assert "cannot see the mark after it" in cases["fine-tuned", None].details["note"]


@pytest.mark.slow
def test_lora_is_a_setting_and_is_named(bench, gpt2, tiny_profile, tmp_path):
    (tmp_path / "own.toml").write_text(tiny_profile.read_text() + "tuning = 'lora'\n")
    run = bench(gpt2, "--claim=tag-class-certain", f"--profile={tmp_path / 'own.toml'}")
    assert "Trained with LoRA" in run.record.cases[0].details["note"]


def with_rogue_dimensions(seed, scale):
    vectors, words = planted(seed, pairs=600, width=100, lemmas=100, signal=0)
    vectors[:, 1, 3:9] += np.float32(2)
    vectors[:, :, :3] += np.random.default_rng(seed).normal(size=(600, 2, 3)).astype(np.float32) * np.float32(scale)
    return vectors, words


def test_standardizing_finds_a_trace_under_three_huge_dimensions():
    vectors, words = with_rogue_dimensions(0, 300)
    raw, even = (
        experiments.separable(Probing(vectors, words, TRACES.protocol, standardize=each)) for each in (False, True)
    )
    assert raw.values["accuracy"].value < 0.6 < 0.9 < even.values["accuracy"].value
    assert dimensions.top_share(vectors) > 0.99


@pytest.mark.parametrize("eraser", ["inlp", "leace"])
def test_an_eraser_is_the_same_map_in_another_sets_coordinates(eraser):
    protocol, factors = {**TRACES.protocol, "eraser": eraser}, np.geomspace(0.2, 5, 100, dtype=np.float32)
    (vectors, words), others = with_rogue_dimensions(0, 5), with_rogue_dimensions(1, 50)[0] * factors
    source, target = (Probing(each, words, protocol, standardize=True) for each in (vectors, others))
    moved, rows = source.erasure_for(target), others[:, 0]
    theirs = source.erasure.eraser(0)(rows / source.spreads) * source.spreads
    assert moved.eraser(0)(rows / target.spreads) * target.spreads == pytest.approx(theirs, abs=1e-3)
    basis = moved.directions[0][source.erasure.directions[0].any(axis=1)]
    assert basis @ basis.T == pytest.approx(np.eye(len(basis)), abs=1e-5)


def test_a_constant_dimension_is_not_blown_up():
    vectors = np.float32([[1, 5, 0], [3, 5, 1e-9]])
    assert (vectors / dimensions.spreads(vectors)).std(axis=0) == pytest.approx([1, 0, 0], abs=1e-5)


def test_huge_rows_and_dimensions_are_named():
    vectors, words = planted(width=200, signal=0)
    assert "note" not in PairVectors(vectors, words, words, {}, np.zeros(0)).details(False)
    vectors[[0, 1], 0, :2] = 500
    note = PairVectors(vectors, words, words, {}, np.zeros(0)).details(True)["note"]
    assert f"2 of {2 * len(words)} vectors are over 5 times as long as the median, at: {words[0]}" in note
    assert note.startswith("Three of 200 dimensions carry") and "standardized" in note

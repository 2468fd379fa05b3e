"""`--pairs`: three kinds of file, and the questions that each answers."""

import json
import random
from pathlib import Path

import pytest
from agreeing import BAD, GOOD, NOUNS, PLACES

import claimbench
from claimbench.corpora.reading import Reading
from claimbench.studies.traces.data.pairs_file import read_pairs
from claimbench.studies.use import data

AGREEMENT = [f"the {noun} {place},the {noun}s {place},is,are" for noun in NOUNS for place in PLACES]
MINIMAL = [f"{good},{bad}" for good, bad in zip(GOOD, BAD, strict=True)]


def test_one_command_answers_the_whole_chain(bench, file, agreeing_model):
    run = bench(f"--pairs={file('a,b,next_a,next_b', *AGREEMENT)}", f"--model={agreeing_model()}", "--layers=1", "-v")
    answers = {found.claim: found for found in run.record.findings}
    assert all(answers[claim].is_judged for claim in ("separable", "erased", "behaves", "used", "harmless"))
    assert not [case for case in run.record.cases if case.verdict == "error"]
    assert answers["behaves"].answer == answers["erasure-cost"].answer == "holds"
    [values] = (case.values for case in answers["erasure-cost"].cases)
    assert values["before"].value == 1 and values["after"].value < 0.7
    assert f"Accuracy before erasure is 1.00. After it, {values['after'].value:.2f}." in " ".join(run.text.split())
    assert "With the columns good,bad: Does the model prefer the good sentence?" in run.text
    assert "probes read the last word that a pair's sentences share" in run.text


def test_a_model_that_ignores_the_cue_gets_no_answer_on_erasure(evaluate, file, agreeing_model):
    record = evaluate(
        agreeing_model("none"), pairs=file("a,b,next_a,next_b", *AGREEMENT), claims=["behaves", "erasure-cost"]
    )
    assert {case.key.claim: case.verdict for case in record.cases} == {
        "behaves": "fails",
        "erasure-cost": "not applicable",
    }


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_behaves_is_the_words_loglikelihood_also_for_several_tokens(evaluate, file, tiny_model, family):
    rows = [f"the {noun} ___ here.,the {noun}s ___ here.,zyx{noun},left" for noun in NOUNS]
    [case] = evaluate(tiny_model(family), pairs=file("a,b,next_a,next_b", *rows), claims="behaves").cases
    model = claimbench.Model(tiny_model(family))

    def odds(subject, noun):
        texts = [f"the {subject} {word} here." for word in (f"zyx{noun}", "left")]
        one, other = model.loglikelihood(texts, [(5 + len(subject), len(text) - 6) for text in texts])
        return one - other

    expected = sum(odds(noun, noun) - odds(f"{noun}s", noun) for noun in NOUNS) / len(NOUNS)
    assert case.values["log_odds"].value == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("a", "b", "word"),
    [
        ("The cat sleeps here.", "The cats sleep here.", ("here", "here")),
        ("She gave Al the key.", "She gave the key to Al.", ("key", "key")),
        ("Dogs don't bark.", "Some dogs don't.", ("don't", "don't")),
        ("猫が寝ている。", "猫は寝ていない。", ("い", "い")),
    ],
)
def test_without_a_named_word_the_last_shared_one_is_read(file, a, b, word):
    [pair] = read_pairs(file("a,b", f"{a},{b}"), Reading()).items
    assert (a[slice(*pair.span_a)], b[slice(*pair.span_b)]) == word


def test_a_probe_never_reads_the_gap_and_a_repeated_word_is_found_at_the_change(file):
    [pair] = read_pairs(
        file("a,b,next_a,next_b", "The key there ___ old.,The keys there ___ old.,is,are"), Reading()
    ).items
    assert (pair.a, pair.b, pair.span_b) == ("The key there", "The keys there", (9, 14))
    [pair] = read_pairs(file("a,b,word_a,word_b", "It is as it is.,It is as it are.,is,are"), Reading()).items
    assert pair.span_a == (12, 14)


@pytest.mark.parametrize(
    ("row", "role", "edited"),
    [
        (
            "The key there ___ old.,The keys there ___ old.,is,are",
            "changed",
            [["key", "key there"], ["keys", "keys there"]],
        ),
        ("He did eat,He did not eat,too,either", "target", [["eat", " eat"], ["eat", "not eat"]]),
        ("He did,He did not,too,either", "target", [["did", "did"], ["did", "did not"]]),
        ("Here ___ the key.,Here ___ the keys.,is,are", "changed", [[], []]),
    ],
)
def test_what_is_edited_in_a_file(file, row, role, edited):
    pairs = data.read_pairs(file("a,b,next_a,next_b", row), Reading())
    assert pairs.main_role == role
    assert [[each.clause[slice(*span)] for span in each.words] for each in pairs.items[0].variants] == edited


@pytest.mark.parametrize(("kind", "verdict", "accuracy"), [("right", "holds", 1), ("backwards", "fails", 0)])
def test_prefers(evaluate, file, agreeing_model, kind, verdict, accuracy):
    lines = [
        json.dumps({"sentence_good": good, "sentence_bad": bad, "x": [1]}) for good, bad in zip(GOOD, BAD, strict=True)
    ]
    for path in (file("good,bad", *MINIMAL), file(*lines, name="blimp.jsonl")):
        case = evaluate(agreeing_model(kind), pairs=path, claims="prefers").cases[0]
        assert (case.verdict, case.values["accuracy"].value) == (verdict, accuracy)


def test_ties_count_a_half_and_are_named_and_a_long_pair_is_left_out(evaluate, file, agreeing_model):
    odd = ["the cat here is,the cat here is", "the zebra is,the okapi is", f"{'the ' * 20},the cat"]
    record = evaluate(agreeing_model(), pairs=file("good,bad", *odd, *MINIMAL[:8]), claims="prefers")
    assert record.cases[0].values["accuracy"].value == 0.9
    said = " ".join(record.output.split())
    assert "as a tie, since both sentences have the same tokens: lines 2, 3." in said
    assert "although a word is unknown to the model: line 3." in said and "length limit: line 4." in said


def test_each_group_gets_a_case_and_many_groups_widen_the_interval(evaluate, file, agreeing_model):
    rows = [
        f"{bad},{good}" if " cat" in good or " dog" in good else f"{good},{bad}"
        for good, bad in zip(GOOD, BAD, strict=True)
    ]
    grouped = [f"{row},{NOUNS[at // 8]}" for at, row in enumerate(rows)]
    record = evaluate(agreeing_model(), pairs=file("good,bad,group", *grouped), claims="prefers")
    whole, *groups = record.cases
    assert "It fails in 2 of 16 groups: cat 0.00, dog 0.00." in " ".join(
        claimbench.summary(record, verbose=True).split()
    )
    assert {case.key.variant for case in groups if case.verdict == "fails"} == {"cat", "dog"} and len(groups) == 16
    [plain] = evaluate(agreeing_model(), pairs=file("good,bad", *rows), claims="prefers").cases
    assert whole.values["accuracy"].margin > 2 * plain.values["accuracy"].margin


@pytest.mark.parametrize(
    ("header", "rows", "claim"), [("good,bad", MINIMAL, "prefers"), ("a,b,next_a,next_b", AGREEMENT, "erasure-cost")]
)
def test_the_order_of_rows_changes_nothing(evaluate, file, agreeing_model, header, rows, claim):
    orders = rows, random.Random(0).sample(rows, len(rows))
    first, second = (evaluate(agreeing_model(), pairs=file(header, *each), claims=claim) for each in orders)
    assert first.cases == second.cases and first.run.datasets == second.run.datasets and first.cases[0].values


@pytest.mark.parametrize(
    ("header", "rows", "bad", "cause"),
    [
        ("good,bad", MINIMAL, "a secret,", "nothing under bad"),
        ("good,bad", MINIMAL, "a secret, too,it", "3 cells under 2 headings"),
        ("a,b,next_a,next_b", AGREEMENT, "a ___ secret ___,b secret,is,are", "a has 2 gaps"),
        ("a,b,next_a,next_b", AGREEMENT, "a secret,no secret,is,is", "next_a and next_b are the same word"),
        ("a,b", MINIMAL, "secret,secrets", "the two sentences share no word"),
        ("a,b,word_a", [f"{row},the" for row in MINIMAL], "a secret,no secret,owl", "word_a: 'owl' is not a word"),
    ],
)
def test_a_bad_row_refuses_the_file_or_is_skipped_and_listed(
    bench, file, agreeing_model, tmp_path, header, rows, bad, cause
):
    claim = "prefers" if "good" in header else "behaves" if "next" in header else "separable"
    options = [f"--model={agreeing_model()}", f"--claim={claim}", f"--pairs={file(header, rows[0], bad, *rows[1:])}"]
    refused, skipped = bench(*options), bench(*options, "--skip-bad-rows")
    assert refused.code == 4 and f"line 3: {cause}" in refused.text and "--skip-bad-rows" in refused.text
    assert f"line 3: {cause}" in skipped.text and "secret" not in (tmp_path / "out" / "results.json").read_text()
    assert (skipped.record.run.datasets["mine"].skipped_lines, skipped.record.run.datasets["mine"].dropped) == (
        [3],
        {"cannot be read": 1},
    )
    file(header, *rows)
    assert bench(*options, out="clean").record.cases == skipped.record.cases


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["one,two", "x,y"], "a,b or a,b,next_a,next_b"),
        (["good,worse", "x,y"], "the header has no column bad"),
        (["good,bad", "x,"], "line 2: nothing under bad"),
        (["a,b,role", "x y,x z,verb"], "has role, but no column word_a"),
        (["a,b,alternation", "x y,x z,passive", "x v,x w,negation"], "give each its own file"),
    ],
)
def test_a_fault_of_the_whole_file_is_never_skipped(file, lines, message):
    with pytest.raises(claimbench.InputError, match=message):
        claimbench.evaluate("never/looked-up", pairs=file(*lines), skip_bad_rows=True)


def test_a_claim_that_the_file_cannot_answer_is_told_what_it_needs(file, tiny_model):
    with pytest.raises(claimbench.InputError, match="It needs the columns a,b,next_a,next_b"):
        claimbench.evaluate(tiny_model(), pairs=file("good,bad", *MINIMAL), claims="used")


def test_an_edit_of_all_layers_can_be_a_runs_first_case(evaluate, file, agreeing_model, own_cache):
    record = evaluate(agreeing_model(), pairs=file("a,b,next_a,next_b", *AGREEMENT), claims="used")
    assert [case.values["ceiling"].value > 0 for case in record.cases if case.key.variant == "all layers"] == [True]


def test_the_example_file_answers_every_question_of_its_kind():
    path = Path(__file__).parents[1] / "examples" / "agreement.csv"
    assert len({pair.lemma for pair in data.read_pairs(str(path), Reading()).items}) > 24

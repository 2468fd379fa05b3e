"""--labelled: a planted label is found, and shuffled labels are not."""

import numpy as np
import pytest
import tiny

import claimbench
from claimbench.corpora.reading import Reading
from claimbench.studies.labelled.data import read_labelled

WORDS = [word for word in tiny.word_pieces() if word.isalpha() and word.isascii() and len(word) > 2]
CUES, OTHERS = WORDS[:5], WORDS[5:]


def rows(shares, is_shuffled=False, count=300):
    """Each text has its class's cue between two other words."""
    rng = np.random.default_rng(0)
    classes = rng.choice(len(shares), count, p=shares)
    texts = [f"{rng.choice(OTHERS)} {CUES[own]} {rng.choice(OTHERS)}" for own in classes]
    labels = rng.permutation(classes) if is_shuffled else classes
    return [f"{text},class {label}" for text, label in zip(texts, labels, strict=True)]


@pytest.mark.parametrize("shares", [[0.5] * 2, [0.2] * 5, [0.88, 0.12]], ids=["two", "five", "unbalanced"])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_planted_label_is_found_and_a_shuffled_one_is_not(evaluate, tiny_model, file, shares, is_shuffled):
    record = evaluate(tiny_model(), labelled=file("text,label", *rows(shares, is_shuffled)), claims="encoded")
    assert {case.values["chance"].value for case in record.cases} == {1 / len(shares)}
    assert {case.checks[0].at_least for case in record.cases} == {round(1 / len(shares) + 0.1, 4)}
    assert [case.holds for case in record.cases] == [not is_shuffled] * 3
    assert (record.findings[0].answer == "holds") != is_shuffled


def test_one_command_answers_all_four_questions(bench, tiny_model, file, tmp_path):
    mine = file("text,label", *rows([0.5] * 2), f"{'the ' * 200},class 0")
    run = bench(f"--labelled={mine}", f"--model={tiny_model()}", report=True)
    lines = [" ".join(line.split()) for line in run.text.splitlines()]
    assert run.code == 0 and {case.key.claim for case in run.record.cases} == {*run.record.run.claims}
    assert any(line.startswith("holds * encoded A probe reads the label") for line in lines)
    assert any(line.startswith("Holds at layers 0 to 2. The value is that of the best") for line in lines)
    assert any(line.startswith("* encoded:") and "an untrained model does as well" in line for line in lines)
    assert any("label-erased Erasure brings it to chance" in line for line in lines)
    assert "up to 1 a case of mine" in run.text and (tmp_path / "out/figures/by-layer-encoded.png").exists()
    assert "label-erased" not in (tmp_path / "out/failures.csv").read_text()
    assert CUES[0] not in (tmp_path / "out/results.json").read_text().split()


def test_with_a_word_it_reads_that_word(evaluate, tiny_model, file):
    def accuracy(place):
        words = {row: row.partition(",")[0].split() for row in rows([0.5] * 2)}
        lines = [f"{row},{own[place]}" for row, own in words.items() if len(set(own)) == 3]
        return (
            evaluate(tiny_model(), labelled=file("text,label,word", *lines), claims="encoded", layers=1).cases[0].first
        )

    assert accuracy(1).value == 1 and accuracy(0).high < 0.85  # the word beside it learns a little of it


@pytest.mark.parametrize("by", ["group", "text"])
def test_related_rows_are_never_on_both_sides(evaluate, tiny_model, file, by):
    """Each of 12 words has its own random label, which only a probe that has seen the word can know."""
    labels = np.random.default_rng(1).permutation([0, 1] * 6)

    def accuracy(is_related):
        lines = []
        for word, label in zip(OTHERS, labels, strict=False):
            for at, cue in enumerate(CUES):
                text = " ".join([word] * 5) if by == "text" and is_related else f"{word} {cue}"
                start = at * (len(word) + 1) if by == "text" and is_related else 0
                lines.append(f"{text},{label},{start}:{start + len(word)},{word * (is_related and by == 'group')}")
        mine = file("text,label,word,group", *lines)
        return evaluate(tiny_model(), labelled=mine, claims="encoded", layers=1).cases[0].first.value

    assert accuracy(False) > 0.95 and accuracy(True) < 0.75


def test_the_spelling_of_a_label_and_the_order_of_the_rows_change_nothing(file):
    lines = [f"text {at},{at % 2}" for at in range(12)]
    clean = read_labelled(file("text,label", *lines), Reading())
    spelt = [line + ["", ".0", "."][at % 3] for at, line in enumerate(lines)]
    other = read_labelled(file("Text,Label", *spelt[::-1], lines[0], "text 99,tpyo"), Reading())
    assert other.digest == clean.digest and other.dropped == {"duplicate": 1, "its label has under 5 rows": 1}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["text,label", *(f"text {at},same" for at in range(9))], "needs 2 labels with at least 5"),
        (["text,label", "a text,"], "line 2: nothing under label"),
        (["text,label,word", "a text,x,"], "line 2: nothing under word"),
        (["text,label,word", "a text,x,other"], "line 2: word: 'other' is not a word"),
        (["sentence,label", "a text,x"], "--column=text=THEIRS"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(file, lines, message):
    with pytest.raises(claimbench.InputError, match=message):
        read_labelled(file(*lines), Reading())

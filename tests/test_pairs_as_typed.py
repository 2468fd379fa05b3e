"""Files of pairs as people type them: cells that have shifted, other spellings of a gap, and groups."""

import pytest

from claimbench.corpora.reading import Reading
from claimbench.errors import InputError
from claimbench.studies.preference import data as preference
from claimbench.studies.traces.data import pairs_file
from claimbench.studies.use import data


@pytest.mark.parametrize("last", ["", "agreement"])
def test_a_row_with_more_cells_than_headings_is_refused(file, last):
    with pytest.raises(InputError, match="line 3: 4 cells under 3 headings"):
        preference.read_pairs(file("good,bad,group", "It is.,It are.,", f"Well, it is.,Well it are.,{last}"), Reading())


def test_a_row_of_data_is_not_quoted_as_the_header(file):
    with pytest.raises(InputError, match="only 'item', 'region', 'content'"):
        preference.read_pairs(file("item,region,content", "1,1,It smells", "1,2,good"), Reading())
    with pytest.raises(InputError, match="has no column bad, only 'good', 'wrong'"):
        preference.read_pairs(file("My pairs", "good,wrong", "It is.,It are."), Reading())


def with_gap(file, gap):
    return file("a,b,next_a,next_b", f"The eel {gap} old.,The eels {gap} old.,is,are")


@pytest.mark.parametrize(
    "gap", ["_", "__", "＿＿", "[mask]", "<MASK>", "[ blank ]", "(___)", "{{gap}}", "MASK", "<extra_id_0>"]
)
@pytest.mark.parametrize("reader", [data, pairs_file])
def test_another_spelling_of_a_gap_is_understood(file, reader, gap):
    assert (
        reader.read_pairs(with_gap(file, gap), Reading()).digest
        == reader.read_pairs(with_gap(file, "___"), Reading()).digest
    )


@pytest.mark.parametrize("gap", ["...", "…", "[verb]", "[]", "<x>", "{}", "***", "?", "XXX", "%s", "---"])
def test_what_may_be_a_gap_is_refused(file, gap):
    with pytest.raises(InputError, match="may be meant as a gap"):
        data.read_pairs(with_gap(file, gap), Reading())


def test_an_underscore_inside_a_word_is_text(file):
    [pair] = data.read_pairs(file("a,b,next_a,next_b", "The my_file,The my_files,is,are"), Reading()).items
    assert pair.variants[0].gap == ("The my_file ", "")


def test_groups_ignore_letter_case_and_any_number_of_them_gets_cases(file):
    names = ["Größe", "größe", "GRÖSSE", "größe", "größe", *(f"g{at // 5}" for at in range(750))]
    pairs = preference.read_pairs(
        file("good,bad,group", *(f"It is {at}.,It are.,{name}" for at, name in enumerate(names))), Reading()
    )
    assert len(pairs.groups) == 151 and len(pairs.groups["größe"]) == 5


def test_a_group_that_is_named_by_a_sentence_is_in_no_record(file, evaluate, tiny_model, tmp_path):
    rows = [f"It is {at}.,It are.,The secret frame {at % 2} is old." for at in range(10)]
    record = evaluate(tiny_model("gpt2"), pairs=file("good,bad,group", *rows), claims="prefers")
    record.save(tmp_path / "results.json")
    assert len(record.cases) == 3 and "secret" not in (tmp_path / "results.json").read_text()

"""The table that a study keeps beside its TOML file is read like any table of the user's."""

import pytest

from claimbench.core.dataset import rows_beside
from claimbench.errors import InputError

ROWS = [{"Noun": "Bär", "text": "Er schläft, sagt sie."}, {"Noun": "key", "text": "It is old."}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("d.csv", 'Noun,text\nBär,"Er schläft, sagt sie."\nkey,It is old.\n'),
        ("d.csv", "\ufeffNoun;text;\r\nBär;Er schläft, sagt sie.;\r\n;;\r\nkey ;It is old.;\r\n;;\r\n"),
        ("d.csv", '\nNoun, text\nBa\u0308r, "Er schläft, sagt sie."\nkey, It is old.'),
        ("d.tsv", "Noun\ttext\nBär\tEr schläft, sagt sie.\nNoun\ttext\nkey\tIt is old.\n"),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_rows(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    assert rows_beside(tmp_path, "d", "").items == ROWS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("noun,text\nkey,It is old, they say.\n", "line 2: 3 cells under 2 headings"),
        ("noun,noun\nkey,door\n", "2 columns are headed 'noun'"),
        ("noun,text\n", "no rows under the header"),
        ("\n", "the file is empty"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(text, cause, tmp_path):
    (tmp_path / "d.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        rows_beside(tmp_path, "d", "")

import unicodedata
from pathlib import Path

import pytest

from claimbench.corpora import spans
from claimbench.corpora.reading import Reading
from claimbench.errors import InputError
from claimbench.studies.traces.data.pairs import Pair
from claimbench.studies.traces.data.pairs_file import read_pairs

HEADER = "a,b,role,word_a,word_b,lemma,alternation"
OTTERS = "The otter chased the other otter."
BIT = "Dogs bit him.,He was bitten by dogs."


@pytest.fixture
def read(tmp_path):
    def read(*lines, **reading):
        (tmp_path / "my, pairs.csv").write_text("\n".join(lines), encoding="utf-8")
        return read_pairs(str(tmp_path / "my, pairs.csv"), Reading(**reading))

    return read


def test_defaults_and_case(read):
    pairs = read(HEADER, f"{BIT},Subject,Dogs", f"{BIT},verb,bit,bitten,BITE", f"{BIT},subject,0:4")
    assert pairs.items == (
        Pair(*BIT.split(","), "subject", (0, 4), (17, 21), "dogs"),
        Pair(*BIT.split(","), "verb", (5, 8), (7, 13), "bite"),
    )
    assert (pairs.name, pairs.alternation, pairs.dropped) == ("my, pairs", None, {"duplicate": 1})
    assert pairs.origin == "The user's file my, pairs.csv."


@pytest.mark.parametrize(("cell", "alternation"), [("Passive", "passive"), ("negation", "negation"), ("dative", None)])
def test_alternation_column(read, cell, alternation):
    assert read(HEADER, f"{BIT},subject,dogs,,,{cell}", f"{BIT},object,him,he").alternation == alternation


def test_identical_sentences_are_counted(read):
    assert read(HEADER, f"{BIT},subject,dogs", "Go on.,Go on.,verb,go").dropped == {"identical sentences": 1}


def test_named_targets_under_the_headings_active_and_passive(read):
    lines = "active,passive,role,word_a", f"{BIT},subject,dogs"
    with pytest.raises(InputError, match="--column=a=active --column=b=passive"):
        read(*lines)
    pairs = read(*lines, columns={"a": "active", "b": "passive"})
    assert (pairs.alternation, pairs.items[0].span_b) == ("passive", (17, 21))


@pytest.mark.parametrize(
    ("word", "cell", "span"),
    [
        ("other", OTTERS, (21, 26)),
        ("27:32", OTTERS, (27, 32)),
        ("27:32:00", OTTERS, (27, 32)),
        ("04:09", OTTERS, (4, 9)),
        ("cat", "The catfish saw a cat.", (18, 21)),
        ("baker", "The baker’s van", (4, 9)),
        ("o'clock", "At six o’clock", (7, 14)),
        ("can", "It cannot start.", (3, 6)),
        ("is", "It is what it isn't.", (3, 5)),
        ("ice cream", "An ice cream fell.", (3, 12)),
        ("猫", "狗追猫了", (2, 3)),
        ("4:9", f"  {OTTERS}\r", (4, 9)),
        ("6:11", f"  {OTTERS}", (4, 9)),
        ("fiancée", unicodedata.normalize("NFD", "The café's fiancée left."), (11, 18)),
        ("11:18", unicodedata.normalize("NFD", "The café's fiancée left."), (11, 18)),
        ("12:20", unicodedata.normalize("NFD", "The café's fiancée left."), (11, 18)),
    ],
)
def test_locate(word, cell, span):
    assert spans.locate(word, cell) == span


@pytest.mark.parametrize(
    ("word", "cell", "message"),
    [
        ("otter", OTTERS, "occurs 2 times .* write 4:9 or 27:32"),
        ("chase", OTTERS, "not a word of"),
        ("4:8", OTTERS, "'otte', not a whole word"),
        ("5:10", OTTERS, "not a whole word"),
        ("9:4", OTTERS, "not a whole word"),
        ("27:99", OTTERS, "33 characters"),
        ("4:7", "    The cat sat.", "may be 'The' or 'cat'"),
    ],
)
def test_locate_refuses(word, cell, message):
    with pytest.raises(InputError, match=message):
        spans.locate(word, cell)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([HEADER, f"{BIT},verb,bit"], r"pairs.csv, line 2: word_b \(by default word_a\): 'bit' is not a word of 'He"),
        ([HEADER, f"{BIT},,dogs"], "line 2: nothing under role"),
        ([HEADER, f"{BIT},s,dogs,,,passive", f"{BIT},o,him,he,,negation"], "line 3: .*'passive' in line 2"),
        ([HEADER, f"{'x ' * 1001}y,y,verb,y"], "line 2: a has 2,003 characters"),
        (["x,y", BIT], "no header with the columns a,b,word_a or active,passive or affirmative,negated"),
        (["My pairs", "a;b;word", "x;y;z"], "the header has word, but no column word_a"),
        (["active,pasive", BIT], "has no column passive, .* --column=passive=THEIRS"),
        (["active,passive", "Dogs bit him.,"], "line 2: nothing under passive"),
        (["active,passive,affirmative,negated", f"{BIT},{BIT}"], "both passive and negation"),
    ],
)
def test_errors(read, lines, message):
    with pytest.raises(InputError, match=message):
        read(*lines)


def test_dative_example():
    pairs = read_pairs(str(Path(__file__).parents[1] / "examples" / "dative.csv"), Reading())
    assert (len({(pair.a, pair.b) for pair in pairs.items}), len(pairs.items), pairs.dropped) == (200, 600, {})
    assert pairs.roles == ("verb", "recipient", "theme")
    assert all(len({pair.lemma for pair in pairs.items if pair.role == role}) >= 40 for role in pairs.roles)


def test_a_renamed_column_that_is_missing_is_named(read):
    with pytest.raises(InputError, match="word_a=wort, but no column is headed 'wort'"):
        read("bad,good,word", f"{BIT},dogs", columns={"a": "bad", "b": "good", "word_a": "wort"})


def test_a_file_without_roles_has_one(read):
    assert read("a,b,word_a", f"{BIT},dogs").roles == ("target",)


def test_all_bad_rows_come_at_once_and_in_order(read):
    with pytest.raises(InputError) as raised:
        read("a,b,word_a", f"{BIT},cats", f"{BIT},dogs", f"{BIT},dogs,more", f"{BIT},")
    heading, *rows, remedy = str(raised.value).splitlines()
    assert "--skip-bad-rows" in remedy
    assert heading == "3 rows cannot be read:"
    assert [row.partition("line ")[2][:9] for row in rows] == ["2: word_a", "4: 4 cell", "5: nothin"]


def test_only_the_first_twenty_bad_rows_are_shown(read):
    with pytest.raises(InputError, match="30 rows cannot be read; these are the first 20") as raised:
        read("active,passive", *["Dogs bit him.,"] * 30)
    assert len(str(raised.value).splitlines()) == 21


@pytest.mark.parametrize(
    ("cells", "option", "language"),
    [
        (["", ""], None, None),
        (["", ""], "de", "de"),
        (["de-CH", "German"], "en", "de"),
        (["de", ""], None, "de"),
        (["de", "en"], "de", None),
        (["formal", "formal"], None, None),
    ],
)
def test_a_file_has_its_own_language_which_is_not_in_its_digest(read, cells, option, language):
    rows = [f"{BIT},dogs,,{cells[0]}", f"{BIT},him,he,{cells[1]}"]
    pairs = read("a,b,word_a,word_b,language", *rows, data_language=option, language="fr")
    assert (pairs.language, pairs.digest) == (language, read("a,b,word_a,word_b,note", *rows).digest)


@pytest.mark.parametrize(("cell", "option", "parsed_in"), [("de", "fr", "de"), ("", "fr", "fr"), ("", None, "en")])
def test_sentences_are_parsed_in_the_files_language(read, monkeypatch, cell, option, parsed_in):
    def parse(_texts, reading):
        raise LookupError(reading.language)

    monkeypatch.setattr("claimbench.corpora.parsing.parse", parse)
    with pytest.raises(LookupError, match=parsed_in):
        read("active,passive,language", f"{BIT},{cell}", data_language=option, language="en")

import unicodedata

import pytest

from claimbench.corpora.reading import Reading
from claimbench.errors import InputError
from claimbench.studies.tags.data.sentences import TagItem
from claimbench.studies.tags.data.tags_file import NO_FINAL_WORD, read_tags, standin
from claimbench.support import suite


@pytest.fixture
def read(tmp_path):
    def read(*lines, **reading):
        (tmp_path / "mine.csv").write_bytes("\r\n".join(lines).encode())
        return read_tags(tmp_path / "mine.csv", Reading(**reading))

    return read


def test_target_is_the_last_such_word(read):
    tags = read("text", "Du weißt es nicht, nicht?")
    assert tags.items == (TagItem("Du weißt es nicht, nicht?", (19, 24), "nicht"),)
    assert (tags.name, tags.origin, tags.caveat) == ("mine", "The user's file mine.csv.", None)


def test_unseen_characters_do_not_shift_the_span(read):
    text = "Müde Bären schön, ODER ...?"
    (item,) = read("text;word", f'"  {unicodedata.normalize("NFD", text)}\r"; Oder').items
    assert item == TagItem(text, (18, 22), "oder")


@pytest.mark.parametrize("labels", ["tag no-tag", "Tag NO_TAG", "1 0", "1.0 0.0", "TRUE FALSE", "WAHR FALSCH", "TQ x"])
def test_label_spellings(read, labels):
    yes, no = labels.split()
    tags = read("text;label", f"Gut, ne?;{yes}", f"Eher nicht.;{no}", "Na ja.;", labels={"TQ": "tag", "X": "no-tag"})
    assert [item.is_tag for item in tags.items] == [True, False, None]


def test_categories_survive_a_spreadsheet(read):
    rows = ["A, ne?;Talk;true;Decl", "B, ne?;talk;TRUE;declarative", "C, ne?;TALK;WAHR;NA"]
    tags = read("text;corpus;Confirmation Target;clause-type", *rows, labels={"decl": "declarative", "true": "tag"})
    assert [item.confirmation_target for item in tags.items] == ["true"] * 3
    assert [item.clause_type for item in tags.items] == ["declarative", "declarative", None]
    assert tags.corpora == ("Talk",)


def test_unusable_rows_are_counted(read):
    tags = read("text;label", "Gut, ne?;", "Gut, ne?;tag", "Das ist nicht gut.;0", "Eine Sonne;0", "NA;0", ";tag")
    assert [item.is_tag for item in tags.items] == [True]
    assert tags.dropped == {"duplicate": 1, NO_FINAL_WORD: 3, "no text": 1}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["text;label", "Gut, ne?;tag", "Gut, ne?;no-tag"], "mine.csv, line 3: .* also in line 2, with another label"),
        (["text;speech_act", "Gut, ne?;query", "Gut, ne?;wish"], "with another speech_act"),
        (["text;label", "Gut, ne?;TQ"], "line 2: the label 'TQ'.*--label=tag=TQ"),
        (["text,label,corpus", "Gut, ne?,tag"], "line 2: the label 'ne\\?'"),
        (["text;word", "Gut, ne?;ja"], "line 2: word is 'ja', but the sentence ends in 'ne'"),
        (["text", "x" * 2000 + " ne"], "line 2: text has 2,003 characters, over the limit of 2,000"),
        (["text", "Guten Tag."], "no sentence ends in .*claimbench prepare"),
    ],
)
def test_errors(read, lines, message):
    with pytest.raises(InputError, match=message):
        read(*lines)


def test_standin_says_what_it_is(tmp_path, monkeypatch):
    (tmp_path / "tags-standin.tsv").write_text("text\nGut so, ne?\n")
    monkeypatch.setattr(suite, "FIXTURES", tmp_path)
    tags = standin()
    assert (tags.name, len(tags.items)) == ("tags-standin", 1)
    assert "model-written and model-labelled, and cannot confirm or refute" in tags.caveat


def test_real_file(real_data):
    tags = read_tags(real_data / "german" / "tags.csv", Reading())
    assert (len(tags.items), sum(item.is_tag for item in tags.items), tags.dropped) == (1254, 506, {})
    assert all(item.text[slice(*item.span)].lower() == item.word for item in tags.items)


def test_all_bad_rows_come_at_once(read):
    with pytest.raises(InputError, match=r"(?s)3 rows .*line 2: the label 'TQ'.*line 3: word is.*line 5: text has"):
        read("text,label,word", "Gut ne?,TQ,", "Gut ja?,tag,ne", "Gut oder?,tag,", f"{'x ' * 1001}ja,tag,")

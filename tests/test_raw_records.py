import pytest

from claimbench.corpora.reading import Reading
from claimbench.studies.tags.data.raw_records import NO_SENTENCE, TOO_SHORT, first_sentence, read_records


@pytest.mark.parametrize(
    ("record", "sentence"),
    [
        ("Guten Morgen. Du weißt es nicht, nicht? Dann eben nicht.", "Du weißt es nicht, nicht?"),
        ("(steht auf.) Der Zug ist (leise (sehr)) weg, ja? (Ab.)", "Der Zug ist weg, ja?"),
        ("(seufzend): [Musik] <i>Das Boot hält, oder?</i>", "Das Boot hält, oder?"),
        ("Der Kuchen reicht nicht (lacht).", "Der Kuchen reicht nicht."),
        ("RT @anna: @ben #Bahn Heute fährt die #S1 nicht #müde https://example.org/a?b=1", "Heute fährt die #S1 nicht"),
        ("Frag doch @ben, ne?#frage", "Frag doch @ben, ne?"),
        ("Das Brot ist alle, oder @ben?", "Das Brot ist alle, oder?"),
        ("Der Tee :-) ist fertig, ne? ;D 😀👍🏽 ^^ <3", "Der Tee ist fertig, ne?"),
        ("den film kenne ich nicht xD ist der gut", "den film kenne ich nicht"),
        ("Salz &amp; Pfeffer |LBR| fehlen nicht. |LBR| Gut.", "Salz & Pfeffer fehlen nicht."),
        ("- Wer klopft da? - Die Post ist es nicht.", "Die Post ist es nicht."),
        ("Dr. Lenz kommt z. B. am 3. Mai nicht.", "Dr. Lenz kommt z. B. am 3. Mai nicht."),
        ("Ich ... finde den Schirm nicht...egal", "Ich ... finde den Schirm nicht..."),
        ("Um 8:30 öffnet es nicht.Schade", "Um 8:30 öffnet es nicht."),
        ("Das ist nicht mein Hut. #ja", None),
        ("Siehe https://example.org/ja", None),
        ("(Er nickt nicht.) Die Sonne", None),
        ("", None),
    ],
)
def test_first_sentence(record, sentence):
    assert first_sentence(record) == sentence


def test_each_step_is_counted(tmp_path):
    records = [
        "@a Kalt hier, ne?",
        "Kalt hier, ne? :)",
        "Ach ja! Das reicht mir nicht.",
        "Guten Tag",
        "Es taut\r\nnicht.",
    ]
    (tmp_path / "r.csv").write_text("id,text\n" + "".join(f'{i},"{text}"\n' for i, text in enumerate(records)))
    tags, ids = read_records(tmp_path / "r.csv", Reading())
    assert ids == {"Kalt hier, ne?": "0", "Es taut nicht.": "4"}
    assert [item.text for item in tags.items] == ["Kalt hier, ne?", "Es taut nicht."]
    assert tags.dropped == {NO_SENTENCE: 1, TOO_SHORT: 1, "duplicate": 1}


def test_real_records(real_data):
    tags, _ = read_records(real_data / "german" / "raw-records.tsv", Reading())
    assert len(tags.items) + sum(tags.dropped.values()) == 837
    assert len(tags.items) > 500
    assert not [item.text for item in tags.items if item.text[0] in "@#-" or "|LBR|" in item.text or ":)" in item.text]

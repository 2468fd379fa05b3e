"""Roles from two aligned CoNLL-U files."""

from collections import Counter

import pytest

from claimbench.corpora.reading import Reading
from claimbench.corpora.text_files import tidy
from claimbench.corpora.trees import read_trees
from claimbench.errors import InputError
from claimbench.studies.traces.data import roles
from claimbench.studies.traces.data.pairs_file import read_pairs

# Each word is form/lemma/UPOS/head/relation.
ACTIVE = "Otters/otter/NOUN/2/nsubj chase/chase/VERB/0/root eels/eel/NOUN/2/obj"
WERE_CHASED = "Eels/eel/NOUN/3/nsubj:pass were/be/AUX/3/aux:pass chased/chase/VERB/0/root"
PASSIVE = f"{WERE_CHASED} by/by/ADP/5/case otters/otter/NOUN/3/obl:agent"
NEGATED = "Otters/otter/NOUN/3/nsubj never/never/ADV/3/advmod chase/chase/VERB/0/root eels/eel/NOUN/3/obj"
OLD = "Eels/eel/NNS/3/nsubjpass were/be/VBD/3/auxpass chased/chase/VBN/0/ROOT"
ALL = [("verb", "chase", "chased"), ("subject", "Otters", "otters"), ("object", "eels", "Eels")]


def conllu(*sentences):
    lines = []
    for sentence in sentences:
        for i, word in enumerate(sentence.split(), 1):
            form, lemma, upos, head, relation = word.split("/")
            lines.append(f"{i}\t{form}\t{lemma}\t{upos}\t_\t_\t{head}\t{relation}\t_\t_")
        lines.append("")
    return "\n".join(lines) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(a, b):
        (tmp_path / "a.conllu").write_bytes(a.encode())
        (tmp_path / "b.conllu").write_bytes(b.encode())
        return read_pairs(f"{tmp_path}/a.conllu,{tmp_path}/b.conllu", Reading())

    return read


def targets(pairs):
    return [(pair.role, pair.a[slice(*pair.span_a)], pair.b[slice(*pair.span_b)]) for pair in pairs.items]


@pytest.mark.parametrize(
    "passive",
    [
        PASSIVE,
        PASSIVE.replace("obl:agent", "obl"),
        f"{WERE_CHASED} by/by/ADP/5/case night/night/NOUN/3/obl by/by/ADP/7/case otters/Otter/NOUN/3/obl",
        f"{OLD} by/by/IN/5/case otters/otter/NNS/3/nmod",
        f"{OLD} by/by/IN/5/case otters/otter/NNS/3/nmod:agent",
        f"{OLD} by/by/IN/3/prep otters/otter/NNS/4/pobj",
        f"{OLD} by/by/IN/3/agent otters/otter/NNS/4/pobj",
    ],
)
def test_passive_under_every_naming(read, passive):
    pairs = read(conllu(ACTIVE.replace("/obj", "/dobj") if "NNS" in passive else ACTIVE), conllu(passive))
    assert (targets(pairs), pairs.alternation, pairs.dropped, pairs.name) == (ALL, "passive", {}, "a")
    assert [pair.lemma for pair in pairs.items] == ["chase", "otter", "eel"]


def test_negation_and_other_alternations(read):
    assert read(conllu(ACTIVE), conllu(NEGATED)).alternation == "negation"
    other = read(conllu(ACTIVE), conllu(NEGATED.replace("never", "often")))
    assert (other.alternation, other.roles) == (None, ("verb", "subject", "object"))


def test_dropped_pairs_have_reasons(read):
    seconds = [
        PASSIVE,
        PASSIVE,
        NEGATED,
        ACTIVE,
        WERE_CHASED,
        PASSIVE.replace("Eels/eel", "Rats/rat"),
        PASSIVE.replace("chased/chase", "seen/see"),
        f"{WERE_CHASED} near/near/ADP/5/case otters/otter/NOUN/3/obl",
        "Eels/eel/NOUN/3/nsubj are/be/AUX/3/cop prey/prey/NOUN/0/root",
    ]
    assert read(conllu(*[ACTIVE] * len(seconds)), conllu(*seconds)).dropped == {
        "duplicate": 1,
        "identical sentences": 1,
        "not active, then passive": 1,
        "subject only: missing from one sentence": 2,
        "object only: the lemmas differ": 1,
        "the main verbs differ": 1,
        "the root is not a verb": 1,
    }


VAN = """# newdoc
# text = The  café’s van can't start.
1	The	the	DET	_	_	2	det	_	_
2-3	café’s	_	_	_	_	_	_	_	_
2	café	café	NOUN	_	_	4	nmod:poss	_	_
3	's	's	PART	_	_	2	case	_	_
4	van	van	NOUN	_	_	7	nsubj	_	_
5-6	can't	_	_	_	_	_	_	_	_
5	can	can	AUX	_	_	7	aux	_	_
6	not	not	PART	_	Polarity=Neg	7	advmod	_	_
7	start	start	VERB	_	_	0	root	_	SpaceAfter=No
7.1	go	go	VERB	_	_	_	_	7:conj	_
8	.	.	PUNCT	_	_	7	punct	_	_
"""


@pytest.mark.parametrize(
    "content",
    [
        VAN,
        "\ufeff" + VAN.replace("\n", " \r\n") + "\r\n\r\n",
        VAN.replace("\tcan't", "\tcan’t").replace("van can", "van\u00a0can"),
        VAN.replace("é", "e\u0301"),
        VAN.replace("# text = The  café’s van can't start.\n", ""),
    ],
)
def test_multi_word_pieces_and_empty_nodes(tmp_path, content):
    (tmp_path / "t.conllu").write_bytes(content.encode())
    (tree,) = read_trees(tmp_path / "t.conllu", "utf-8")
    assert tree.text.split() == ["The", "café’s", "van", "can't", "start."]
    found = [word.span and tree.text[slice(*word.span)] for word in tree.words]
    assert found == ["The", "café", "’s", "van", "can", None, "start", "."]


def test_target_inside_a_contraction_is_dropped(read):
    contracted = conllu(NEGATED).replace("3\tchase", "3-4\tchase'ls" + "\t_" * 8 + "\n3\tchase")
    pairs = read(conllu(ACTIVE), contracted)
    assert (pairs.roles, pairs.dropped) == (("verb", "subject"), {"object only: inside a contraction": 1})


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (conllu(PASSIVE, PASSIVE), "a.conllu has 1 sentences and .*b.conllu has 2"),
        ("", "b.conllu: no sentences"),
        ("Eels were chased.\n", "b.conllu, line 1: not CoNLL-U"),
        (conllu(PASSIVE).strip() + "\n" + conllu(PASSIVE), "line 6: word 6 is due"),
        (conllu(PASSIVE).replace("\t5\tcase", "\t9\tcase"), "a head is not among"),
        (conllu(PASSIVE).replace("\t5\tcase", "\t_\tcase"), "line 4: the word has no head"),
        (conllu(PASSIVE)[:-28], "line 5: . columns"),
        (VAN.replace("van can't", "bus can't"), "line 7: the token is 'van', but `# text` has 'bus'"),
        (VAN[: VAN.index("8\t")], "cut short"),
        (conllu(ACTIVE), r"no pair is left \(identical sentences: 1\)"),
    ],
    ids=range(10),
)
def test_errors(read, second, message):
    with pytest.raises(InputError, match=message):
        read(conllu(ACTIVE), second)


def test_files_in_the_wrong_order(read):
    with pytest.raises(InputError, match=r"b\.conllu has the active sentences, so it comes first"):
        read(conllu(PASSIVE), conllu(ACTIVE))


def test_one_file_alone():
    with pytest.raises(InputError, match=r"--pairs=A\.conllu,B\.conllu"):
        read_pairs("a.conllu", Reading())


def test_real_treebank(real_data):
    path = real_data / "ud" / "en_ewt-ud-dev.conllu"
    trees = read_trees(path, "utf-8")
    lines = (line.split("\t") for line in path.read_text(encoding="utf-8").splitlines())
    forms = [cells[1] for cells in lines if cells[0].isdigit()]
    assert len(trees) == 2001
    assert [tree.text[slice(*word.span)] for tree in trees for word in tree.words] == [tidy(form) for form in forms]
    for tree in filter(roles.is_passive, trees):
        assert {word.deprel for word in roles.candidates(tree)["subject"]} <= {"obl:agent", "obl"}
    agents = Counter(bool(roles.candidates(tree)["subject"]) for tree in filter(roles.is_passive, trees))
    assert agents == {True: 13, False: 80}


FETCHES = "Uwe/Uwe/PROPN/2/nsubj holt/holen/VERB/0/root Ina/Ina/PROPN/2/obj ab/ab/ADP/2/compound:prt"
FETCHED = "Ina/Ina/PROPN/3/nsubj:pass wird/werden/AUX/3/aux:pass abgeholt/abholen/VERB/0/root"


def verb_lemmas(pairs):
    return [pair.lemma for pair in pairs.items if pair.role == "verb"]


def test_a_separable_verb_is_one_lemma_in_all_pairs(read):
    often = f"{FETCHES} oft/oft/ADV/2/advmod"
    overtaken = FETCHES.replace("ab/ab", "ein/ein")
    pairs = read(conllu(FETCHES, FETCHES, often), conllu(FETCHED, often, overtaken))
    assert (targets(pairs)[0], verb_lemmas(pairs)) == (("verb", "holt", "abgeholt"), ["abholen", "abholen"])
    assert pairs.dropped["the main verbs differ"] == 1


def test_an_english_particle_stays_apart(read):
    pairs = read(conllu(f"{ACTIVE} off/off/ADP/2/compound:prt"), conllu(f"{PASSIVE} off/off/ADP/3/compound:prt"))
    assert verb_lemmas(pairs) == ["chase"]


def test_all_bad_sentences_come_at_once(read):
    with pytest.raises(InputError, match=r"(?s)2 rows .*line 1: a head .*line 9: a head"):
        read(conllu(ACTIVE.replace("/2/", "/7/"), ACTIVE, ACTIVE.replace("/2/", "/8/")), conllu(*[PASSIVE] * 3))

import subprocess
import sys
from collections import Counter

import pytest

from claimbench.errors import InputError
from claimbench.studies.traces.data import builtin, grammar
from claimbench.studies.traces.data.pairs import ROLES

TEMPLATES = ("templ-pas", "templ-neg")
GENERATED = (*TEMPLATES, "captions-pas", "captions-neg")


def sentences(pairs):
    return list(dict.fromkeys((pair.a, pair.b) for pair in pairs.items))


def targets(pair):
    return pair.a[slice(*pair.span_a)], pair.b[slice(*pair.span_b)]


def lemmas(pairs, role):
    return Counter(pair.lemma for pair in pairs.items if pair.role == role)


@pytest.mark.parametrize(
    ("make", "name", "digest"),
    [
        (builtin.load, "templ-pas", "cb8ee37e154b5cb5"),
        (builtin.load, "templ-neg", "e3b8b5813287b15f"),
        (builtin.load, "captions-pas", "92c0203dd8db63c7"),
        (builtin.load, "captions-neg", "504812ff6b32729d"),
        (builtin.fully_matched, "templ-pas", "6066f89da93f9cea"),
        (builtin.fully_matched, "templ-neg", "3a64665d926be844"),
    ],
)
def test_the_data_never_changes(make, name, digest):
    pairs = make(name)
    assert pairs.digest[:16] == digest
    assert (pairs.name, pairs.alternation, pairs.roles) == (name, builtin.alternation(name), ROLES)
    assert "model-written" in pairs.origin
    assert make(name, size=40).items == pairs.items[:120]
    assert make(name, size=10**6).items == pairs.items


@pytest.mark.parametrize(("name", "count"), list(zip(GENERATED, (1000, 1000, 300, 300), strict=True)))
def test_pairs_are_distinct_with_many_lemmas(name, count):
    pairs = builtin.load(name)
    assert len({a for a, _ in sentences(pairs)}) == len({b for _, b in sentences(pairs)}) == count
    assert all(len(lemmas(pairs, role)) >= 60 for role in ROLES)


def test_the_families_have_large_lexicons_that_share_no_target():
    templates, captions = builtin.load("templ-pas"), builtin.load("captions-pas")
    assert len(lemmas(templates, "verb")) >= 200
    assert len(lemmas(templates, "subject") | lemmas(templates, "object")) >= 150
    assert not {pair.lemma for pair in templates.items} & {pair.lemma for pair in captions.items}


@pytest.mark.parametrize("name", GENERATED)
def test_a_prefix_is_a_fair_sample(name):
    first = builtin.load(name, size=60)
    assert len(lemmas(first, "verb")) == 60
    assert min(len(lemmas(first, "subject")), len(lemmas(first, "object"))) >= 25


@pytest.mark.parametrize(
    ("make", "name"),
    [(builtin.load, name) for name in GENERATED] + [(builtin.fully_matched, name) for name in TEMPLATES],
)
def test_a_span_is_one_whole_word_and_a_form_of_its_lemma(make, name):
    forms = {}
    for frame in grammar.read_frames("templates" if name in TEMPLATES else "captions"):
        forms[frame.verb.base] = set(vars(frame.verb).values())
        forms |= {noun.singular: {noun.singular, noun.plural} for noun in frame.subjects + frame.objects}
    for pair in make(name).items:
        for text, (start, end) in ((pair.a, pair.span_a), (pair.b, pair.span_b)):
            assert text[start:end] in forms[pair.lemma]
            assert text[start - 1] == " " and text[end : end + 1] in ("", " ")
        assert pair.role == "verb" or len(set(targets(pair))) == 1


@pytest.mark.parametrize(
    ("name", "a", "b"),
    [
        ("templ-pas", "the officer ignored some old editors", "some old editors were ignored by the officer"),
        ("templ-neg", "the officer ignored some old editors", "the officer did not ignore some old editors"),
        ("captions-pas", "Two beagles are pawing a colorful doll", "A colorful doll is being pawed by two beagles"),
        ("captions-neg", "Two beagles are pawing a colorful doll", "Two beagles are not pawing a colorful doll"),
    ],
)
def test_shape_and_roles(name, a, b):
    pairs = builtin.load(name, size=1)
    assert sentences(pairs) == [(a, b)]
    expected = ("ignore", "officer", "editor") if name in TEMPLATES else ("paw", "beagle", "doll")
    assert [(pair.role, pair.lemma) for pair in pairs.items] == list(zip(ROLES, expected, strict=True))


@pytest.mark.parametrize("name", ["templ-pas", "captions-pas"])
def test_the_passive_agrees_with_its_subject(name):
    for pair in builtin.load(name).items:
        if pair.role == "object" and pair.lemma != "shrimp":  # its two numbers look alike
            auxiliary = pair.b[pair.span_b[1] :].split()[0]
            assert (auxiliary in ("was", "is")) == (targets(pair)[1] == pair.lemma)


@pytest.mark.parametrize("family", ["templ", "captions"])
def test_both_alternations_share_their_first_sentences(family):
    passive, negation = builtin.load(f"{family}-pas"), builtin.load(f"{family}-neg")
    assert [pair.a for pair in passive.items] == [pair.a for pair in negation.items]


@pytest.mark.parametrize(
    ("entry", "forms"),
    [
        ("carry", "carry carried carried carrying"),
        ("play", "play played played playing"),
        ("slice", "slice sliced sliced slicing"),
        ("chop/chopped", "chop chopped chopped chopping"),
        ("ride/rode/ridden", "ride rode ridden riding"),
        ("cut/cut/cut/cutting", "cut cut cut cutting"),
    ],
)
def test_verb_forms(entry, forms):
    assert grammar.verb_forms(entry) == grammar.Verb(*forms.split())


def test_plurals_and_articles():
    plurals = [grammar.noun_forms(entry)[1] for entry in ("city", "boy", "box", "church", "mouse/mice")]
    assert plurals == ["cities", "boys", "boxes", "churches", "mice"]
    assert {grammar.indefinite_article(word) for word in ("honest", "old", "unusual", "ugly")} == {"an"}
    assert {grammar.indefinite_article(word) for word in ("university", "union", "ukulele", "horse")} == {"a"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: builtin.load("templ"), "choose from templ-pas"),
        (lambda: builtin.load("templ-pas", size=0), "at least 1"),
    ],
)
def test_wrong_requests(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_loading_needs_no_heavy_library():
    code = (
        "import sys; from claimbench.studies.traces.data import builtin, sick; builtin.load('templ-pas');"
        "print(sorted({'numpy', 'torch', 'requests'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"

import re
import subprocess
import sys
from collections import Counter

import pytest

from claimbench.errors import InputError
from claimbench.studies.traces.data import builtin, leads, lexicon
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
        (builtin.position_matched, "templ-pas", "5f937fe402d4af39"),
        (builtin.position_matched, "templ-neg", "634216b7973c9ad5"),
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
    [(builtin.load, name) for name in GENERATED] + [(builtin.position_matched, name) for name in TEMPLATES],
)
def test_a_span_is_one_whole_word_and_a_form_of_its_lemma(make, name):
    forms = {}
    for frame in lexicon.read_frames("templates" if name in TEMPLATES else "captions"):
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
    assert lexicon.verb_forms(entry) == lexicon.Verb(*forms.split())


def test_plurals_and_articles():
    plurals = [lexicon.noun_forms(entry)[1] for entry in ("city", "boy", "box", "church", "mouse/mice")]
    assert plurals == ["cities", "boys", "boxes", "churches", "mice"]
    assert {lexicon.indefinite_article(word) for word in ("honest", "old", "unusual", "ugly")} == {"an"}
    assert {lexicon.indefinite_article(word) for word in ("university", "union", "ukulele", "horse")} == {"a"}


@pytest.mark.parametrize("name", TEMPLATES)
def test_position_matched_pairs_are_the_source_behind_leads(name):
    positions = {role: set() for role in ROLES}
    for source, pair in zip(builtin.load(name).items, builtin.position_matched(name).items, strict=True):
        assert pair.a.endswith(source.a) and pair.b.endswith(source.b)
        assert (pair.role, pair.lemma, targets(pair)) == (source.role, source.lemma, targets(source))
        position = pair.a[: pair.span_a[0]].count(" ")
        assert position == pair.b[: pair.span_b[0]].count(" ")
        positions[pair.role].add(position)
    assert all(len(seen) >= 8 for seen in positions.values())


@pytest.mark.parametrize(("name", "sentences_a_clause"), [("templ-pas", 4), ("templ-neg", 3)])
def test_roles_share_sentences_and_no_lead_gives_the_class_away(name, sentences_a_clause):
    items = builtin.position_matched(name).items
    assert len({text for pair in items for text in (pair.a, pair.b)}) == 1000 * sentences_a_clause
    for role in ROLES:
        pairs = [pair for pair in items if pair.role == role]
        for phrase in (phrase for row in leads.PHRASES for phrase in row):
            has = re.compile(rf"\b{phrase}\b").search
            in_a, in_b = sum(bool(has(pair.a)) for pair in pairs), sum(bool(has(pair.b)) for pair in pairs)
            assert in_a and in_b
            assert 0.5 + abs(in_a - in_b) / (2 * len(pairs)) < 0.62  # the accuracy of guessing by this phrase


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: builtin.load("templ"), "choose from templ-pas"),
        (lambda: builtin.load("templ-pas", size=0), "at least 1"),
        (lambda: builtin.position_matched("templ-pas", size=-1), "at least 1"),
        (lambda: builtin.position_matched("sick-pas"), "no position-matched version"),
    ],
)
def test_wrong_requests(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_loading_needs_no_heavy_library():
    code = (
        "import sys; from claimbench.studies.traces.data import builtin, sick; builtin.load('templ-pas');"
        "print(sorted({'numpy', 'torch', 'pooch'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"

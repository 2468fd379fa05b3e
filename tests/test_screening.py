"""A user's pairs cannot bend the result."""

import itertools
import random
from dataclasses import replace

import pytest
from records import case, record

import claimbench
from claimbench.core.claim import Claim, Measurement, Published, Threshold
from claimbench.corpora import spans
from claimbench.measures import Key, Value, Verdict
from claimbench.results.compare import compare
from claimbench.studies.traces import probing
from claimbench.studies.traces.pair_vectors import CONTRADICTED, SAME_SO_FAR, SAME_TOKENS

NOUNS = ["manager", "officer", "editor", "nurse", "farmer", "pilot", "teacher", "lawyer", "clerk", "judge"]
ROWS = [f"we {verb} the {noun},we never {verb} the {noun},{noun}" for noun in NOUNS for verb in ("saw", "met", "led")]


@pytest.fixture
def run(evaluate, tiny_model, tmp_path):
    def on(rows, family="bert", claims="separable", **options):
        (path := tmp_path / "mine.csv").write_text("\n".join(["a,b,word_a", *rows]))
        return evaluate(tiny_model(family), claims=claims, pairs=path, **options)

    return on


def values(results):
    return [each.values for each in results.cases]


def test_rows_that_no_probe_can_get_right_are_named_and_change_nothing(run):
    hollow = [f"we told the {noun},we TOLD the {noun},{noun}" for noun in NOUNS[:2]]
    mirrored = ["we hid the clerk,we did hide the clerk,clerk", "We did hide the clerk,we hid the clerk,the"]
    claims = ["separable", "erased-nonlinear", "beyond-untrained"]
    clean, mixed = run(ROWS, claims=claims), run([*hollow, *ROWS, *mirrored], claims=claims)
    assert values(mixed) == values(clean) and all(values(clean))
    assert mixed.cases[-1].details["dropped"] == {SAME_TOKENS: 2, CONTRADICTED: 2}
    said = " ".join(mixed.output.split())
    assert f"{SAME_TOKENS}: lines 2, 3." in said and f"{CONTRADICTED}: lines 34, 35." in said
    assert f"{SAME_TOKENS}: lines 32, 33." in " ".join(run([*ROWS, *hollow, *mirrored]).output.split())
    [nothing] = run(mirrored).cases
    assert nothing.verdict is Verdict.NOT_APPLICABLE and CONTRADICTED in nothing.reason


def test_a_causal_model_is_not_asked_about_a_word_before_the_change(run):
    late = [f"the {noun} left,the {noun} never left,{noun}" for noun in NOUNS[:3]]
    plain, echo = run([*ROWS, *late], "gpt2").cases
    assert plain.values == run(ROWS, "gpt2").cases[0].values and plain.details["dropped"] == {SAME_SO_FAR: 3}
    assert "dropped" not in echo.details


def test_no_sentence_is_on_both_sides_of_a_split(run, monkeypatch, own_cache):
    made, init = [], probing.Probing.__init__
    monkeypatch.setattr(probing.Probing, "__init__", lambda *a, **k: (init(*a, **k), made.append(a[0]))[0])
    others = ["today", "there", "again", "once", "twice", "early", "late", "here", "soon", "now"]
    pairs = [
        f"we saw the {noun} {other},we never saw the {noun} {other}" for noun, other in zip(NOUNS, others, strict=True)
    ]
    run([f"{pair},{word}" for pair, *words in zip(pairs, NOUNS, others, strict=True) for word in words])
    [found] = made
    for words in zip(NOUNS, others, strict=True):
        one, other = (found.train[:, found.data.lemmas.index(word)] for word in words)
        assert (one == other).all()
    assert len(set(found.data.lemmas)) == 20 and not found.train.all()


def test_the_order_of_rows_changes_nothing_and_an_earlier_baseline_still_matches(run):
    verbs = ["saw", "met", "led", "fed", "hid", "paid", "told", "left", "kept", "held"]
    rows = [f"we {verb} the {noun},we never {verb} the {noun},{noun}" for noun, verb in itertools.product(NOUNS, verbs)]
    claims = ["beyond-untrained", "erased-nonlinear", "erased"]
    by_word, shuffled = run(rows, claims=claims), run(random.Random(0).sample(rows, len(rows)), claims=claims)
    assert by_word.cases == shuffled.cases and by_word.cases[0].values and compare(by_word, shuffled).passes
    stored = {"digest": by_word.run.datasets["mine"].digest_as_ordered}
    earlier = claimbench.Record(by_word.run.but(datasets={"mine": stored}, studies={}), by_word.cases)
    assert compare(earlier, by_word).passes


def test_the_order_of_a_tags_file_changes_nothing():
    from claimbench.studies.tags.data import tags_file

    data = tags_file.standin()
    backwards = type(data)(data.name, data.items[::-1], data.origin)
    assert backwards.in_content_order().digest == data.in_content_order().digest != data.digest


@pytest.mark.parametrize(
    ("text", "whole", "part"),
    [
        ("הילד זכר את המספר.", "הילד", "ספר"),
        ("زار الولد المكتبة.", "الولد", "كتب"),
        ("लड़का किताबें पढ़ता है", "किताबें", "किताब"),
        ("소년이 책을 읽었다", "책을", "책"),
        ("او می\u200cرود", "او", "رود"),
    ],
)
def test_a_word_is_not_found_inside_another_but_positions_select_a_stem(text, whole, part):
    assert text[slice(*spans.locate(whole, text))] == whole
    stem = text.index(part), text.index(part) + len(part)
    with pytest.raises(claimbench.InputError, match="not a word .* write {}:{}".format(*stem)):
        spans.locate(part, text)
    assert spans.locate(spans.name(stem, text), text) == stem


@pytest.mark.parametrize(("text", "word"), [("男孩读了书", "读"), ("少年は本を読んだ", "本"), ("เด็กอ่านหนังสือ", "อ่าน")])
def test_a_script_without_spaces_matches_anywhere(text, word):
    assert text[slice(*spans.locate(word, text))] == word


def test_any_language_may_be_named(run):
    for spelling in ("fr", "fra", "FR-ca"):
        results = run(ROWS, language=spelling)
        assert [model.language for model in results.run.models.values()] == [["fr"]] and all(values(results))
    with pytest.raises(claimbench.InputError, match="--language must be a language's code"):
        run(ROWS, language="xx")


def test_no_figure_of_the_paper_stands_beside_the_users_data(run):
    def on_tested_model(**dataset):
        claims = {"separable": {"tested": ["m"]}}
        return claimbench.summary(record(replace(case(0.9), paper=0.83), claims=claims, datasets={"d": dataset}))

    assert (
        on_tested_model().split()[-1] == "0.83"
        and "paper" in on_tested_model()
        and "paper" not in on_tested_model(own=True)
    )
    own = run(ROWS)
    assert "paper" not in claimbench.summary(own) and {each.paper for each in own.cases} == {None}
    assert "paper" not in "".join(each.reason or "" for each in run(ROWS, layers=0, claims="no-leak").cases)


@pytest.mark.parametrize(
    ("figures", "role", "layer"),
    [({"": {"1": 0.83}}, None, 1), ({"1": 0.83}, None, 1), (0.83, None, None), ({"noun": 0.83}, "noun", None)],
)
def test_a_published_figure_needs_no_role_or_layer(figures, role, layer):
    published = [Published.model_validate({"when": {}, "score": figures})]
    claim = Claim(
        "score", "toy", "", "", [Threshold(name="x", at_least=0.9)], in_paper="the paper has more", published=published
    )
    key, found = Key("score", "m", "d", role, layer), Measurement({"x": Value(0.8, 0.7, 0.85)})
    own = claim.judge(key, {"own_data": True}, found)
    assert claim.judge(key, {}, found).paper == 0.83 and own.paper is None and "paper" not in own.reason


def test_a_study_that_cannot_read_the_file_says_so(bench, tiny_model, tmp_path):
    (path := tmp_path / "mine.csv").write_text("\n".join(["a,b,word_a", *ROWS]))
    for choice in (["-m", "use"], ["--claim=behaves"]):
        refused = bench(f"--model={tiny_model()}", f"--pairs={path}", *choice)
        assert refused.code == 4 and "the study use cannot read your data set mine" in refused.text


def test_an_answer_says_on_which_data_it_rests_if_some_was_not_run():
    partial = record(case(0.9, dataset="here"), case(Verdict.NOT_RUN, dataset="absent"))
    sentence = "lacks the data set absent, which could not be measured."
    assert sentence in partial.findings[0].says and sentence in " ".join(claimbench.summary(partial, True).split())
    assert "Not run, 1 case of separable" in claimbench.summary(partial)
    assert "lacks" not in claimbench.summary(record(case(0.9)), True)

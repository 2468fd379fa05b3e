"""For every claim and control: an input on which it must hold, and those on which it must not.

Each input is a function that gives a measurement, or a measurement with the facts of its case.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import toy
from planted import planted

from claimbench.core import registry
from claimbench.measures import Key, Value
from claimbench.studies.tags import baseline, marks, rare_tags, separation, untrained
from claimbench.studies.tags.data.sentences import PROPERTIES, WORDS, TagItem
from claimbench.studies.tags.geometry import Geometry
from claimbench.studies.tags.prediction import Scoring, without_marks
from claimbench.studies.tags.scores import Predictions, lookup_table
from claimbench.studies.traces import between_models, exceptions, in_map
from claimbench.studies.traces.data import builtin
from claimbench.studies.traces.probing import Probing

CATALOG = registry.load()
TRACES, TAGS = CATALOG.studies["traces"], CATALOG.studies["tags"]
STAND_IN = {"stand_in": True}


def probing(vectors, words, **protocol):
    return Probing(vectors, words, {**TRACES.protocol, "splits": 8, **protocol})


def clean(seed=0):
    return probing(*planted(seed, pairs=1200, width=100, lemmas=120))


def noise(seed=0):
    return probing(*planted(seed, width=100, lemmas=100, signal=0))


def anisotropic_noise(seed=0, **protocol):
    vectors, words = planted(seed, pairs=600, width=100, lemmas=100, signal=0)
    return probing(vectors * np.geomspace(0.05, 5, 100, dtype=np.float32) ** 2, words, **protocol)


def stubborn(seed=0, **protocol):
    """The trace lies along axes of very different spread, so that no few probes span it."""
    vectors, words = planted(seed, pairs=600, lemmas=150, signal=0)
    vectors *= np.geomspace(3, 0.01, 24, dtype=np.float32)
    vectors[:, 1] += np.float32(1.0)
    return probing(vectors, words, c=1.0, **protocol)


def in_the_variance(seed=0):
    vectors, words = planted(seed, pairs=1200, lemmas=120, signal=0)
    vectors[:, 1] += np.random.default_rng(seed).normal(size=vectors[:, 1].shape).astype(np.float32)
    return probing(vectors, words)


def overridden():
    """The real eraser takes a small shared shift. Lemmas differ far more on axis 1, which swapped labels pick up."""
    member, gaps = np.arange(600) % 60, np.zeros((600, 8))
    gaps[:, 0], gaps[:, 1] = 0.3, np.where(member % 2, 1, -1)
    return probing(np.float32(np.stack([-gaps, gaps], axis=1)), [f"w{each}" for each in member], iterations=1)


def lemma_coded(by_row):
    """Each lemma has a trace of its own, which only a split that parts lemmas can learn."""
    vectors, words = planted(pairs=1200, width=100, lemmas=60, signal=0)
    vectors[:, 1] += np.random.default_rng(1).normal(size=(60, 100)).astype(np.float32)[np.arange(1200) % 60]
    found = probing(vectors, words)
    if by_row:
        found.train = np.random.default_rng(2).random(found.train.shape) < 0.7
    return found


def at_cosine(cosine, signal=1.0):
    """A target, and the eraser of a source whose trace lies at this cosine to the target's."""
    vectors, words = planted(0, pairs=2000, lemmas=100, signal=0, noise=0.1)
    vectors[:, 1, :2] += np.float32([cosine, np.sqrt(1 - cosine**2)])
    source = probing(vectors, words, eraser="mean")
    return probing(*planted(1, pairs=1200, lemmas=150, signal=signal)), source.erasure


def transfer(cosine, **facts):
    target, source = at_cosine(cosine)
    return target.transfer(source), facts


def ceiling(cosine, **facts):
    target, source = at_cosine(cosine, signal=8.0)
    return target.beyond_ceiling(source), facts


def between(first, second):
    keys = [Key("transfer-dataset", model, "d") for model in "ab"]
    removed = {key: Value(share, share - 0.02, share + 0.02) for key, share in zip(keys, (first, second), strict=True)}
    return between_models.difference("", keys, removed.get)


def exception(claim, own, *others):
    keys = exceptions.compared(Key(claim, "m", "d", "subject", 12, "source"), 12)
    shares = zip(keys, (own, *others), strict=True)
    return exceptions.lead(keys, {key: Value(share, share - 0.02, share + 0.02) for key, share in shares}.get)


def mapped(signal):
    """A probe reads a signal of 2 in the full vectors, but it is too weak to shape a map."""
    return in_map.apart(probing(*planted(pairs=300, lemmas=300, width=60, signal=signal, noise=0.1)))


def form_and_position(pairs):
    """What a model gives that knows the word's form, its distance from both ends and the length, and nothing else."""
    rng, known = np.random.default_rng(0), {}

    def vector(text, span):
        before, after = text[: span[0]].count(" "), text[span[1] :].count(" ")
        form = text[slice(*span)]
        features = [form, form.endswith("ed"), f"{before} before", f"{after} after", f"{before + after} in all"]
        return sum(known.setdefault(each, rng.normal(size=64)) for each in features) + 0.1 * rng.normal(size=64)

    vectors = np.float32([[vector(pair.a, pair.span_a), vector(pair.b, pair.span_b)] for pair in pairs])
    return probing(vectors, [pair.lemma for pair in pairs], c=0.1)


def knows_only_form_and_position(name, role):
    pairs = [pair for pair in builtin.fully_matched(name, size=300).items if pair.role == role]
    return form_and_position(pairs).beyond_position(noise())


def item(text, word, **labels):
    return TagItem(text, (text.rindex(word), text.rindex(word) + len(word)), word, **labels)


def independent_items(count=400):
    """Word, class, punctuation and the three properties, none of which says anything of another."""
    draw = np.random.default_rng(0).integers
    return [
        item(
            f"Satz {index} {WORDS[index % 4]}{'?.'[draw(2)]}",
            WORDS[index % 4],
            is_tag=bool(draw(2)),
            **{name: str(draw(4)) for name in ("clause_type", "speech_act", "confirmation_target")},
        )
        for index in range(count)
    ]


ITEMS = independent_items()
# As in real data: the mark nearly tells the class, and the word nearly tells the target.
CONFOUNDED = [
    item(
        f"Satz {index} {each.word}{'.?'[each.is_tag ^ (index % 5 == 0)]}",
        each.word,
        is_tag=each.is_tag,
        **{name: getattr(each, name) for name in PROPERTIES}
        | ({"confirmation_target": each.word} if index % 3 else {}),
    )
    for index, each in enumerate(ITEMS)
]


def geometry(follows, items=ITEMS, blur=1.0):
    """`follows` is a field of the items, or a function of one."""
    labels = [str(follows(each) if callable(follows) else getattr(each, follows)) for each in items]
    codes = np.unique(labels, return_inverse=True)[1]
    vectors = 6 * np.eye(12)[codes] + blur * np.random.default_rng(0).normal(size=(len(items), 12))
    return Geometry(vectors, items, {**TAGS.protocol, "starts": 1, "repeats": 2, "splits": 4})


def marked(question_share):
    """Tags with or without a comma, and with an end mark that says nothing of it. One word always has a comma."""
    draw = np.random.default_rng(0).random
    return [
        item(f"Satz {at}{',' * (at % 4 == 3 or draw() < 0.5)} {word}{'.?'[draw() < question_share]}", word, is_tag=True)
        for at, word in enumerate(WORDS * 100)
    ]


def comma(each):
    return each.punctuation[0] == ","


def end(each):
    return each.punctuation[-1]


IN_CORPORA = [replace(each, corpus="ab"[at // 4 % 2]) for at, each in enumerate(independent_items(640))]


def per_corpus(follows):
    return separation.in_each_corpus(geometry(follows, IN_CORPORA))


def classes(follows, **facts):
    return geometry(follows).within_word("tag-classes", None), facts


def apart_for(word):
    return separation.furthest_apart(geometry(lambda each: each.is_tag and each.word == word))


def sure_of(*answers):
    answers = [*answers, *[np.full(len(answers[0]), -1)] * (3 - len(answers))]
    return Predictions(np.stack(answers, axis=1), np.tile([0.97, 0.02, 0.01], (len(answers[0]), 1)))


SCORING = Scoring(ITEMS)
GOLD = SCORING.gold
RIGHT, WRONG = sure_of(GOLD), sure_of((GOLD + 5) % 8)
ANY_WORD = sure_of(np.random.default_rng(1).integers(0, 4, len(GOLD)))


def always(answer):
    return np.full(len(GOLD), answer)


def learned(items, shuffled=False):
    """A learner that knows only the marks, and is sure of what it saw most often with them."""
    gold = Scoring(items).gold
    keys = [each.punctuation for each in items]
    return sure_of(lookup_table(keys, np.random.default_rng(0).permutation(gold) if shuffled else gold, keys).top[:, 0])


def class_from_marks_alone():
    items = [item(f"{each.text[:-1]}{'.?'[each.is_tag]}", each.word, is_tag=each.is_tag) for each in ITEMS]
    return Scoring(items).beyond_punctuation(items, RIGHT, learned(list(map(without_marks, items))))


def by_frequency(full, thin):
    return rare_tags.follows_frequency(SCORING, "ja", full, thin)


def marks_tell_the_class(tuned):
    items = [
        item(f"{each.text[:-1]}{'.?'[each.is_tag ^ (at % 20 == 0)]}", each.word, is_tag=each.is_tag)
        for at, each in enumerate(ITEMS)
    ]
    return Scoring(items).certain_beyond_punctuation(items, tuned)


def over_untrained(claim, trained, other):
    items = {"classes-in-each-corpus": IN_CORPORA, "end-mark": marked(0.5), "comma-over-end-mark": marked(0.9)}.get(
        claim, ITEMS
    )
    return untrained.compare(claim, geometry(trained, items), geometry(other, items))


def untouched_knows(*words):
    """A model that finds these tags, and for any other says a word that is no answer."""
    known = sure_of(np.where(np.isin(GOLD, list(map(WORDS.index, words))), GOLD, -1))
    return baseline.order(SCORING, replace(known, probability=known.probability * 0.4))


def substituting(second):
    """A model that is right, and that for half of the items has `second`, by the answer, in its second place."""
    return rare_tags.next_best(SCORING, sure_of(GOLD, np.where(np.arange(400) // 4 % 2, np.take(second, GOLD % 4), -1)))


def nicht_as_tag(each):
    return each.is_tag and each.word == "nicht"


def ja_as_tag(each):
    return each.is_tag and each.word == "ja"


# For each claim about the vectors: what they follow where it holds, and where it does not.
PLANTED_AND_NULL = {
    "tag-forms": ("word", "speech_act"),
    "tag-classes": ("is_tag", "word"),
    "furthest-apart": (nicht_as_tag, ja_as_tag),
    "punctuation": ("punctuation", "is_tag"),
    "v-measure-order": ("confirmation_target", "speech_act"),
    "classes-in-each-corpus": ("is_tag", "word"),
    "end-mark": (end, "word"),
    "comma-over-end-mark": (comma, end),
}


def on_imperatives(tuned):
    return rare_tags.misses_imperatives(Scoring([replace(each, clause_type="imperative") for each in ITEMS]), tuned)


HOLDS = {
    "separable": [lambda: clean().separable()],
    "erased": [lambda: clean().erased()],
    "closer": [lambda: clean().closer()],
    "preserved": [lambda: clean().preserved()],
    "transfer-dataset": [lambda: transfer(0.0)],
    "transfer-dataset-translation": [lambda: transfer(1.0)],
    "transfer-role": [lambda: transfer(0.0)],
    "transfer-role-translation": [lambda: transfer(1.0)],
    "transfer-objective": [lambda: between(0.9, 0.4)],
    "transfer-multilingual": [lambda: between(0.9, 0.4)],
    "transfer-multilingual-negation": [lambda: between(0.5, 0.5)],
    "transfer-last-layer": [lambda: exception("transfer-last-layer", 0.4, 0.1)],
    "transfer-negated-subject": [lambda: exception("transfer-negated-subject", 0.4, 0.1, 0.2)],
    "apart-in-map": [lambda: mapped(20)],
    **{claim: [lambda: in_map.less_apart(mapped(2), mapped(20))] for claim in in_map.CLAIMS[1:]},
    "classes-in-each-corpus": [lambda: per_corpus("is_tag")],
    "end-mark": [lambda: marks.end_mark(geometry(end, marked(0.5)))],
    "comma-over-end-mark": [lambda: marks.comma_over_end_mark(geometry(comma, marked(0.9)))],
    "baseline-order": [lambda: untouched_knows("ja", "oder")],
    "oder-recall": [lambda: baseline.recall_of_oder(SCORING, WRONG, RIGHT)],
    "next-best": [lambda: substituting([2, 0, 0, 0])],
    "erased-fresh": [lambda: clean().erased_fresh()],
    "erased-nonlinear": [lambda: clean().erased_nonlinear()],
    "closer-than-random": [lambda: clean().closer_than_random()],
    "beyond-ceiling": [lambda: ceiling(0.3)],
    "beyond-ceiling-translation": [lambda: ceiling(0.95)],
    "beyond-position": [lambda: clean().beyond_position(noise())],
    "beyond-untrained": [lambda: probing(*planted(signal=8)).beyond_untrained(probing(*planted(signal=3)))],
    "no-leak": [lambda: clean().no_leak(), lambda: lemma_coded(by_row=False).no_leak()],
    "tag-forms": [
        lambda: geometry("word").forms(None),
        lambda: geometry(lambda each: each.word == "ja" or each.clause_type, [i for i in ITEMS if i.word < "ni"]).forms(
            None
        ),
    ],
    "tag-classes": [lambda: classes("is_tag")],
    "furthest-apart": [lambda: apart_for("nicht")],
    "punctuation": [lambda: geometry("punctuation").within_word("punctuation", "ja")],
    "v-measure-order": [lambda: geometry("confirmation_target").v_measure_order(None)],
    "fine-tuned": [
        lambda: SCORING.fine_tuned(None, RIGHT, WRONG, WRONG),
        lambda: (SCORING.fine_tuned("ne", RIGHT, WRONG, WRONG), {"one_word": True}),
    ],
    "tag-class-certain": [lambda: SCORING.class_certain(None, RIGHT)],
    "data-size": [lambda: SCORING.data_size(RIGHT, WRONG, SCORING.rows(None))],
    "substitutes": [lambda: SCORING.substitutes(sure_of(GOLD, always(0), always(2)))],
    "follows-frequency": [lambda: by_frequency(RIGHT, WRONG)],
    "certain-beyond-punctuation": [lambda: SCORING.certain_beyond_punctuation(ITEMS, RIGHT)],
    "tags-beyond-untrained": [partial(over_untrained, claim, *both) for claim, both in PLANTED_AND_NULL.items()],
    "misses-imperatives": [lambda: on_imperatives(WRONG)],
    "classes-beyond-punctuation": [lambda: separation.beyond_punctuation(geometry("is_tag", CONFOUNDED), 0.7)],
    "beyond-word": [lambda: geometry("confirmation_target").beyond_word(None)],
    "beyond-prior": [lambda: SCORING.beyond_prior(ITEMS, RIGHT, ANY_WORD)],
    "beyond-punctuation": [lambda: SCORING.beyond_punctuation(ITEMS, RIGHT, RIGHT)],
    "behaves": [lambda: toy.experiment().behaves()],
    "used": [lambda: toy.experiment().used("verb", 1)],
    "harmless": [lambda: toy.experiment().harmless("verb", 1)],
    "specific": [lambda: toy.experiment().specific("verb", 1)],
}
MUST_NOT_HOLD = {
    "separable": [lambda: noise().separable()],
    "erased": [
        lambda: noise().erased(),
        lambda: stubborn().erased(),
        lambda: (stubborn(eraser="mean").erased(), {"eraser": "mean"}),
        lambda: (stubborn(eraser="leace").erased(), {"eraser": "leace"}),
    ],
    "closer": [lambda: noise().closer()],
    "preserved": [lambda: probing(*planted(width=3)).preserved()],
    "transfer-dataset": [
        lambda: transfer(1.0),
        lambda: noise().transfer(clean().erasure),
        lambda: stubborn(iterations=1).transfer(at_cosine(0.0)[1]),  # an eraser that fails at home too
    ],
    "transfer-role": [lambda: transfer(1.0)],
    "transfer-dataset-translation": [lambda: transfer(0.0), lambda: noise().transfer(clean().erasure)],
    "transfer-role-translation": [lambda: transfer(0.0), lambda: noise().transfer(clean().erasure)],
    "beyond-ceiling-translation": [lambda: ceiling(0.3), lambda: noise().beyond_ceiling(clean().erasure)],
    "transfer-objective": [lambda: between(0.4, 0.4), lambda: between(0.1, 0.4), lambda: (between(0.9, 0.4), STAND_IN)],
    "transfer-multilingual": [lambda: between(0.4, 0.4), lambda: between(0.1, 0.4)],
    "transfer-multilingual-negation": [lambda: between(0.9, 0.4)],
    "transfer-last-layer": [partial(exception, "transfer-last-layer", own, 0.4) for own in (0.1, 0.4)],
    "transfer-negated-subject": [
        partial(exception, "transfer-negated-subject", 0.4, *others) for others in ((0.1, 0.4), (0.6, 0.1))
    ],
    "apart-in-map": [lambda: mapped(0), lambda: mapped(2)],
    **{
        claim: [lambda: in_map.less_apart(mapped(20), mapped(20)), lambda: in_map.less_apart(mapped(20), mapped(2))]
        for claim in in_map.CLAIMS[1:]
    },
    "classes-in-each-corpus": [
        lambda: per_corpus("word"),
        lambda: per_corpus(lambda each: each.is_tag and each.corpus == "a"),
    ],
    "end-mark": [
        lambda: marks.end_mark(geometry("word", marked(0.5))),
        lambda: marks.end_mark(geometry(comma, marked(0.5))),
    ],
    "comma-over-end-mark": [
        lambda: marks.comma_over_end_mark(geometry(end, marked(0.9))),
        lambda: marks.comma_over_end_mark(geometry("word", marked(0.9))),
    ],
    "baseline-order": [
        lambda: untouched_knows(),
        lambda: untouched_knows("ja", "nicht"),
        lambda: untouched_knows("ne", "nicht"),
        lambda: baseline.order(SCORING, sure_of(np.where(np.isin(GOLD, [0, 3]), GOLD, 0))),  # in order, but not poor
    ],
    "oder-recall": [
        lambda: baseline.recall_of_oder(SCORING, RIGHT, RIGHT),
        lambda: baseline.recall_of_oder(SCORING, RIGHT, WRONG),
    ],
    "next-best": [lambda: substituting([3, 0, 0, 0]), lambda: substituting([2, 0, 1, 0])],
    "erased-fresh": [lambda: noise().erased_fresh(), lambda: stubborn().erased_fresh()],
    "erased-nonlinear": [lambda: noise().erased_nonlinear(), lambda: in_the_variance().erased_nonlinear()],
    "closer-than-random": [
        lambda: noise().closer_than_random(),
        lambda: anisotropic_noise().closer_than_random(),
        lambda: overridden().closer_than_random(),
    ],
    "beyond-ceiling": [
        lambda: ceiling(0.95),
        lambda: noise().beyond_ceiling(clean().erasure),
    ],
    "beyond-position": [
        lambda: clean().beyond_position(clean()),
        lambda: knows_only_form_and_position("templ-pas", "subject"),
        lambda: knows_only_form_and_position("templ-neg", "verb"),
    ],
    "beyond-untrained": [
        lambda: noise(0).beyond_untrained(noise(0)),
        lambda: probing(*planted(signal=3)).beyond_untrained(probing(*planted(signal=8))),
    ],
    "no-leak": [lambda: lemma_coded(by_row=True).no_leak()],
    "tag-forms": [lambda: geometry(lambda each: 0).forms(None), lambda: geometry("speech_act").forms(None)],
    "tag-classes": [lambda: classes("punctuation"), lambda: classes("word")],
    "furthest-apart": [lambda: apart_for("ja"), lambda: apart_for("no word")],
    "punctuation": [
        lambda: geometry("is_tag").within_word("punctuation", "ja"),
        lambda: geometry(lambda each: 0).within_word("punctuation", None),
    ],
    "v-measure-order": [
        lambda: geometry("speech_act").v_measure_order(None),
        lambda: geometry(lambda each: 0).v_measure_order(None),
    ],
    "fine-tuned": [
        lambda: SCORING.fine_tuned(None, WRONG, WRONG, WRONG),
        lambda: (SCORING.fine_tuned("ne", WRONG, RIGHT, RIGHT), {"one_word": True}),
    ],
    "tag-class-certain": [lambda: SCORING.class_certain(None, ANY_WORD)],
    "data-size": [
        lambda: SCORING.data_size(RIGHT, RIGHT, SCORING.rows(None)),
        lambda: SCORING.data_size(WRONG, RIGHT, SCORING.rows(None)),
    ],
    "substitutes": [lambda: SCORING.substitutes(sure_of(always(1), always(3), always(0)))],
    "follows-frequency": [lambda: by_frequency(RIGHT, RIGHT), lambda: by_frequency(WRONG, RIGHT)],
    "certain-beyond-punctuation": [
        lambda: marks_tell_the_class(ANY_WORD),
        lambda: SCORING.certain_beyond_punctuation(ITEMS, ANY_WORD),
    ],
    "tags-beyond-untrained": [
        partial(over_untrained, claim, trained, planted)
        for claim, (planted, null) in PLANTED_AND_NULL.items()
        for trained in (planted, null)
    ],
    "misses-imperatives": [lambda: on_imperatives(RIGHT)],
    "classes-beyond-punctuation": [lambda: separation.beyond_punctuation(geometry("punctuation", CONFOUNDED), 0.7)],
    "beyond-word": [
        lambda: geometry("word", CONFOUNDED, blur=0).beyond_word(None),
        lambda: geometry("word", CONFOUNDED).beyond_word(None),
        lambda: geometry("speech_act").beyond_word(None),
    ],
    "beyond-prior": [
        lambda: SCORING.beyond_prior(ITEMS, learned(ITEMS, shuffled=True), ANY_WORD),
        lambda: SCORING.beyond_prior(ITEMS, RIGHT, sure_of(GOLD % 4)),
        lambda: SCORING.beyond_prior(ITEMS, WRONG, ANY_WORD),
    ],
    "beyond-punctuation": [class_from_marks_alone, lambda: SCORING.beyond_punctuation(ITEMS, WRONG, RIGHT)],
    "behaves": [lambda: toy.experiment(gain=0.0).behaves(), lambda: toy.experiment(gain=-3.0).behaves()],
    "used": [lambda: toy.experiment().used("object", 1)],
    "harmless": [lambda: toy.experiment(aside_gain=3.0).harmless("verb", 1)],
    "specific": [
        lambda: toy.experiment().specific("object", 1),
        lambda: toy.experiment(by_lemma=True).specific("verb", 1),
        lambda: toy.experiment(rival_gain=6.0).specific("verb", 1),
    ],
}


def verdict(claim, found, role="verb", **facts):
    if isinstance(found, tuple):
        found, facts = found
    return CATALOG.claims[claim].judge(Key(claim, "m", "d", role, 1), facts, found).verdict

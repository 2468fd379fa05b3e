"""Inputs with a known answer, for the study `tags`."""

from dataclasses import replace

import experiments
import numpy as np

from claimbench.core import registry
from claimbench.studies.tags import prediction, separation
from claimbench.studies.tags.data.sentences import PROPERTIES, WORDS, TagItem
from claimbench.studies.tags.geometry import Geometry
from claimbench.studies.tags.prediction import Scoring, without_marks
from claimbench.studies.tags.scores import Predictions, lookup_table

TAGS = registry.load().studies["tags"]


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
    return prediction.follows_frequency(SCORING, "ja", full, thin)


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
    return separation.beyond_untrained(claim, geometry(trained, items), geometry(other, items))


def untouched_knows(*words):
    """A model that finds these tags, and for any other says a word that is no answer."""
    known = sure_of(np.where(np.isin(GOLD, list(map(WORDS.index, words))), GOLD, -1))
    return experiments.order(SCORING, replace(known, probability=known.probability * 0.4))


def substituting(second):
    """A model that is right, and that for half of the items has `second`, by the answer, in its second place."""
    return prediction.next_best(
        SCORING, sure_of(GOLD, np.where(np.arange(400) // 4 % 2, np.take(second, GOLD % 4), -1))
    )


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
    return prediction.misses_imperatives(Scoring([replace(each, clause_type="imperative") for each in ITEMS]), tuned)

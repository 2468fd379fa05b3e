"""For every claim and control: an input on which it must hold, and those on which it must not.

Each input is a function that gives a measurement, or a measurement with the facts of its case.
"""

from functools import partial

import numpy as np
import toy
from planted import planted
from planted_behaviour import INPUTS
from planted_tags import (
    ANY_WORD,
    CONFOUNDED,
    GOLD,
    ITEMS,
    PLANTED_AND_NULL,
    RIGHT,
    SCORING,
    WRONG,
    always,
    apart_for,
    by_frequency,
    class_from_marks_alone,
    classes,
    comma,
    end,
    geometry,
    learned,
    marked,
    marks_tell_the_class,
    on_imperatives,
    over_untrained,
    per_corpus,
    substituting,
    sure_of,
    untouched_knows,
)
from planted_traces import (
    anisotropic_noise,
    at_cosine,
    between,
    ceiling,
    clean,
    exception,
    in_the_variance,
    knows_only_form_and_position,
    lemma_coded,
    mapped,
    noise,
    overridden,
    probing,
    stubborn,
    transfer,
)

from claimbench.core import registry
from claimbench.measures import Key
from claimbench.studies.tags import baseline, marks, separation
from claimbench.studies.traces import in_map

CATALOG = registry.load()
STAND_IN = {"stand_in": True}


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
    "erasure-cost": [lambda: toy.experiment().erasure_cost(1)],
    **{claim: planted for claim, (planted, _) in INPUTS.items()},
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
    "erasure-cost": [lambda: toy.experiment(by_lemma=True).erasure_cost(1)],
    **{claim: nulls for claim, (_, nulls) in INPUTS.items()},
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

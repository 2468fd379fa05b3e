"""For every claim and control: an input on which it must hold, and those on which it must not.

Each input is a function that gives a measurement, or a measurement with the facts of its case.
"""

from functools import partial

import experiments
import numpy as np
import planted_behaviour
import planted_functions
import planted_traces
import toy
from planted import planted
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
from claimbench.studies.tags import separation
from claimbench.studies.traces import in_map

CATALOG = registry.load()
INPUTS = planted_behaviour.INPUTS | planted_functions.INPUTS
STAND_IN = {"stand_in": True}

# For each kind of value: vectors that owe it to training, and vectors that lack it.
TRAINED_AND_NOT = {
    "separable": lambda: ([clean()], [noise()]),
    "erased": lambda: ([clean()], [stubborn()]),
    "closer": lambda: ([clean()], [noise()]),
    "transfer-dataset-translation": lambda: (at_cosine(1.0), at_cosine(0.0)),
}


def traces_over_untrained(claim, trained, other):
    both = TRAINED_AND_NOT[claim]()
    return planted_traces.over_untrained(claim, both[trained], both[other])


HOLDS = {
    "separable": [lambda: experiments.separable(clean())],
    "erased": [lambda: experiments.erased(clean())],
    "closer": [lambda: experiments.closer(clean())],
    "preserved": [lambda: experiments.preserved(clean())],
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
    **{claim: [lambda: experiments.less_apart(mapped(2), mapped(20))] for claim in in_map.CLAIMS[1:]},
    "classes-in-each-corpus": [lambda: per_corpus("is_tag")],
    "end-mark": [lambda: separation.end_mark(geometry(end, marked(0.5)))],
    "comma-over-end-mark": [lambda: separation.comma_over_end_mark(geometry(comma, marked(0.9)))],
    "baseline-order": [lambda: untouched_knows("ja", "oder")],
    "oder-recall": [lambda: experiments.recall_of_oder(SCORING, WRONG, RIGHT)],
    "next-best": [lambda: substituting([2, 0, 0, 0])],
    "erased-fresh": [lambda: experiments.erased_fresh(clean())],
    "erased-nonlinear": [lambda: experiments.erased_nonlinear(clean())],
    "closer-than-random": [lambda: experiments.closer_than_random(clean())],
    "beyond-ceiling": [lambda: ceiling(0.3)],
    "beyond-ceiling-translation": [lambda: ceiling(0.95)],
    "beyond-position": [lambda: experiments.beyond_position(clean(), noise())],
    "beyond-untrained": [
        lambda: experiments.beyond_untrained(probing(*planted(signal=8)), probing(*planted(signal=3)))
    ],
    "traces-beyond-untrained": [partial(traces_over_untrained, claim, 0, 1) for claim in TRAINED_AND_NOT],
    "no-leak": [lambda: experiments.no_leak(clean()), lambda: experiments.no_leak(lemma_coded(by_row=False))],
    "tag-forms": [
        lambda: geometry("word").forms(None),
        lambda: geometry(lambda each: each.word == "ja" or each.clause_type, [i for i in ITEMS if i.word < "ni"]).forms(
            None
        ),
    ],
    "tag-classes": [lambda: classes("is_tag")],
    "furthest-apart": [lambda: apart_for("nicht")],
    "punctuation": [lambda: geometry("punctuation").within_word("punctuation", "ja")],
    "v-measure-order": [lambda: experiments.v_measure_order(geometry("confirmation_target"))],
    "fine-tuned": [
        lambda: experiments.fine_tuned(SCORING, None, RIGHT, WRONG, WRONG),
        lambda: (experiments.fine_tuned(SCORING, "ne", RIGHT, WRONG, WRONG), {"one_word": True}),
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
    "separable": [lambda: experiments.separable(noise())],
    "erased": [
        lambda: experiments.erased(noise()),
        lambda: experiments.erased(stubborn()),
        lambda: (experiments.erased(stubborn(eraser="mean")), {"eraser": "mean"}),
        lambda: (experiments.erased(stubborn(eraser="leace")), {"eraser": "leace"}),
    ],
    "closer": [lambda: experiments.closer(noise())],
    "preserved": [lambda: experiments.preserved(probing(*planted(width=3)))],
    "transfer-dataset": [
        lambda: transfer(1.0),
        lambda: experiments.transferred(noise(), clean().erasure),
        lambda: experiments.transferred(stubborn(iterations=1), at_cosine(0.0)[1]),  # an eraser that fails at home too
    ],
    "transfer-role": [lambda: transfer(1.0)],
    "transfer-dataset-translation": [lambda: transfer(0.0), lambda: experiments.transferred(noise(), clean().erasure)],
    "transfer-role-translation": [lambda: transfer(0.0), lambda: experiments.transferred(noise(), clean().erasure)],
    "beyond-ceiling-translation": [lambda: ceiling(0.3), lambda: experiments.beyond_ceiling(noise(), clean().erasure)],
    "transfer-objective": [lambda: between(0.4, 0.4), lambda: between(0.1, 0.4), lambda: (between(0.9, 0.4), STAND_IN)],
    "transfer-multilingual": [lambda: between(0.4, 0.4), lambda: between(0.1, 0.4)],
    "transfer-multilingual-negation": [lambda: between(0.9, 0.4)],
    "transfer-last-layer": [partial(exception, "transfer-last-layer", own, 0.4) for own in (0.1, 0.4)],
    "transfer-negated-subject": [
        partial(exception, "transfer-negated-subject", 0.4, *others) for others in ((0.1, 0.4), (0.6, 0.1))
    ],
    "apart-in-map": [lambda: mapped(0), lambda: mapped(2)],
    **{
        claim: [
            lambda: experiments.less_apart(mapped(20), mapped(20)),
            lambda: experiments.less_apart(mapped(20), mapped(2)),
        ]
        for claim in in_map.CLAIMS[1:]
    },
    "classes-in-each-corpus": [
        lambda: per_corpus("word"),
        lambda: per_corpus(lambda each: each.is_tag and each.corpus == "a"),
    ],
    "end-mark": [
        lambda: separation.end_mark(geometry("word", marked(0.5))),
        lambda: separation.end_mark(geometry(comma, marked(0.5))),
    ],
    "comma-over-end-mark": [
        lambda: separation.comma_over_end_mark(geometry(end, marked(0.9))),
        lambda: separation.comma_over_end_mark(geometry("word", marked(0.9))),
    ],
    "baseline-order": [
        lambda: untouched_knows(),
        lambda: untouched_knows("ja", "nicht"),
        lambda: untouched_knows("ne", "nicht"),
        lambda: experiments.order(SCORING, sure_of(np.where(np.isin(GOLD, [0, 3]), GOLD, 0))),  # in order, but not poor
    ],
    "oder-recall": [
        lambda: experiments.recall_of_oder(SCORING, RIGHT, RIGHT),
        lambda: experiments.recall_of_oder(SCORING, RIGHT, WRONG),
    ],
    "next-best": [lambda: substituting([3, 0, 0, 0]), lambda: substituting([2, 0, 1, 0])],
    "erased-fresh": [lambda: experiments.erased_fresh(noise()), lambda: experiments.erased_fresh(stubborn())],
    "erased-nonlinear": [
        lambda: experiments.erased_nonlinear(noise()),
        lambda: experiments.erased_nonlinear(in_the_variance()),
    ],
    "closer-than-random": [
        lambda: experiments.closer_than_random(noise()),
        lambda: experiments.closer_than_random(anisotropic_noise()),
        lambda: experiments.closer_than_random(overridden()),
    ],
    "beyond-ceiling": [
        lambda: ceiling(0.95),
        lambda: experiments.beyond_ceiling(noise(), clean().erasure),
    ],
    "beyond-position": [
        lambda: experiments.beyond_position(clean(), clean()),
        lambda: knows_only_form_and_position("templ-pas", "subject"),
        lambda: knows_only_form_and_position("templ-neg", "verb"),
    ],
    "beyond-untrained": [
        lambda: experiments.beyond_untrained(noise(0), noise(0)),
        lambda: experiments.beyond_untrained(probing(*planted(signal=3)), probing(*planted(signal=8))),
    ],
    "traces-beyond-untrained": [
        partial(traces_over_untrained, claim, trained, 0) for claim in TRAINED_AND_NOT for trained in (0, 1)
    ],
    "no-leak": [lambda: experiments.no_leak(lemma_coded(by_row=True))],
    "tag-forms": [lambda: geometry(lambda each: 0).forms(None), lambda: geometry("speech_act").forms(None)],
    "tag-classes": [lambda: classes("punctuation"), lambda: classes("word")],
    "furthest-apart": [lambda: apart_for("ja"), lambda: apart_for("no word")],
    "punctuation": [
        lambda: geometry("is_tag").within_word("punctuation", "ja"),
        lambda: geometry(lambda each: 0).within_word("punctuation", None),
    ],
    "v-measure-order": [
        lambda: experiments.v_measure_order(geometry("speech_act")),
        lambda: experiments.v_measure_order(geometry(lambda each: 0)),
    ],
    "fine-tuned": [
        lambda: experiments.fine_tuned(SCORING, None, WRONG, WRONG, WRONG),
        lambda: (experiments.fine_tuned(SCORING, "ne", WRONG, RIGHT, RIGHT), {"one_word": True}),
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

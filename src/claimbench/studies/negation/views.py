"""The study's words."""

from claimbench.reporting.views import Brief, Views

VIEWS = Views(
    citation="Ettinger, 2020, second-hand",
    variants={"true-affirmative": "sentences", "true-negated": "sentences", "names-category": "sentences"},
    briefs={
        "true-affirmative": Brief("It prefers the true word", variants="other kinds"),
        "true-negated": Brief("It does so after negation too", variants="other kinds"),
        "role-order": Brief("It follows who did what"),
        "names-category": Brief("It names a noun's category"),
        "names-event": Brief("It names the event that people do"),
    },
    terms={
        "neg-136": "Ettinger's true and false statements, with and without negation: 18 simple, 8 natural and 8 less "
        "natural ones.",
        "role-88": "Ettinger's 44 pairs of sentences in which two nouns swap their roles before a verb.",
        "by_a_margin": "The share of items in which the fitting word's probability leads by more than 0.01.",
        "top_5, top_1": "The share of sentences whose expected word is among the five likeliest, or is the first.",
    },
)

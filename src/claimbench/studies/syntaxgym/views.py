"""The study's words."""

from claimbench.reporting.views import Brief, Views

VIEWS = Views(
    citation="Hu et al., 2020",
    variants={"generalizes": "circuit or suite"},
    briefs={"generalizes": Brief("Its surprisals follow the syntax", variants="circuits and suites")},
    terms={
        "syntaxgym": "31 test suites with 799 items, in six circuits. An item has a few variants of one sentence, and "
        "a formula that says in which of them a region should be the more surprising.",
    },
)

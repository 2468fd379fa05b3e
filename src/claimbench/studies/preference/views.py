"""The study's words."""

from claimbench.reporting.views import Brief, Views
from claimbench.studies.preference import data

VIEWS = Views(
    citation="",
    variants={"prefers": "group"},
    briefs={"prefers": Brief("It prefers the good sentence", variants="groups")},
    terms={data.BUILT_IN: "Model-written pairs of a grammatical and an ungrammatical English sentence, in six groups."},
    examples=lambda dataset: list(data.built_in().items[0][:2]) if dataset == data.BUILT_IN else [],
)

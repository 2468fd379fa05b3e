"""The terms of a record's studies, and those that all studies share."""

from claimbench.reporting.views import installed_views
from claimbench.results.record import Record

COMMON = {
    "case": "One claim on one model, data set, role and layer. Square brackets after a value hold its 95% interval.",
    "control": "A check that is in no paper. It asks whether a claim means what it seems to, and casts doubt on the "
    "cases in which the claim holds and it does not.",
    "layer": "0 is the embedding output, and the highest is the model's last.",
    "replicates": "Holds on all of its main cases' data and layers, in a model in which the paper found it.",
    "main case": "A case that decides the answer: at the depths and on the data sets that the claim fixes.",
    "echo reading": "For a causal model: the sentence is fed twice, and the word is read in the second copy, where it "
    "has seen the whole sentence.",
    "variant": "What else sets a case apart, such as the source of an eraser, a corpus or a word.",
}


def glossary(record: Record) -> dict[str, tuple[str, list[str]]]:
    """Term to its meaning and, for a data set, example sentences."""
    found = {term: (meaning, list[str]()) for term, meaning in COMMON.items()}
    studies = {record.study_of(case.key) for case in record.cases}
    for study, views in installed_views().items():
        if study in studies:
            found |= {term: (meaning, list(views.examples(term))) for term, meaning in views.terms.items()}
    return dict(sorted(found.items(), key=lambda entry: entry[0].casefold()))

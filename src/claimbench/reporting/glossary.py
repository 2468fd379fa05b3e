"""The terms of a record's studies, and those that all studies share."""

from claimbench.reporting.views import installed_views
from claimbench.results.record import Record

COMMON = {
    "case": "One claim on one model, data set, role and layer. Square brackets after a value hold its 95% interval.",
    "control": "A check that is in no paper. It asks whether a claim means what it seems to, and qualifies the claim "
    "unless it holds.",
    "layer": "0 is the embedding output, and the highest is the model's last.",
    "replicates": "Holds, on a model that the paper itself tested. On any other model the claim is an extension.",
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

"""The tables of docs/findings.md on behaviour and circuits."""

from statistics import fmean

from findings_tables import BERT, ENGLISH, GPT2, PYTHIA, SMOLLM, main_cases, markdown

from claimbench.measures import Case
from claimbench.results.record import Record

LARGE_BERT, LARGE_GPT2 = "google-bert/bert-large-uncased", "openai-community/gpt2-large"
# Each row: its words, the claim and the variant.
_ETTINGER = [
    ("Prefers the true word in a simple statement", "true-affirmative", "simple"),
    ("The same, negated", "true-negated", "simple"),
    ("The same in a natural negated statement", "true-negated", "natural"),
    ("Prefers the fitting order of two nouns' roles", "role-order", None),
]
# Each row: its words, the claim and the value.
_CIRCUITS = [
    ("Prompts with the indirect object preferred", "indirect-object", "accuracy"),
    ("Share of that preference that ten heads carry", "few-heads", "share"),
    ("The same for the best random set", "few-beyond-random", "best_random"),
    ("The best induction head's attention", "induction-head", "attention"),
    ("Share of copying lost without ten such heads", "induction-copies", "share"),
    ("The same for the best random set", "copies-beyond-random", "best_random"),
]


def _case(record: Record, claim: str, model: str, variant: str | None = None) -> Case:
    [found] = (case for case in record.by_claim[claim, model] if case.key.variant == variant)
    return found


def ettinger(record: Record) -> str:
    rows = (
        [words, *(f"{_case(record, claim, model, kind).first.value:.2f}" for model in (BERT, LARGE_BERT, GPT2))]
        for words, claim, kind in _ETTINGER
    )
    return markdown(["Share of items", "BERT", "BERT large", "GPT-2"], rows)


def circuits(record: Record) -> str:
    models = GPT2, PYTHIA, SMOLLM
    rows = (
        [words, *(f"{_case(record, claim, model).values[value].value:.2f}" for model in models)]
        for words, claim, value in _CIRCUITS
    )
    return markdown(["Value", *(ENGLISH[model] for model in models)], rows)


def side_by_side(record: Record) -> str:
    def row(model: str, scope: str, suffix: str, word: str) -> list[str]:
        probed = (case for case in main_cases(record, "separable", model) if case.key.dataset.endswith(suffix))
        used = record.finding("used", model, scope)
        assert used and used.mean
        cases = record.by_claim["grammatical", model]
        paradigms = (each for case in cases for table in case.details.get("tables", ()) for each in table["rows"])
        values = (
            fmean(case.values["accuracy"].value for case in probed),
            used.mean.value,
            fmean(accuracy for name, _, accuracy, *_ in paradigms if word in name),
        )
        return [f"{scope.capitalize()} in {ENGLISH[model]}", *(f"{each:.2f}" for each in values)]

    kinds = [("negation", "-neg", "sentential_negation"), ("voice", "-pas", "passive")]
    head = ["Trace", "Encoded: a probe's accuracy", "Used: the effect", "Behaviour: BLiMP's paradigms on it"]
    return markdown(head, (row(model, *kind) for kind in kinds for model in (BERT, GPT2)))


def tables(record: Record) -> dict[str, str]:
    return {"ettinger": ettinger(record), "circuits": circuits(record), "side by side": side_by_side(record)}

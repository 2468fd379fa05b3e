"""The tables of docs/findings.md, from the published record."""

from collections.abc import Iterable, Sequence
from statistics import fmean, median

from claimbench.measures import JUDGED, Case
from claimbench.results.findings import Finding, counted_cases
from claimbench.results.record import Record

BERT, T5, GERMAN = "google-bert/bert-base-uncased", "google-t5/t5-small", "google-bert/bert-base-german-cased"
ROBERTA, GPT2, SMOL = "FacebookAI/roberta-base", "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
MULTILINGUAL, SMALL_GERMAN = "google-bert/bert-base-multilingual-cased", "distilbert/distilbert-base-german-cased"
NAMES = {
    BERT: "BERT",
    T5: "t5-small",
    ROBERTA: "RoBERTa",
    MULTILINGUAL: "mBERT",
    GPT2: "GPT-2",
    SMOL: "SmolLM2",
    GERMAN: "German BERT",
    SMALL_GERMAN: "German DistilBERT",
}
ENGLISH, WITH_HEAD = [BERT, T5, ROBERTA, MULTILINGUAL, GPT2, SMOL], [BERT, ROBERTA, MULTILINGUAL, GPT2, SMOL]
OF_GERMAN = [GERMAN, SMALL_GERMAN, MULTILINGUAL]
_NONE = "not judged"

# Each row: its words, the claim, and the value.
_TRACES = [
    ("A probe's accuracy", "separable", "accuracy"),
    ("The same on an untrained model", "beyond-untrained", "untrained_accuracy"),
    ("Its accuracy after erasure", "erased", "accuracy"),
    ("A fresh probe's accuracy after erasure", "erased-fresh", "accuracy"),
    ("A nonlinear probe's accuracy after erasure", "erased-nonlinear", "accuracy"),
    ("Share of a pair's distance that erasure leaves", "closer", "pairwise_ratio"),
    ("Share of the distance between a word's uses that it leaves", "preserved", "same_word_ratio"),
    ("Share of the trace that another data set's eraser removes", "transfer-dataset", "removed"),
    ("Share of it that another role's eraser removes", "transfer-role", "removed"),
]
_VECTORS = [
    ("Homogeneity of the clusters in the word", "tag-forms", "adjusted_homogeneity"),
    ("The same in layer 0", "tag-forms", "layer_0"),
    ("A probe's accuracy for tag or no-tag, in three components", "tag-classes", "accuracy_pca"),
    ("The same from the punctuation alone", "tag-classes", "marks_alone"),
    ("A probe's accuracy where the punctuation is the same", "classes-beyond-punctuation", "accuracy"),
    ("Radii between tags and no-tags for *nicht*", "furthest-apart", "apart_nicht"),
    ("The same for *ja*", "furthest-apart", "apart_ja"),
    ("AMI of a word's clusters with the punctuation", "punctuation", "punctuation"),
    ("Their AMI with tag or no-tag", "punctuation", "label"),
    ("V-measure of the target of confirmation", "v-measure-order", "confirmation_target"),
    ("V-measure of the speech act", "v-measure-order", "speech_act"),
    ("The target's V-measure beyond the word", "beyond-word", "confirmation_target"),
]
_TUNED = [
    ("`score_equal` before fine-tuning", "fine-tuned", "baseline_score_equal"),
    ("`score_equal` after it", "fine-tuned", "score_equal"),
    ("`score_close` after it", "tag-class-certain", "score_close"),
    ("What training on fewer corpora costs in `score_equal`", "data-size", "difference"),
    ("What a tag gains in `score_equal` when its count doubles", "follows-frequency", "slope"),
    ("How often the first prediction is right", "beyond-punctuation", "accuracy"),
    ("The same for a look-up table of punctuation", "beyond-punctuation", "table_accuracy"),
    ("The same for the commonest answer", "beyond-prior", "prior_accuracy"),
    ("AUC for tag or no-tag, trained and tested without punctuation", "beyond-punctuation", "auc"),
]


def markdown(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n" + "".join(f"| {' | '.join(row)} |\n" for row in [head, ["---"] * len(head), *rows]) + "\n"


def finding(record: Record, claim: str, model: str) -> Finding | None:
    """Whatever its data's caveat."""
    return next((each for each in record.findings if (each.claim, each.model) == (claim, model)), None)


def main_cases(record: Record, claim: str, model: str) -> list[Case]:
    """The judged ones, as a finding counts them."""
    cases = [case for case in record.cases if (case.key.claim, case.key.model) == (claim, model)]
    return [case for case in counted_cases(record.run.claim(claim), cases)[0] if case.verdict in JUDGED]


def answers(record: Record, claims: Sequence[str], models: Sequence[str]) -> str:
    def answer(claim: str, model: str) -> str:
        found = finding(record, claim, model)
        return found.outcome if found and found.is_judged else _NONE

    rows = ([f"`{claim}`", *(answer(claim, model) for model in models)] for claim in claims)
    return markdown(["Claim", *map(NAMES.__getitem__, models)], rows)


def values(record: Record, rows: Sequence[tuple[str, str, str]], models: Sequence[str]) -> str:
    def value(claim: str, name: str, model: str) -> str:
        found = [case.values[name].value for case in main_cases(record, claim, model) if name in case.values]
        return f"{median(found):z.2f}" if found else _NONE

    lines = ([words, *(value(claim, name, model) for model in models)] for words, claim, name in rows)
    return markdown(["Value", *map(NAMES.__getitem__, models)], lines)


def against_the_paper(record: Record) -> str:
    rows = []
    for family, title in (("templ", "Table 1, the templates"), ("sick", "Table 2, SICK")):
        cases = [case for case in record.cases if case.key.model == BERT and case.key.dataset.startswith(family)]
        cases = [case for case in cases if case.key.layer in (1, 6, 12) and case.values]
        gaps = [abs(c.values["accuracy"].value - c.paper) for c in cases if c.key.claim == "separable" and c.paper]
        left = [abs(case.values["accuracy"].value - 0.5) for case in cases if case.key.claim == "erased"]
        rows.append([title, str(len(gaps)), *(f"{each:.3f}" for each in (fmean(gaps), max(gaps), fmean(left)))])
    return markdown(["The paper's", "Cells", "It-0, mean gap", "It-0, largest gap", "It-2, mean gap to chance"], rows)


def behaviour(record: Record) -> str:
    sets = ["so-neither", "too-either", "who-acted"]
    found = {(c.key.model, c.key.dataset): c.values for c in record.cases if c.key.claim == "behaves" and c.values}
    rows = (
        [
            NAMES[model],
            *(f"{found[model, each]['accuracy'].value:.2f}" if (model, each) in found else _NONE for each in sets),
        ]
        for model in WITH_HEAD
    )
    return markdown(["Model", *(f"`{name}`" for name in sets)], rows)


def effects(record: Record) -> str:
    """On too-either, at the layer where the verb's trace has its largest effect."""
    rows = []
    for model in WITH_HEAD:
        cases = (c for c in record.cases if (c.key.claim, c.key.model, c.key.dataset) == ("used", model, "too-either"))
        found = {(case.key.role, case.key.layer): case.values for case in cases if case.values}
        if verbs := {layer: own for (role, layer), own in found.items() if role == "verb"}:
            layer = max(verbs, key=lambda each: verbs[each]["effect"].value)
            numbers = [verbs[layer]["probe_accuracy"], *(found[role, layer]["effect"] for role in ("verb", "rest"))]
            rows.append([NAMES[model], str(layer), *(f"{each.value:z.2f}" for each in numbers)])
    head = ["Model", "Layer", "A probe's accuracy", "Effect of the verb", "Effect of all words after the cue"]
    return markdown(head, rows)


def tables(record: Record) -> dict[str, str]:
    def claims(study: str, controls: bool, trained: bool = False) -> list[str]:
        judged = {each.claim for each in record.findings if each.is_judged}
        own = {claim: about for claim, about in record.run.claims.items() if about.study == study and claim in judged}
        return [claim for claim, about in own.items() if bool(about.qualifies) == controls and about.trained == trained]

    return {
        "traces answers": answers(record, claims("traces", False), ENGLISH),
        "traces controls": answers(record, claims("traces", True), ENGLISH),
        "traces values": values(record, _TRACES, ENGLISH),
        "against the paper": against_the_paper(record),
        "tag answers": answers(record, [*claims("tags", False), *claims("tags", True)], OF_GERMAN),
        "tag values": values(record, _VECTORS, OF_GERMAN),
        "tuned answers": answers(record, [*claims("tags", False, True), *claims("tags", True, True)], [GERMAN]),
        "tuned values": values(record, _TUNED, [GERMAN]),
        "behaviour": behaviour(record),
        "use answers": answers(record, [*claims("use", False), *claims("use", True)], WITH_HEAD),
        "effects": effects(record),
    }

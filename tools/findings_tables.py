"""The tables of docs/findings.md, from the published record."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from claimbench.measures import JUDGED, Case
from claimbench.reporting.lookups import role_order
from claimbench.results.findings import Finding
from claimbench.results.joint import joint_mean
from claimbench.results.record import Record

BERT, T5, GERMAN = "google-bert/bert-base-uncased", "google-t5/t5-small", "google-bert/bert-base-german-cased"
ROBERTA, GPT2, SMALL_GERMAN = (
    "FacebookAI/roberta-base",
    "openai-community/gpt2",
    "distilbert/distilbert-base-german-cased",
)
NAMES = {
    BERT: "BERT",
    T5: "t5-small",
    ROBERTA: "RoBERTa",
    GPT2: "GPT-2",
    GERMAN: "German BERT",
    SMALL_GERMAN: "German DistilBERT",
}
ENGLISH, WITH_HEAD, OF_GERMAN = [BERT, T5, ROBERTA, GPT2], [BERT, ROBERTA, GPT2], [GERMAN, SMALL_GERMAN]
_NONE = "not judged"

# Each row: its words, the claim, and the value.
_TRACES = [
    ("A probe's accuracy", "separable", "accuracy"),
    ("Its accuracy after erasure", "erased", "accuracy"),
    ("A fresh probe's accuracy after erasure", "erased-fresh", "accuracy"),
    ("A nonlinear probe's accuracy after erasure", "erased-nonlinear", "accuracy"),
    ("Share of a pair's distance that erasure leaves", "closer", "pairwise_ratio"),
    ("Share of the distance between a word's uses that it leaves", "preserved", "same_word_ratio"),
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
    ("AUC for tag or no-tag", "certain-beyond-punctuation", "auc"),
    ("The same for a look-up table of punctuation", "certain-beyond-punctuation", "table_auc"),
    ("The same for a model trained and tested without punctuation", "beyond-punctuation", "auc"),
    ("How often the first prediction is right", "beyond-punctuation", "accuracy"),
    ("The same for the table of punctuation", "beyond-punctuation", "table_accuracy"),
    ("The same for the commonest answer", "beyond-prior", "prior_accuracy"),
]


def markdown(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n" + "".join(f"| {' | '.join(row)} |\n" for row in [head, ["---"] * len(head), *rows]) + "\n"


def main_findings(record: Record, study: str, model: str) -> list[Finding]:
    """List the judged main answers, controls included."""
    own = (each for each in record.findings if each.model == model and record.run.claim(each.claim).study == study)
    return [each for each in own if each.is_main and each.is_judged]


def main_cases(record: Record, claim: str, model: str) -> list[Case]:
    found = record.finding(claim, model)
    return [case for case in found.cases if case.verdict in JUDGED] if found and found.is_main else []


def answers(record: Record, study: str, models: Sequence[str], *, controls: bool = False, trained: bool = False) -> str:
    """Tabulate each model's main answers."""
    cells = {(each.claim, each.scope, model): each for model in models for each in main_findings(record, study, model)}
    places = sorted(
        dict.fromkeys(place[:2] for place in cells), key=lambda place: list(record.run.claims).index(place[0])
    )
    rows = []
    for claim, scope in places:
        about = record.run.claim(claim)
        if (bool(about.qualifies), about.trained) == (controls, trained):
            found = [cells.get((claim, scope, model)) for model in models]
            words = f"{about.statement}{f': **{scope}**' * bool(scope)} (`{claim}`)"
            rows.append([words, *(each.outcome if each else _NONE for each in found)])
    return markdown(["Control" if controls else "Claim", *map(NAMES.__getitem__, models)], rows)


def values(record: Record, rows: Sequence[tuple[str, str, str]], models: Sequence[str]) -> str:
    def value(claim: str, name: str, model: str) -> str:
        found = [case.values[name] for case in main_cases(record, claim, model) if name in case.values]
        return joint_mean(found).brief if found else _NONE

    lines = ([words, *(value(claim, name, model) for model in models)] for words, claim, name in rows)
    return markdown(["Value", *map(NAMES.__getitem__, models)], lines)


def by_role(record: Record) -> str:
    """Tabulate BERT's values for each data set and role."""
    parts = {
        claim: {part[:2]: part for part in found.parts}
        for claim in ("separable", "erased", "erased-fresh", "transfer-dataset")
        if (found := record.finding(claim, BERT))
    }
    rows = []
    for place in sorted(
        parts["separable"], key=lambda place: (place[0].startswith("sick"), place[0], role_order(place[1]))
    ):
        before, *others = (own[place].mean.brief if place in own else "" for own in parts.values())
        rows.append([f"`{place[0]}`", str(place[1]), f"{parts['separable'][place].paper:.2f}", before, *others])
    head = ["Data set", "Role", "The paper's probe", "Our probe", "After erasure", "A fresh probe after erasure"]
    return markdown([*head, "Share that the templates' eraser removes"], rows)


def untrained(record: Record) -> str:
    rows = []
    for family, words in (("templ", "The matched templates"), ("sick", "SICK")):
        for name, kind in (("accuracy", "trained"), ("untrained_accuracy", "untrained")):
            cases = (main_cases(record, "beyond-untrained", model) for model in ENGLISH)
            found = ([case.values[name] for case in own if case.key.dataset.startswith(family)] for own in cases)
            rows.append([f"{words}, {kind}", *(joint_mean(each).brief for each in found)])
    return markdown(["A probe's accuracy", *map(NAMES.__getitem__, ENGLISH)], rows)


def transfers(record: Record) -> str:
    def removed(claim: str, model: str) -> str:
        cases = main_cases(record, claim, model) or main_cases(record, f"{claim}-translation", model)
        return joint_mean([case.values["removed"] for case in cases]).brief

    kinds = {"transfer-dataset": "From the templates to SICK", "transfer-role": "From the verb to the subject"}
    rows = ([words, *(removed(claim, model) for model in ENGLISH)] for claim, words in kinds.items())
    return markdown(["Share of the trace that an eraser removes", *map(NAMES.__getitem__, ENGLISH)], rows)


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
    sets = ["so-neither", "too-either", "voice", "number"]
    found = {(c.key.model, c.key.dataset): c.values for c in record.cases if c.key.claim == "behaves" and c.values}
    rows = ([NAMES[model], *(found[model, each]["accuracy"].brief for each in sets)] for model in WITH_HEAD)
    return markdown(["Model", *(f"`{name}`" for name in sets)], rows)


def effects(record: Record) -> str:
    found = {case.key[1:]: case.values for case in record.cases if case.key.claim == "used" and case.values}
    edits = [("so-neither", "verb"), ("too-either", "verb"), ("voice", "verb"), ("number", "subject")]
    rows = []
    for model in WITH_HEAD:
        for dataset, role in edits:
            keys = [*((layer, None) for layer in (2, 6, 9)), (None, "all layers")]
            cells = (found.get((model, dataset, role, *key)) for key in keys)
            rows.append([NAMES[model], f"`{dataset}`", role, *(own["effect"].brief if own else _NONE for own in cells)])
    return markdown(["Model", "Data set", "Edited word", "Layer 2", "Layer 6", "Layer 9", "All layers"], rows)


def tables(record: Record) -> dict[str, str]:
    return {
        "traces answers": answers(record, "traces", ENGLISH),
        "traces values": values(record, _TRACES, ENGLISH),
        "transfers": transfers(record),
        "traces controls": answers(record, "traces", ENGLISH, controls=True),
        "untrained": untrained(record),
        "by role": by_role(record),
        "against the paper": against_the_paper(record),
        "tag answers": answers(record, "tags", OF_GERMAN),
        "tag controls": answers(record, "tags", OF_GERMAN, controls=True),
        "tag values": values(record, _VECTORS, OF_GERMAN),
        "tuned answers": answers(record, "tags", [GERMAN], trained=True),
        "tuned controls": answers(record, "tags", [GERMAN], controls=True, trained=True),
        "tuned values": values(record, _TUNED, [GERMAN]),
        "behaviour": behaviour(record),
        "use answers": answers(record, "use", WITH_HEAD),
        "effects": effects(record),
    }

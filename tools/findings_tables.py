"""The tables of docs/findings.md, from the published record."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from claimbench.measures import JUDGED, Case
from claimbench.results.findings import Finding
from claimbench.results.joint import joint_mean
from claimbench.results.record import Record

BERT, T5, GERMAN = "google-bert/bert-base-uncased", "google-t5/t5-small", "google-bert/bert-base-german-cased"
GPT2 = "openai-community/gpt2"
ENGLISH = {
    BERT: "BERT",
    "FacebookAI/roberta-base": "RoBERTa",
    "google-bert/bert-base-multilingual-cased": "mBERT",
    GPT2: "GPT-2",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "SmolLM2",
    T5: "t5-small",
}

# Each row: its words, the claims of which a model has one, and the value.
_TRACES = [
    ("A probe's accuracy", ["separable"], "accuracy"),
    ("The same after erasure", ["erased"], "accuracy"),
    ("A fresh probe after erasure", ["erased-fresh"], "accuracy"),
    ("A nonlinear probe after erasure", ["erased-nonlinear"], "accuracy"),
    ("Share that transfers to SICK", ["transfer-dataset", "transfer-dataset-translation"], "removed"),
    ("A probe on a sample of the pairs", ["beyond-untrained"], "accuracy"),
    ("The same in an untrained network", ["beyond-untrained"], "untrained_accuracy"),
]


def markdown(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n" + "".join(f"| {' | '.join(row)} |\n" for row in [head, ["---"] * len(head), *rows]) + "\n"


def english_models(record: Record) -> dict[str, str]:
    return {model: name for model, name in ENGLISH.items() if model in record.run.models}


def main_findings(record: Record, study: str, model: str) -> list[Finding]:
    """List the judged main answers, controls included."""
    own = (each for each in record.findings if each.model == model and record.run.claim(each.claim).study == study)
    return [each for each in own if each.is_main and each.is_judged]


def main_cases(record: Record, claim: str, model: str) -> list[Case]:
    found = record.finding(claim, model)
    return [case for case in found.cases if case.verdict in JUDGED] if found and found.is_main else []


def traces(record: Record) -> str:
    def value(claims: Sequence[str], name: str, model: str) -> str:
        return joint_mean([case.values[name] for claim in claims for case in main_cases(record, claim, model)]).brief

    models = english_models(record)
    rows = ([words, *(value(claims, name, model) for model in models)] for words, claims, name in _TRACES)
    return markdown(["Value", *models.values()], rows)


def against_the_paper(record: Record) -> str:
    rows = []
    for family, title in (("templ", "Table 1, the templates"), ("sick", "Table 2, SICK")):
        cases = [case for case in record.cases if case.key.model == BERT and case.key.dataset.startswith(family)]
        cases = [case for case in cases if case.key.layer in (1, 6, 12) and case.values]
        gaps = [abs(c.values["accuracy"].value - c.paper) for c in cases if c.key.claim == "separable" and c.paper]
        left = [abs(case.values["accuracy"].value - 0.5) for case in cases if case.key.claim == "erased"]
        rows.append([title, str(len(gaps)), *(f"{each:.3f}" for each in (fmean(gaps), max(gaps), fmean(left)))])
    return markdown(["The paper's", "Values", "It-0, mean gap", "It-0, largest gap", "It-2, mean gap to chance"], rows)


def effects(record: Record) -> str:
    """Tabulate the edits of the verb, which are the ones that the answers on negation and voice rest on."""

    def cell(model: str, scope: str) -> list[str]:
        used, behaves = (record.finding(claim, model, scope) for claim in ("used", "behaves"))
        assert used and used.mean and behaves and behaves.mean
        return [f"{behaves.mean.value:.2f}", used.mean.brief]

    models = {model: name for model, name in english_models(record).items() if model != T5}
    head = ["Model", "Negation: accuracy", "Negation: effect", "Voice: accuracy", "Voice: effect"]
    return markdown(head, ([name, *cell(model, "negation"), *cell(model, "voice")] for model, name in models.items()))


def places(record: Record) -> str:
    """Tabulate BERT's largest effect at each place, so that like stands beside like."""

    def largest(dataset: str, role: str) -> str:
        cases = (case for case in record.cases if case.key[:4] == ("used", BERT, dataset, role) and case.key.layer)
        return f"{max(case.values['effect'].value for case in cases):.2f}"

    rows = [
        ("Negation, with *so* or *neither*", "so-neither", "cue", "rest"),
        ("Negation, with *too* or *either*", "too-either", "cue", "rest"),
        ("Voice", "voice", "cue", "verb"),
        ("Number", "number", "subject", "rest"),
    ]
    return markdown(
        ["Trace in BERT", "Edited in the cue", "Edited in the words after the cue"],
        ([words, largest(dataset, cue), largest(dataset, later)] for words, dataset, cue, later in rows),
    )


def tables(record: Record) -> dict[str, str]:
    return {
        "traces values": traces(record),
        "against the paper": against_the_paper(record),
        "effects": effects(record),
        "places": places(record),
    }

"""The tables of docs/findings.md, from the published record."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from claimbench.measures import JUDGED, Case
from claimbench.results.answer import bearing_on
from claimbench.results.findings import Finding
from claimbench.results.record import Record

BERT, T5, GERMAN = "google-bert/bert-base-uncased", "google-t5/t5-small", "google-bert/bert-base-german-cased"
GPT2, PYTHIA, SMOLLM = "openai-community/gpt2", "EleutherAI/pythia-160m", "HuggingFaceTB/SmolLM2-135M-Instruct"
ENGLISH = {
    BERT: "BERT",
    "FacebookAI/roberta-base": "RoBERTa",
    "google-bert/bert-base-multilingual-cased": "mBERT",
    "answerdotai/ModernBERT-base": "ModernBERT",
    GPT2: "GPT-2",
    PYTHIA: "Pythia",
    SMOLLM: "SmolLM2",
    T5: "t5-small",
}

# Each column: its heading, the claims of which a model has one, and the value.
_TRACES = [
    ("Probe", ["separable"], "accuracy"),
    ("After erasure", ["erased"], "accuracy"),
    ("Fresh probe", ["erased-fresh"], "accuracy"),
    ("Nonlinear probe", ["erased-nonlinear"], "accuracy"),
    ("Share that transfers", ["transfer-dataset", "transfer-dataset-translation"], "removed"),
]


def markdown(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *others = (f"| {' | '.join(row)} |\n" for row in [head, *rows])
    return f"\n{first}{'|---' * len(head)}|\n{''.join(others)}\n"


def main_findings(record: Record, study: str, model: str) -> list[Finding]:
    """List the judged main answers, controls included."""
    own = (each for each in record.findings if each.model == model and record.run.claim(each.claim).study == study)
    return [each for each in own if each.is_main and each.is_judged]


def main_cases(record: Record, claim: str, model: str) -> list[Case]:
    found = record.finding(claim, model)
    return [case for case in found.cases if case.verdict in JUDGED] if found and found.is_main else []


def untrained_accuracy(record: Record, model: str) -> float:
    """Give the probe's mean accuracy in an untrained network, on the main cases of `separable`."""
    controls = bearing_on(main_cases(record, "separable", model), record.by_claim["traces-beyond-untrained", model])
    return fmean(case.values["untrained"].value for case in controls)


def traces(record: Record) -> str:
    def row(model: str) -> list[str]:
        means = (
            fmean(case.values[value].value for claim in claims for case in main_cases(record, claim, model))
            for _, claims, value in _TRACES
        )
        return [ENGLISH[model], *(f"{each:.2f}" for each in (*means, untrained_accuracy(record, model)))]

    return markdown(["Model", *(heading for heading, _, _ in _TRACES), "Probe, untrained"], map(row, ENGLISH))


def effects(record: Record) -> str:
    """Tabulate the edits of the verb, which are the ones that the answers on negation and voice rest on."""

    def cell(model: str, scope: str) -> list[str]:
        used, behaves = (record.finding(claim, model, scope) for claim in ("used", "behaves"))
        assert used and used.mean and behaves and behaves.mean
        return [f"{behaves.mean.value:.2f}", used.mean.brief]

    models = {model: name for model, name in ENGLISH.items() if model != T5}
    head = ["Model", "Negation: accuracy", "Negation: effect", "Voice: accuracy", "Voice: effect"]
    return markdown(head, ([name, *cell(model, "negation"), *cell(model, "voice")] for model, name in models.items()))


def tables(record: Record) -> dict[str, str]:
    return {"traces values": traces(record), "effects": effects(record)}

"""The tables of docs/findings.md on BLiMP and Ettinger's items."""

from statistics import fmean

from findings_tables import BERT, GPT2, main_cases, markdown

from claimbench.measures import Case
from claimbench.results.joint import joint_mean
from claimbench.results.record import Record

LARGE_BERT, LARGE_GPT2 = "google-bert/bert-large-uncased", "openai-community/gpt2-large"
_ETTINGER = [
    ("Prefers the true word: simple, affirmative", "true-affirmative", "simple"),
    ("The same, negated", "true-negated", "simple"),
    ("Prefers the true word: natural, affirmative", "true-affirmative", "natural"),
    ("The same, negated", "true-negated", "natural"),
    ("Prefers the true word: less natural, affirmative", "true-affirmative", "less natural"),
    ("The same, negated", "true-negated", "less natural"),
    ("Prefers the fitting order of roles", "role-order", None),
    ("Has the true category among its five likeliest words", "names-category", "simple"),
    ("Has people's verb among its five likeliest words", "names-event", "whole"),
]


def _case(record: Record, claim: str, model: str, variant: str | None) -> Case:
    [found] = (case for case in record.cases if (*case.key[:2], case.key.variant) == (claim, model, variant))
    return found


def _first(case: Case) -> str:
    return next(iter(case.values.values())).brief


def blimp(record: Record) -> str:
    rows = []
    for large in (case for case in record.cases if case.key[:2] == ("grammatical", LARGE_GPT2)):
        name = large.key.variant
        others = (_first(_case(record, "grammatical", model, name)) for model in (GPT2, BERT))
        rows.append([name or "**all**", f"{large.paper:.2f}", _first(large), *others, f"{large.details['human']:.2f}"])
    return markdown(["Phenomenon", "gpt2-large, published", "gpt2-large", "GPT-2", "BERT", "People"], rows)


def ettinger(record: Record) -> str:
    def cells(case: Case, with_paper: bool) -> list[str]:
        paper = "not seen" if case.paper is None else f"{case.paper:.3f}"
        return [f"{next(iter(case.values.values())).value:.3f}", *[paper] * with_paper]

    rows = [
        [words, *(cell for m in (BERT, LARGE_BERT, GPT2) for cell in cells(_case(record, claim, m, kind), m != GPT2))]
        for words, claim, kind in _ETTINGER
    ]
    return markdown(["Share of items", "BERT", "Published", "BERT large", "Published", "GPT-2"], rows)


def side_by_side(record: Record) -> str:
    def encoded(model: str, suffix: str) -> str:
        cases = (case for case in main_cases(record, "separable", model) if case.key.dataset.endswith(suffix))
        return joint_mean([case.values["accuracy"] for case in cases]).brief

    def of_use(claim: str, model: str, scope: str) -> str:
        found = record.finding(claim, model, scope)
        assert found is not None
        return found.mean.brief if found.mean else ""

    def paradigms(model: str, word: str) -> str:
        cases = (case for case in record.cases if case.key[:2] == ("grammatical", model))
        rows = (row for case in cases for table in case.details.get("tables", ()) for row in table["rows"])
        return f"{fmean(row[2] for row in rows if word in row[0]):.2f}"

    def column(model: str, scope: str, suffix: str, word: str) -> list[str]:
        truth = _first(_case(record, "true-negated", model, "simple")) if scope == "negation" else "no such test"
        used, behaves = (of_use(claim, model, scope) for claim in ("used", "behaves"))
        return [encoded(model, suffix), used, behaves, paradigms(model, word), truth]

    questions = [
        "**Encoded:** a probe's accuracy",
        "**Used:** the share of the cue's effect that the verb's trace carries",
        "**Behaviour:** it predicts the word that our templates call for",
        "**Behaviour:** it prefers the grammatical sentence in BLiMP's paradigms on this",
        "**Behaviour:** it prefers the word that makes a simple negated statement true",
    ]
    kinds = [("negation", "-neg", "sentential_negation"), ("voice", "-pas", "passive")]
    columns = [column(model, *kind) for kind in kinds for model in (BERT, GPT2)]
    head = [f"{scope.capitalize()} in {name}" for scope, _, _ in kinds for name in ("BERT", "GPT-2")]
    return markdown(["Question", *head], zip(questions, *columns, strict=True))


def tables(record: Record) -> dict[str, str]:
    return {
        "blimp": blimp(record),
        "ettinger": ettinger(record),
        "side by side": side_by_side(record),
    }

"""What a probe reads, beside what the model uses."""

from claimbench.measures import JUDGED, Case
from claimbench.reporting import lookups
from claimbench.reporting.chart_layout import Kind, is_detailed, lay_out
from claimbench.reporting.charts import Chart, Panel, Series
from claimbench.reporting.tables import Cell, Table
from claimbench.reporting.views import Brief, Views
from claimbench.results.record import Record
from claimbench.studies.use import data
from claimbench.studies.use.data import ROLES
from claimbench.support.sequences import grouped

METHOD = (
    "These claims are in neither paper. They follow amnesic probing (Elazar et al., 2021), AlterRep "
    "(Ravfogel et al., 2021) and CausalGym (Arora et al., 2024)."
)
_EFFECT = (
    "An effect of 1 is the whole change in log-odds between a pair's two sentences. "
    "The role prediction is the mask, or a causal model's last token."
)
_EDITED = {"negation": "negation, in the verb", "voice": "voice, in the verb", "number": "number, in the cue"}
_BARS = "Bars are 95% intervals."
_VALUES = ("probe_accuracy", "effect", "ceiling")


def _measured(record: Record) -> list[Case]:
    return [case for case in lookups.cases_of(record, "used") if case.verdict in JUDGED]


def tables(record: Record) -> dict[str, Table]:
    cases = _measured(record)
    rows: list[list[Cell]] = [
        [*case.key[1:4], case.key.variant or case.key.layer, *map(case.values.get, _VALUES)] for case in cases
    ]
    notes = [_EFFECT, METHOD, *lookups.notes(record, cases)]
    table = Table(
        "What a probe reads, and what the model uses", ["model", "data set", "role", "layer", *_VALUES], rows, notes
    )
    return {"read-and-used": table} if rows else {}


def _lines(cases: list[Case], value: str) -> list[Series]:
    def line(role: str, own: list[Case]) -> Series:
        layers, found = [case.key.layer or 0 for case in own], [case.values[value] for case in own]
        if value == "ceiling":
            return Series(f"{role}, whole vector", layers, [each.value for each in found], "dashed", meaning=role)
        bars = [(each.low, each.high) for each in found] if value == "effect" else []
        return Series(role, layers, [each.value for each in found], meaning=role, y_intervals=bars)

    return [line(*each) for each in grouped(cases, lambda case: str(case.key.role)).items()]


def _effect_rows(cases: list[Case]) -> list[list[Panel]]:
    by_dataset = grouped(cases, lambda case: case.key.dataset)
    panels = [
        Panel(f"{own[0].key.model}\n{dataset}", _lines(own, "effect"), "layer", "effect", share=True)
        for dataset, own in by_dataset.items()
    ]
    return [panels[start : start + 2] for start in range(0, len(panels), 2)]


def _read_rows(cases: list[Case]) -> list[list[Panel]]:
    return [
        [
            Panel(f"{title}: a probe reads", _lines(own, "probe_accuracy"), "layer", "accuracy", chance=True),
            Panel(f"{title}: the whole vector gives", _lines(own, "ceiling"), "layer", "effect", share=True),
        ]
        for title, own in grouped(cases, lambda case: f"{case.key.model}\n{case.key.dataset}").items()
    ]


def figures(record: Record) -> list[Chart]:
    cases = [case for case in _measured(record) if case.key.layer is not None] if is_detailed(record) else []
    kinds = [
        Kind("effects", "The effect of an edit, by layer and edited word", f"{_EFFECT} {_BARS} {METHOD}", _effect_rows),
        Kind(
            "read-and-used",
            "What a probe reads, and the most that an edit can give",
            _EFFECT,
            _read_rows,
            is_extra=True,
        ),
    ]
    return [chart for kind in kinds for chart in lay_out(record, kind, cases)]


def examples(dataset: str) -> list[str]:
    variants = data.load(dataset).items[0].variants if dataset in data.NAMES else ()
    return [f"[{each.word}]".join(each.gap) for each in variants]


VIEWS = Views(
    citation="",
    tables=tables,
    charts=figures,
    heading="What the model uses",
    roles=ROLES,
    files=["tables/read-and-used", "figures/read-and-used*", "figures/effects", "figures/effects-[0-9]*"],
    briefs={
        "behaves": Brief("It predicts the fitting word"),
        "used": Brief("It uses the trace", scopes=_EDITED),
        "erasure-cost": Brief(
            "Erasure costs it that word", {"before": "Accuracy before erasure is", "after": "After it,"}
        ),
        "harmless": Brief("Erasure spares other words"),
    },
    terms={
        "cue": "The word in which two variants differ, such as not against indeed.",
        "changed": "As a role, in a file of yours: the words in which a pair's sentences differ.",
        "rest": "As a role: all of the clause after the cue, edited together.",
        "prediction": "As a role: the position that predicts the word: the mask, or a causal model's last token.",
        "effect": "A word gets the other variant's coordinate on the direction between the class means. The effect is "
        "the share of the whole change in log-odds that this causes.",
        "ceiling": "The effect when the word gets the other variant's whole vector.",
        "kl": "How far a prediction moves, as the Kullback-Leibler divergence in nats. 0 is not at all.",
        "so-neither": "Model-written sentences with did indeed or did not, which go on with so or neither.",
        "too-either": "The same clauses, which end in too or either.",
        "voice": "Model-written clauses with has or was before a participle, which go on with the or by.",
        "number": "Model-written singular and plural subjects before another noun, which go on with is or are.",
        "who-acted": "Model-written active and passive clauses about two people, and then the question who acted.",
    },
    examples=examples,
)

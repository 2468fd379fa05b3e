"""What a probe reads, beside what the model uses."""

from claimbench.measures import JUDGED, Case
from claimbench.reporting import lookups
from claimbench.reporting.chart_layout import Kind, is_detailed, lay_out
from claimbench.reporting.charts import Chart, Panel, Series
from claimbench.reporting.tables import Cell, Table
from claimbench.reporting.views import Brief, Views
from claimbench.results.record import Record
from claimbench.studies.use import data

METHOD = (
    "These claims are in neither paper. They follow amnesic probing (Elazar et al., 2021), AlterRep "
    "(Ravfogel et al., 2021) and CausalGym (Arora et al., 2024)."
)
_VALUES = ("probe_accuracy", "effect", "ceiling")


def _measured(record: Record) -> list[Case]:
    return [case for case in lookups.cases_of(record, "used") if case.verdict in JUDGED]


def sentences(cases: list[Case]) -> list[str]:
    """State each model's finding at the verb: its largest effect, and what a probe reads there."""
    found = []
    for model, own in lookups.grouped((c for c in cases if c.key.role == "verb"), lambda case: case.key.model).items():
        most = max(own, key=lambda case: case.values["effect"].value)
        read, effect = most.values["probe_accuracy"].value, most.values["effect"].value
        found.append(
            f"In {model}, the verb's trace carries at most {effect:z.0%} of the behaviour ({most.key.dataset}, "
            f"layer {most.key.layer}), where a probe reads it at {read:.2f}."
        )
    return found


def tables(record: Record) -> dict[str, Table]:
    cases = _measured(record)
    rows: list[list[Cell]] = [[*case.key[1:5], *(case.values[name] for name in _VALUES)] for case in cases]
    notes = [*sentences(cases), METHOD, *lookups.notes(record, cases)]
    table = Table(
        "What a probe reads, and what the model uses", ["model", "data set", "role", "layer", *_VALUES], rows, notes
    )
    return {"read-and-used": table} if rows else {}


def _rows(cases: list[Case]) -> list[list[Panel]]:
    def lines(own: list[Case], value: str) -> list[Series]:
        return [
            Series(
                f"{role}, whole vector" if value == "ceiling" else str(role),
                [case.key.layer or 0 for case in at],
                [case.values[value].value for case in at],
                "dashed" if value == "ceiling" else "solid",
                meaning=str(role),
            )
            for role, at in lookups.grouped(own, lambda case: case.key.role).items()
        ]

    return [
        [
            Panel(
                f"{own[0].key.model}\n{dataset}: a probe reads", lines(own, "probe_accuracy"), "layer", "accuracy", True
            ),
            Panel(
                f"{own[0].key.model}\n{dataset}: the model uses",
                lines(own, "effect") + lines(own, "ceiling"),
                "layer",
                "effect",
            ),
        ]
        for dataset, own in lookups.grouped(cases, lambda case: case.key.dataset).items()
    ]


def figures(record: Record) -> list[Chart]:
    cases = _measured(record) if is_detailed(record) else []
    caption = " ".join(
        [*sentences(cases), "An effect of 1 is the whole change in log-odds between the variants.", METHOD]
    )
    return list(
        lay_out(record, Kind("read-and-used", "What a probe reads, and what the model uses", caption, _rows), cases)
    )


def examples(dataset: str) -> list[str]:
    variants = data.load(dataset).items[0].variants if dataset in data.NAMES else ()
    return [f"[{each.word}]".join(each.gap) for each in variants]


VIEWS = Views(
    tables=tables,
    charts=figures,
    heading="What the model uses",
    roles=data.ROLES,
    files=["tables/read-and-used", "figures/read-and-used*"],
    briefs={
        "behaves": Brief("It predicts what the cue calls for"),
        "used": Brief("It uses the verb's trace for that"),
        "harmless": Brief("Erasing spares unrelated words"),
    },
    terms={
        "cue": "The word in which two variants differ, such as not against indeed.",
        "rest": "As a role: the verb, the article and the object together, which is all of the clause after the cue.",
        "effect": "A word gets the other variant's coordinate on the direction between the class means. The effect is "
        "the share of the whole change in log-odds that this causes.",
        "ceiling": "The effect when the word gets the other variant's whole vector.",
        "kl": "How far a prediction moves, as the Kullback-Leibler divergence in nats. 0 is not at all.",
        "so-neither": "Model-written sentences with did indeed or did not, which go on with so or neither.",
        "too-either": "The same clauses, which end in too or either.",
        "who-acted": "Model-written active and passive clauses about two people, and then the question who acted.",
    },
    examples=examples,
)

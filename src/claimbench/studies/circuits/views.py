"""The heads that carry the indirect object, beside those of the paper's circuit."""

from claimbench.reporting import by_layer, lookups
from claimbench.reporting.tables import Cell, Table
from claimbench.reporting.views import Brief, Views
from claimbench.results.record import Record
from claimbench.studies.circuits.data import few

# In gpt2, as Wang et al. list them in their code. They count layers from 0.
_CIRCUIT = {
    "name mover": "9.9 10.0 9.6",
    "backup name mover": "10.10 10.6 10.2 10.1 11.2 9.7 9.0 11.9",
    "negative name mover": "10.7 11.10",
    "subject inhibition": "7.3 7.9 8.6 8.10",
    "induction": "5.5 5.8 5.9 6.9",
    "duplicate token": "0.1 0.10 3.0",
    "previous token": "2.2 4.11",
}
ROLES = {head: role for role, heads in _CIRCUIT.items() for head in heads.split()}
_RANDOM = {"best_random": "The best of nine random choices has", "mean_random": "Their mean is"}
_AGAINST = 2  # heads with the most negative effect, which are shown too


def tables(record: Record) -> dict[str, Table]:
    rows: list[list[Cell]] = []
    for case in (cases := lookups.measured(lookups.cases_of(record, "few-heads"))):
        effects = {
            f"{layer}.{head}": effect
            for grid in by_layer.grids(case).values()
            for layer, row in enumerate(grid)
            for head, effect in enumerate(row)
        }
        ranked = sorted(effects, key=lambda head: -effects[head])
        count = few(record.run.protocol["circuits"]["heads"], len(ranked))
        is_papers = case.key.model in (record.run.claim("few-heads").tested or ())
        for number, head in enumerate([*ranked[:count], *ranked[-_AGAINST:]]):
            role = ROLES.get(head, "not in it") if is_papers else None
            why = "among the largest" if number < count else "among the lowest"
            rows.append([case.key.model, head, why, effects[head], role])
    notes = [
        "Heads are named as in the paper, which counts blocks and heads from 0: 8.6 is layer 9, head 6 in our figures.",
        "An effect is the share of the counterfactual's change in log-odds that this head alone brings about, on the "
        "prompts that chose it. Effects do not add up, since heads feed each other.",
        *lookups.notes(record, cases),
    ]
    columns = ["model", "head", "why it is here", "effect", "in the paper's circuit"]
    return {"heads": Table("The heads that carry the indirect object", columns, rows, notes)} if rows else {}


VIEWS = Views(
    citation="Wang et al., 2022; Olsson et al., 2022",
    tables=tables,
    charts=by_layer.charts,
    heading="Circuits",
    files=["tables/heads", *by_layer.FILES],
    briefs={
        "indirect-object": Brief("It prefers the indirect object", {"logit_difference": "Its lead in logits is"}),
        "few-heads": Brief("A few heads carry that preference"),
        "few-beyond-random": Brief("Random heads carry less", _RANDOM),
        "induction-head": Brief("A head looks at what came next"),
        "head-beyond-random": Brief("Random heads do so less", _RANDOM),
        "induction-copies": Brief("Copying needs such heads"),
        "copies-beyond-random": Brief("It needs random heads less", _RANDOM),
    },
    terms={
        "indirect-objects": "128 model-written prompts such as 'When Anna and Tom got to the station, Tom handed a key "
        "to'. In a prompt's counterfactual, the other person gives.",
        "repeated-words": "48 lists of 16 unrelated words, of which each is said twice.",
        "logit_difference": "The log-odds of the indirect object against the subject, in nats.",
    },
)

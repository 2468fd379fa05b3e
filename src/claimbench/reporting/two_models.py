"""The differences between two models, for a terminal and as a table."""

from collections import Counter
from collections.abc import Sequence

from claimbench.reporting import tables
from claimbench.reporting.summary import wrapped
from claimbench.results.model_differences import Contender, Difference, between, judged_models
from claimbench.results.record import Record

METHOD = (
    "The lead is how much further the first model lies on the claim's side of its threshold, on the main cases that "
    "both have. Its interval is paired, and widened for the number of claims, so that the chance of any false "
    "difference is at most 5%."
)


def text(first: str, second: str, found: Sequence[Difference]) -> str:
    rows: list[list[tables.Cell]] = [[each.name, each.first, each.second, each.lead, each.verdict] for each in found]
    counts = Counter(each.verdict for each in found)
    opening = (
        f"{first} (first) beside {second} (second): better in {counts['better']}, worse in {counts['worse']}, "
        f"cannot tell in {counts['cannot tell']}."
    )
    table = tables.plain(tables.Table("", ["claim", "first", "second", "lead", "the first is"], rows))
    return "\n".join([*wrapped(opening), table.rstrip(), *wrapped(METHOD)])


def closing(record: Record) -> list[str]:
    """Compare the two models that the user named, or say how to compare two of more."""
    models = judged_models(record) if record.run.filters.models else []
    if len(models) > 2:
        return ["To compare two of the models: claimbench compare-models RESULTS --model=NAME --model=NAME"]
    found = between(*(Contender(record, name) for name in models)) if len(models) == 2 else []
    return ["", text(models[0], models[1], found), ""] if found else []

"""The differences between two models, for a terminal and as a table."""

from collections import Counter

from claimbench.reporting import tables
from claimbench.reporting.lookups import grouped
from claimbench.reporting.summary import wrapped
from claimbench.results.model_differences import Contender, between, judged_models, not_compared
from claimbench.results.record import Record
from claimbench.results.wording import listed

_COLUMNS = ("claim", "first", "second", "lead", "the first is", "only on")
_VERDICTS = ("better", "worse", "higher", "lower", "cannot tell")
METHOD = (
    "A claim of quality is better or worse, and the lead is how much better the first model is. Other claims only "
    "describe a model, and the lead is how much higher its value is. The intervals are paired, and widened so that the "
    "chance of any false difference is at most 5%. Where the models share only some cases, all three numbers are of "
    "those."
)


def text(first: Contender, second: Contender) -> str:
    found = between(first, second)
    rows: list[list[tables.Cell]] = [
        [each.name, each.first, each.second, each.lead, each.verdict, each.shared] for each in found
    ]
    counts = Counter[str](each.verdict for each in found)
    told = [f"{word} in {counts[word]}" for word in _VERDICTS if counts[word] or word not in ("higher", "lower")]
    opening = f"{first.model} (first) beside {second.model} (second): {', '.join(told)}."
    table = tables.plain(tables.without_empty_columns(tables.Table("", _COLUMNS, rows)))
    return "\n".join([*wrapped(opening), table.rstrip(), *wrapped(not_compared(first, second)), *wrapped(METHOD)])


def closing(record: Record, verbose: bool) -> list[str]:
    """Compare the two models that the user named, or say how to compare two of more."""
    models = judged_models(record) if record.run.filters.models else []
    if len(models) > 2:
        return ["To compare two of the models: claimbench compare-models RESULTS --model=NAME --model=NAME"]
    both = [Contender(record, name) for name in models]
    if verbose or len(both) != 2:
        return ["", text(*both), ""] if len(both) == 2 and between(*both) else []
    clear = grouped((each for each in between(*both) if each.verdict != "cannot tell"), lambda each: each.verdict)
    told = "; ".join(f"{word} in {listed([each.name for each in own])}" for word, own in clear.items())
    return (
        wrapped(f"Beside {models[1]}, {models[0]} is {told or 'clearly different in no claim'}.")
        if between(*both)
        else []
    )

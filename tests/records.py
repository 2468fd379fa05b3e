"""Small records for the tests of compare, merge and history."""

from claimbench.measures import Case, Check, Key, Value, Verdict, worst
from claimbench.results.record import Record
from claimbench.results.run import Run
from claimbench.results.upgrade import upgrade

HIGH = (Check("accuracy", at_least=0.7),)


def value(centre, margin=0.01, paired=True):
    """Paired values share their noise, as two runs on the same data nearly do."""
    return Value(centre, centre - margin, centre + margin, (margin, -margin) if paired else ())


def case(accuracy, checks=HIGH, values=None, rests_on=None, **key):
    """A measured case, or for a Verdict one without values."""
    key = Key(**{"claim": "separable", "model": "m", "dataset": "d", "role": "verb", "layer": 1} | key)
    if isinstance(accuracy, Verdict):
        return Case(key, accuracy, "the reason", rests_on=rests_on)
    values = {"accuracy": accuracy if isinstance(accuracy, Value) else value(accuracy)} | (values or {})
    verdict = worst(check.verdict(values[check.name]) for check in checks)
    return Case(key, verdict, values=values, checks=checks, rests_on=rests_on)


def record(*cases, **run):
    models = {c.key.model: {"weights": f"hash of {c.key.model}", "layers": 12} for c in cases}
    stored = Run.model_validate(
        {"profile": "smoke", "seed": 0, "dtype": "float32", "complete": True, "versions": {}, "models": models}
        | {"datasets": {c.key.dataset: {"digest": "abc"} for c in cases}, "protocol": {"traces": {"splits": 20}}}
        | run
    )
    return Record(*upgrade(stored, cases))

"""The experiments that stand in bench/, run on planted vectors and predictions in place of a model's."""

import functools
import runpy
from types import SimpleNamespace

from claimbench.measures import Key
from claimbench.studies.traces import in_map
from claimbench.support import suite

_module = functools.cache(lambda name: runpy.run_path(str(suite.ROOT / "bench" / f"test_{name}.py")))


def _measured(module, test, fixture, other=None, variant=None):
    """Give the measurement that a bench function judges."""
    judged = []
    study = SimpleNamespace(cached=lambda cell, measure: measure(), erasure_from_elsewhere=lambda cell: other)
    study.matched_with_layer_0, study.trained_and_untrained = (
        lambda cell: (fixture, other),
        lambda cell: (fixture, other, ""),
    )
    study.is_mapped = study.save_eraser = study.save_tuned = lambda cell: False
    claim = SimpleNamespace(judge=lambda found: judged.append(found) or SimpleNamespace(holds=True))
    function = _module(module)[f"test_{test}"]
    fixtures = [lambda cell: fixture] if function.__code__.co_argcount == 4 else []
    function(study, Key(test, "m", "d", variant=variant), *fixtures, claim)
    return judged[0]


def _of(module, *tests):
    return [functools.partial(_measured, module, test) for test in tests]


separable, erased, closer, preserved = _of("traces", "separable", "erased", "closer", "preserved")
erased_fresh, erased_nonlinear, closer_than_random = _of(
    "controls", "erased_fresh", "erased_nonlinear", "closer_than_random"
)
beyond_ceiling, beyond_position, beyond_untrained = _of(
    "controls", "beyond_ceiling", "beyond_position", "beyond_untrained"
)
no_leak, transferred, v_measure_order = (
    *_of("controls", "no_leak"),
    *_of("transfer", "transfer_dataset"),
    *_of("tag_vectors", "v_measure_order"),
)


apart, less_apart = in_map.apart, in_map.less_apart
order, recall_of_oder = (_module("tag_prediction")[name] for name in ("order", "recall_of_oder"))


def fine_tuned(scoring, variant, tuned, untouched, renormalized):
    trainings = SimpleNamespace(scoring=lambda variant: scoring, tested=lambda: (tuned, ""))
    trainings.untouched = lambda: (untouched, renormalized)
    return _measured("tag_prediction", "fine_tuned", trainings, variant=variant)

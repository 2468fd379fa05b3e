"""Run every cell of a plan in this process, without pytest."""

import functools
import inspect
import runpy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from claimbench.errors import InputError, NotApplicable
from claimbench.measures import Case, Key
from claimbench.packages import claim_id
from claimbench.runner.finish import Outcome, OutputPlan
from claimbench.runner.judge import Judge, default_bench, endings
from claimbench.runner.plan import Plan
from claimbench.runner.recorder import Recorder


@dataclass(frozen=True)
class _BenchFunction:
    function: Callable[..., object]
    module: dict[str, Any]

    @property
    def parameters(self) -> list[str]:
        return [
            name for name, each in inspect.signature(self.function).parameters.items() if each.default is each.empty
        ]

    @property
    def _marks(self) -> list[Any]:
        shared = self.module.get("pytestmark", [])
        return [*getattr(self.function, "pytestmark", []), *(shared if isinstance(shared, list) else [shared])]

    @property
    def skip_reason(self) -> str | None:
        for mark in self._marks:
            if mark.name == "skip":
                return str(mark.kwargs.get("reason", next(iter(mark.args), "unconditional skip")))
            if mark.name == "skipif" and any(mark.args or [mark.kwargs.get("condition", True)]):
                return str(mark.kwargs.get("reason", ""))
        return None

    def needs_of_pytest(self, offered: set[str]) -> list[str]:
        """Name the fixtures and marks that only pytest can serve."""
        markers = {
            name: inspect.getattr_static(each, "_fixture_function_marker", None) for name, each in self.module.items()
        }
        automatic = (name for name, marker in markers.items() if marker and marker.autouse)
        used = (name for mark in self._marks if mark.name == "usefixtures" for name in mark.args)
        fixtures = [f"the fixture {name}" for name in (*self.parameters, *automatic, *used) if name not in offered]
        in_text = any(mark.name == "skipif" and str in map(type, mark.args) for mark in self._marks)
        return fixtures + ["a skipif whose condition is text"] * in_text


def run(plan: Plan, outputs: OutputPlan) -> Outcome:
    functions = _bench_functions(plan)
    recorder = Recorder(plan, plan.every_cell, outputs)
    for cell in sorted(plan.every_cell, key=plan.turn):
        recorder.add(_measure(plan, cell, functions[cell.claim]))
    return recorder.finish()


def _measure(plan: Plan, cell: Key, bench: _BenchFunction) -> Case:
    judge = Judge(plan, cell)
    if (reason := bench.skip_reason) is not None:
        return judge.conclude(NotApplicable(reason))
    offered = {**plan.studies, "cell": cell, "claim": judge}
    try:
        bench.function(**{name: offered[name] for name in bench.parameters})
    except BaseException as error:
        if not isinstance(error, endings()):
            raise
        return judge.conclude(error)
    return judge.conclude()


def _bench_functions(plan: Plan) -> dict[str, _BenchFunction]:
    """Find each claim's function, and refuse one that cannot run without pytest."""
    read, found = functools.cache(lambda path: runpy.run_path(str(path))), dict[str, _BenchFunction]()
    for study in (study for name, study in plan.studies.items() if not plan.catalog.bench_of(name)):
        found |= {claim_id(name): _BenchFunction(function, {}) for name, function in default_bench(study).items()}
    for path in (path for study in plan.studies for path in plan.catalog.bench_of(study)):
        for name, function in read(path).items():
            if name.startswith("test_") and claim_id(name) in plan.cells:
                found[claim_id(name)] = bench = _BenchFunction(function, read(path))
                if needs := bench.needs_of_pytest({*plan.studies, "cell", "claim"}):
                    raise InputError(
                        f"{name} in {Path(path).name} needs {needs[0]}, which only pytest has. evaluate gives a bench "
                        "function its study, `cell` and `claim`: use only those, or check it with `claimbench run`"
                    )
    if missing := [claim for claim in plan.cells if claim not in found]:
        raise InputError(f"the claim {missing[0]} has no bench function")
    return found

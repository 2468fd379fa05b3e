"""Run every cell of a plan in this process, without pytest."""

import functools
import runpy
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from unittest import SkipTest

from claimbench.core.functions import files
from claimbench.errors import InputError
from claimbench.measures import Case, Key
from claimbench.packages import claim_id, claim_of
from claimbench.runner.finish import Outcome, OutputPlan
from claimbench.runner.judge import Judge, default_bench, expected
from claimbench.runner.marked import Marked
from claimbench.runner.plan import Plan
from claimbench.runner.recorder import Recorder


def collect(plan: Plan, own: Sequence[Marked]) -> dict[Key, Marked]:
    """Add the user's claims to the plan, and give each cell's function. One that needs pytest is refused."""
    found: dict[Key, Marked] = {}
    for test in (each for marked in own if plan.add_claim(claim_of(marked.function)) for each in marked.parametrized()):
        test.refuse_fixtures({"model", "layer"} if plan.settings.model and "model" in test.parameters else ())
        for cell in plan.own_cells(claim_of(test.function).id, "model" in test.parameters, "layer" in test.parameters):
            if found.setdefault(cell := cell._replace(variant=test.variant), test) is test:
                plan.add_cell(cell)
            elif found[cell].function != test.function:
                raise InputError(f"there is another claim called {cell.claim}: rename the function")
    plan.close()
    read, bench = functools.cache(lambda path: runpy.run_path(str(path))), dict[str, Marked]()
    for name, study in plan.studies.items():
        paths = plan.catalog.bench_of(name)
        for module in map(read, paths) if paths else [default_bench(study)]:
            bench |= {claim_id(own): Marked.of(each, module) for own, each in module.items() if own.startswith("test_")}
    for claim, cells in plan.cells.items():
        if cells[0] not in found and claim not in bench:
            raise InputError(f"the claim {claim} has no bench function")
        if cells[0] not in found:
            bench[claim].refuse_fixtures({*plan.fixtures, "cell", "claim"})
            found |= dict.fromkeys(cells, bench[claim])
    return found


def run(plan: Plan, tests: dict[Key, Marked], outputs: OutputPlan) -> Outcome:
    recorder = Recorder(plan, plan.every_cell, outputs)
    for cell in sorted(plan.every_cell, key=plan.turn):
        recorder.add(_measure(plan, cell, tests[cell]))
    return recorder.finish()


def _measure(plan: Plan, cell: Key, test: Marked) -> Case:
    judge, is_own = Judge(plan, cell, test.function), bool(claim_of(test.function))
    if (reason := test.reason_of("skip", "skipif")) is not None:
        return judge.conclude(SkipTest(reason))
    if test.file:
        files.prefer_siblings(Path(test.file))
    with plan.own.model_for(cell) if is_own and "model" in test.parameters else nullcontext() as model:
        offered = {"model": model, "layer": cell.layer} if is_own else {**plan.fixtures, "cell": cell, "claim": judge}
        case, _ = judge.run_case({name: offered[name] for name in test.parameters} | test.arguments)
    return case if (reason := test.reason_of("xfail")) is None else expected(case, reason)

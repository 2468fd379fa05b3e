"""Measure and judge the cells of a plan. The pytest plugin is a front on this, and it runs without one too."""

import functools
import inspect
import runpy
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from claimbench.core.claim import Measurement
from claimbench.core.finish import Ending, Outcome
from claimbench.core.plan import Plan
from claimbench.core.recorder import Recorder
from claimbench.errors import InputError, NotApplicable, Unavailable
from claimbench.measures import Case, Key, Verdict


def claim_of(function: str) -> str:
    """The bench function test_two_words is the claim two-words."""
    return function.removeprefix("test_").replace("_", "-")


class Judge:
    """What a bench function gets as `claim`. It keeps the case, however the function ends."""

    def __init__(self, plan: Plan, cell: Key) -> None:
        self.plan, self.cell = plan, cell
        self.case: Case | None = None

    def judge(self, found: Measurement) -> None:
        claim = self.plan.catalog.claims[self.cell.claim]
        self._keep(claim.judge(self.cell, self.plan.facts(self.cell), found))

    def stopped_by(self, error: BaseException) -> Case:
        if isinstance(error, NotApplicable):
            return self._keep(Case(self.cell, Verdict.NOT_APPLICABLE, str(error)))
        if isinstance(error, Unavailable):
            return self._keep(Case(self.cell, Verdict.NOT_RUN, str(error)))
        return self._keep(Case(self.cell, Verdict.ERROR, str(error) if isinstance(error, InputError) else repr(error)))

    def judged(self) -> Case:
        if self.case is None:
            raise InputError(f"the bench function of {self.cell.claim} never calls claim.judge")
        return self.case

    def _keep(self, case: Case) -> Case:
        self.case = replace(case, rests_on=self.plan.study_of(self.cell).rests_on(self.cell))
        return self.case


def run(plan: Plan, ending: Ending) -> Outcome:
    """Every cell of the plan, in this process."""
    read = functools.cache(_bench_functions)
    functions = {
        claim: function
        for study in plan.studies
        for path in plan.catalog.bench_of(study)
        for claim, function in read(path).items()
    }
    if missing := [claim for claim in plan.cells if claim not in functions]:
        raise InputError(f"the claim {missing[0]} has no bench function")
    recorder = Recorder(plan, plan.every_cell, ending)
    for cell in sorted(plan.every_cell, key=plan.turn):
        recorder.add(measure(plan, cell, functions[cell.claim]))
    return recorder.finish()


def measure(plan: Plan, cell: Key, function: Callable[..., object]) -> Case:
    judge = Judge(plan, cell)
    offered = {**plan.studies, "cell": cell, "claim": judge}
    try:
        function(**{name: offered[name] for name in inspect.signature(function).parameters if name in offered})
        return judge.judged()
    except Exception as error:
        return judge.stopped_by(error)


def _bench_functions(path: Path) -> dict[str, Any]:
    return {claim_of(name): each for name, each in runpy.run_path(str(path)).items() if name.startswith("test_")}

"""Turn one call of a bench function into a case. Under pytest and under `evaluate`, this alone decides the verdict."""

import sys
from dataclasses import replace
from unittest import SkipTest

from claimbench.core.claim import Measurement
from claimbench.credentials import masked
from claimbench.errors import InputError, NotApplicable, Unavailable
from claimbench.measures import Case, Key, Verdict
from claimbench.runner.plan import Plan


def claim_of(function: str) -> str:
    """Name the claim of a bench function: test_two_words is the claim two-words."""
    return function.removeprefix("test_").replace("_", "-")


def endings() -> tuple[type[BaseException], ...]:
    """List the exceptions that end one case and not the run. pytest's skip and fail are no `Exception`."""
    pytest = sys.modules.get("pytest")
    return (Exception, pytest.skip.Exception, pytest.fail.Exception) if pytest else (Exception,)


def _is_skip(error: BaseException) -> bool:
    pytest = sys.modules.get("pytest")
    return isinstance(error, (SkipTest, pytest.skip.Exception, pytest.xfail.Exception) if pytest else SkipTest)


class Judge:
    """What a bench function gets as `claim`."""

    def __init__(self, plan: Plan, cell: Key) -> None:
        self._plan, self._cell = plan, cell
        self._judged: Case | None = None

    def judge(self, found: Measurement) -> Case:
        """Compare a measurement with the claim's thresholds, and give the case with its `verdict` and `reason`."""
        self._judged = self._plan.catalog.claims[self._cell.claim].judge(
            self._cell, self._plan.facts(self._cell), found
        )
        return self._judged

    def conclude(self, error: BaseException | None = None) -> Case:
        """Give the case of a bench function that has returned, or has raised this error."""
        return replace(self._case(error), rests_on=self._plan.study_of(self._cell).rests_on(self._cell))

    def _case(self, error: BaseException | None) -> Case:
        cell, judged = self._cell, self._judged
        if judged and (error is None or _is_skip(error) or (isinstance(error, AssertionError) and not judged.holds)):
            return judged
        if error is None:
            return Case(cell, Verdict.ERROR, f"the bench function of {cell.claim} never calls claim.judge")
        if isinstance(error, NotApplicable) or _is_skip(error):
            return Case(cell, Verdict.NOT_APPLICABLE, masked(str(error)))
        if isinstance(error, Unavailable):
            return Case(cell, Verdict.NOT_RUN, str(error))
        return Case(cell, Verdict.ERROR, str(error) if isinstance(error, InputError) else masked(repr(error)))

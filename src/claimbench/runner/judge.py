"""Run one case. Under pytest and under `evaluate`, this alone decides the verdict."""

import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from claimbench.core.claim import Measurement
from claimbench.core.study import Study
from claimbench.credentials import masked
from claimbench.errors import InputError, NotApplicable, Unavailable, is_ours, is_skip, line_in, said, where_and_what
from claimbench.measures import SKIPPED, Case, Key, Verdict
from claimbench.packages import claim_of
from claimbench.runner.plan import Plan


def default_bench(study: Study) -> dict[str, Callable[..., None]]:
    """Give a bench function for each claim of a study that has none of its own, by its name."""

    def bench_function() -> Callable[..., None]:
        def test(cell: Key, claim: Judge) -> None:
            claim.judge(study.measure(cell))

        vars(test)["__test__"] = True  # whatever the user's pytest takes for a test's name
        return test

    return {f"test_{claim.replace('-', '_')}": bench_function() for claim in study.spec.claims}


class Judge:
    """One case of a function, which is a claim of the user's or a bench function. The latter gets it as `claim`."""

    def __init__(self, plan: Plan, cell: Key, function: Callable[..., Any]) -> None:
        self._plan, self._cell, self._function = plan, cell, function
        self._judged: Case | None = None

    def judge(self, found: Measurement) -> Case:
        """Compare a measurement with the claim's thresholds, and give the case with its `verdict` and `reason`."""
        plan, cell = self._plan, self._cell
        self._judged = plan.catalog.claims[cell.claim].judge(cell, plan.facts(cell), found)
        return self._judged

    def run_case(self, arguments: Mapping[str, Any]) -> tuple[Case, BaseException | None]:
        """Call the function, and give the case with what the function raised."""
        __tracebackhide__ = True
        pytest = sys.modules.get("pytest")  # its skip and fail are no `Exception`
        endings = (Exception, SystemExit, *([pytest.skip.Exception, pytest.fail.Exception] if pytest else []))
        try:
            with ExitStack() as stack:
                if "torch" in sys.modules:  # a conftest or a file of claims may have switched TF32 on
                    from claimbench.support.products import exact_float32

                    stack.enter_context(exact_float32())
                if claim_of(self._function):
                    self.judge(self._plan.own.call(self._cell, self._function, arguments))
                else:
                    self._function(**arguments)
        except endings as error:
            if pytest and isinstance(error, pytest.exit.Exception):
                raise
            return self.conclude(error), error
        return self.conclude(), None

    def conclude(self, error: BaseException | None = None) -> Case:
        """Give the case of a function that has returned, or that ended in this error."""
        study = self._plan.study_of(self._cell)
        case = replace(self._case(error), rests_on=study.rests_on(self._cell).beyond(self._cell))
        if not (items := case.items):
            return case
        every = {} if self._plan.settings.no_text else items.texts or study.texts(case.key.dataset)
        # The gate shows the items that moved most, which need not be wrong.
        shown = items.ids if case.verdict is Verdict.MEASURED or items.texts else (items.ids[at] for at in case.wrong)
        texts = {id_: every[id_] for id_ in shown if id_ in every}
        lines = study.lines(case.key.dataset) if case.key.dataset in study.context.own_data else {}
        rows = tuple(lines[id_] for id_ in items.ids) if lines else ()
        return replace(case, items=replace(items, texts=texts, rows=rows))

    def _case(self, error: BaseException | None) -> Case:
        cell, judged, no_text = self._cell, self._judged, self._plan.settings.no_text
        if judged and (error is None or is_skip(error) or (isinstance(error, AssertionError) and not judged.holds)):
            return judged
        if error is None:
            return Case(cell, Verdict.ERROR, f"the bench function of {cell.claim} never calls claim.judge")
        if isinstance(error, NotApplicable) or is_skip(error):
            details = {SKIPPED: True} if is_skip(error) and claim_of(self._function) else {}
            return Case(cell, Verdict.NOT_APPLICABLE, said(error, no_text), details=details)
        if isinstance(error, Unavailable):
            return Case(cell, Verdict.NOT_RUN, str(error))
        file = Path(inspect.unwrap(self._function).__code__.co_filename)
        if isinstance(error, InputError) and is_ours(error) and not (claim_of(self._function) and line_in(error, file)):
            return Case(cell, Verdict.ERROR, said(error, no_text))
        return Case(
            cell, Verdict.ERROR, masked(f"{self._function.__name__} raised {where_and_what(error, file, no_text)}")
        )


def expected(case: Case, reason: str) -> Case:
    """Give the case of a test that has pytest's mark xfail, under which an error is no fault either."""
    known = f"marked xfail: {reason}".removesuffix(": ")
    if case.verdict is Verdict.ERROR:
        return replace(case, verdict=Verdict.NOT_APPLICABLE, reason=f"{known} ({case.reason})", details={SKIPPED: True})
    return replace(case, known=case.known or known) if case.reason and case.values else case

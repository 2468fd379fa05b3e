"""Turn one call of a bench function into a case. Under pytest and under `evaluate`, this alone decides the verdict."""

import sys
from collections.abc import Callable
from dataclasses import replace

from claimbench.core.claim import Measurement
from claimbench.core.study import Study
from claimbench.credentials import masked
from claimbench.errors import InputError, NotApplicable, Unavailable, is_skip
from claimbench.measures import Case, Key, Verdict
from claimbench.runner.plan import Plan


def endings() -> tuple[type[BaseException], ...]:
    """List the exceptions that end one case and not the run. pytest's skip and fail are no `Exception`."""
    pytest = sys.modules.get("pytest")
    return (Exception, pytest.skip.Exception, pytest.fail.Exception) if pytest else (Exception,)


def default_bench(study: Study) -> dict[str, Callable[..., None]]:
    """Give a bench function for each claim of a study that has none of its own, by its name."""

    def bench_function() -> Callable[..., None]:
        def test(cell: Key, claim: Judge) -> None:
            claim.judge(study.measure(cell))

        vars(test)["__test__"] = True  # whatever the user's pytest takes for a test's name
        return test

    return {f"test_{claim.replace('-', '_')}": bench_function() for claim in study.spec.claims}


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
        study = self._plan.study_of(self._cell)
        case = replace(self._case(error), rests_on=study.rests_on(self._cell))
        if not (items := case.items):
            return case
        every = {} if self._plan.settings.no_text else items.texts or study.texts(case.key.dataset)
        texts = {id_: every[id_] for at in case.wrong if (id_ := items.ids[at]) in every}
        lines = study.lines(case.key.dataset) if case.key.dataset in study.context.own_data else {}
        rows = tuple(lines[id_] for id_ in items.ids) if lines else ()
        return replace(case, items=replace(items, texts=texts, rows=rows))

    def _case(self, error: BaseException | None) -> Case:
        cell, judged = self._cell, self._judged
        if judged and (error is None or is_skip(error) or (isinstance(error, AssertionError) and not judged.holds)):
            return judged
        if error is None:
            return Case(cell, Verdict.ERROR, f"the bench function of {cell.claim} never calls claim.judge")
        if isinstance(error, NotApplicable) or is_skip(error):
            return Case(cell, Verdict.NOT_APPLICABLE, masked(str(error)))
        if isinstance(error, Unavailable):
            return Case(cell, Verdict.NOT_RUN, str(error))
        return Case(cell, Verdict.ERROR, str(error) if isinstance(error, InputError) else masked(repr(error)))

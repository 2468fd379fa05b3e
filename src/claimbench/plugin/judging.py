"""In the process that runs the cases: the runner's verdicts as pytest outcomes."""

import json
from collections.abc import Generator

import pytest

from claimbench.core.claim import Measurement
from claimbench.core.finish import counts_as_failure
from claimbench.core.plan import Plan
from claimbench.core.runner import Judge
from claimbench.core.runner import claim_of as claim_of  # released under this path
from claimbench.errors import DoesNotHold, InputError, NotApplicable, Unavailable
from claimbench.measures import Case, Key, Verdict
from claimbench.plugin.collecting import cell_of
from claimbench.plugin.collecting import study_fixture as study_fixture  # released under this path


class PytestJudge(Judge):
    """The `claim` fixture."""

    def __init__(self, plan: Plan, cell: Key, item: pytest.Item) -> None:
        super().__init__(plan, cell)
        self._item = item

    def judge(self, found: Measurement) -> None:
        super().judge(found)
        case = self.judged()
        if case.verdict is Verdict.NOT_APPLICABLE:
            pytest.skip(f"not applicable: {case.reason}")
        if case.verdict is Verdict.INCONCLUSIVE:
            pytest.xfail(f"inconclusive: {case.reason}")
        if case.verdict is Verdict.FAILS:
            option, is_control = self._item.config.option, bool(self.plan.catalog.claims[case.key.claim].qualifies)
            if case.known or not counts_as_failure(is_control, bool(option.baseline), option.fail_on):
                excuse = case.known or ("the baseline decides" if option.baseline else f"--fail-on={option.fail_on}")
                self._item.add_marker(pytest.mark.xfail(reason=f"{excuse} ({case.reason})", raises=DoesNotHold))
            raise DoesNotHold(f"{case.key.claim} does not hold: {case.reason}")


_JUDGE = pytest.StashKey[PytestJudge]()


class Judging:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def _judge(self, item: pytest.Item, cell: Key) -> PytestJudge:
        return item.stash.setdefault(_JUDGE, PytestJudge(self.plan, cell, item))

    @pytest.fixture
    def claim(self, request: pytest.FixtureRequest, cell: Key) -> PytestJudge:
        return self._judge(request.node, cell)

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        if not (cell := cell_of(pyfuncitem)):
            return (yield)
        judge = self._judge(pyfuncitem, cell)
        try:
            result = yield
        except (NotApplicable, Unavailable) as reason:
            pytest.skip(f"{judge.stopped_by(reason).verdict}: {reason}")
        judge.judged()
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if call.excinfo and isinstance(call.excinfo.value, DoesNotHold | pytest.xfail.Exception) and cell_of(item):
            # pytest would read the source for a traceback that nobody sees, which takes longer than a cached case.
            item.repr_failure = lambda excinfo, style=None: str(excinfo.value)  # type: ignore[method-assign]
        report = yield
        if not (cell := cell_of(item)) or not (call.when == "call" or report.failed):
            return report
        error, judge = call.excinfo and call.excinfo.value, self._judge(item, cell)
        if report.failed and isinstance(error, DoesNotHold | InputError):
            report.longrepr = str(error)  # the message says it all
        if report.failed and not isinstance(error, DoesNotHold):
            judge.stopped_by(error or InputError(report.longreprtext))
        if judge.case:
            # As text, because xdist carries only exact builtin types, and exits 0 on any other.
            report.claimbench_case = json.dumps(judge.case.to_json(), allow_nan=False)  # type: ignore[attr-defined]
            item.user_properties += _junit_properties(judge.case)
        return report


def _junit_properties(case: Case) -> list[tuple[str, object]]:
    fields = case.row() | {"reason": None, "paper": None}
    return [(name, str(content)) for name, content in fields.items() if content is not None]

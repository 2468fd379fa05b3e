"""In the process that runs the cases: show the judge's verdicts as pytest outcomes."""

import json
import sys
from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext

import pytest

from claimbench.credentials import masked
from claimbench.errors import DoesNotHold, InputError
from claimbench.measures import Case, Key, Verdict
from claimbench.plugin.collecting import cell_of
from claimbench.reporting import worst_items
from claimbench.runner.finish import counts_as_failure
from claimbench.runner.judge import Judge, endings
from claimbench.runner.plan import Plan

_JUDGE, _CASE = pytest.StashKey[Judge](), pytest.StashKey[Case]()


class Judging:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def _judge(self, item: pytest.Item, cell: Key) -> Judge:
        return item.stash.setdefault(_JUDGE, Judge(self.plan, cell))

    @pytest.fixture
    def claim(self, request: pytest.FixtureRequest, cell: Key) -> Judge:
        return self._judge(request.node, cell)

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        if not (cell := cell_of(pyfuncitem)):
            return (yield)
        judge = self._judge(pyfuncitem, cell)
        try:
            with _without_tf32():
                yield
        except BaseException as error:
            if not isinstance(error, endings()) or isinstance(error, pytest.exit.Exception):
                raise
            case = pyfuncitem.stash[_CASE] = judge.conclude(error)
            if case.verdict is Verdict.ERROR:
                raise
        else:
            case = pyfuncitem.stash[_CASE] = judge.conclude()
        self._show(pyfuncitem, case)
        return True

    def _show(self, item: pytest.Item, case: Case) -> None:
        """Raise what gives the item the outcome of this verdict."""
        if case.verdict in (Verdict.NOT_APPLICABLE, Verdict.NOT_RUN):
            pytest.skip(f"{case.verdict}: {case.reason}")
        if case.verdict is Verdict.INCONCLUSIVE:
            pytest.xfail(f"inconclusive: {case.reason}")
        if case.verdict is Verdict.ERROR:
            raise InputError(case.reason)
        if case.verdict is Verdict.FAILS:
            settings, is_control = self.plan.settings, bool(self.plan.catalog.claims[case.key.claim].qualifies)
            if case.known or not counts_as_failure(is_control, bool(settings.baseline), settings.fail_on):
                excuse = case.known or (
                    "the baseline decides" if settings.baseline else f"--fail-on={settings.fail_on}"
                )
                item.add_marker(pytest.mark.xfail(reason=f"{excuse} ({case.reason})", raises=DoesNotHold))
            raise DoesNotHold("\n".join([f"{case.key.claim} does not hold: {case.reason}", *worst_items.lines([case])]))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if not (cell := cell_of(item)):
            return (yield)
        error = call.excinfo.value if call.excinfo else None
        if isinstance(error, DoesNotHold | InputError | pytest.xfail.Exception):
            # The message says it all, and reading the source for a traceback takes longer than a cached case.
            item.repr_failure = lambda excinfo, style=None: str(excinfo.value)  # type: ignore[method-assign]
        report = yield
        if report.failed and (text := masked(report.longreprtext)) != report.longreprtext:
            report.longrepr = text  # a traceback shows arguments, such as a request's headers
        report.sections = [(title, masked(text)) for title, text in report.sections]
        if call.when == "call" and _CASE in item.stash:
            case = item.stash[_CASE]
        elif error:  # from a fixture, or from a mark that skips
            case = self._judge(item, cell).conclude(error)
        else:
            return report
        # As text, because xdist carries only exact builtin types, and exits 0 on any other.
        message = case.to_json() | {"items": case.items and vars(case.items)}
        report.claimbench_case = json.dumps(message, allow_nan=False)  # type: ignore[attr-defined]
        item.user_properties += _junit_properties(case)
        return report


def _without_tf32() -> AbstractContextManager[None]:
    """A conftest or a file of claims may have switched it on, unless torch has not even been imported."""
    if "torch" not in sys.modules:
        return nullcontext()
    from claimbench.support.products import exact_float32

    return exact_float32()


def _junit_properties(case: Case) -> list[tuple[str, object]]:
    fields = case.row() | {"reason": None, "paper": None}
    return [(name, str(content)) for name, content in fields.items() if content is not None]

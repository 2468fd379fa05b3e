"""In the process that runs the cases: show the judge's verdicts as pytest outcomes."""

import json
from collections.abc import Generator

import pytest

from claimbench.credentials import masked
from claimbench.errors import DoesNotHold, InputError
from claimbench.measures import Case, Verdict
from claimbench.packages import claim_of
from claimbench.plugin.planning import CELL
from claimbench.reporting import worst_items
from claimbench.results.storage import case_to_json
from claimbench.runner.finish import counts_as_failure, is_failing
from claimbench.runner.judge import Judge, expected
from claimbench.runner.plan import Plan

_JUDGE, _CASE, _EXCUSED = pytest.StashKey[Judge](), pytest.StashKey[Case](), pytest.StashKey[bool]()


class Judging:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def judge_of(self, item: pytest.Function) -> Judge:
        return item.stash.setdefault(_JUDGE, Judge(self.plan, item.stash[CELL], item.obj))

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Sort the cases in the order of work. The user's keep their own order, but take one model after another."""
        places = [at for at, item in enumerate(items) if CELL in item.stash]
        for at, item in zip(
            places, sorted((items[at] for at in places), key=lambda each: self.plan.turn(each.stash[CELL])), strict=True
        ):
            items[at] = item

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        __tracebackhide__ = True
        if CELL not in (item := pyfuncitem).stash:
            return None
        case, error = self.judge_of(item).run_case({name: item.funcargs[name] for name in item._fixtureinfo.argnames})
        item.stash[_CASE], claim = case, self.plan.catalog.claims[case.key.claim]
        if case.verdict is Verdict.ERROR:
            raise error or InputError(case.reason)
        if case.verdict in (Verdict.NOT_APPLICABLE, Verdict.NOT_RUN):
            pytest.skip(f"{case.verdict}: {case.reason}")
        if is_failing(case, claim.study):
            if excuse := self._excuse(item, case):
                item.stash[_EXCUSED] = True
                item.add_marker(pytest.mark.xfail(reason=f"{excuse} ({case.reason})", raises=DoesNotHold))
            why = "does not hold" if case.verdict is Verdict.FAILS else "is inconclusive, and on the wrong side"
            raise DoesNotHold("\n".join([f"{claim.id} {why}: {case.reason}", *worst_items.lines([case])]))
        if case.verdict is Verdict.INCONCLUSIVE:
            item.stash[_EXCUSED] = True
            pytest.xfail(f"inconclusive: {case.reason}")
        return True

    def _excuse(self, item: pytest.Function, case: Case) -> str | None:
        """Say why a case that fails does not fail the run by itself."""
        settings, claim = self.plan.settings, self.plan.catalog.claims[case.key.claim]
        if case.known or not counts_as_failure(bool(claim.qualifies), bool(settings.baseline), settings.fail_on):
            return case.known or ("the baseline decides" if settings.baseline else f"--fail-on={settings.fail_on}")
        if not claim_of(item.function) or case.key.layer is None:
            return None
        if claim.at_any_layer:
            return "one layer is enough"
        return (
            None if case.key.layer in self.plan.own.main_layers(claim, case.key.model) else "it rests on other layers"
        )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Function, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if CELL not in item.stash:
            return (yield)
        error = call.excinfo.value if call.excinfo else None
        is_refusal = isinstance(error, InputError) and not claim_of(item.function)
        if is_refusal or isinstance(error, DoesNotHold | pytest.xfail.Exception):
            # The message says it all, and reading the source for a traceback takes longer than a cached case.
            item.repr_failure = lambda excinfo, style=None: str(excinfo.value)  # type: ignore[method-assign,misc]
        report = yield
        report.sections = [] if self.plan.settings.no_text else [(name, masked(text)) for name, text in report.sections]
        if call.when == "call" and _CASE in item.stash:
            case = item.stash[_CASE]
        elif error:  # from a fixture, or from a mark that skips
            case = self.judge_of(item).conclude(error)
        else:
            return report
        if hasattr(report, "wasxfail") and _EXCUSED not in item.stash:
            case = expected(case, report.wasxfail)
        if case.verdict is Verdict.NOT_APPLICABLE and (report.failed or (self.plan.settings.no_text and error)):
            report.outcome, report.longrepr = "skipped", (str(item.path), (item.location[1] or 0) + 1, f"{case.reason}")
        elif report.failed and self.plan.settings.no_text:  # a traceback shows the source and the arguments
            report.longrepr = case.reason or report.longrepr
        elif report.failed and (text := masked(report.longreprtext)) != report.longreprtext:
            report.longrepr = text  # such as a request's headers
        # As text, because xdist carries only exact builtin types, and exits 0 on any other.
        message = case_to_json(case) | {"items": case.items and vars(case.items)}
        report.claimbench_case = json.dumps(message, allow_nan=False)  # type: ignore[attr-defined]
        fields = case.row() | {"reason": None, "paper": None}
        item.user_properties += [(name, str(content)) for name, content in fields.items() if content is not None]
        return report

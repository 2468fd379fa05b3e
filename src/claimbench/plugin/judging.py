"""In the process that runs the cases: parameters, fixtures, and verdicts as pytest outcomes."""

import json
from collections.abc import Generator
from types import ModuleType
from typing import Any

import pytest

from claimbench.claims.claim import Measurement
from claimbench.claims.study import Study
from claimbench.errors import DoesNotHold, InputError, NotApplicable, Unavailable
from claimbench.files import digest
from claimbench.measures import Case, Key, Verdict, order
from claimbench.plugin.plan import Plan

_CASE = pytest.StashKey[Case]()


def claim_of(function: str) -> str:
    """test_transfer_role tests the claim transfer-role."""
    return function.removeprefix("test_").replace("_", "-")


def _cell(item: pytest.Item) -> Key | None:
    cell = getattr(getattr(item, "callspec", None), "params", {}).get("cell")
    return cell if isinstance(cell, Key) else None


class Judge:
    """The `claim` fixture."""

    def __init__(self, item: pytest.Item, plan: Plan, cell: Key) -> None:
        self._item, self._plan, self._cell = item, plan, cell

    def judge(self, found: Measurement) -> None:
        plan, cell = self._plan, self._cell
        case = self._item.stash[_CASE] = plan.catalog.claims[cell.claim].judge(
            cell, plan.study_of(cell).facts(cell), found
        )
        if case.verdict == Verdict.NOT_APPLICABLE:
            pytest.skip(f"not applicable: {case.reason}")
        if case.verdict == Verdict.INCONCLUSIVE:
            pytest.xfail(f"inconclusive: {case.reason}")
        if case.verdict == Verdict.FAILS:
            if case.known or plan.options.baseline:
                reason = f"{case.known or 'the baseline decides'} ({case.reason})"
                self._item.add_marker(pytest.mark.xfail(reason=reason, raises=DoesNotHold))
            raise DoesNotHold(f"{cell.claim} does not hold: {case.reason}")


def study_fixture(name: str, study: Study) -> object:
    """A plugin that offers the study as a session fixture of its name."""

    module = ModuleType(f"claimbench_{name}")
    vars(module)[name] = pytest.fixture(lambda: study, scope="session", name=name)
    return module


class Judging:
    def __init__(self, plan: Plan, config: pytest.Config) -> None:
        self.plan, self._bench = plan, config.rootpath / "bench"

    @pytest.fixture
    def claim(self, request: pytest.FixtureRequest, cell: Key) -> Judge:
        return Judge(request.node, self.plan, cell)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, name: str) -> list[pytest.Item] | None:
        """A claim with no cell has no case, where pytest would make a skipped one."""
        is_claim = name.startswith("test_") and claim_of(name) in self.plan.catalog.claims
        return (
            [] if is_claim and self._bench in collector.path.parents and claim_of(name) not in self.plan.cells else None
        )

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if self._bench not in metafunc.definition.path.parents or "cell" not in metafunc.fixturenames:
            return
        claim = self.plan.catalog.claims[claim_of(metafunc.function.__name__)]
        marker, cases = getattr(pytest.mark, claim.marker), []
        for cell in self.plan.cells[claim.id]:
            group = digest([claim.study, cell.model, self.plan.study_of(cell).group(cell)])[:6]
            cases.append(pytest.param(cell, id=self.plan.ids[cell], marks=[marker, pytest.mark.xdist_group(group)]))
        metafunc.parametrize("cell", cases)

    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        """Long work first; then cases that share vectors follow each other, so that they share fits in memory."""

        def place(item: pytest.Item) -> tuple[Any, ...]:
            if not (cell := _cell(item)):
                return (-1,)
            urgency, group = self.plan.study_of(cell).group(cell)
            size = self.plan.models[cell.model].source.size
            return min(urgency, 1), -size, cell.model, urgency, group, cell.dataset, cell.layer or 0, order(cell)[3:]

        items.sort(key=place)

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        if not (cell := _cell(pyfuncitem)):
            return (yield)
        try:
            result = yield
        except (NotApplicable, Unavailable) as reason:
            verdict = Verdict.NOT_APPLICABLE if isinstance(reason, NotApplicable) else Verdict.NOT_RUN
            pyfuncitem.stash[_CASE] = Case(cell, verdict, str(reason))
            pytest.skip(f"{verdict}: {reason}")
        if _CASE not in pyfuncitem.stash:
            raise InputError(f"{pyfuncitem.originalname} never calls claim.judge")
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if not (cell := _cell(item)) or not (call.when == "call" or report.failed):
            return report
        error, case = call.excinfo and call.excinfo.value, item.stash.get(_CASE, None)
        if report.failed and isinstance(error, DoesNotHold | InputError):
            report.longrepr = str(error)  # the message says it all
        if report.failed and not isinstance(error, DoesNotHold):
            case = Case(cell, Verdict.ERROR, str(error) if isinstance(error, InputError) else repr(error))
        if case:
            # As text, because xdist carries only exact builtin types, and exits 0 on any other.
            report.claimbench_case = json.dumps(case.to_json(), allow_nan=False)  # type: ignore[attr-defined]
            item.user_properties += _junit_properties(case)
        return report


def _junit_properties(case: Case) -> list[tuple[str, object]]:
    fields = {**case.key._asdict(), "verdict": case.verdict.value}
    for name, value in case.values.items():
        fields |= {name: value.value, f"{name}_low": value.low, f"{name}_high": value.high}
    return [(name, str(content)) for name, content in fields.items() if content is not None]

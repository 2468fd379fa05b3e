"""In each process that collects: bench functions -> one pytest case for each cell, in the order of work."""

from collections.abc import Generator
from pathlib import Path
from types import ModuleType

import pytest

from claimbench.core.study import Study
from claimbench.files import digest
from claimbench.measures import Key
from claimbench.plugin.ids import Ids
from claimbench.runner.judge import claim_of
from claimbench.runner.plan import Plan


def cell_of(item: pytest.Item) -> Key | None:
    cell = getattr(getattr(item, "callspec", None), "params", {}).get("cell")
    return cell if isinstance(cell, Key) else None


def study_fixture(name: str, study: Study) -> object:
    """A plugin that offers the study as a session fixture of its name."""
    module = ModuleType(f"claimbench_{name}")
    vars(module)[name] = pytest.fixture(lambda: study, scope="session", name=name)
    return module


class Collecting:
    def __init__(self, plan: Plan, config: pytest.Config) -> None:
        self.plan, self._ids, self._bench = plan, Ids(plan), config.rootpath / "bench"
        self._outside = {
            path: study
            for study in plan.studies
            for path in plan.catalog.bench_of(study)
            if self._bench not in path.parents
        }

    def _is_bench(self, path: Path) -> bool:
        return self._bench in path.parents or path in self._outside

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """Collect an installed study's modules as if they lay in bench/STUDY/."""
        report = yield
        if collector.path == self._bench and isinstance(collector, pytest.Directory):
            report.result += [
                pytest.Module.from_parent(collector, path=path, nodeid=f"bench/{study}/{path.name}")
                for path, study in self._outside.items()
            ]
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, name: str) -> list[pytest.Item] | None:
        """Make no case for a claim with no cell, where pytest would make a skipped one."""
        is_claim = name.startswith("test_") and claim_of(name) in self.plan.catalog.claims
        return [] if is_claim and self._is_bench(collector.path) and claim_of(name) not in self.plan.cells else None

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if not self._is_bench(metafunc.definition.path) or "cell" not in metafunc.fixturenames:
            return
        name = metafunc.function.__name__
        if claim_of(name) not in self.plan.catalog.claims:
            pytest.fail(f"{name} is named after no claim: no study has [claims.{claim_of(name)}]", pytrace=False)
        claim = self.plan.catalog.claims[claim_of(name)]
        names, cases = [claim.marker, *getattr(metafunc.function, "more_markers", ())], []
        markers = [getattr(pytest.mark, name) for name in names]
        for cell in self.plan.cells[claim.id]:
            group = digest([claim.study, cell.model, self.plan.study_of(cell).group(cell)])[:6]
            cases.append(pytest.param(cell, id=self._ids.of[cell], marks=[*markers, pytest.mark.xdist_group(group)]))
        metafunc.parametrize("cell", cases)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Sort the cases in the order of work, after any other tests."""
        items.sort(key=lambda item: self.plan.turn(cell) if (cell := cell_of(item)) else ())

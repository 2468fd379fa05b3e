"""In each process that collects: bench functions -> one pytest case for each cell, in the order of work."""

from collections.abc import Collection, Generator
from pathlib import Path
from types import ModuleType

import pytest

from claimbench.core.functions.files import claims_in
from claimbench.core.study import Study
from claimbench.files import digest
from claimbench.measures import Key
from claimbench.packages import claim_id
from claimbench.plugin import claim_files
from claimbench.plugin.ids import Ids
from claimbench.results.run import OWN_STUDY
from claimbench.runner.judge import default_bench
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
        self._modules = claim_files.modules(config)
        self._collected = {each.claim.id for module in self._modules.values() for each in claims_in(module)}
        self._outside = {
            path: study
            for study in plan.studies
            for path in plan.catalog.bench_of(study)
            if self._bench not in path.parents
        }

    def _is_bench(self, path: Path) -> bool:
        return self._bench in path.parents or path in self._outside or path.resolve() in self._modules

    def _with_default_bench(self, node: pytest.Module, study: str, claims: Collection[str]) -> pytest.Module:
        """Give the node a bench function for each of these claims, beside what else its file has."""
        module = ModuleType(node.path.stem)
        if own := self._modules.get(node.path.resolve()):
            vars(module).update(vars(own))
        functions = default_bench(self.plan.studies[study]) if study in self.plan.studies else {}
        vars(module).update({name: function for name, function in functions.items() if claim_id(name) in claims})
        node.obj = module
        return node

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makemodule(self, module_path: Path, parent: pytest.Collector) -> pytest.Module | None:
        if not (module := self._modules.get(module_path.resolve())):
            return None
        claims = [each.claim.id for each in claims_in(module)]
        return self._with_default_bench(pytest.Module.from_parent(parent, path=module_path), OWN_STUDY, claims)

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
            for name, study in self.plan.studies.items():
                if not self.plan.catalog.bench_of(name) and (claims := study.spec.claims.keys() - self._collected):
                    node = pytest.Module.from_parent(collector, path=self._bench / name, nodeid=f"bench/{name}")
                    report.result.append(self._with_default_bench(node, name, claims))
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, name: str) -> list[pytest.Item] | None:
        """Make no case for a claim with no cell, where pytest would make a skipped one."""
        is_claim = name.startswith("test_") and claim_id(name) in self.plan.catalog.claims
        return [] if is_claim and self._is_bench(collector.path) and claim_id(name) not in self.plan.cells else None

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if not self._is_bench(metafunc.definition.path) or "cell" not in metafunc.fixturenames:
            return
        name = metafunc.definition.name
        if claim_id(name) not in self.plan.catalog.claims:
            pytest.fail(f"{name} is named after no claim: no study has [claims.{claim_id(name)}]", pytrace=False)
        claim = self.plan.catalog.claims[claim_id(name)]
        names, cases = [claim.marker, *getattr(metafunc.function, "more_markers", ())], []
        markers = [getattr(pytest.mark, name) for name in names]
        for cell in self.plan.cells[claim.id]:
            group = digest([claim.study, cell.model, self.plan.study_of(cell).group(cell)])[:6]
            cases.append(pytest.param(cell, id=self._ids.of[cell], marks=[*markers, pytest.mark.xdist_group(group)]))
        metafunc.parametrize("cell", cases)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if cell := cell_of(item):
            item.extra_keyword_matches.add(cell.claim)  # for -k

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Sort the cases in the order of work, after any other tests."""
        items.sort(key=lambda item: self.plan.turn(cell) if (cell := cell_of(item)) else ())

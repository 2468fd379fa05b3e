"""In each process that collects: bench functions -> one pytest case for each cell, in the order of work."""

import re
from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest

from claimbench.files import digest
from claimbench.measures import Key
from claimbench.packages import claim_id, claim_of
from claimbench.plugin.planning import CELL
from claimbench.runner.judge import default_bench
from claimbench.runner.plan import Plan

if TYPE_CHECKING:
    from claimbench.plugin.judging import Judging


def ids_of(cells: Sequence[Key]) -> list[str]:
    """Give ids that are readable and unique within a claim, and free of what xdist's groups trip over."""
    short, taken, found = Counter(Path(name).name for name in {cell.model for cell in cells}), Counter[str](), []
    for cell in cells:
        model = Path(cell.model).name if short[Path(cell.model).name] == 1 else cell.model
        parts = [model, cell.dataset, cell.role, None if cell.layer is None else f"L{cell.layer}", cell.variant]
        taken[text := re.sub(r"[^A-Za-z0-9.-]+", "_", "-".join(filter(None, parts)))] += 1
        found.append(text if taken[text] == 1 else f"{text}+{taken[text]}")
    return found


def offering(fixtures: Mapping[str, Any], judging: "Judging") -> object:
    """Give a plugin with these fixtures for bench functions, and with `claim`."""

    def fixed(name: str) -> object:
        return pytest.fixture(lambda: fixtures[name], scope="session", name=name)

    module = ModuleType("claimbench_fixtures")
    vars(module).update({name: fixed(name) for name in fixtures})
    vars(module)["claim"] = pytest.fixture(lambda request, cell: judging.judge_of(request.node), name="claim")
    return module


class Collecting:
    def __init__(self, plan: Plan, config: pytest.Config) -> None:
        self.plan, self._studies = plan, dict(plan.studies)
        self._bench = (config.inipath or config.rootpath / "pytest.ini").with_name("bench")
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
            for name in (name for name in self._studies if not self.plan.catalog.bench_of(name)):
                node = pytest.Module.from_parent(collector, path=self._bench / name, nodeid=f"bench/{name}")
                node.obj = ModuleType(name)
                vars(node.obj).update(default_bench(self._studies[name]))
                report.result.append(node)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, name: str, obj: object) -> list[Any] | None:
        """Make no case for a claim with no cell, where pytest would make a skipped one."""
        is_claim = name.startswith("test_") and claim_id(name) in self.plan.catalog.claims and not claim_of(obj)
        return [] if is_claim and self._is_bench(collector.path) and claim_id(name) not in self.plan.cells else None

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if not self._is_bench(metafunc.definition.path) or "cell" not in metafunc.fixturenames:
            return
        name = metafunc.definition.name
        if claim_id(name) not in self.plan.catalog.claims:
            pytest.fail(f"{name} is named after no claim: no study has [claims.{claim_id(name)}]", pytrace=False)
        claim, cases = self.plan.catalog.claims[claim_id(name)], []
        markers = [getattr(pytest.mark, claim.study), *([pytest.mark.controls] if claim.qualifies else [])]
        for cell, id_ in zip(cells := self.plan.cells[claim.id], ids_of(cells), strict=True):
            group = digest([claim.study, cell.model, self.plan.study_of(cell).group(cell)])[:6]
            cases.append(pytest.param(cell, id=id_, marks=[*markers, pytest.mark.xdist_group(group)]))
        metafunc.parametrize("cell", cases)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(cell := getattr(getattr(item, "callspec", None), "params", {}).get("cell"), Key):
            item.stash[CELL] = cell
            item.extra_keyword_matches.add(cell.claim)  # for -k

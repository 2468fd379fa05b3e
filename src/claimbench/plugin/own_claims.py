"""Make each function that has `@claimbench.claim` an ordinary pytest item, wherever pytest finds it."""

import inspect
import re
import sys
from collections.abc import Callable, Generator
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any
from unittest import TestCase, mock

import pytest

from claimbench.errors import InputError
from claimbench.files import user_path, without_sentence
from claimbench.measures import Key
from claimbench.packages import claim_of, variant_of
from claimbench.plugin.planning import CELL
from claimbench.runner import claim_files
from claimbench.runner.settings import RunSettings

if TYPE_CHECKING:
    from claimbench.runner.plan import Plan


class OwnClaims:
    """It imports nothing heavy until it meets a claim, and then has `start` plan the run."""

    def __init__(self, settings: RunSettings, start: Callable[[], "Plan"]) -> None:
        self._settings, self._start = settings, start
        self._files = {user_path(file).resolve() for file in settings.claims_file}
        self._first: dict[Key, pytest.Item] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        path = collector.path.resolve()
        is_named = path in self._files
        is_module = isinstance(collector, pytest.Module) and path.is_file()
        if not (is_module and (is_named or b"claimbench" in path.read_bytes())):
            report = yield
        else:
            claim_files.prefer_siblings(path)
            # A compiled copy would be taken for a file that is changed within the same second.
            with mock.patch.object(sys, "dont_write_bytecode", True) if is_named else nullcontext():
                report = yield
            if is_named and report.passed:
                collector.config.add_cleanup(lambda: sys.modules.pop(collector.obj.__name__, None))  # type: ignore[attr-defined,arg-type]
                if not _claims_in(collector.obj):  # type: ignore[attr-defined]
                    report.outcome, report.claimbench_refusal = "failed", str(claim_files.no_claim_in(path))
        if report.failed and (failure := report.call.excinfo):
            error = failure.value.__cause__ if isinstance(failure.value, pytest.Collector.CollectError) else None
            error = error or failure.value
            if isinstance(error, InputError) and hasattr(collector, "_obj"):  # it is no fault of the file's
                report.claimbench_refusal = str(error)
            elif is_named or (self._settings.no_text and is_module):
                report.claimbench_refusal = str(claim_files.broken(path, error, self._settings.no_text))
        report.longrepr = getattr(report, "claimbench_refusal", report.longrepr)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: Any) -> Generator[None, Any, Any]:
        if inspect.isclass(obj) and _claims_in(obj):
            if issubclass(obj, TestCase):
                raise InputError(f"{name} is a unittest.TestCase, whose methods cannot be claims: drop the base class")
            if getattr(obj, "__test__", True):  # whatever its name
                with mock.patch.object(obj, "__test__", True, create=True):
                    return (yield)
        if not (claim := claim_of(obj)):
            found = yield
            is_left_out = collector.path.resolve() in self._files and not _claims_in(obj)
            return [] if is_left_out else found  # a file of claims is read for those alone
        is_wanted = self._start().add_claim(claim)
        with mock.patch.dict(vars(getattr(obj, "__func__", obj)), __test__=is_wanted):
            items = yield
        return [item for item in items or () if self._add(item, claim.id)] if is_wanted else []

    @pytest.hookimpl(tryfirst=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        """Give `model` and `layer` the run's, unless the user has parameters or fixtures of those names."""
        if not (claim := claim_of(metafunc.function)):
            return
        marks = metafunc.definition.iter_markers("parametrize")
        theirs = set(re.findall(r"\w+", str([mark.args[:1] or mark.kwargs["argnames"] for mark in marks])))
        is_named = self._settings.model and "model" in inspect.signature(metafunc.function).parameters
        theirs |= metafunc._arg2fixturedefs.keys() - ({"model"} if is_named else set())
        names = [name for name in ("model", "layer") if name in metafunc.fixturenames and name not in theirs]
        if "model" in names:
            from claimbench.plugin.collecting import ids_of

            cells = self._start().own_cells(claim.id, True, "layer" in names)
            ids = ids_of([cell._replace(dataset="") for cell in cells])
            metafunc.parametrize(names, [(cell, cell.layer)[: len(names)] for cell in cells], ids=ids)

    def pytest_make_parametrize_id(self, val: object) -> str | None:
        is_secret = self._settings.no_text and isinstance(val, str) and without_sentence(val) != val
        return without_sentence(str(val)) if is_secret else None

    def _add(self, item: pytest.Function, claim: str) -> bool:
        """Give the item its cell, and say whether to keep it."""
        plan, spec = self._start(), getattr(item, "callspec", None)
        params, ids = (spec.params, list(spec._idlist)) if spec else ({}, [])
        cell = params["model"] if isinstance(params.get("model"), Key) else plan.own_cells(claim, False, False)[0]
        classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
        own = (
            id_.encode("ascii", "backslashreplace").decode("unicode_escape")
            for id_ in ids[cell is params.get("model") :]
        )
        item.stash[CELL] = cell = cell._replace(variant=variant_of([*classes, *own]))
        item.add_marker(plan.catalog.claims[claim].study)
        item.extra_keyword_matches.add(claim)  # for -k
        if (first := self._first.setdefault(cell, item)) is item:
            plan.add_cell(cell)
        elif (first.path, first.name) != (item.path, item.name):
            if first.function is not item.function or set(item._fixtureinfo.argnames) - params.keys():  # type: ignore[attr-defined]
                raise InputError(f"there is another claim called {claim}: rename the function {item.originalname}")
            return False  # it was imported, as for `qualifies`
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Function) -> Generator[None, object, object]:
        """Give the case its own `Model` in place of the cell, before any fixture is set up."""
        if CELL not in item.stash or not claim_of(item.function):
            return (yield)
        claim_files.prefer_siblings(item.path.resolve())
        if not isinstance(cell := (params := getattr(getattr(item, "callspec", None), "params", {})).get("model"), Key):
            return (yield)
        with self._start().own.model_for(cell) as model, mock.patch.dict(params, model=model):
            return (yield)


def _claims_in(holder: Any, around: tuple[Any, ...] = ()) -> bool:
    """Whether a module or a class has a claim, perhaps in a class of its own."""
    if not (inspect.isclass(holder) or inspect.ismodule(holder)) or holder in around:
        return False
    members = [each for base in getattr(holder, "__mro__", [holder]) for each in vars(base).values()]
    inner = (each for each in filter(inspect.isclass, members) if "." in each.__qualname__ or inspect.ismodule(holder))
    return any(map(claim_of, members)) or any(_claims_in(each, (*around, holder)) for each in inner)

"""Run every cell of a plan in this process, without pytest, but with its marks parametrize, skip and xfail."""

import enum
import functools
import inspect
import runpy
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unittest import SkipTest

from claimbench.errors import InputError, is_skip
from claimbench.measures import Case, Key
from claimbench.packages import claim_id, claim_of, variant_of
from claimbench.runner import claim_files
from claimbench.runner.finish import Outcome, OutputPlan
from claimbench.runner.judge import Judge, default_bench, expected
from claimbench.runner.plan import Plan
from claimbench.runner.recorder import Recorder
from claimbench.runner.settings import RunSettings

_SET_UP = ("setup_module", "setup_function", "setup_class", "setup_method")


@dataclass(frozen=True)
class Marked:
    """A test function with its marks, and with the arguments that parametrize has given it."""

    function: Callable[..., Any]
    marks: Sequence[Any] = ()
    automatic: Sequence[str] = ()  # the fixtures that it would get without asking
    ids: Sequence[str] = ()
    arguments: dict[str, Any] = field(default_factory=dict)
    file: str | None = None  # of claims, if it was read from one

    @classmethod
    def of(cls, function: Callable[..., Any], *around: Mapping[str, Any], **fields: Any) -> "Marked":
        """`around` are the attributes of its classes and of its module, the nearest first."""
        marks = [each.get("pytestmark", []) for each in (getattr(function, "__dict__", {}), *around)]
        automatic = [
            name
            for name, each in (entry for names in around for entry in names.items())
            if name in _SET_UP
            or getattr(inspect.getattr_static(each, "_fixture_function_marker", None), "autouse", False)
        ]
        return cls(
            function, [mark for own in marks for mark in (own if isinstance(own, list) else [own])], automatic, **fields
        )

    @property
    def variant(self) -> str | None:
        return variant_of(self.ids)

    @property
    def parameters(self) -> list[str]:
        """The names that it needs beside its `arguments`."""
        given = inspect.signature(self.function).parameters.values()
        needed = (
            each
            for each in given
            if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        )
        return [each.name for each in needed if each.name not in self.arguments]

    def reason_of(self, *kinds: str) -> str | None:
        """Give the reason of the first such mark whose condition is true."""
        for mark in (mark for mark in self.marks if mark.name in kinds):
            if mark.name == "skip":
                return str(mark.kwargs.get("reason", next(iter(mark.args), "unconditional skip")))
            if any(mark.args or [mark.kwargs.get("condition", True)]):
                return str(mark.kwargs.get("reason", ""))
        return None

    def refuse_fixtures(self, offered: Collection[str]) -> None:
        used = (name for mark in self.marks if mark.name == "usefixtures" for name in mark.args)
        needs = [f"the fixture {name}" for name in (*self.parameters, *self.automatic, *used) if name not in offered]
        needs += [
            f"a {mark.name} whose condition is text"
            for mark in self.marks
            if mark.name in ("skipif", "xfail") and str in map(type, mark.args)
        ]
        if needs:
            file = Path(inspect.unwrap(self.function).__code__.co_filename).name
            raise InputError(
                f"{self.function.__name__} in {file} needs {needs[0]}, which evaluate cannot give. "
                "Check it with pytest or `claimbench run`"
            )

    def parametrized(self) -> list["Marked"]:
        """Give a test for each combination of parameters, with the ids that pytest would give."""
        tests = [self]
        for mark in (mark for mark in self.marks if mark.name == "parametrize"):
            sets = list(_parameter_sets(*mark.args, **mark.kwargs))
            ids = list(_distinct([each[0] for each in sets]))
            tests = [
                replace(test, ids=[*test.ids, id_], arguments=test.arguments | arguments, marks=[*marks, *test.marks])
                for test in tests
                for id_, (_, arguments, marks) in zip(ids, sets, strict=True)
            ]
        return tests


def _parameter_sets(
    argnames: Any, argvalues: Any, indirect: Any = False, ids: Any = None, scope: Any = None
) -> Iterator[tuple[str, dict[str, Any], Sequence[Any]]]:
    names = argnames.replace(",", " ").split() if isinstance(argnames, str) else list(argnames)
    stated = None if ids is None or callable(ids) else iter(ids)
    for number, given in enumerate(argvalues):
        is_param, own = type(given).__name__ == "ParameterSet", next(stated) if stated else None
        values = given.values if is_param else [given] if [argnames] == names else given
        arguments = dict(zip(names, values, strict=True))
        parts = (
            _id(ids(value) if callable(ids) else None) or _id(value, "None") or f"{name}{number}"
            for name, value in arguments.items()
        )
        id_ = given.id if is_param and given.id is not None else _id(own) or "-".join(parts)
        direct = {
            name: value for name, value in arguments.items() if indirect is not True and name not in (indirect or ())
        }
        yield id_, direct, given.marks if is_param else ()


def _id(value: Any, for_none: str | None = None) -> str | None:
    if isinstance(value, str | int | float | complex | enum.Enum):
        return str(value)
    return for_none if value is None else getattr(value, "__name__", None)


def _distinct(ids: Sequence[str]) -> Iterator[str]:
    counts, seen = Counter(ids), Counter[str]()
    for id_ in ids:
        yield f"{id_}{'_' if id_[-1:].isdigit() else ''}{seen[id_]}" if counts[id_] > 1 else id_
        seen[id_] += 1


def own_claims(settings: RunSettings, functions: Sequence[Callable[..., Any]]) -> list[Marked]:
    """Give these claims, and those in the files of claims. A file that skips itself has none."""

    def found_in(
        names: Mapping[str, Any], around: Sequence[Mapping[str, Any]], classes: Sequence[str]
    ) -> Iterator[Marked]:
        for name, each in names.items():
            if claim_of(each):
                yield Marked.of(each, *around, ids=classes, file=around[-1]["__file__"])
            elif inspect.isclass(each) and each.__module__ == around[-1]["__name__"] and name not in classes:
                members = {own: part for base in reversed(each.__mro__) for own, part in vars(base).items()}
                bound = {own: getattr(each(), own) if claim_of(part) else part for own, part in members.items()}
                yield from found_in(bound, [*map(vars, each.__mro__), *around], [*classes, name])

    found = list(map(Marked.of, functions))
    for path in dict.fromkeys(map(claim_files.checked, settings.claims_file)):
        try:
            module = vars(claim_files.load(path, settings.no_text))
        except BaseException as error:
            if is_skip(error) or is_skip(error.__cause__ or error):
                continue
            raise
        if not (in_file := list(found_in(module, [module], []))):
            raise claim_files.no_claim_in(path)
        found += in_file
    return found


def collect(plan: Plan, own: Sequence[Marked]) -> dict[Key, Marked]:
    """Add the user's claims to the plan, and give each cell's function. One that needs pytest is refused."""
    found: dict[Key, Marked] = {}
    for test in (each for marked in own if plan.add_claim(claim_of(marked.function)) for each in marked.parametrized()):
        test.refuse_fixtures({"model", "layer"} if plan.settings.model and "model" in test.parameters else ())
        for cell in plan.own_cells(claim_of(test.function).id, "model" in test.parameters, "layer" in test.parameters):
            if found.setdefault(cell := cell._replace(variant=test.variant), test) is test:
                plan.add_cell(cell)
            elif found[cell].function != test.function:
                raise InputError(f"there is another claim called {cell.claim}: rename the function")
    plan.close()
    read, bench = functools.cache(lambda path: runpy.run_path(str(path))), dict[str, Marked]()
    for name, study in plan.studies.items():
        paths = plan.catalog.bench_of(name)
        for module in map(read, paths) if paths else [default_bench(study)]:
            bench |= {claim_id(own): Marked.of(each, module) for own, each in module.items() if own.startswith("test_")}
    for claim, cells in plan.cells.items():
        if cells[0] not in found and claim not in bench:
            raise InputError(f"the claim {claim} has no bench function")
        if cells[0] not in found:
            bench[claim].refuse_fixtures({*plan.fixtures, "cell", "claim"})
            found |= dict.fromkeys(cells, bench[claim])
    return found


def run(plan: Plan, tests: dict[Key, Marked], outputs: OutputPlan) -> Outcome:
    recorder = Recorder(plan, plan.every_cell, outputs)
    for cell in sorted(plan.every_cell, key=plan.turn):
        recorder.add(_measure(plan, cell, tests[cell]))
    return recorder.finish()


def _measure(plan: Plan, cell: Key, test: Marked) -> Case:
    judge, is_own = Judge(plan, cell, test.function), bool(claim_of(test.function))
    if (reason := test.reason_of("skip", "skipif")) is not None:
        return judge.conclude(SkipTest(reason))
    if test.file:
        claim_files.prefer_siblings(Path(test.file))
    with plan.own.model_for(cell) if is_own and "model" in test.parameters else nullcontext() as model:
        offered = {"model": model, "layer": cell.layer} if is_own else {**plan.fixtures, "cell": cell, "claim": judge}
        case, _ = judge.run_case({name: offered[name] for name in test.parameters} | test.arguments)
    return case if (reason := test.reason_of("xfail")) is None else expected(case, reason)

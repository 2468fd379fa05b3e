"""The pytest plugin. It does nothing unless its paths hold bench/ or a claim, and loads torch only to measure.

PYTEST_DONT_REWRITE: `claimbench run` has imported this before pytest starts, which would otherwise warn.
"""

import argparse
import atexit
import gc
import json
import os
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pytest

from claimbench.errors import InputError
from claimbench.packages import unloadable
from claimbench.plugin import claim_files, display, selecting, workers
from claimbench.runner.settings import RunSettings, options
from claimbench.support import progress, suite

if TYPE_CHECKING:
    from claimbench.runner.plan import Plan

pytest_plugins = ["claimbench.plugin.vectors"]

_WORTH_WORKERS = 30  # seconds of work on one core: a worker takes several to start
_SETUP = pytest.StashKey[tuple["Plan", list[str]]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("claimbench", "claimbench (write options as --name=value)")
    with _as_usage_error():
        for option in options():
            group.addoption(option.flag, **option.arguments)
    group.addoption("--workers-by-default", action="store_true", help=argparse.SUPPRESS)
    group.addoption("--no-cpu-workers", action="store_false", dest="workers_by_default", help=argparse.SUPPRESS)


def _has_claims(config: pytest.Config) -> bool:
    if config.option.help or config.option.version:
        return False
    with _as_usage_error():
        return claim_files.runs_bench(config) or bool(claim_files.modules(config))


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise pytest.UsageError(str(error)) from error


def _setup(config: pytest.Config) -> tuple["Plan", list[str]]:
    """Give the plan, and the devices that the run may use."""
    if _SETUP not in config.stash:
        from claimbench.core import registry
        from claimbench.core.functions.files import claims_in
        from claimbench.models.devices import devices
        from claimbench.models.finding.source import Source
        from claimbench.runner.plan import Plan

        with _as_usage_error():
            settings, runs_bench = RunSettings.of_flags(config.option), claim_files.runs_bench(config)
            catalog = registry.load((config.rootpath if runs_bench else suite.ROOT) / "cases")
            functions = [each for module in claim_files.modules(config).values() for each in claims_in(module)]
            if worker := getattr(config, "workerinput", None):
                given = json.loads(worker["claimbench"])
                found = [given["devices"][int(worker["workerid"].removeprefix("gw")) % len(given["devices"])]]
                sources = {name: Source(**fields) for name, fields in given["sources"].items()}
                stand_ins = given["stand_ins"]
            else:
                found, sources = ["cpu"] if config.option.collectonly else devices(settings.device), {}
                stand_ins = {study: {} for study in selecting.idle_studies(config, catalog.studies)}
            plan = Plan(settings, catalog, found[0], sources, stand_ins, functions=functions, only_own=not runs_bench)
            if not runs_bench and (
                settings.claims_file or not all(each.spec.functions for each in plan.studies.values())
            ):
                raise InputError("these options select claims that are not in pytest's paths: use `claimbench run`")
            config.stash[_SETUP] = plan, found[:1] if plan.runtime.has_device_map else found  # one takes every GPU
    return config.stash[_SETUP]


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    """Choose the number of workers, before xdist reads -n."""
    option = config.option
    if _has_claims(config) and not hasattr(config, "workerinput"):
        if option.numprocesses is None and not (option.collectonly or option.usepdb):
            is_worth_it = option.workers_by_default or len(_setup(config)[1]) > 1
            option.numprocesses = _default_workers(config) if is_worth_it else None
        if option.numprocesses and (devices := _setup(config)[1]) != ["cpu"]:
            # A GPU gets one worker, since each would load its own copy of the model.
            option.maxprocesses = min(len(devices), option.maxprocesses or len(devices))
        if option.dry_run:
            from claimbench.plugin.dry_run import DryRun

            count = option.numprocesses if isinstance(option.numprocesses, int | None) else _bearable_workers(config)
            config.pluginmanager.register(DryRun(_setup(config)[0], count or 1), "claimbench-dry-run")
            option.numprocesses = 0
    return (yield)


def _bearable_workers(config: pytest.Config) -> int:
    from claimbench.runner.forecast import process_memory
    from claimbench.runner.provenance import applies

    plan, devices = _setup(config)
    cells = [cell for cell in plan.every_cell if applies(plan, cell)]
    groups = {(cell.model, plan.study_of(cell).group(cell)) for cell in cells}
    largest = max(model.source.size for model in plan.models.values())
    needed = process_memory(plan, cells) if devices == ["cpu"] else None  # asking a GPU would start CUDA here
    return workers.worker_count(devices, workers.cores(), workers.free_memory(), largest, len(groups), needed)


def _default_workers(config: pytest.Config) -> Literal["auto", 0]:
    from claimbench.runner.forecast import core_seconds

    plan = _setup(config)[0]
    return "auto" if _bearable_workers(config) > 1 and core_seconds(plan, plan.every_cell) > _WORTH_WORKERS else 0


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    if not _has_claims(config) or "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ:
        return None
    from claimbench.runner.repeats import is_repeat

    return 0 if is_repeat(_setup(config)[0]) else _bearable_workers(config)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    if _SETUP in node.config.stash:
        plan, devices = node.config.stash[_SETUP]
        sources = {given: vars(source) for given, source in plan.sources.items()}
        node.workerinput["claimbench_board"] = str(progress.board or "")
        node.workerinput["claimbench"] = json.dumps(
            {"devices": devices, "sources": sources, "stand_ins": plan.stand_ins}
        )


def _collect_garbage_seldom(config: pytest.Config) -> None:
    """A run keeps millions of small objects, and each collection walks them. Unloading a network collects by itself."""
    earlier = gc.get_threshold()
    gc.set_threshold(200_000, *earlier[1:])
    config.add_cleanup(lambda: gc.set_threshold(*earlier))
    atexit.register(gc.freeze)


def pytest_configure(config: pytest.Config) -> None:
    if not _has_claims(config):
        return
    from claimbench.plugin import vectors
    from claimbench.plugin.collecting import Collecting, study_fixture
    from claimbench.plugin.judging import Judging

    if claim_files.runs_bench(config):
        _collect_garbage_seldom(config)
    # Capture is off at this moment, so this is the terminal, in workers too.
    if terminal := sys.__stderr__:  # a name may be beyond its encoding
        progress.stream = os.fdopen(
            os.dup(terminal.fileno()), "w", encoding=terminal.encoding, errors="backslashreplace"
        )
        config.add_cleanup(lambda: setattr(progress, "stream", None))
    shown = config.pluginmanager.get_plugin(display.NAME)
    board = shown.board if shown else getattr(config, "workerinput", {}).get("claimbench_board")
    progress.board = Path(board) if board else None
    config.add_cleanup(lambda: setattr(progress, "board", None))
    for problem in () if hasattr(config, "workerinput") else unloadable():
        progress.say(problem)
    selecting.accept_printed_ids(config)
    plan, _ = _setup(config)
    if (idle := config.option.markexpr) in plan.catalog.studies and idle not in plan.studies:
        raise pytest.UsageError(f"-m {idle} leaves no case: {plan.why_idle(idle)}")
    for marker in dict.fromkeys(claim.marker for claim in plan.catalog.claims.values()):
        config.addinivalue_line("markers", f"{marker}: claimbench's {marker} claims")
    config.pluginmanager.register(Collecting(plan, config), "claimbench-collecting")
    config.pluginmanager.register(Judging(plan), "claimbench-judging")
    for name, study in plan.studies.items():
        config.pluginmanager.register(study_fixture(name, study), f"claimbench-study-{name}")
    config.stash[vectors.RUN] = plan.runtime, plan.models
    if hasattr(config, "workerinput") or config.option.collectonly or config.option.dry_run:
        return
    from claimbench.plugin.recording import Recording
    from claimbench.runner.finish import OutputPlan

    with _as_usage_error():
        selecting.check_can_gate(config)
        outputs = OutputPlan.checked(plan.settings)
    config.pluginmanager.register(Recording(plan, outputs, config), "claimbench-recording")
    if config.option.tx:
        workers.share_threads(len(config.option.tx))
        config.option.loadscopereorder = False  # it would start the largest groups first, not the slowest

"""The pytest plugin. It does nothing unless it meets bench/, a claim or one of its options, and loads torch late.

PYTEST_DONT_REWRITE: `claimbench run` has imported this before pytest starts, which would otherwise warn.
"""

import atexit
import gc
import os
import sys
import tempfile
from collections.abc import Generator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pytest

from claimbench.files import user_path
from claimbench.measures import Key
from claimbench.packages import unloadable
from claimbench.plugin import display, options, planning, workers
from claimbench.plugin.own_claims import OwnClaims
from claimbench.plugin.planning import CELL, SETUP, as_usage_error, setup
from claimbench.runner.settings import RunSettings
from claimbench.support import progress

if TYPE_CHECKING:
    from claimbench.runner.plan import Plan

pytest_plugins = ["claimbench.plugin.vectors"]

_WORTH_WORKERS = 30  # seconds of work on one core: a worker takes several to start
_COLLECTED = pytest.StashKey[Path]()  # the file in which workers leave their cells
_BEGUN = pytest.StashKey[bool]()
_RECORDING = "claimbench-recording"


def pytest_addoption(parser: pytest.Parser) -> None:
    with as_usage_error():
        options.add_to(parser)


def _is_asked_for(config: pytest.Config) -> bool:
    """Whether the run is known to be ours before anything is collected."""
    if config.option.help or config.option.version:
        return False
    with as_usage_error():
        if is_ours := options.runs_bench(config) or options.settings_of(config) != RunSettings.of():
            setup(config)
    return is_ours


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    """Choose the number of workers, before xdist reads -n."""
    option = config.option
    if not hasattr(config, "workerinput") and _is_asked_for(config):
        if option.numprocesses is None and options.runs_bench(config) and not (option.collectonly or option.usepdb):
            is_worth_it = option.claimbench_workers or len(setup(config)[1]) > 1
            option.numprocesses = _default_workers(config) if is_worth_it else None
        if option.numprocesses and (devices := setup(config)[1]) != ["cpu"]:
            # A GPU gets one worker, since each would load its own copy of the model.
            option.maxprocesses = min(len(devices), option.maxprocesses or len(devices))
        if option.claimbench_dry_run:
            from claimbench.plugin.recording import DryRun

            count = option.numprocesses if isinstance(option.numprocesses, int | None) else _bearable_workers(config)
            config.pluginmanager.register(DryRun(setup(config)[0], count or 1), "claimbench-dry-run")
            option.numprocesses = 0
    return (yield)


def _likely_cells(config: pytest.Config) -> list[Key]:
    """List the plan's cells, less those that -m plainly leaves out. pytest selects only later."""
    plan, _ = setup(config)
    idle = options.idle_studies(config, plan.catalog.studies)
    return [cell for cell in plan.every_cell if plan.study_of(cell).spec.name not in idle]


def _bearable_workers(config: pytest.Config) -> int:
    from claimbench.runner.forecast import process_memory
    from claimbench.runner.provenance import applies

    plan, devices = setup(config)
    with as_usage_error():
        models = [*plan.models.values(), *(plan.own_models() if plan.is_open and plan.settings.model else ())]
    cells = [cell for cell in _likely_cells(config) if applies(plan, cell)]
    groups = workers.cores() if plan.is_open else len({(cell.model, plan.study_of(cell).group(cell)) for cell in cells})
    largest = max((model.source.size for model in models), default=0)
    needed = process_memory(plan, cells) if devices == ["cpu"] else None  # asking a GPU would start CUDA here
    return workers.worker_count(devices, workers.cores(), workers.free_memory(), largest, groups, needed)


def _default_workers(config: pytest.Config) -> Literal["auto", 0]:
    from claimbench.runner.forecast import core_seconds

    plan = setup(config)[0]
    return "auto" if core_seconds(plan, _likely_cells(config)) > _WORTH_WORKERS and _bearable_workers(config) > 1 else 0


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ or not _is_asked_for(config):
        return None
    from claimbench.runner.repeats import is_repeat

    return 0 if is_repeat(setup(config)[0]) else _bearable_workers(config)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    config = node.config
    if _COLLECTED not in config.stash:
        config.add_cleanup((folder := tempfile.TemporaryDirectory()).cleanup)
        config.stash[_COLLECTED] = Path(folder.name, "collected")
    node.workerinput |= {
        "claimbench_collected": str(config.stash[_COLLECTED]),
        "claimbench_board": str(progress.board or ""),
    }
    node.workerinput |= {"claimbench": planning.for_workers(config)} if SETUP in config.stash else {}


def pytest_configure(config: pytest.Config) -> None:
    if config.option.help or config.option.version:
        return
    # Capture is off at this moment, so this is the terminal, in workers too.
    if terminal := sys.__stderr__:  # a name may be beyond its encoding
        progress.stream = os.fdopen(
            os.dup(terminal.fileno()), "w", encoding=terminal.encoding, errors="backslashreplace"
        )
        config.add_cleanup(lambda: setattr(progress, "stream", None))
    with as_usage_error():
        settings = options.settings_of(config)
        config.pluginmanager.register(OwnClaims(settings, partial(_start, config)), "claimbench-own-claims")
        if _is_asked_for(config):
            _start(config)
    named = options.paths(config)
    config.args += [str(path) for file in settings.claims_file if (path := user_path(file).resolve()) not in named]


def _start(config: pytest.Config) -> "Plan":
    """Take part in the session from here on, and give the plan."""
    plan, _ = setup(config)
    if config.pluginmanager.has_plugin("claimbench-judging"):
        return plan
    from claimbench.plugin import vectors
    from claimbench.plugin.collecting import Collecting, offering
    from claimbench.plugin.judging import Judging
    from claimbench.plugin.recording import Recording
    from claimbench.runner.finish import OutputPlan

    shown, worker = config.pluginmanager.get_plugin(display.NAME), getattr(config, "workerinput", {})
    board = shown.board if shown else worker.get("claimbench_board")
    progress.board = Path(board) if board else None
    config.add_cleanup(lambda: setattr(progress, "board", None))
    for problem in () if worker else unloadable():
        progress.say(problem)
    for marker in (*plan.catalog.studies, "controls"):
        config.addinivalue_line("markers", f"{marker}: claimbench's {marker} claims")
    config.pluginmanager.register(judging := Judging(plan), "claimbench-judging")
    config.stash[vectors.RUN] = plan.runtime, plan.models
    if options.runs_bench(config):
        # A run keeps millions of small objects, and each collection walks them. Unloading a network collects by itself.
        config.add_cleanup(partial(gc.set_threshold, *gc.get_threshold()))
        gc.set_threshold(200_000, *gc.get_threshold()[1:])
        atexit.register(gc.freeze)
        options.accept_printed_ids(config)
        if (idle := config.option.markexpr) in plan.profile.studies and plan.is_idle(idle):
            raise pytest.UsageError(f"-m {idle} leaves no case: {plan.why_idle(idle)}")
        config.pluginmanager.register(Collecting(plan, config), "claimbench-collecting")
        config.pluginmanager.register(offering(plan.fixtures, judging), "claimbench-fixtures")
    if not (worker or config.option.collectonly or plan.settings.dry_run):
        options.check_can_gate(config)
        config.pluginmanager.register(Recording(plan, OutputPlan.checked(plan.settings), config), _RECORDING)
        if config.option.tx and options.runs_bench(config):
            workers.share_threads(len(config.option.tx))
            workers.keep_freed_memory()
            config.option.loadscopereorder = False  # it would start the largest groups first, not the slowest
    return plan


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if refusal := getattr(report, "claimbench_refusal", None):
        raise pytest.UsageError(refusal)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    config, cells = session.config, {item.nodeid: item.stash[CELL] for item in session.items if CELL in item.stash}
    if SETUP in config.stash and hasattr(config, "workerinput"):
        planning.write_collected(config, cells)
    elif SETUP in config.stash and not session.testsfailed:
        _begin(config, cells)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any) -> None:
    if (file := node.config.stash[_COLLECTED]).exists() and not node.config.stash.get(_BEGUN, False):
        with as_usage_error():
            _start(node.config)
            _begin(node.config, planning.read_collected(node.config, file))


def _begin(config: pytest.Config, cells: dict[str, Any]) -> None:
    plan, config.stash[_BEGUN] = setup(config)[0], True
    with as_usage_error():
        if plan.is_open and (plan.added or options.runs_bench(config)):
            plan.close()
    if recording := config.pluginmanager.get_plugin(_RECORDING):
        recording.begin(cells)

"""The pytest plugin. It does nothing unless bench/ is among the paths, and loads torch only to measure."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pytest

from claimbench.errors import InputError
from claimbench.plugin import workers
from claimbench.plugin.options import OPTIONS

if TYPE_CHECKING:
    from claimbench.plugin.plan import Plan

_SETUP = pytest.StashKey[tuple["Plan", list[str]]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("claimbench", "claimbench (write options as --name=value)")
    for flag, settings in OPTIONS:
        group.addoption(flag, **settings)


def _runs_bench(config: pytest.Config) -> bool:
    if config.option.help or config.option.version:
        return False
    bench = (config.rootpath / "bench").resolve()
    paths = [(config.invocation_params.dir / arg.partition("::")[0]).resolve() for arg in config.args]
    return any(path.is_relative_to(bench) or bench.is_relative_to(path) for path in paths)


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise pytest.UsageError(str(error)) from error


def _setup(config: pytest.Config) -> tuple["Plan", list[str]]:
    """The plan, and the devices that the run may use."""
    if _SETUP not in config.stash:
        from claimbench.claims import catalog
        from claimbench.encoders.devices import devices
        from claimbench.encoders.source import Source
        from claimbench.plugin.plan import Plan

        with _as_usage_error():
            if worker := getattr(config, "workerinput", None):
                given = json.loads(worker["claimbench"])
                found = [given["devices"][int(worker["workerid"].removeprefix("gw")) % len(given["devices"])]]
                sources = {name: Source(**fields) for name, fields in given["sources"].items()}
            else:
                found, sources = ["cpu"] if config.option.collectonly else devices(config.option.device), {}
            config.stash[_SETUP] = (
                Plan(config.option, catalog.load(config.rootpath / "cases"), found[0], sources),
                found,
            )
    return config.stash[_SETUP]


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    """Before xdist reads -n: a GPU gets one worker, since each would load its own copy of the model."""
    if _runs_bench(config) and config.option.numprocesses and (devices := _setup(config)[1]) != ["cpu"]:
        config.option.maxprocesses = min(len(devices), config.option.maxprocesses or len(devices))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    if not _runs_bench(config) or "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ:
        return None
    plan, devices = _setup(config)
    groups = {(cell.model, plan.study_of(cell).group(cell)) for cell in plan.ids}
    largest = max(model.source.size for model in plan.models.values())
    return workers.worker_count(devices, workers.cores(), workers.free_memory(), largest, len(groups))


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    if _SETUP in node.config.stash:
        plan, devices = node.config.stash[_SETUP]
        sources = {given: vars(source) for given, source in plan.sources.items()}
        node.workerinput["claimbench"] = json.dumps({"devices": devices, "sources": sources})


def pytest_configure(config: pytest.Config) -> None:
    if not _runs_bench(config):
        return
    from claimbench import progress
    from claimbench.plugin.judging import Judging, study_fixture

    # Capture is off at this moment, so this is the terminal, in workers too.
    progress.stream = os.fdopen(os.dup(sys.__stderr__.fileno()), "w") if sys.__stderr__ else None
    plan, _ = _setup(config)
    for marker in dict.fromkeys(claim.marker for claim in plan.catalog.claims.values()):
        config.addinivalue_line("markers", f"{marker}: claimbench's {marker} claims")
    config.pluginmanager.register(Judging(plan, config), "claimbench-judging")
    for name, study in plan.studies.items():
        config.pluginmanager.register(study_fixture(name, study), f"claimbench-{name}")
    if hasattr(config, "workerinput") or config.option.collectonly:
        return
    from claimbench.plugin.recording import Recording

    with _as_usage_error():
        config.pluginmanager.register(Recording(plan), "claimbench-recording")
    if config.option.tx:
        workers.share_threads(len(config.option.tx))
        config.option.loadscopereorder = False  # it would start the largest groups first, not the slowest

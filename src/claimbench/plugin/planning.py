"""The run's plan in one of pytest's processes, and what the controller and its workers tell each other of it."""

import json
import pickle
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from claimbench.errors import InputError
from claimbench.files import replacing
from claimbench.measures import Key
from claimbench.plugin import options
from claimbench.plugin.options import settings_of
from claimbench.support import suite

if TYPE_CHECKING:
    from claimbench.runner.plan import Plan

SETUP = pytest.StashKey[tuple["Plan", list[str]]]()  # with the devices that the run may use
CELL = pytest.StashKey[Key]()  # of an item


@contextmanager
def as_usage_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise pytest.UsageError(str(error)) from error


def setup(config: pytest.Config) -> tuple["Plan", list[str]]:
    if SETUP not in config.stash:
        from claimbench.core import registry
        from claimbench.models.devices import devices
        from claimbench.models.finding.source import Source
        from claimbench.runner.plan import Plan

        settings, runs_bench = settings_of(config), options.runs_bench(config)
        catalog = registry.load((options.suite_of(config) if runs_bench else suite.ROOT) / "cases")
        worker = getattr(config, "workerinput", {})
        given = json.loads(worker.get("claimbench", "{}"))
        found = given.get("devices") or (["cpu"] if config.option.collectonly else devices(settings.device))
        found = [found[int(worker["workerid"].removeprefix("gw")) % len(found)]] if worker else found
        sources = {name: Source(**fields) for name, fields in given.get("sources", {}).items()}
        stand_ins = given.get("stand_ins", {study: {} for study in options.idle_studies(config, catalog.studies)})
        plan = Plan(
            settings,
            catalog,
            found[0],
            sources,
            stand_ins,
            only_own=not runs_bench,
            marked=options.marked(config) if runs_bench else (),
        )
        if plan.studies and not runs_bench:
            raise InputError("these options select claims that are not in pytest's paths: use `claimbench run`")
        if not (settings.claims_file or options.may_hold_own_claims(config)):
            plan.close()
        config.stash[SETUP] = plan, found[:1] if plan.runtime.has_device_map else found  # one takes every GPU
    return config.stash[SETUP]


def for_workers(config: pytest.Config) -> str:
    """Give what the controller has resolved, so that workers neither ask the hub nor disagree."""
    plan, devices = setup(config)
    sources = {given: vars(source) for given, source in plan.sources.items()}
    return json.dumps({"devices": devices, "sources": sources, "stand_ins": plan.stand_ins})


def write_collected(config: pytest.Config, cells: Mapping[str, Key]) -> None:
    """In a worker, leave for the controller what was collected: xdist itself passes on nothing but the ids."""
    plan, _ = setup(config)
    worker: Any = getattr(config, "workerinput", {})
    with replacing(Path(worker["claimbench_collected"])) as scratch:
        scratch.write_bytes(pickle.dumps((cells, plan.sources, plan.added)))


def read_collected(config: pytest.Config, file: Path) -> dict[str, Key]:
    """In the controller, add the user's claims to the plan, and give the selected cells by their ids."""
    (cells, sources, added), (plan, _) = pickle.loads(file.read_bytes()), setup(config)
    plan.sources |= sources
    for method, arguments in added:
        getattr(plan, method)(*arguments)
    return cells

"""pytest's own ways to select cases, and which of them leave a case out on purpose."""

from collections.abc import Collection
from pathlib import Path

import pytest

from claimbench.errors import InputError

_BY_LAST_RUN = {"lf": "--lf", "stepwise": "--stepwise", "stepwise_skip": "--stepwise-skip"}


def by_last_run(config: pytest.Config) -> str | None:
    """Name the flag, if one chooses cases by how they fared last time."""
    return next((flag for name, flag in _BY_LAST_RUN.items() if config.getoption(name, False)), None)


def check_can_gate(config: pytest.Config) -> None:
    if config.option.baseline and (flag := by_last_run(config)):
        raise InputError(f"{flag} skips cases that may have regressed, so it cannot be used with --baseline")


def is_deliberate(config: pytest.Config) -> bool:
    """Whether cases that were not collected were left out by the user, and so may be missing for the gate."""
    option, bench = config.option, (config.rootpath / "bench").resolve()
    whole = any(bench.is_relative_to(_path(config, arg)) for arg in config.args)
    narrowed = option.keyword or option.markexpr or option.deselect or option.ignore or option.ignore_glob
    return bool(narrowed or not whole) and not by_last_run(config)


def idle_studies(config: pytest.Config, studies: Collection[str]) -> list[str]:
    """Name the studies that plainly will not run, so that their data need not be fetched before pytest has selected."""
    chosen = config.option.markexpr
    is_idle = config.option.collectonly
    return [study for study in studies if is_idle or (chosen in studies and chosen != study)]


def accept_printed_ids(config: pytest.Config) -> None:
    """Let --deselect take an id as pytest prints it, relative to the current folder and not to the suite."""
    for given in list(config.option.deselect or ()):
        file, separator, rest = given.partition("::")
        if file and (path := _path(config, file)).is_relative_to(root := config.rootpath.resolve()):
            config.option.deselect.append(path.relative_to(root).as_posix() + separator + rest)


def _path(config: pytest.Config, arg: str) -> Path:
    return (config.invocation_params.dir / arg.partition("::")[0]).resolve()

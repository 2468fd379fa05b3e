"""Read pytest's command line: our options, and pytest's own ways to select cases.

Each of our options has a prefix, and answers to its short form too unless another plugin has that.
"""

import argparse
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pytest

from claimbench.errors import InputError
from claimbench.runner.settings import RunSettings, options

PREFIX = "--claimbench-"
_WORKERS = {"--workers-by-default": "store_true", "--no-cpu-workers": "store_false"}  # for the command and its sweeps
_BY_LAST_RUN = {"lf": "--lf", "stepwise": "--stepwise", "stepwise_skip": "--stepwise-skip"}


def add_to(parser: pytest.Parser) -> None:
    group = parser.getgroup("claimbench", "claimbench (write --name=value; without the prefix too, where that is free)")
    for option in options():
        group.addoption(PREFIX + option.flag[2:], **option.arguments)
    for flag, action in _WORKERS.items():
        group.addoption(PREFIX + flag[2:], action=action, dest="claimbench_workers", help=argparse.SUPPRESS)
    parse = parser.parse

    # The short forms are never registered, since a conftest.py that is read later may define the same flag.
    def parse_with_short_forms(args: Sequence[Any], *more: Any, **named: Any) -> argparse.Namespace:
        taken = {name for each in (*parser._groups, parser._anonymous) for own in each.options for name in own.names()}
        return parse(prefixed(list(map(str, args)), taken), *more, **named)

    vars(parser)["parse"] = parse_with_short_forms


def prefixed(arguments: Sequence[str], taken: Collection[str] = ()) -> list[str]:
    """Give our flags among the arguments their prefix, unless they are `taken`."""
    ours = {*(option.flag for option in options()), *_WORKERS}.difference(taken)
    return [PREFIX + each[2:] if each.partition("=")[0] in ours else each for each in arguments]


def settings_of(config: pytest.Config) -> RunSettings:
    given = {
        name.removeprefix("claimbench_"): value
        for name, value in vars(config.option).items()
        if name.startswith("claimbench_")
    }
    return RunSettings.of_flags(argparse.Namespace(**given))


def paths(config: pytest.Config) -> list[Path]:
    return [_path(config, arg) for arg in config.args]


def suite_of(config: pytest.Config) -> Path:
    """Give the folder that may hold bench/ and cases/. With a file of claims, pytest's root is the user's folder."""
    return (config.inipath.parent if config.inipath else config.rootpath).resolve()


def runs_bench(config: pytest.Config) -> bool:
    is_suite = (bench := suite_of(config) / "bench").is_dir() and bench.with_name("cases").is_dir()
    return is_suite and any(path.is_relative_to(bench) or bench.is_relative_to(path) for path in paths(config))


def may_hold_own_claims(config: pytest.Config) -> bool:
    """Whether pytest may find a decorated function. Of bench/ that is told from its text, to refuse a typo at once."""
    bench = suite_of(config) / "bench"
    is_elsewhere = not (runs_bench(config) and all(path.is_relative_to(bench) for path in paths(config)))
    return is_elsewhere or any(
        re.search(rb"@(claimbench\.)?claim\(", file.read_bytes()) for file in bench.rglob("*.py")
    )


def by_last_run(config: pytest.Config) -> str | None:
    """Name the flag, if one chooses cases by how they fared last time."""
    return next((flag for name, flag in _BY_LAST_RUN.items() if config.getoption(name, False)), None)


def check_can_gate(config: pytest.Config) -> None:
    if config.option.claimbench_baseline and (flag := by_last_run(config)):
        raise InputError(f"{flag} skips cases that may have regressed, so it cannot be used with --baseline")


def is_deliberate(config: pytest.Config) -> bool:
    """Whether cases that were not collected were left out by the user, and so may be missing for the gate."""
    option, bench = config.option, suite_of(config) / "bench"
    whole = any(map(bench.is_relative_to, paths(config)))
    narrowed = option.keyword or option.markexpr or option.deselect or option.ignore or option.ignore_glob
    return bool(narrowed or not whole) and not by_last_run(config)


def marked(config: pytest.Config) -> list[str]:
    """List the names in -m, but for those that it rules out."""
    return re.findall(r"[\w-]+", re.sub(r"\bnot\s+(\([^)]*\)|[\w-]+)", "", config.option.markexpr))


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

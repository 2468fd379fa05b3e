"""Our options in pytest. Each has a prefix, and answers to its short form too unless another plugin has that."""

import argparse
from collections.abc import Collection, Sequence
from typing import Any

import pytest

from claimbench.runner.settings import RunSettings, options

PREFIX = "--claimbench-"
_WORKERS = {"--workers-by-default": "store_true", "--no-cpu-workers": "store_false"}  # for the command and its sweeps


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

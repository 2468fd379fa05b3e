"""The `claimbench` command. Only the module of the command in use is imported."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from typing import NoReturn

from claimbench.credentials import masked
from claimbench.errors import InputError
from claimbench.packages import unloadable

COMMANDS = {
    "run": "check the claims on a model",
    "list": "name the claims, data sets and profiles",
    "show": "explain a claim, a data set, a profile or a term",
    "report": "rebuild the page, tables and figures from a results file",
    "compare": "list regressions between two results files",
    "compare-models": "say for each claim which of two models is better",
    "history": "follow each claim across saved runs or checkpoints",
    "merge": "join results files into one record and report",
    "sweep": "run one job for each model, on Slurm or here",
    "prepare": "turn raw records or sentence pairs into a file to inspect",
    "train": "train a translation model, or its masked control, on aligned text files",
    "cache": "show or prune the cache",
}
WRONG_INPUT = 4
INTERRUPTED = 2  # as pytest's


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        self.exit(WRONG_INPUT, f"{self.prog}: {masked(message)}\n")


def _dispatch(argv: Sequence[str]) -> int:
    if not argv or argv[0] not in COMMANDS:
        parser = _Parser(
            prog="claimbench", description="Check published findings, or your own claims, on any language model."
        )
        parser.add_argument("--version", action="version", version=f"claimbench {version('claimbench')}")
        commands = parser.add_subparsers(required=True, metavar="COMMAND")
        for name, purpose in COMMANDS.items():
            commands.add_parser(name, help=purpose)
        parser.parse_args(argv[:1])  # exits, with the help or an error
    name, *rest = argv
    command = import_module(f"claimbench.cli.{name.replace('-', '_')}")
    if name == "run":
        return int(command.run(rest))
    for problem in unloadable():
        print(f"claimbench: {problem}", file=sys.stderr)
    parser = _Parser(prog=f"claimbench {name}", description=command.__doc__, allow_abbrev=False)
    command.add_arguments(parser)
    if name == "sweep":
        args, passthrough = parser.parse_known_args(rest)
        return int(command.run(argparse.Namespace(**vars(args), passthrough=passthrough)))
    return int(command.run(parser.parse_args(rest)))


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may be beyond the terminal's encoding
    try:
        return _dispatch(sys.argv[1:] if argv is None else argv)
    except (InputError, OSError) as error:
        print(f"claimbench: {masked(str(error))}", file=sys.stderr)
        return WRONG_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED

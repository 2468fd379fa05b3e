"""Show each claim across saved runs, or across the checkpoints of one run."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from claimbench.errors import InputError
from claimbench.files import user_path
from claimbench.reporting import tables
from claimbench.reporting.trend_views import table, write_history
from claimbench.results.kept_runs import read_runs
from claimbench.results.trends import follow


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results",
        nargs="*",
        type=user_path,
        metavar="RESULTS",
        help="results files or folders (default: the runs saved in the report folder, or else its results.json)",
    )
    parser.add_argument("--report-dir", type=user_path, default=Path("claimbench-out"), metavar="DIR")
    parser.add_argument("--claim", action="append", default=[], metavar="ID", help="only this claim; repeatable")
    parser.add_argument("--model", action="append", default=[], metavar="NAME", help="only this model; repeatable")


def run(args: argparse.Namespace) -> int:
    runs = read_runs(args.results or [_default(args.report_dir)])
    keys = {case.key for record in runs.values() for case in record.cases}
    _check_known("claim", args.claim, (key.claim for key in keys))
    _check_known("model", args.model, (key.model for key in keys))
    history = follow(runs, args.claim, args.model)
    if not history.trends:
        raise InputError("no selected case applies in these results")
    print(tables.plain(table(history)))
    try:
        print("Wrote", ", ".join(map(str, write_history(history, args.report_dir))))
    except OSError as error:
        raise InputError(f"cannot write to {args.report_dir}: {error.strerror}") from error
    return 0


def _default(folder: Path) -> Path:
    if any((folder / "history").glob("*.json")):
        return folder / "history"
    if not (folder / "results.json").exists():
        raise InputError(f"{folder} has no results: keep runs with claimbench run --save, or name results files")
    return folder / "results.json"


def _check_known(option: str, asked: list[str], present: Iterable[str]) -> None:
    known = set(present)
    for name in asked:
        if name not in known:
            raise InputError(f"--{option}={name} is not in these results, which have: {', '.join(sorted(known))}")

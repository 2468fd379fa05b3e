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

_USUAL = Path("claimbench-out")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results",
        nargs="*",
        type=user_path,
        metavar="RESULTS",
        help="results files or folders (default: the runs saved in the report folder, or else its results.json)",
    )
    parser.add_argument(
        "--report-dir",
        type=user_path,
        metavar="DIR",
        help=f"default: {_USUAL} if it exists, or else beside the first input",
    )
    parser.add_argument("--claim", action="append", default=[], metavar="ID", help="only this claim; repeatable")
    parser.add_argument("--model", action="append", default=[], metavar="NAME", help="only this model; repeatable")


def run(args: argparse.Namespace) -> int:
    folder = args.report_dir or _beside(args.results)
    runs = read_runs(args.results or [_default(folder)])
    keys = {case.key for record in runs.values() for case in record.cases}
    _check_known("claim", args.claim, (key.claim for key in keys))
    _check_known("model", args.model, (key.model for key in keys))
    history = follow(runs, args.claim, args.model)
    if not history.trends:
        raise InputError("no selected case applies in these results")
    print(tables.plain(table(history)))
    try:
        written = write_history(history, folder)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
    print(f"Wrote {', '.join(map(str, written[:4]))}, and history-CLAIM.png and .svg by data set and layer.")
    return 0


def _beside(results: list[Path]) -> Path:
    if not results or _USUAL.is_dir():
        return _USUAL
    return results[0] if results[0].is_dir() else results[0].parent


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

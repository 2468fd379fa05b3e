"""Show each claim across saved runs, or across the checkpoints of one run."""

import argparse
from pathlib import Path

from claimbench.errors import InputError, trying_to
from claimbench.files import user_path
from claimbench.reporting import tables
from claimbench.reporting.history import table, write_history
from claimbench.results.output import read_runs
from claimbench.results.trends import follow
from claimbench.schema import refuse_unknown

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
    refuse_unknown("--claim", args.claim, sorted({key.claim for key in keys}))
    refuse_unknown("--model", args.model, sorted({key.model for key in keys}))
    history = follow(runs, args.claim, args.model)
    if not history.trends:
        raise InputError("no selected case applies in these results")
    print(tables.plain(table(history)))
    with trying_to(f"write to {folder}"):
        written = write_history(history, folder)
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

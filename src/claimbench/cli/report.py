"""Rebuild the page, tables and figures from a results file."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from claimbench.errors import InputError

if TYPE_CHECKING:
    from claimbench.results.record import Record


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="RESULTS", help="a results.json, or the folder that holds it")
    parser.add_argument(
        "--report-dir", type=Path, default="claimbench-out", metavar="DIR", help="where to write (default: %(default)s)"
    )
    parser.add_argument("--model", action="append", default=[], metavar="NAME", help="only this model; repeatable")
    parser.add_argument("-v", "--verbose", action="store_true", help="print each answer's evidence")
    parser.add_argument("--no-text", action="store_true", help="leave every sentence out")
    parser.add_argument("--all-figures", action="store_true", help="also draw those that the page draws on request")


def run(args: argparse.Namespace) -> int:
    """Exits 0 whatever the verdicts: gating is `compare`'s job."""
    from claimbench.reporting import comparison
    from claimbench.reporting.report import write_report
    from claimbench.reporting.summary import summary
    from claimbench.results.record import load

    path = args.results.expanduser()
    record = load(path).without_text() if args.no_text else load(path)
    changes = comparison.stored_with(record, path if path.is_dir() else path.parent)
    if models := args.model:
        record, changes = only_models(record, models), None
    try:
        page = write_report(record, args.report_dir.expanduser(), changes, args.no_text, args.all_figures)
    except InputError as error:
        raise InputError(str(error).replace("this record", str(path))) from error
    print(f"{summary(record, args.verbose)}\n\nReport: {page}")
    return 0


def only_models(record: "Record", models: list[str]) -> "Record":
    from claimbench.schema import refuse_unknown

    refuse_unknown("--model", models, dict.fromkeys(case.key.model for case in record.cases))
    cases = tuple(case for case in record.cases if case.key.model in models)
    used = {name for case in cases for name in record.rests_on(case).models}
    described = {name: model for name, model in record.run.models.items() if name in used}
    return replace(
        record, run=record.run.but(models=described, filters=record.run.filters.but(models=models)), cases=cases
    )

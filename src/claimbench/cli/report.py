"""Rebuild the page, tables and figures from a results file."""

import argparse
from pathlib import Path

from claimbench.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="RESULTS", help="a results.json, or the folder that holds it")
    parser.add_argument(
        "--report-dir", type=Path, default="claimbench-out", metavar="DIR", help="where to write (default: %(default)s)"
    )


def run(args: argparse.Namespace) -> int:
    """Exits 0 whatever the verdicts: gating is `compare`'s job."""
    from claimbench.reporting import comparison
    from claimbench.reporting.report import write_report
    from claimbench.reporting.summary import summary
    from claimbench.results.record import load

    path = args.results.expanduser()
    record = load(path)
    changes = comparison.stored_with(record, path if path.is_dir() else path.parent)
    try:
        page = write_report(record, args.report_dir.expanduser(), changes)
    except InputError as error:
        raise InputError(str(error).replace("this record", str(path))) from error
    print(f"{summary(record)}\n\nReport: {page}")
    return 0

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
    from claimbench.reporting.report import write_report
    from claimbench.reporting.summary import summary
    from claimbench.results.record import load

    record = load(args.results.expanduser())
    try:
        page = write_report(record, args.report_dir.expanduser())
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:  # load() leaves `details` unchecked
        raise InputError(f"cannot read the details in {args.results} ({error!r})") from error
    print(f"{summary(record)}\n\nReport: {page}")
    return 0

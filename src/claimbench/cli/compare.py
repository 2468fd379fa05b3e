"""Compare two results files, and exit with 1 unless every case was compared and none got worse."""

import argparse

from claimbench.files import user_path
from claimbench.reporting.comparison import publish, render
from claimbench.results.compare import compare
from claimbench.results.output import load_latest
from claimbench.results.record import load
from claimbench.runner.finish import FAILED, PASSED
from claimbench.runner.settings import add_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=user_path, metavar="OLD", help="the baseline: a results file, or its folder")
    parser.add_argument("new", type=user_path, metavar="NEW", help="the run to judge")
    parser.add_argument("--tolerance", type=float, help="the move that a value may make (default: each claim's own)")
    parser.add_argument("--markdown", action="store_true", help="print Markdown, for a pull request")
    add_flags(parser, "no_text")


def run(args: argparse.Namespace) -> int:
    old, new = load(args.old), load_latest(args.new)
    comparison, shown = compare(old, new, args.tolerance, args.old), new.without_text() if args.no_text else new
    print(render(comparison, args.markdown, record=shown))
    publish(comparison, shown)
    return PASSED if comparison.passes else FAILED

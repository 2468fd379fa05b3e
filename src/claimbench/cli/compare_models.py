"""Say for each claim whether one model is better than another, or worse, or whether the data cannot tell."""

import argparse

from claimbench.files import user_path
from claimbench.reporting import summary
from claimbench.results.model_differences import choose
from claimbench.results.record import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=user_path, metavar="RESULTS", help="a results file, or its folder")
    parser.add_argument("other", type=user_path, nargs="?", metavar="OTHER", help="the one that has the second model")
    parser.add_argument(
        "--model", action="append", default=[], metavar="NAME", help="twice, unless the results leave no choice"
    )


def run(args: argparse.Namespace) -> int:
    first, second = choose([load(path) for path in (args.results, args.other) if path], args.model)
    print(summary.differences(first, second))
    return 0

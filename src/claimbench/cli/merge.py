"""Merge results files into one record and one report."""

import argparse
from pathlib import Path

from claimbench.core.finish import Ending, Outcome, finish
from claimbench.core.registry import across_models
from claimbench.files import user_path
from claimbench.results.merge import merge
from claimbench.results.record import Record, load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", nargs="+", type=user_path, metavar="RESULTS", help="results files, or their folders")
    parser.add_argument("--report-dir", type=user_path, default=Path("claimbench-out"), metavar="DIR")


def run(args: argparse.Namespace) -> int:
    ending = Ending.checked(args.report_dir)
    return conclude(merge([load(path) for path in args.results]), ending).status


def conclude(merged: Record, ending: Ending) -> Outcome:
    """Judge the claims that compare models anew, and finish as a run does."""
    outcome = finish(Record(merged.run, across_models(merged.run, merged.cases)), ending)
    print(outcome.failures + outcome.text)
    return outcome

"""Merge results files into one record and one report."""

import argparse
from pathlib import Path

from claimbench.core import registry
from claimbench.core.finish import Ending, Outcome, finish
from claimbench.core.options import FAIL_ON, FAIL_ON_HELP
from claimbench.core.own_rules import OwnRules
from claimbench.files import user_path
from claimbench.results.merge import merge
from claimbench.results.record import Record, load
from claimbench.schema import validating


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", nargs="+", type=user_path, metavar="RESULTS", help="results files, or their folders")
    parser.add_argument("--report-dir", type=user_path, default=Path("claimbench-out"), metavar="DIR")
    parser.add_argument("--fail-on", choices=FAIL_ON, default=FAIL_ON[0], help=FAIL_ON_HELP)


def run(args: argparse.Namespace) -> int:
    ending = Ending.checked(args.report_dir, fail_on=args.fail_on)
    return conclude(merge([load(path) for path in args.results]), ending).status


def conclude(merged: Record, ending: Ending) -> Outcome:
    """Judge the claims that compare models anew, and finish as a run does."""
    with validating("the record's own_rules"):
        catalog = OwnRules.model_validate(merged.run.own_rules).apply(registry.load())
    outcome = finish(Record(merged.run, registry.across_models(merged.run, merged.cases, catalog)), ending)
    print(outcome.failures + outcome.text)
    return outcome

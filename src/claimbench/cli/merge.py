"""Merge results files into one record and one report."""

import argparse

from claimbench.core import registry
from claimbench.core.profiles import OwnRules
from claimbench.files import user_path
from claimbench.results.merge import merge
from claimbench.results.record import Record, load
from claimbench.runner.finish import Outcome, OutputPlan, finish
from claimbench.runner.settings import RunSettings, add_flags
from claimbench.schema import validating


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", nargs="+", type=user_path, metavar="RESULTS", help="results files, or their folders")
    add_flags(parser, "report_dir", "fail_on", "no_text")


def run(args: argparse.Namespace) -> int:
    outputs = OutputPlan.checked(RunSettings.of_flags(args))
    return conclude(merge([load(path) for path in args.results]), outputs).status


def conclude(merged: Record, outputs: OutputPlan) -> Outcome:
    """Judge the claims that compare models anew, and finish as a run does."""
    with validating("the record's own_rules"):
        catalog = OwnRules.model_validate(merged.run.own_rules).apply(registry.load())
    outcome = finish(Record(merged.run, registry.across_models(merged.run, merged.cases, catalog)), outputs)
    print(outcome.failures + outcome.text)
    return outcome

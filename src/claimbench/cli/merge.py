"""Merge results files into one record and one report."""

import argparse
from collections import Counter
from pathlib import Path

from claimbench.cli.paths import user_path
from claimbench.measures import Verdict
from claimbench.reporting.tables import one_line
from claimbench.results.matching import describe
from claimbench.results.merge import merge
from claimbench.results.output import Output
from claimbench.results.record import Record, load

LISTED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", nargs="+", type=user_path, metavar="RESULTS", help="results files, or their folders")
    parser.add_argument("--report-dir", type=user_path, default=Path("claimbench-out"), metavar="DIR")


def run(args: argparse.Namespace) -> int:
    return summarize(write(merge([load(path) for path in args.results]), args.report_dir))


def write(merged: Record, folder: Path, report: bool = True) -> Record:
    """Judge the claims that compare models anew, then save the record and its report."""
    from claimbench.claims.catalog import across_models
    from claimbench.reporting.report import write_report

    record = Record(merged.run, across_models(merged.run, merged.cases))
    output = Output(folder)
    print(f"Results: {(path := output.write(record))}")
    if report and path == output.final:  # the report is always that of results.json
        print(f"Report: {write_report(record, folder)}")
    return record


def summarize(record: Record, gated: bool = False) -> int:
    """Print the verdicts and give the exit status. Under a baseline, a claim that fails is the gate's business."""
    counts = Counter(case.verdict for case in record.cases)
    problems = [
        f"{case.verdict}: {describe(case.key)}: {case.reason}"
        for case in record.cases
        if case.verdict is Verdict.ERROR or (case.verdict is Verdict.FAILS and not case.known and not gated)
    ]
    if len(problems) > LISTED:
        problems[LISTED:] = [f"And {len(problems) - LISTED} more; the report lists them all."]
    if not record.run.get("complete", True):
        problems.append("The record is incomplete: a run did not finish.")
    if not any(case.values for case in record.cases):
        problems.append("Nothing was measured.")
    for problem in problems:
        print(one_line(problem))
    print(", ".join(f"{verdict}: {counts[verdict]}" for verdict in Verdict if counts[verdict]))
    return 1 if problems else 0

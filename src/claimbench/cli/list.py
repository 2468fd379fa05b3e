"""Name the claims, data sets and profiles. `claimbench show NAME` explains one."""

import argparse
import textwrap

from claimbench.core import profiles, registry
from claimbench.packages import is_on_request
from claimbench.reporting.summary import WIDTH
from claimbench.reporting.tables import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add nothing, since the command has no arguments."""


def run(args: argparse.Namespace) -> int:
    catalog = registry.load()
    width = max(map(len, catalog.claims)) + 4
    for name, spec in catalog.studies.items():
        print(one_line(f"{name}: {spec.title}"), one_line(f"  {spec.paper}"), sep="\n")
        for heading, are_controls in (("Claims", False), ("Controls", True)):
            claims = [claim for claim in spec.claims.values() if bool(claim.qualifies) == are_controls]
            if claims:
                print(f" {heading}:")
            for claim in claims:
                opening = f"  {claim.id}".ljust(width)
                print(textwrap.fill(claim.statement, WIDTH, initial_indent=opening, subsequent_indent=" " * width))
        own = spec.package and spec.package.own_data
        datasets = ", ".join([*spec.datasets, *([f"yours with {own.flag}=FILE"] if own else [])])
        only = f"\n It runs only when named, as by -m {name}." if is_on_request(name) and spec.datasets else ""
        print(one_line(f" Data sets: {datasets}") + only, end="\n\n")
    print(f"Profiles: {', '.join(profiles.NAMES)}\n`claimbench show NAME` explains any of these.")
    return 0

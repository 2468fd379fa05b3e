"""Show what the cache holds, or prune it."""

import argparse
import time
from contextlib import suppress
from pathlib import Path

from claimbench.errors import InputError
from claimbench.reporting.tables import Table, plain
from claimbench.support import suite
from claimbench.support.cache import KINDS, Cache

_DAY = 86400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", default="show", choices=("show", "prune"))
    age = parser.add_mutually_exclusive_group()
    age.add_argument(
        "--older-than", type=float, default=30, metavar="DAYS", help="prune what is unused for so long (30)"
    )
    age.add_argument("--all", action="store_true", help="prune everything that no run is using")
    parser.add_argument("--kind", action="append", choices=KINDS, help="only this kind of entry; repeatable")


def _megabytes(entries: list[Path]) -> float:
    total = 0
    for path in (path for entry in entries for path in (entry, *entry.glob("*"))):
        with suppress(FileNotFoundError):  # a run may be renaming it
            total += path.stat().st_size if path.is_file() else 0
    return total / 1e6


def run(args: argparse.Namespace) -> int:
    if not args.older_than >= 0:
        raise InputError(f"--older-than={args.older_than} is not a number of days")
    cache, kinds = Cache(suite.cache_folder()), args.kind or KINDS
    if args.action == "prune":
        cutoff = time.time() - args.older_than * _DAY
        old = [entry for kind in kinds for entry in cache.entries(kind) if args.all or entry.stat().st_mtime <= cutoff]
        sizes = {entry: _megabytes([entry]) for entry in old}
        removed = [entry for entry in old if cache.discard(entry)]
        print(f"Removed {len(removed)} entries, {sum(map(sizes.__getitem__, removed)):.1f} MB.")
    rows = [[kind, len(cache.entries(kind)), f"{_megabytes(cache.entries(kind)):.1f}"] for kind in kinds]
    print(plain(Table(f"Cache in {cache.folder}", ["Kind", "Entries", "MB"], rows)))
    return 0

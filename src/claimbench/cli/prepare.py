"""Write what a study finds in your raw sentences or records, as a file to inspect and correct."""

import argparse
from pathlib import Path
from pkgutil import resolve_name

from claimbench.corpora.reading import BadRows, Preparer, Reading
from claimbench.corpora.table_file import read_table
from claimbench.corpora.table_formats import SUFFIXES, write_table
from claimbench.errors import InputError
from claimbench.files import user_path
from claimbench.packages import own_data_kinds
from claimbench.reporting.tables import one_line
from claimbench.runner.settings import RunSettings, add_flags


def _preparers() -> dict[str, Preparer]:
    """Give each kind of file's preparer, by its flag."""
    return {kind.flag: resolve_name(kind.prepare) for kind in own_data_kinds() if kind.prepare}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", metavar="FILE", help="any of the kinds below, told by its columns")
    for flag, preparer in sorted(_preparers().items()):
        source.add_argument(flag, metavar="FILE", help=preparer.help)
    parser.add_argument("--out", required=True, metavar="FILE", help=f"the file to write: {', '.join(SUFFIXES)}")
    parser.add_argument("--overwrite", action="store_true", help="replace --out if it exists")
    parser.add_argument("--language", help="in which Stanza parses a file that states none (default: en)")
    add_flags(parser, "encoding", "column", "label", "data_language", "stanza_dir", "skip_bad_rows")


def run(args: argparse.Namespace) -> int:
    reading, preparers, out = (
        Reading.from_options(RunSettings.of_flags(args)),
        dict(sorted(_preparers().items())),
        user_path(args.out),
    )
    named = {flag: getattr(args, flag.removeprefix("--").replace("-", "_")) for flag in preparers}
    flag, source = next(((flag, source) for flag, source in named.items() if source), (None, args.file or ""))
    _check_out(out, user_path(source), args.overwrite)
    flag = flag or _kind_of(user_path(source), preparers, reading)
    prepared = preparers[flag].prepare(source, reading)
    write_table(out, prepared.rows)
    if prepared.read:
        print(f"Read {prepared.read}.")
    for _, cause in sorted(reading.skipped.items()):
        print(f"Skipped {one_line(cause)}")
    for reason, count in prepared.dropped.items():
        print(f"Dropped {count:,}: {reason}")
    print(f"Wrote {prepared.wrote}. Use them with {flag}={out}")
    return 0


def _check_out(out: Path, source: Path, overwrite: bool) -> None:
    if out.suffix.lower() not in SUFFIXES:
        raise InputError(f"--out={out} must end in one of {', '.join(SUFFIXES)}")
    if out.exists() and source.exists() and out.samefile(source):
        raise InputError(f"--out={out} is the input; choose another name")
    if out.exists() and not overwrite:
        raise InputError(f"--out={out} exists and may hold your corrections; choose another name, or add --overwrite")


def _kind_of(path: Path, preparers: dict[str, Preparer], reading: Reading) -> str:
    for flag, preparer in preparers.items():
        if path.name.lower().endswith(preparer.suffixes):
            return flag
    forms = {form: flag for flag, preparer in preparers.items() for form in preparer.forms}
    with BadRows() as bad:
        columns = read_table(path, reading, list(forms), (), prose=True, bad=bad).columns
        bad.forget()  # the preparer meets them again, along with those that only it can find
    fitting = list(dict.fromkeys(flag for form, flag in forms.items() if columns.keys() >= set(form)))
    if len(fitting) > 1:
        kinds = " and ".join(preparers[flag].takes for flag in fitting)
        raise InputError(f"{path}: has columns of both {kinds}; say which with {'=FILE or '.join(fitting)}=FILE")
    return fitting[0]

"""Check our claims on a model, or your own in FILE.py. It is `pytest bench`, from any folder."""

import argparse
import io
import os
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TextIO
from unittest import mock

import pytest

from claimbench.credentials import has_credential
from claimbench.errors import InputError
from claimbench.files import user_path
from claimbench.plugin.display import Display
from claimbench.plugin.options import prefixed
from claimbench.runner.settings import RunSettings, add_flags, as_flags
from claimbench.support import suite

# With one of these, the user has asked for pytest's own output.
_PYTESTS_OUTPUT = re.compile(
    r"(?!-v$)-[xlqvs]*[qvsr]\w*|--(quiet|verbosity|co|collect-?only|tb|pdb|trace|capture|durations|fixtures|markers|version"
    r"|setup-\w+|no-header|no-summary|color)(=.*)?"
)
_EPILOG = """\
From pytest: -n N sets the workers (default: as many as the machine can bear), -m STUDY or
-m controls and -k WORDS select cases, and --junitxml=FILE writes JUnit. -v adds the evidence for
each answer, and with -q or -vv the output is pytest's.
`claimbench list` names the claims, data sets and profiles."""


def run(arguments: Sequence[str]) -> int:
    if {"-h", "--help"} & set(arguments):
        print(_help())
        return 0
    # Left alone, pytest would keep its cache beside the suite, in site-packages.
    cache = f"cache_dir={suite.cache_folder().resolve() / 'pytest'}"
    shipped = [str(suite.ROOT / "bench"), f"--config-file={suite.ROOT / 'pytest.ini'}", f"--rootdir={suite.ROOT}"]
    shipped += ["-p", "no:unraisableexception"]  # it ends every run with garbage collections that walk all of torch
    given = list(as_flags(arguments))
    if any(map(has_credential, given)):  # pytest would repeat an argument that it does not know
        RunSettings.of_command(given)
        raise InputError("an argument holds a credential. For a private model, set HF_TOKEN")
    if files := [user_path(each.partition("=")[2]).resolve() for each in given if each.startswith("--claims-file=")]:
        shipped += _for_claims_in(files, given)
    everything = [*shipped, "-o", cache, *prefixed(["--workers-by-default", *given])]
    # A worker would otherwise import from the current folder, and run a file of the user's that is called py.py.
    with mock.patch.dict(os.environ, PYTHONSAFEPATH="1"):
        return int(pytest.main(everything)) if any(map(_PYTESTS_OUTPUT.fullmatch, given)) else _displayed(everything)


def _for_claims_in(files: Sequence[Path], given: Sequence[str]) -> list[str]:
    """Give pytest the user's files with their conftest.py, their own marks, and no place on the path of imports."""
    selected = [user_path(each.partition("::")[0]).resolve() for each in given if ".py::" in each]
    whole = [str(file) for file in files if file.suffix == ".py" and file.is_file() and file not in selected]
    # Outside pytest's root, the fixtures of one folder's conftest.py would be given to another folder's claims.
    top = Path(os.path.commonpath([file.parent for file in files]))
    top = Path.cwd() if top.is_relative_to(Path.cwd()) else top
    options = ["-p", "claimbench.plugin", f"--rootdir={top}", f"--confcutdir={top}", "--import-mode=importlib"]
    return [*whole, *options, "-o", "addopts=--dist=loadgroup --max-worker-restart=0"]


def _past_capture() -> TextIO:
    """Open another handle on standard output, since pytest captures the process's own."""
    try:
        return open(os.dup(sys.stdout.fileno()), "w", encoding=sys.stdout.encoding, errors="backslashreplace")  # noqa: PTH123
    except io.UnsupportedOperation:
        return sys.stdout


def _displayed(arguments: list[str]) -> int:
    display, theirs = Display(_past_capture()), io.StringIO()
    try:
        with redirect_stdout(theirs):
            status = int(pytest.main(arguments, plugins=[display]))
    finally:
        display.stop()
    is_refused = status == pytest.ExitCode.USAGE_ERROR  # pytest has then written the reason to standard error
    if not is_refused and (display.needs_pytests_text or not (display.closing or display.refusal)):
        print(theirs.getvalue(), end="")
    if display.closing:
        print(display.closing)
    if display.refusal:
        print(f"claimbench: {display.refusal}", file=sys.stderr)
    return status


def _help() -> str:
    parser = argparse.ArgumentParser(
        "claimbench run",
        "claimbench run [FILE.py ...] [--model NAME] [OPTIONS]",
        __doc__,
        _EPILOG,
        formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, max_help_position=32, width=100),
        add_help=False,
    )
    add_flags(parser)
    return parser.format_help().rstrip()

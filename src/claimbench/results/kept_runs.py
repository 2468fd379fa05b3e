"""Runs kept under a name, for `claimbench history` (docs/training.md)."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from claimbench.errors import InputError
from claimbench.measures import natural
from claimbench.results.record import Record, load, save

LONGEST_NAME = 50


def check_name(name: str | None) -> None:
    """Refuse a name that, as a file name, would leave the folder or hide in it."""
    if name and not (re.fullmatch(r"\w[\w .+=@-]*", name) and len(name) <= LONGEST_NAME):
        raise InputError(
            f"--save={name!r}: a name starts with a letter or a digit and has at most {LONGEST_NAME} characters, "
            "all of them letters, digits, spaces or _ . + = @ -"
        )


def keep(record: Record, name: str | None, folder: Path) -> Path:
    """Save as NAME.json, or as NAME-2.json and so on when that is taken. The default name is the time."""
    check_name(name)
    stem = name.removesuffix(".json") if name else datetime.now(UTC).strftime("%Y-%m-%dT%H%M%SZ")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            paths = (folder / (f"{stem}-{n}.json" if n > 1 else f"{stem}.json") for n in itertools.count(1))
            path = next(path for path in paths if not path.exists())
            save(record, path)
    except OSError as error:
        raise InputError(f"cannot keep the run in {folder}: {error.strerror}") from error
    return path


def read_runs(paths: Sequence[Path]) -> dict[str, Record]:
    """Name to record, in the order given. A folder gives its results.json, or else its kept runs by starting time."""
    found: dict[Path, Record] = {}
    for path in paths:
        kept = sorted(path.glob("*.json"), key=lambda file: natural(file.stem)) if path.is_dir() else []
        files = [path / "results.json"] if path / "results.json" in kept else kept or [path]
        runs = [(file, load(file)) for file in files]
        found.update(sorted(runs, key=lambda run: run[1].run.started or ""))
    short = {file: file.absolute().parent.name if file.name == "results.json" else file.stem for file in found}
    uses = Counter(short.values())
    return {short[file] if uses[short[file]] == 1 else str(file): record for file, record in found.items()}

"""Where a run writes its record or keeps it under a name, so that it harms no earlier one and no file of the user's."""

import itertools
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from claimbench.errors import InputError, trying_to
from claimbench.files import replacing
from claimbench.results.record import Record, load, save
from claimbench.support.manifest import Manifest
from claimbench.support.sequences import natural

FINAL, PARTIAL, PREVIOUS = "results.json", "results.partial.json", "results.previous.json"
MANIFEST = ".results.manifest"
_LOCK_SECONDS = 600  # another run may be writing its report
Stamp = tuple[int, int, int]
LONGEST_NAME = 50


class ResultsFolder:
    """The records in a report folder.

    With another run's results.json in the folder, a run writes results.partial.json until it is complete.
    Only then does it take that file's place, and the other stays as results.previous.json. A record that the manifest
    does not list, because the user or an earlier release put it there, is never lost: it is renamed where need be.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.final, self._partial, self._previous = self.files = [folder / name for name in (FINAL, PARTIAL, PREVIOUS)]
        self.renamed: list[Path] = []
        self._lock = FileLock(folder / ".claimbench.lock")
        self._written: Stamp | None = None  # of results.json, as this run last wrote it
        self._known: set[Stamp | None] = {None}

    def _manifest(self) -> Manifest:
        return Manifest(self.folder / MANIFEST, "|".join(map(re.escape, (FINAL, PARTIAL, PREVIOUS))))

    def check(self) -> None:
        """Refuse if one of our names is taken by anything but a record."""
        manifest = self._manifest()
        for path in self.files:
            if (stamp := _stamp(path)) not in self._known and not manifest.is_ours(path.name):
                try:
                    if not path.is_file():
                        raise InputError("it is not a file")
                    load(path)
                except InputError as error:
                    raise InputError(
                        f"{path} is no results file that claimbench can read, and would be overwritten; "
                        "move it, or choose another --report-dir"
                    ) from error
            self._known.add(stamp)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Lock the folder, so that no other run writes to it."""
        with ExitStack() as stack:
            try:
                stack.enter_context(self._lock.acquire(_LOCK_SECONDS))
            except Timeout as error:
                raise InputError(f"another run keeps {self.folder} locked") from error
            except OSError as error:
                raise InputError(f"cannot write to {self.folder}: {error.strerror}") from error
            yield

    def write(self, record: Record) -> Path:
        with self.alone():
            self.check()
            manifest, is_anothers = self._manifest(), _stamp(self.final) not in (None, self._written)
            path = self._partial if is_anothers and not record.run.complete else self.final
            with trying_to(f"write {path}"):
                self._vacate(self._partial, manifest)
                if is_anothers and path == self.final:
                    self._keep_as_previous(manifest)
                save(record, path)
                manifest.add(path.name)
                self._known.add(_stamp(path))
                if path == self.final:
                    self._written = _stamp(path)
                    self._partial.unlink(missing_ok=True)
                    manifest.files.pop(PARTIAL, None)
                manifest.save()
        return path

    def _keep_as_previous(self, manifest: Manifest) -> None:
        self._vacate(self._previous, manifest)
        with replacing(self._previous) as scratch:
            shutil.copyfile(self.final, scratch)
        manifest.files.pop(PREVIOUS, None)
        if manifest.is_ours(FINAL):
            manifest.add(PREVIOUS)

    def _vacate(self, path: Path, manifest: Manifest) -> None:
        """Rename a results file that this run did not write, so that it is not overwritten."""
        if os.path.lexists(path) and not manifest.is_ours(path.name):
            names = (self.folder / f"results.kept-{number}.json" for number in itertools.count(1))
            self.renamed.append(path.rename(next(name for name in names if not os.path.lexists(name))))


def _stamp(path: Path) -> Stamp | None:
    with suppress(OSError):
        stat = os.lstat(path)
        return stat.st_ino, stat.st_size, stat.st_mtime_ns
    return None


def load_latest(path: Path) -> Record:
    """Load a record, but refuse a results.json that a later, unfinished run has outdated."""
    final = path / FINAL if path.is_dir() else path
    if final.name == FINAL and (partial := final.with_name(PARTIAL)).exists():
        raise InputError(
            f"the last run in {final.parent} did not finish, so {FINAL} is an earlier run's. "
            f"Finish that run, or delete {partial} to judge the earlier one"
        )
    return load(path)


def check_kept_name(name: str | None) -> None:
    """Refuse a name that, as a file name, would leave the folder or hide in it."""
    if name and not (re.fullmatch(r"\w[\w .+=@-]*", name) and len(name) <= LONGEST_NAME):
        raise InputError(
            f"--save={name!r}: a name starts with a letter or a digit and has at most {LONGEST_NAME} characters, "
            "all of them letters, digits, spaces or _ . + = @ -"
        )


def keep(record: Record, name: str | None, folder: Path) -> Path:
    """Save as NAME.json, or as NAME-2.json and so on when that is taken. The default name is the time."""
    check_kept_name(name)
    stem = name.removesuffix(".json") if name else datetime.now(UTC).strftime("%Y-%m-%dT%H%M%SZ")
    with trying_to(f"keep the run in {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            paths = (folder / (f"{stem}-{n}.json" if n > 1 else f"{stem}.json") for n in itertools.count(1))
            path = next(path for path in paths if not path.exists())
            save(record, path)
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

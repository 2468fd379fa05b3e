"""Where a run writes its record, so that it never harms an earlier one or a file of the user's."""

import itertools
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from claimbench.errors import InputError
from claimbench.files import replacing
from claimbench.results.record import Record, load, save
from claimbench.support.manifest import Manifest

FINAL, PARTIAL, PREVIOUS = "results.json", "results.partial.json", "results.previous.json"
MANIFEST = ".results.manifest"
_LOCK_SECONDS = 600  # another run may be writing its report

Stamp = tuple[int, int, int]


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
            try:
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
            except OSError as error:
                raise InputError(f"cannot write {path}: {error.strerror}") from error
        return path

    def _keep_as_previous(self, manifest: Manifest) -> None:
        self._vacate(self._previous, manifest)
        with replacing(self._previous) as scratch:
            shutil.copyfile(self.final, scratch)
        manifest.files.pop(PREVIOUS, None)
        if manifest.is_ours(FINAL):
            manifest.add(PREVIOUS)

    def _vacate(self, path: Path, manifest: Manifest) -> None:
        """Give a record that is not ours to overwrite a name that is free."""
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

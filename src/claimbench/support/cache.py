"""Caches of computed values: one on disk, and one in memory for a model that no file identifies."""

import errno
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from claimbench.errors import InputError
from claimbench.files import digest, is_scratch, replacing, write_text
from claimbench.support.manifest import Manifest

if TYPE_CHECKING:
    import numpy as np

KINDS = ("vectors", "tuned", "fits", "measurements", "models", "parses")
MANIFEST = "entry.manifest"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EFBIG)


def _manifest(entry: Path) -> Manifest:
    try:
        return Manifest(entry / MANIFEST)
    except InputError:  # as with any damaged file of the cache, the work is done again
        (entry / MANIFEST).unlink()
        return Manifest(entry / MANIFEST)


def seal(entry: Path, *names: str) -> None:
    """List these finished files in the entry's manifest."""
    manifest = _manifest(entry)
    for name in names:
        manifest.add(name)
    manifest.save()


def is_sound(entry: Path, *names: str) -> bool:
    """Whether the files are as they were sealed, so that a flipped bit is a miss and not a wrong number."""
    return all(map(_manifest(entry).is_ours, names))


class Cache:
    """The cache on disk. An entry is a folder, KIND/DIGEST, whose files each appear whole or not at all."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._failures: dict[Path, Exception] = {}

    def check_writable(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=self.folder) as probe:
                probe.write(b"0")
        except OSError as error:
            raise self._unwritable(error) from error

    def _unwritable(self, error: OSError) -> InputError:
        return InputError(
            f"cannot write to the cache {self.folder}: {error.strerror}. "
            "Free space with `claimbench cache prune`, or set CLAIMBENCH_CACHE to another folder"
        )

    def entry(self, kind: str, key: object) -> Path:
        return self.folder / kind / digest(key)[:32]

    def _lock(self, entry: Path) -> FileLock:
        # The system releases it when its process dies. It lies outside the entry, which pruning removes.
        return FileLock(self.folder / "locks" / entry.name)

    @contextmanager
    def holding(self, *entries: Path) -> Iterator[None]:
        """Lock the entries for this process. Work that failed is not tried again by this process's later cases."""
        if entries[0] in self._failures:
            raise self._failures[entries[0]].with_traceback(None)
        try:
            with ExitStack() as stack:
                for entry in sorted(set(entries)):
                    stack.enter_context(self._lock(entry))
                    entry.mkdir(parents=True, exist_ok=True)
                    entry.touch()  # pruning goes by last use
                    for leftover in filter(is_scratch, entry.iterdir()):
                        leftover.unlink(missing_ok=True)
                yield
        except Exception as error:
            full = isinstance(error, OSError) and error.errno in _NO_ROOM
            self._failures[entries[0]] = self._unwritable(error) if isinstance(error, OSError) and full else error
            raise self._failures[entries[0]] from (error if full else error.__cause__)

    def json(self, kind: str, key: object, compute: Callable[[], Any]) -> Any:
        entry = self.entry(kind, key)
        with self.holding(entry):
            if is_sound(entry, "value.json"):
                return json.loads((entry / "value.json").read_bytes())
            text = json.dumps(compute(), allow_nan=False)
            write_text(entry / "value.json", text)
            seal(entry, "value.json")
            return json.loads(text)

    def arrays(self, kind: str, key: object, compute: Callable[[], dict[str, "np.ndarray"]]) -> dict[str, "np.ndarray"]:
        import numpy as np
        from safetensors.numpy import load_file, save

        entry = self.entry(kind, key)
        with self.holding(entry):
            if is_sound(entry, "arrays.safetensors"):
                return load_file(entry / "arrays.safetensors")
            arrays = {name: np.ascontiguousarray(array) for name, array in compute().items()}
            with replacing(entry / "arrays.safetensors") as scratch:
                scratch.write_bytes(save(arrays))
            seal(entry, "arrays.safetensors")
            return arrays

    def entries(self, kind: str) -> list[Path]:
        """List our entries. The cache's folder is the user's choice, and may hold their files too."""
        folders = (path for path in (self.folder / kind).glob("*") if not path.is_symlink())
        return sorted(path for path in folders if os.path.lexists(path / MANIFEST) or self._is_unfinished(path))

    def _is_unfinished(self, entry: Path) -> bool:
        """Whether a run was killed before it finished the entry's first file."""
        left = list(entry.glob("*"))
        return bool(left) and all(map(is_scratch, left))

    def discard(self, entry: Path) -> bool:
        """Remove an entry's files, unless a run is using it."""
        with suppress(Timeout), self._lock(entry).acquire(timeout=0):
            ours = {*_manifest(entry).files, MANIFEST}
            for path in list(entry.glob("*")):
                if path.name in ours or is_scratch(path):
                    path.unlink()
            with suppress(OSError):  # it holds a file of the user's
                entry.rmdir()
            return True
        return False


class MemoryCache:
    """A cache that lasts only as long as this object."""

    def __init__(self) -> None:
        self._values: dict[tuple[str, str], Any] = {}

    def kept(self, kind: str, key: object, compute: Callable[[], Any]) -> Any:
        if (place := (kind, digest(key))) not in self._values:
            self._values[place] = compute()
        return self._values[place]

    def json(self, kind: str, key: object, compute: Callable[[], Any]) -> Any:
        return json.loads(self.kept(kind, key, lambda: json.dumps(compute(), allow_nan=False)))

    def arrays(self, kind: str, key: object, compute: Callable[[], dict[str, "np.ndarray"]]) -> dict[str, "np.ndarray"]:
        return {name: array.copy() for name, array in self.kept(kind, key, compute).items()}

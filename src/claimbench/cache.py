"""The disk cache. An entry is a folder, KIND/DIGEST, whose files each appear whole or not at all."""

import errno
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from claimbench.errors import InputError
from claimbench.files import digest, replacing, write_text

if TYPE_CHECKING:
    import numpy as np

KINDS = ("vectors", "tuned", "fits", "measurements", "models", "parses")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EFBIG)


class Cache:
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
        """Sole use of the entries. Work that failed is not tried again by this process's later cases."""
        if entries[0] in self._failures:
            raise self._failures[entries[0]].with_traceback(None)
        try:
            with ExitStack() as stack:
                for entry in sorted(set(entries)):
                    stack.enter_context(self._lock(entry))
                    entry.mkdir(parents=True, exist_ok=True)
                    entry.touch()  # pruning goes by last use
                    for leftover in entry.glob(".*.part"):
                        remove(leftover)
                yield
        except Exception as error:
            full = isinstance(error, OSError) and error.errno in _NO_ROOM
            self._failures[entries[0]] = self._unwritable(error) if isinstance(error, OSError) and full else error
            raise self._failures[entries[0]] from (error if full else error.__cause__)

    def json(self, kind: str, key: object, compute: Callable[[], Any]) -> Any:
        entry = self.entry(kind, key)
        with self.holding(entry):
            with suppress(FileNotFoundError, ValueError):
                return json.loads((entry / "value.json").read_bytes())
            text = json.dumps(compute(), allow_nan=False)
            write_text(entry / "value.json", text)
            return json.loads(text)

    def arrays(self, kind: str, key: object, compute: Callable[[], dict[str, "np.ndarray"]]) -> dict[str, "np.ndarray"]:
        import numpy as np
        from safetensors import SafetensorError
        from safetensors.numpy import load_file, save

        entry = self.entry(kind, key)
        with self.holding(entry):
            with suppress(FileNotFoundError, SafetensorError):
                return load_file(entry / "arrays.safetensors")
            arrays = {name: np.ascontiguousarray(array) for name, array in compute().items()}
            with replacing(entry / "arrays.safetensors") as scratch:
                scratch.write_bytes(save(arrays))
            return arrays

    def entries(self, kind: str) -> list[Path]:
        return sorted((self.folder / kind).glob("*"))

    def discard(self, entry: Path) -> bool:
        """Remove an entry, unless a run is using it."""
        with suppress(Timeout), self._lock(entry).acquire(timeout=0):
            remove(entry)
            return True
        return False


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)

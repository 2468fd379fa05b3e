"""The disk cache. An entry is a folder, KIND/DIGEST, whose files each appear whole or not at all."""

import errno
import json
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from claimbench.checksums import SUFFIX, is_sound, seal
from claimbench.errors import InputError
from claimbench.files import digest, is_scratch, replacing, write_text

if TYPE_CHECKING:
    import numpy as np

KINDS = ("vectors", "tuned", "fits", "measurements", "models", "parses")
_FILE = re.compile(rf"((value|problems|[0-9a-f]{{64}})\.json|(arrays|checkpoint)\.safetensors|\d+\.npy)(\{SUFFIX})?")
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
                    for leftover in filter(is_scratch, entry.iterdir()):
                        remove(leftover)
                yield
        except Exception as error:
            full = isinstance(error, OSError) and error.errno in _NO_ROOM
            self._failures[entries[0]] = self._unwritable(error) if isinstance(error, OSError) and full else error
            raise self._failures[entries[0]] from (error if full else error.__cause__)

    def json(self, kind: str, key: object, compute: Callable[[], Any]) -> Any:
        entry = self.entry(kind, key)
        with self.holding(entry):
            if is_sound(entry / "value.json"):
                return json.loads((entry / "value.json").read_bytes())
            text = json.dumps(compute(), allow_nan=False)
            write_text(entry / "value.json", text)
            seal(entry / "value.json")
            return json.loads(text)

    def arrays(self, kind: str, key: object, compute: Callable[[], dict[str, "np.ndarray"]]) -> dict[str, "np.ndarray"]:
        import numpy as np
        from safetensors.numpy import load_file, save

        entry = self.entry(kind, key)
        with self.holding(entry):
            if is_sound(entry / "arrays.safetensors"):
                return load_file(entry / "arrays.safetensors")
            arrays = {name: np.ascontiguousarray(array) for name, array in compute().items()}
            with replacing(entry / "arrays.safetensors") as scratch:
                scratch.write_bytes(save(arrays))
            seal(entry / "arrays.safetensors")
            return arrays

    def entries(self, kind: str) -> list[Path]:
        """The cache's folder is the user's choice, and may hold their files too."""
        return sorted(filter(_is_entry, (self.folder / kind).glob("*")))

    def discard(self, entry: Path) -> bool:
        """Remove an entry, unless a run is using it."""
        with suppress(Timeout), self._lock(entry).acquire(timeout=0):
            remove(entry)
            return True
        return False


def _is_entry(path: Path) -> bool:
    """A folder that is named by a digest and holds only files of the names that we write."""
    with suppress(OSError):
        if re.fullmatch(r"([0-9a-f]{16}){1,2}", path.name) and not path.is_symlink():
            return all(file.is_file() and (is_scratch(file) or _FILE.fullmatch(file.name)) for file in path.iterdir())
    return False


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)

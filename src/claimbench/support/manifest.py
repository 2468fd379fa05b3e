"""The output manifest: the one way in which claimbench tells the files that it wrote from the user's."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from claimbench.errors import InputError
from claimbench.files import file_digest, write_text


class Manifest:
    """A file that lists, with its SHA-256, each file that claimbench wrote in that folder for one purpose.

    An entry without a hash is a file that was being written when its process was killed.
    Only names that fit `pattern` can be ours, whatever the file says.
    """

    def __init__(self, path: Path, pattern: str = r"[\w-][\w.-]*") -> None:
        self.path, self.root = path, path.parent
        self.files: dict[str, dict[str, str]] = {}
        if not os.path.lexists(path):
            return
        try:
            self.files = {name: dict(entry) for name, entry in json.loads(path.read_bytes()).items()}
            if not all(re.fullmatch(pattern, name) for name in self.files):
                raise ValueError("it lists other files")
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is damaged or not claimbench's; move it, or choose another folder") from error

    def is_ours(self, name: str) -> bool:
        """Whether the file is as we wrote it. One that was edited since is the user's."""
        path = self.root / name
        if name not in self.files or not path.is_file() or path.is_symlink():
            return False
        return "sha256" not in self.files[name] or file_digest(path) == self.files[name]["sha256"]

    def check_free(self, names: Iterable[str]) -> None:
        """Raise InputError if a file of the user's has one of these names."""
        for name in names:
            if os.path.lexists(self.root / name) and not self.is_ours(name):
                whose = "was edited since claimbench wrote it" if name in self.files else "is not claimbench's"
                raise InputError(
                    f"{self.root / name} {whose}, and would be overwritten; move it, or choose another folder"
                )

    def add(self, name: str, source: str | None = None) -> None:
        """List a file that was just written. `source` is the digest of the input that it was made from."""
        self.files[name] = {"sha256": file_digest(self.root / name)} | ({"source": source} if source else {})

    def save(self) -> None:
        if self.files:
            write_text(self.path, json.dumps(self.files, indent=1, sort_keys=True) + "\n")
        else:
            self.path.unlink(missing_ok=True)


class OutputFiles:
    """A set of files that takes the place of the set in a manifest. It is refused unless every name is free or ours."""

    def __init__(self, manifest: Manifest, names: Iterable[str]) -> None:
        self.root, self._manifest, self._names = manifest.root, manifest, sorted(names)
        manifest.check_free(self._names)
        self._earlier = {name: entry for name, entry in manifest.files.items() if (self.root / name).is_file()}
        manifest.files |= {name: {} for name in self._names}
        if self._names:
            manifest.save()  # first, so that a killed run's files are still known to be ours

    def holds(self, name: str, source: str) -> bool:
        """Whether the file is there, as it was made from the input with the digest `source`."""
        return self._earlier.get(name, {}).get("source") == source

    def made(self, name: str, source: str | None = None) -> None:
        self._manifest.add(name, source)

    def write(self, name: str, text: str) -> None:
        path = self.root / name
        if not path.is_file() or path.read_bytes() != text.encode():
            write_text(path, text)
        self.made(name)

    def close(self) -> list[str]:
        """Remove the files of the earlier set that this one lacks, and name them."""
        stale = [name for name in self._manifest.files if name not in self._names and self._manifest.is_ours(name)]
        for name in stale:
            (self.root / name).unlink()
        for folder in {PurePosixPath(name).parent for name in stale if "/" in name}:
            with suppress(OSError):  # it still holds something
                (self.root / folder).rmdir()
        self._manifest.files = {name: self._manifest.files[name] for name in self._names}
        self._manifest.save()
        return stale

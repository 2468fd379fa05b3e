"""A public corpus's files, each with its checksum: from the data folder, or else downloaded into it."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from claimbench.corpora.downloading import RemoteFile, download
from claimbench.errors import InputError, Unavailable


@dataclass(frozen=True)
class PinnedCorpus:
    name: str
    root: Path  # the data folder

    def place(self, path: str) -> Path | None:
        """Find a file. Its path begins with its repository's name, so the second place is a plain clone."""
        return next(filter(os.path.lexists, (self.root / self.name / path, self.root / path)), None)

    def read(self, files: Sequence[RemoteFile]) -> Iterator[tuple[RemoteFile, Path, bytes]]:
        """Give each file's path and content. Those that are there come first, so a wrong one stops any download."""
        name, folder, missing = self.name, self.root / self.name, []
        if self.root.is_file():
            raise InputError(f"--data-dir names the folder that holds the folder {name}, but {self.root} is a file")
        for file in files:
            if path := self.place(file.path):
                yield file, path, self._checked(file, path)
            else:
                missing.append(file)
        try:
            download(missing, folder, name)
        except Unavailable as error:
            raise Unavailable(
                f"{name} could not be downloaded: {error}. Try again later, "
                f"or put its source files in {folder} or in DIR/{name} with --data-dir=DIR (see docs/reference/data.md)"
            ) from error
        yield from ((file, folder / file.path, self._checked(file, folder / file.path)) for file in missing)

    def _checked(self, file: RemoteFile, path: Path) -> bytes:
        try:
            content = path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}, a source file of {self.name}, cannot be read: {error.strerror}") from error
        if hashlib.sha256(content).hexdigest() == file.sha256:
            return content
        content = content.replace(b"\r\n", b"\n")  # git on Windows changes the line ends of a checkout
        if hashlib.sha256(content).hexdigest() == file.sha256:
            return content
        raise InputError(
            f"{path} is not the file that {self.name} indexes: its SHA-256 differs. "
            f"Move it away to have it downloaded, or check out the commit in {file.url}"
        )

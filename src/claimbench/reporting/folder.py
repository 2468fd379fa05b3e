"""The report's folder, which may hold the user's files too. A manifest says which files are ours."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from claimbench.errors import InputError
from claimbench.files import digest, file_digest, write_text

MANIFEST = "report.manifest"
_OURS = re.compile(r"index\.html|report\.md|(tables|figures)/[a-z0-9-]+\.[a-z]+")
_LONGEST_NAME = 60


def slug(name: str) -> str:
    """A file name or anchor, safe on every system. Names that differ stay different."""
    safe = re.sub(r"[^a-z0-9]+", "-", name.lower())[:_LONGEST_NAME].strip("-")
    return safe if safe == name else f"{safe}-{digest(name)[:6]}".lstrip("-")


class Folder:
    def __init__(self, root: Path, names: Iterable[str]) -> None:
        """Claim the files `names`, unless one of them is there already and is not from an earlier report."""
        self.root = root
        self._names = sorted(names)
        self._files = self._read_manifest()
        for name in self._names:
            if name not in self._files and (root / name).exists():
                raise InputError(
                    f"{root / name} is not listed in {MANIFEST} as part of an earlier report and would be "
                    "overwritten; move it, or choose another --report-dir"
                )
            self._files.setdefault(name, {})
        self._write_manifest()  # first, so that a killed run's files are still known to be ours

    def _read_manifest(self) -> dict[str, dict[str, str]]:
        path = self.root / MANIFEST
        if not path.exists():
            return {}
        try:
            return {name: dict(entry) for name, entry in json.loads(path.read_bytes()).items() if _OURS.fullmatch(name)}
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is damaged; delete the old report, or choose another --report-dir") from error

    def _write_manifest(self) -> None:
        write_text(self.root / MANIFEST, json.dumps(self._files, indent=1, sort_keys=True) + "\n")

    def _untouched(self, name: str) -> bool:
        return (self.root / name).is_file() and file_digest(self.root / name) == self._files[name].get("sha256")

    def holds(self, name: str, source: str) -> bool:
        """Whether the file is there, as it was made from the input with the digest `source`."""
        return self._files[name].get("source") == source and self._untouched(name)

    def made(self, name: str, source: str) -> None:
        self._files[name] = {"source": source, "sha256": file_digest(self.root / name)}

    def write(self, name: str, text: str) -> None:
        path = self.root / name
        if not path.is_file() or path.read_bytes() != text.encode():
            write_text(path, text)
        self._files[name] = {"sha256": file_digest(path)}

    def close(self) -> None:
        """Remove what an earlier report wrote and this one did not. A file that was edited since is the user's."""
        for name in self._files.keys() - self._names:
            if self._untouched(name):
                (self.root / name).unlink()
        self._files = {name: self._files[name] for name in self._names}
        self._write_manifest()

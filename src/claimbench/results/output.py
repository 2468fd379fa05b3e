"""Where a run writes its record, so that it never harms an earlier one."""

import shutil
from contextlib import suppress
from pathlib import Path

from claimbench.errors import InputError
from claimbench.files import replacing
from claimbench.results.record import Record, save


class Output:
    """With an earlier results.json in the folder, a run writes results.partial.json until it is complete.

    Only then does it take that file's place, and the earlier one stays as results.previous.json.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.final = folder / "results.json"
        self._partial = folder / "results.partial.json"
        self._had_earlier = self.final.exists()

    def write(self, record: Record) -> Path:
        path = self._partial if self._had_earlier and not record.run.complete else self.final
        try:
            if self._had_earlier and path == self.final:
                with replacing(self.final.with_name("results.previous.json")) as scratch, suppress(FileNotFoundError):
                    scratch.touch()
                    shutil.copyfile(self.final, scratch)
            save(record, path)
            if path == self.final:
                self._partial.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error
        return path

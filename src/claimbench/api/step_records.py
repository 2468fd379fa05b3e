"""The folder in which the Trainer's callback keeps one record for each step."""

import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from claimbench.errors import InputError
from claimbench.results.kept_runs import keep
from claimbench.results.record import Record, load

SUPERSEDED = "superseded"


@dataclass(frozen=True)
class StepRecords:
    folder: Path

    def checked(self) -> "StepRecords":
        if blocking := next((path for path in (self.folder, *self.folder.parents) if path.is_file()), None):
            raise InputError(f"report_dir needs a folder where the file {blocking} is")
        return self

    def keep(self, step: int, record: Record) -> None:
        keep(record, f"step-{step}", self.folder)

    def resume_at(self, start: int) -> dict[int, Record]:
        """Give the records that lead up to this step, and move those of steps that will be trained anew aside."""
        kept = {}
        for step, path, record in self._stored():
            if start and step <= start:
                kept[step] = record
            else:
                (aside := self.folder / SUPERSEDED).mkdir(exist_ok=True)
                names = (aside / f"{number}-{path.name}" for number in itertools.count(1))
                path.rename(next(name for name in names if not name.exists()))
        return dict(sorted(kept.items()))

    def _stored(self) -> Iterator[tuple[int, Path, Record]]:
        for path in sorted(self.folder.glob("step-*.json")):
            if named := re.fullmatch(r"step-(\d+)(-\d+)?", path.stem):
                with suppress(InputError):  # it is a file of the user's
                    yield int(named[1]), path, load(path)

"""What a study's data set must offer. Its items are the study's own business."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from claimbench.corpora.table_file import read_every_column
from claimbench.errors import InputError
from claimbench.files import digest


@runtime_checkable
class Dataset(Protocol):
    @property
    def name(self) -> str:
        """The data set's name, which is unique within its study."""

    @property
    def items(self) -> Sized:
        """The data set's items. Their number is its size in the record."""

    @property
    def digest(self) -> str:
        """The hash of all that a measurement can depend on. It keys the cache, and the gate compares it."""

    @property
    def origin(self) -> str:
        """Who made it, in one sentence."""

    @property
    def caveat(self) -> str | None:
        """A warning that is shown with every table and figure made from the data."""

    @property
    def dropped(self) -> Mapping[str, int]:
        """How many items were left out when it was read, by reason."""


@dataclass(frozen=True)
class Rows:
    """A data set whose items are plain: texts, numbers, or tuples or dicts of those. A study needs no other class."""

    name: str
    items: Sequence[Any]
    origin: str
    caveat: str | None = None
    dropped: Mapping[str, int] = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        return digest(self.items)


def rows_beside(folder: Path, name: str, origin: str) -> Rows:
    """Read NAME.csv or NAME.tsv, with a dict for each row."""
    for suffix in (".csv", ".tsv"):
        if (path := folder / f"{name}{suffix}").is_file():
            return Rows(name, read_every_column(path), origin)
    raise InputError(f"the data set {name} needs {folder / name}.csv or .tsv, or a method `load` in its study")

"""A study's data: items, with where they come from."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from claimbench.corpora.table_file import read_every_column
from claimbench.errors import InputError
from claimbench.files import digest

NEEDED = ("name", "items", "digest", "origin", "caveat", "dropped")  # of any other object that stands for a data set


@dataclass(frozen=True)
class Dataset:
    """Items that JSON can hold. If they have an `id` and a `text`, the report shows those that went wrong."""

    name: str  # unique within its study
    items: Sequence[Any]
    origin: str  # who made it, in one sentence
    _: KW_ONLY
    caveat: str | None = None  # a warning that is shown with every table and figure made from the data
    dropped: Mapping[str, int] = field(default_factory=dict)  # how many items were left out in reading, by reason
    language: str | None = ""  # "" is the study's own, and None stands for a file of the user's that does not say
    note: str | None = None  # what was assumed in reading the user's file
    lines: Mapping[str, int] = field(default_factory=dict, compare=False)  # where that file has each item, by id

    @cached_property
    def digest(self) -> str:
        """The hash of all that a measurement can depend on. It keys the cache, and the gate compares it."""
        return digest(self.items)

    @cached_property
    def ids(self) -> list[str]:
        return [item.id for item in self.items]

    @cached_property
    def texts(self) -> dict[str, str]:
        return {item.id: item.text for item in self.items if hasattr(item, "id") and hasattr(item, "text")}


def rows_beside(folder: Path, name: str, origin: str) -> Dataset:
    """Read NAME.csv or NAME.tsv, with a dict for each row."""
    for suffix in (".csv", ".tsv"):
        if (path := folder / f"{name}{suffix}").is_file():
            return Dataset(name, read_every_column(path), origin)
    raise InputError(f"the data set {name} needs {folder / name}.csv or .tsv, or a method `load` in its study")

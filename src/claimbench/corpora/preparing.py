"""What a study offers to `claimbench prepare`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from claimbench.corpora.reading import Reading


@dataclass(frozen=True)
class Prepared:
    rows: Sequence[dict[str, str]]  # of the file to write
    dropped: Mapping[str, int]
    wrote: str  # such as "12 sentences"
    read: str | None = None  # such as "20 records"


@dataclass(frozen=True)
class Preparer:
    takes: str  # a plural noun, such as "records"
    help: str
    prepare: Callable[[str, Reading], Prepared]
    forms: Sequence[tuple[str, ...]]  # a table with any of these sets of columns is its input
    suffixes: tuple[str, ...] = ()  # and so is a file that ends in one of these

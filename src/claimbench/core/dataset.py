"""What a study's data set must offer. Its items are the study's own business."""

from collections.abc import Mapping, Sized
from typing import Protocol, runtime_checkable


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

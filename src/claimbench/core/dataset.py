"""What a study's data set must offer. Its items are the study's own business."""

from collections.abc import Mapping, Sized
from typing import Protocol, runtime_checkable


@runtime_checkable
class Dataset(Protocol):
    @property
    def name(self) -> str:
        """Unique within its study."""

    @property
    def items(self) -> Sized:
        """Their number is the data set's size in the record."""

    @property
    def digest(self) -> str:
        """Of all the content that a measurement can depend on. It keys the cache, and the gate compares it."""

    @property
    def origin(self) -> str:
        """Who made it, in one sentence."""

    @property
    def caveat(self) -> str | None:
        """Shown with every table and figure that is made from it."""

    @property
    def dropped(self) -> Mapping[str, int]:
        """How many items were left out when it was read, by reason."""

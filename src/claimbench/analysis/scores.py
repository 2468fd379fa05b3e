"""`claimbench.Scores`: a score for each item, in whatever form a user holds them."""

import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from claimbench.errors import InputError

Groups = Sequence[Hashable] | Mapping[Any, Hashable] | Callable[[Any], Hashable]
WANTED = "a number or a truth value for each item, as a list, an array or claimbench.Scores"


class WrongScores(InputError):
    """`what` names what was given in place of a score for each item."""

    def __init__(self, what: str) -> None:
        super().__init__(f"Scores got {what}. It takes {WANTED}")
        self.what = what


class Scores:
    """A score for each item, which a claim returns. `values` has them as a float array (items,).

    A pandas Series among the arguments is matched by its index. Items with the same text count as one group.

    Args:
        values: Numbers or truth values. The keys of a dict, and a Series' index of strings, are the texts. Other
            `Scores`, such as those of `probe`, keep whatever is not given anew.
        texts: Each item's text. The report shows those that went wrong, and the gate follows each item by it.
        groups: Each item's group, such as its lemma: a sequence, or a mapping or a function from the item's text.
            The interval then counts groups and not items.
        weights: Each item's weight in the mean, such as its number of bytes. Each is above 0.
        is_share: Whether the values are shares of right answers, from 0 to 1. Truth values are, and other numbers are
            not. Where every number is 0, 0.5 or 1 and this is not stated, the interval allows for both.
    """

    def __init__(
        self,
        values: Any,
        texts: Sequence[Any] | None = None,
        groups: Groups | None = None,
        weights: Any = None,
        *,
        is_share: bool | None = None,
    ) -> None:
        inner = values if isinstance(values, Scores) else None
        if inner:
            texts, groups = inner._keys if texts is None else texts, inner.groups if groups is None else groups
            weights = inner.weights if weights is None else weights
            is_share = inner.is_share if is_share is None else is_share
        self._labels = _index_of(values) or (list(values) if isinstance(values, Mapping) else None)
        numbers = _numbers(list(values.values()) if isinstance(values, Mapping) else values)
        self.values = numbers.astype(float)
        self.is_share: bool | None = True if is_share is None and numbers.dtype == bool else is_share
        if is_share and not ((self.values >= 0) & (self.values <= 1)).all():
            raise WrongScores("shares that are not between 0 and 1")
        has_named_items = isinstance(values, Mapping) or not _are_row_numbers(self._labels or ())
        self._keys: list[Any] | None = (
            self._aligned("texts", texts) if texts is not None else self._labels if has_named_items else None
        )
        self.texts = self._keys and [
            " | ".join(map(str, key)) if type(key) is tuple else str(key) for key in self._keys
        ]
        self.groups: list[str] | None = None if groups is None else self.groups_from(groups)
        self.weights: np.ndarray | None = None
        if weights is not None:
            self.weights = _numbers(self._aligned("weights", weights)).astype(float)
            if not (self.weights > 0).all():
                raise WrongScores("weights that are not above 0")
        # Items that share one of the `sentences` are one group. Of two equal scores, the lower margin is the worse.
        self.sentences: list[str] | None = (inner and inner.sentences) or self.texts
        self.margins: Sequence[float] = inner.margins if inner else ()

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<Scores of {len(self)} items, with a mean of {np.average(self.values, weights=self.weights):.4g}>"

    def groups_from(self, given: Groups) -> list[str]:
        """Name each item's group."""
        if callable(given) or isinstance(given, Mapping):
            if self._keys is None:
                raise WrongScores("scores without texts, and its groups go by an item's text")
            given = list(map(given, self._keys)) if callable(given) else _looked_up("groups", given, self._keys)
        return list(map(str, self._aligned("groups", given)))

    def _aligned(self, name: str, given: Any) -> list[Any]:
        """Give one entry for each score. A Series goes by its index, unless that only counts rows."""
        if isinstance(given, str | set | frozenset):
            raise WrongScores(f"a {type(given).__name__} for its {name}, which must be in the order of the scores")
        index, keys = _index_of(given), getattr(self, "_keys", None)
        if index and index not in (self._labels, keys):
            has_row_numbers = _are_row_numbers(index)
            fitting = (each for each in (self._labels, keys) if each and _are_row_numbers(each) == has_row_numbers)
            if wanted := next(fitting, None):
                by_label = dict(given.items())
                if any(by_label[label] != entry for label, entry in given.items()):
                    raise WrongScores(f"{name} whose index repeats a label with another entry")
                return _looked_up(name, by_label, wanted)
        if len(listed := list(given)) != len(self):
            merged = ". A dict holds a repeated text once" if self._labels and len(listed) > len(self) else ""
            raise WrongScores(f"{len(self)} scores and {len(listed)} {name}{merged}")
        return listed


def _index_of(given: Any) -> list[Any] | None:
    pandas = sys.modules.get("pandas")
    return list(given.index) if pandas and isinstance(given, pandas.Series) else None


def _are_row_numbers(labels: Sequence[Any]) -> bool:
    return all(isinstance(label, int | np.integer) for label in labels)


def _looked_up(name: str, given: Mapping[Any, Any], keys: Sequence[Any]) -> list[Any]:
    if lacking := [at for at, key in enumerate(keys) if key not in given]:
        raise WrongScores(f"{len(lacking)} items that its {name} lack, first at index {lacking[0]}")
    return [given[key] for key in keys]


def as_array(given: Any) -> Any:
    """Take a tensor off its device and its graph. Anything else stays as it is."""
    if (torch := sys.modules.get("torch")) and isinstance(given, torch.Tensor):
        given = given.detach().cpu()
        return (given.double() if given.is_floating_point() else given).numpy()
    return given


def _numbers(given: Any) -> np.ndarray:
    if given is None:
        raise WrongScores("nothing")
    is_list = bool(_index_of(given)) or (isinstance(given, Sequence | Iterator) and not isinstance(given, str | bytes))
    listed = [*map(as_array, given)] if is_list else as_array(given)
    try:
        scores = np.asarray(listed)
    except ValueError:
        raise WrongScores("scores of different shapes") from None
    if scores.ndim != 1:
        raise WrongScores(f"an array of shape {scores.shape}" if scores.ndim else f"one {type(given).__name__}")
    if not scores.size:
        raise WrongScores("no item")
    if scores.dtype.kind not in "biuf":
        raise WrongScores("scores that are not numbers")
    if (wrong := np.flatnonzero(~np.isfinite(scores))).size:
        raise WrongScores(f"NaN or infinity for {wrong.size} of {scores.size} items, first at index {wrong[0]}")
    return scores

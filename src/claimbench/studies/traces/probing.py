"""The `traces` measurements on one matrix of paired vectors."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from claimbench.analysis import dimensions, estimate, maps, splits
from claimbench.analysis.distances import Distance, distances, distortion, overlap
from claimbench.analysis.erasure import Erasure, fit_erasure
from claimbench.analysis.estimate import Estimate
from claimbench.analysis.paired import PairedVectors, kernel_scores
from claimbench.analysis.probe import Projection
from claimbench.core.scores import items_of
from claimbench.errors import NotApplicable
from claimbench.measures import Items
from claimbench.studies.traces.protocol import TracesProtocol

FEWEST_LEMMAS = 6
_MAPPED_PAIRS = 100
_CURVE_SHARES = (0.1, 0.3)  # of the eraser's lemmas; the curve ends in the case's own value

Arrays = dict[str, np.ndarray]


class Probing:
    """Probes and erasers on one matrix of pairs. `keep` stores the erasure, for transfers in other workers."""

    def __init__(
        self,
        vectors: np.ndarray,
        words: Sequence[str],
        protocol: TracesProtocol | Mapping[str, Any],
        seed: int = 0,
        device: str = "cpu",
        keep: Callable[[Callable[[], Arrays]], Arrays] = lambda compute: compute(),
        standardize: bool = False,
        groups: Sequence[str] | None = None,
        ids: Sequence[str] = (),
        details: Mapping[str, Any] | None = None,
    ) -> None:
        self.details = dict(details or {})  # what a reader should know of these vectors
        lemmas, words = words, words if groups is None else groups
        if (count := len(set(words))) < FEWEST_LEMMAS:
            what = "lemmas" if count == len(set(lemmas)) else "groups of lemmas that share no sentence"
            raise NotApplicable(f"{count} {what} are too few to split; {FEWEST_LEMMAS} are needed")
        self.protocol = protocol = TracesProtocol.model_validate(protocol)
        self.words, self.seed, self._keep, self._ids = words, seed, keep, ids
        self.spreads = dimensions.spreads(vectors) if standardize else None
        vectors = vectors if self.spreads is None else vectors / self.spreads
        self.data = PairedVectors(
            vectors, words, protocol.c, protocol.scale if protocol.rescale else None, device, lemmas
        )
        self.train = splits.by_group(words, protocol.splits, seed)

    def _erase(self, train: np.ndarray, swapped: np.ndarray | None = None) -> Erasure:
        return fit_erasure(self.data, train, self.protocol.eraser, self.protocol.iterations, swapped)

    @cached_property
    def erasure(self) -> Erasure:
        def compute() -> Arrays:
            return {name: array for name, array in vars(self._erase(self.train)).items() if name != "method"}

        return Erasure(self.protocol.eraser, **self._keep(compute))

    def erasure_for(self, other: "Probing") -> Erasure:
        """Give the erasure in the other's coordinates, since each standardizes by its own vectors."""
        if self.spreads is None or other.spreads is None:
            return self.erasure
        return self.erasure.rescaled(self.spreads / other.spreads)

    def accuracy(self, scores: np.ndarray) -> Estimate:
        return estimate.proportion(scores, ~self.train, self.words, self.seed)

    def _items(self, value: str, scores: np.ndarray, counted: np.ndarray, of: np.ndarray | float = 1.0) -> Items | None:
        """Give each pair's mean score, or the ratio of two, over the splits that count it. All are (splits, pairs)."""
        with np.errstate(invalid="ignore", divide="ignore"):
            means = (scores * counted).sum(axis=0) / (of * counted).sum(axis=0)
        return items_of(value, means, self._ids, self.data.lemmas, decimals=2) if self._ids else None

    def items(self, scores: np.ndarray) -> Items | None:
        return self._items("accuracy", scores, ~self.train)

    def moved_items(self, name: str) -> Items | None:
        distance = self._distances[name]
        return self._items(f"{name}_ratio", distance.after, distance.counted, distance.before)

    def curve(self) -> dict[str, list[Any]]:
        """Give a probe's accuracy, and how far the vectors have moved, after each step of the erasure."""
        moved = distortion(self.data, self.train, self.erasure.projection(self.data))
        accuracy = self.erasure.accuracy.mean(axis=0)[: len(moved)].round(4).tolist()
        return {"rank": list(range(len(moved))), "accuracy": accuracy, "distortion": [round(each, 4) for each in moved]}

    def map(self) -> dict[str, Any]:
        """Held-out pairs of the first split, before and after its eraser."""
        pairs = self.data.pairs[np.flatnonzero(~self.train[0])[:_MAPPED_PAIRS].tolist()]
        before = pairs.flatten(0, 1).cpu().numpy() * self.data.rows.radius + self.data.rows.centre
        views = {"before": before, "after": self.erasure.eraser(0)(before)}
        points = {name: maps.as_json(maps.metric_mds(rows).reshape(-1, 2, 2)) for name, rows in views.items()}
        return points | {"metric": True}

    @cached_property
    def _distances(self) -> dict[str, Distance]:
        return distances(self.data, self.train, self.erasure.projection(self.data))

    def _ratio(self, distance: Distance, whole_spread: bool = True) -> tuple[Estimate, list[float]]:
        """What an eraser moves depends much on the lemmas that it was fitted on, hence the splits' `whole_spread`."""
        counted = distance.counted
        if (lemmas := len(set(np.asarray(self.words)[counted.any(axis=0)]))) < FEWEST_LEMMAS:
            raise NotApplicable(f"only {lemmas} held-out lemmas can be compared; {FEWEST_LEMMAS} are needed")
        before, after = (
            estimate.mean(each, counted, self.words, self.seed, whole_spread)
            for each in (distance.before, distance.after)
        )
        if before.value < 1e-4 * self.data.rows.radius:
            raise NotApplicable("a word's vectors are equal in all of its sentences, so no distance can shrink")
        return after / before, [float(f"{each.value:.5g}") for each in (before, after)]

    def ratio(self, distance: str, whole_spread: bool = True) -> Estimate:
        """Give the share that erasure leaves of one of the paper's four distances."""
        return self._ratio(self._distances[distance], whole_spread)[0]

    def about_distances(self, *names: str) -> dict[str, Any]:
        """Give the details of a case: these distances before and after erasure, and any note on the vectors."""
        means = {name: self._ratio(self._distances[name])[1] for name in names}
        return {"distances": means} | {name: text for name, text in self.details.items() if name == "note"}

    @cached_property
    def _halves(self) -> tuple[np.ndarray, np.ndarray, Projection]:
        """The training rows of an eraser, those of a probe on other lemmas, and that eraser."""
        for_eraser, for_probe = splits.halve(self.train, self.words, self.seed)
        if not for_eraser.any(axis=1).all():
            raise NotApplicable("one lemma has nearly all the rows, so they cannot be split three ways")
        return for_eraser, for_probe, self._erase(for_eraser).projection(self.data)

    @cached_property
    def fresh(self) -> tuple[Estimate, Estimate]:
        """A probe's accuracy before and after an eraser that was fitted on other lemmas than the probe's."""
        return self.accuracy(self.data.probe(self._halves[1])), self.accuracy(self.fresh_scores)

    @cached_property
    def fresh_scores(self) -> np.ndarray:
        return self.data.probe(*self._halves[1:])

    def _size(self, rows: np.ndarray) -> tuple[int, int]:
        """Count the lemmas and the pairs, as means over the splits."""
        lemmas = [len(set(np.asarray(self.words)[own])) for own in rows]
        return round(float(np.mean(lemmas))), round(float(rows.sum(axis=1).mean()))

    def eraser_size(self) -> str:
        return "an eraser fitted on {} other lemmas ({} pairs)".format(*self._size(self._halves[0]))

    def overlap(self, source: Erasure) -> Estimate:
        """Give the share of the pairs' mean difference that lies in what another erasure removes."""
        return overlap(self.data, source.projection(self.data), self.seed)

    def spread(self, scores: np.ndarray) -> float:
        """Give the standard deviation of a probe's accuracy over the splits."""
        return round(float(((scores * ~self.train).sum(1) / (~self.train).sum(1)).std()), 4)

    def by_eraser_size(self) -> dict[str, list[float]]:
        """Give the fresh probe's accuracy as the eraser gets more lemmas. The probe's own rows stay the same.

        It takes every split, since one split's accuracy can be 0.1 from the next one's.
        """
        for_eraser, for_probe, _ = self._halves
        parts = splits.thinned(for_eraser, self.words, _CURVE_SHARES, self.seed)
        found = [self.accuracy(self.data.probe(for_probe, self._erase(part).projection(self.data))) for part in parts]
        lemmas, pairs = zip(*map(self._size, [*parts, for_eraser]), strict=True)
        accuracy = [round(each.value, 4) for each in (*found, self.fresh[1])]
        return {"lemmas": list(lemmas), "pairs": list(pairs), "accuracy": accuracy}

    def nonlinear_scores(self) -> list[np.ndarray]:
        """Give a kernel probe's scores before and after the eraser of `fresh`."""
        _, for_probe, erased = self._halves
        return [kernel_scores(self.data, for_probe, ~self.train, by) for by in (None, erased)]

    @cached_property
    def swaps(self) -> np.ndarray:
        return splits.swaps(self.train, self.words, self.seed)

    def ratio_with_swapped_labels(self) -> Estimate:
        """Give `ratio("pairwise")` for meaningless labels, since any eraser finds directions of large variance."""
        rival = self._erase(self.train, self.swaps).projection(self.data)
        return self._ratio(distances(self.data, self.train, rival)["pairwise"])[0]

    def probe_accuracy(self) -> Estimate:
        return self.accuracy(self.data.probe(self.train))

    def code_length(self) -> Estimate:
        bits = self.data.code_length(self.protocol.code_c, self.seed)
        return estimate.mean(bits, np.ones(bits.shape, bool), self.words, self.seed, whole_spread=True)

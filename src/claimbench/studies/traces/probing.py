"""The `traces` measurements on one matrix of paired vectors."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from claimbench.analysis import dimensions, estimate, maps, splits
from claimbench.analysis.distances import Distance, distances, distortion
from claimbench.analysis.erasure import Erasure, fit_erasure
from claimbench.analysis.estimate import Estimate
from claimbench.analysis.kernel_probe import kernel_scores
from claimbench.analysis.overlap import overlap
from claimbench.analysis.paired import PairedVectors
from claimbench.analysis.probe import Projection
from claimbench.core.claim import Measurement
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
    ) -> None:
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

    def _probed(self, scores: np.ndarray) -> Items | None:
        return self._items("accuracy", scores, ~self.train)

    def _moved(self, name: str) -> Items | None:
        distance = self._distances[name]
        return self._items(f"{name}_ratio", distance.after, distance.counted, distance.before)

    def separable(self) -> Measurement:
        scores = self.erasure.scores[0]
        return Measurement({"accuracy": self.accuracy(scores).interval()}, items=self._probed(scores))

    def erased(self, with_map: bool = False) -> Measurement:
        erasure = self.erasure
        moved = distortion(self.data, self.train, erasure.projection(self.data))
        curve = {
            "rank": list(range(len(moved))),
            "accuracy": erasure.accuracy.mean(axis=0)[: len(moved)].round(4).tolist(),
            "distortion": [round(share, 4) for share in moved],
        }
        details: dict[str, Any] = {"curve": curve} | ({"mds": self._map()} if with_map else {})
        before, after = (self.accuracy(erasure.scores[step]) for step in (0, -1))
        values = estimate.intervals(accuracy=after, before=before)
        return Measurement(values, details, items=self._probed(erasure.scores[-1]))

    def _map(self) -> dict[str, Any]:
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

    def _ratios(self, *names: str) -> tuple[dict[str, Estimate], dict[str, Any]]:
        found = {name: self._ratio(self._distances[name]) for name in names}
        ratios = {f"{name}_ratio": ratio for name, (ratio, _) in found.items()}
        return ratios, {"distances": {name: means for name, (_, means) in found.items()}}

    def closer(self) -> Measurement:
        ratios, details = self._ratios("pairwise", "global_inter")
        # Both ratios are of one eraser, whose luck cancels.
        inter, pairwise = (self._ratio(self._distances[name], False)[0] for name in ("global_inter", "pairwise"))
        return Measurement(estimate.intervals(**ratios, gap=inter - pairwise), details, items=self._moved("pairwise"))

    def preserved(self) -> Measurement:
        ratios, details = self._ratios("same_word", "global_intra")
        return Measurement(estimate.intervals(**ratios), details, items=self._moved("same_word"))

    @cached_property
    def _halves(self) -> tuple[np.ndarray, np.ndarray, Projection]:
        """The training rows of an eraser, those of a probe on other lemmas, and that eraser."""
        for_eraser, for_probe = splits.halve(self.train, self.words, self.seed)
        if not for_eraser.any(axis=1).all():
            raise NotApplicable("one lemma has nearly all the rows, so they cannot be split three ways")
        return for_eraser, for_probe, self._erase(for_eraser).projection(self.data)

    @cached_property
    def _fresh(self) -> tuple[Estimate, Estimate]:
        """A probe's accuracy before and after an eraser that was fitted on other lemmas than the probe's."""
        return self.accuracy(self.data.probe(self._halves[1])), self.accuracy(self._fresh_scores)

    @cached_property
    def _fresh_scores(self) -> np.ndarray:
        return self.data.probe(*self._halves[1:])

    def _size(self, rows: np.ndarray) -> tuple[int, int]:
        """Count the lemmas and the pairs, as means over the splits."""
        lemmas = [len(set(np.asarray(self.words)[own])) for own in rows]
        return round(float(np.mean(lemmas))), round(float(rows.sum(axis=1).mean()))

    def _eraser_size(self) -> str:
        return "an eraser fitted on {} other lemmas ({} pairs)".format(*self._size(self._halves[0]))

    def transfer(self, source: Erasure) -> Measurement:
        """Erase with what was fitted elsewhere, then train a new probe here."""
        erased = source.projection(self.data)
        scores = {"before": self.erasure.scores[0], "after": self.data.probe(self.train, erased)}
        before, after = map(self.accuracy, scores.values())
        values = estimate.intervals(
            removed=estimate.combine(_removed, before, after),
            before=before,
            after=after,
            removed_in_domain=estimate.combine(_removed, *self._fresh),
            overlap=overlap(self.data, erased, self.seed),
        )
        doubt = None
        if values["removed"].value < 0.5 and values["removed_in_domain"].low < 0.5:
            doubt = f"even an eraser fitted on the target data may not remove half: {values['removed_in_domain']}"
        test = ~self.train
        spread = {name: round(float(((each * test).sum(1) / test.sum(1)).std()), 4) for name, each in scores.items()}
        return Measurement(values, {"spread": spread}, doubt)

    def beyond_ceiling(self, source: Erasure) -> Measurement:
        found = overlap(self.data, source.projection(self.data), self.seed)
        says = f"{found.value:z.2f} of the mean difference lies in the erased subspace"
        values = estimate.intervals(overlap=found, before=self.accuracy(self.erasure.scores[0]))
        return Measurement(values, {"says": says})

    def erased_fresh(self) -> Measurement:
        before, after = self._fresh
        details = {
            "says": f"a fresh probe reaches {after.value:z.2f} after {self._eraser_size()}",
            "note": f"After {self._eraser_size()}.",
            "by_size": self._by_eraser_size(),
        }
        values = estimate.intervals(accuracy=after, before=before)
        return Measurement(values, details, items=self._probed(self._fresh_scores))

    def _by_eraser_size(self) -> dict[str, list[float]]:
        """Give the fresh probe's accuracy as the eraser gets more lemmas. The probe's own rows stay the same.

        It takes every split, since one split's accuracy can be 0.1 from the next one's.
        """
        for_eraser, for_probe, _ = self._halves
        parts = splits.thinned(for_eraser, self.words, _CURVE_SHARES, self.seed)
        found = [self.accuracy(self.data.probe(for_probe, self._erase(part).projection(self.data))) for part in parts]
        lemmas, pairs = zip(*map(self._size, [*parts, for_eraser]), strict=True)
        accuracy = [round(each.value, 4) for each in (*found, self._fresh[1])]
        return {"lemmas": list(lemmas), "pairs": list(pairs), "accuracy": accuracy}

    def erased_nonlinear(self) -> Measurement:
        _, for_probe, erased = self._halves
        scores = [kernel_scores(self.data, for_probe, ~self.train, by) for by in (None, erased)]
        before, after = map(self.accuracy, scores)
        details = {
            "says": f"a nonlinear probe reaches {after.value:z.2f}, and a linear one {self._fresh[1].value:z.2f}",
            "note": f"After {self._eraser_size()}.",
        }
        values = estimate.intervals(accuracy=after, before=before, linear=self._fresh[1])
        return Measurement(values, details, items=self._probed(scores[1]))

    @cached_property
    def _swaps(self) -> np.ndarray:
        return splits.swaps(self.train, self.words, self.seed)

    def closer_than_random(self) -> Measurement:
        """Compare with an eraser fitted on meaningless labels, since any finds directions of large variance."""
        rival = self._erase(self.train, self._swaps).projection(self.data)
        random, _ = self._ratio(distances(self.data, self.train, rival)["pairwise"])
        fitted, _ = self._ratio(self._distances["pairwise"])
        says = f"pairs keep {fitted.value:z.2f} of their distance, against {random.value:z.2f} with swapped labels"
        values = estimate.intervals(difference=random - fitted, pairwise_ratio=fitted, random_ratio=random)
        return Measurement(values, {"says": says})

    def no_leak(self) -> Measurement:
        accuracy = self.accuracy(self.data.probe_swapped(self.train, self._swaps))
        return Measurement({"accuracy": accuracy.interval()}, {"says": f"swapped labels give {accuracy.value:z.2f}"})

    def beyond_position(self, embedding_layer: "Probing") -> Measurement:
        """Measure the gain over layer 0, which sees only the word's form and position, on matched sentences."""
        accuracy, floor = (each.accuracy(each.data.probe(each.train)) for each in (self, embedding_layer))
        says = f"on matched sentences accuracy is {accuracy.value:z.2f} (layer 0: {floor.value:z.2f})"
        return Measurement(estimate.intervals(gain=accuracy - floor, accuracy=accuracy, layer_0=floor), {"says": says})

    def _code_length(self) -> Estimate:
        bits = self.data.code_length(self.protocol.code_c, self.seed)
        return estimate.mean(bits, np.ones(bits.shape, bool), self.words, self.seed, whole_spread=True)

    def beyond_untrained(self, rival: "Probing") -> Measurement:
        trained, untrained = self._code_length(), rival._code_length()
        says = f"a label costs {trained.value:z.2f} bits, against {untrained.value:z.2f} with an untrained model"
        values = estimate.intervals(
            difference=untrained - trained,
            code_length=trained,
            untrained_code_length=untrained,
            accuracy=self.accuracy(self.data.probe(self.train)),
            untrained_accuracy=rival.accuracy(rival.data.probe(rival.train)),
        )
        return Measurement(values, {"says": says})


def _removed(before: Any, after: Any) -> Any:
    """The share of the accuracy above chance that is gone. With next to none, the floor keeps it from exploding."""
    return (before - after) / np.maximum(before - 0.5, 0.01)

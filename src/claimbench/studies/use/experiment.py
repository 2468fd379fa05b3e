"""Edit a word's vector at one layer or at all, and see how far the model's prediction follows."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache, cached_property, lru_cache, partial

import numpy as np
import torch
from torch import Tensor

from claimbench.analysis import estimate
from claimbench.analysis.eraser import Eraser
from claimbench.analysis.erasure import fit_erasure
from claimbench.analysis.estimate import Estimate
from claimbench.analysis.paired import PairedVectors
from claimbench.core.claim import Measurement
from claimbench.core.scores import items_of
from claimbench.errors import NotApplicable
from claimbench.measures import Items
from claimbench.models.inference.activation_cache import ActivationCache
from claimbench.models.model import Model
from claimbench.models.site import Batch
from claimbench.studies.use.data import PREDICTION
from claimbench.studies.use.trials import PREDICTING, Trial, behaviour

_ROUNDING = 1e-4  # of a vector's length
RIVALS = 19  # a direction that is no better than these beats them all once in 20 times
# A word's states, the other variant's, and its place: the layer and the word's index in the clause -> its new states.
Move = Callable[[Tensor, Tensor, tuple[int, int]], Tensor]


class Experiment:
    """Edits each held-out pair once: every other one from its first variant, and the rest from their second."""

    def __init__(
        self,
        model: Model,
        fitted: Sequence[Trial],
        edited: Sequence[Trial],
        words_of_role: Mapping[str, Sequence[int]],
        seed: int = 0,
    ) -> None:
        self._model, self._seed = model, seed
        self._words_of_role = {**words_of_role, PREDICTION: (PREDICTING,)}
        self._fitted, self._edited, self._lemmas = fitted, edited, [trial.lemma for trial in edited]
        self._sides = np.arange(len(edited)) % 2
        self._fit = [model.cache_activations([trial.gaps[side] for trial in fitted]) for side in (0, 1)]
        self._own, self._other = (
            model.cache_activations([trial.gaps[side] for trial, side in zip(edited, sides, strict=True)])
            for sides in (self._sides, 1 - self._sides)
        )
        self.layers = self._own.states.keys()
        self._effect, self._classes = cache(self._measure_effect), lru_cache(maxsize=4)(self._read_classes)
        self._direction = cache(self._fit_direction)

    def _odds(self, scores: Tensor, trials: Sequence[Trial], sides: np.ndarray | int) -> np.ndarray:
        """The log-odds of each side's right continuation against the other's."""
        pairs = scores.gather(1, torch.tensor([trial.answers for trial in trials])).double().numpy()
        return (pairs[:, 0] - pairs[:, 1]) * (1 - 2 * sides)

    def behaves(self) -> Measurement:
        fitted = [self._odds(cached.logprobs, self._fitted, side) for side, cached in enumerate(self._fit)]
        own = self._odds(self._own.logprobs, self._edited, self._sides)
        other = self._odds(self._other.logprobs, self._edited, 1 - self._sides)
        odds = np.concatenate([np.stack(fitted, axis=1), np.stack([own, other], axis=1)])
        trials = [*self._fitted, *self._edited]
        return behaviour(odds, [trial.lemma for trial in trials], [trial.id for trial in trials])

    def _mean(self, scores: np.ndarray) -> Estimate:
        return estimate.mean(scores, np.ones(len(scores), bool), self._lemmas)

    def _moves(self, scores: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """Give how far these scores move each sentence's log-odds, and how far the other variant's lie."""
        start, now, end = (
            self._odds(each, self._edited, self._sides) for each in (self._own.logprobs, scores, self._other.logprobs)
        )
        return start - now, start - end

    def share(self, scores: Tensor) -> Estimate:
        """How much of the way these scores have gone from each sentence's own log-odds to the other variant's."""
        moved, whole = self._moves(scores)
        return self._mean(moved) / self._mean(whole)

    def _items(self, value: str, scores: np.ndarray) -> Items:
        return items_of(value, scores, [trial.id for trial in self._edited], self._lemmas, decimals=3)

    def _words(
        self, cached: ActivationCache, trials: Sequence[Trial], sides: np.ndarray | int, layer: int, word: int
    ) -> Tensor:
        states, own = cached.states[layer], zip(trials, np.broadcast_to(sides, len(trials)), strict=True)
        return torch.stack(
            [states[row, trial.positions(word, side)].float().mean(0) for row, (trial, side) in enumerate(own)]
        )

    def _read_classes(self, layer: int, word: int) -> tuple[Tensor, Tensor]:
        first, second = (self._words(own, self._fitted, side, layer, word) for side, own in enumerate(self._fit))
        if (second - first).norm(dim=1).median() <= _ROUNDING * first.norm(dim=1).median():
            raise NotApplicable("the word's two vectors are equal: the cue has not reached it")
        return first, second

    def _fit_direction(self, layer: int, word: int) -> tuple[Tensor, Tensor]:
        """Give the unit vector from the first class's mean to the second's, and the point between them."""
        first, second = self._classes(layer, word)
        return torch.nn.functional.normalize((second - first).mean(0), dim=0), (first + second).mean(0) / 2

    def _rival(self, number: int, layer: int, word: int) -> Tensor:
        """Fit a direction with half of the lemmas swapped. Each half weighs the same, so what all share cancels."""
        names, member = np.unique([trial.lemma for trial in self._fitted], return_inverse=True)
        is_swapped = (np.random.default_rng([self._seed, 8, number]).permutation(len(names)) % 2 == 1)[member]
        weights = np.where(is_swapped, -1 / is_swapped.sum(), 1 / (~is_swapped).sum())
        first, second = self._classes(layer, word)
        return torch.nn.functional.normalize(torch.tensor(weights).to(first) @ (second - first), dim=0)

    def _moved(self, cached: ActivationCache, role: str, layers: Sequence[int], move: Move) -> Tensor:
        """Edit the role's words at each of the layers in one pass, so that each reads the edits below it."""

        def edit(layer: int, given: Tensor, batch: Batch) -> Tensor:
            states, others = given.to("cpu", torch.float32, copy=True), self._other.states[layer]
            for in_batch, row in enumerate(batch.indexes):
                trial, side = self._edited[row], self._sides[row]
                for word in self._words_of_role[role]:
                    at, other = trial.positions(word, side), others[row, trial.positions(word, 1 - side)].float()
                    other = other if len(other) == len(at) else other.mean(0).expand(len(at), -1)
                    states[in_batch, at] = move(states[in_batch, at], other, (layer, word))
            return states

        with ExitStack() as patches:
            for layer in layers:
                patches.enter_context(self._model.patch(layer, partial(edit, layer)))
            return cached.rerun()

    def _measure_effect(self, role: str, *layers: int) -> tuple[Estimate, Items]:
        def swap(own: Tensor, other: Tensor, place: tuple[int, int]) -> Tensor:
            direction, _ = self._direction(*place)
            return own + torch.outer((other - own) @ direction, direction)

        moved, whole = self._moves(scores := self._moved(self._own, role, layers, swap))
        # A pair's own whole move may be near 0, so each is a share of the mean move.
        return self.share(scores), self._items("effect", moved / whole.mean())

    def _read(self, role: str, layer: int) -> Estimate:
        """How often the side of the midpoint tells a held-out sentence's class."""
        fits, right = {word: self._direction(layer, word) for word in self._words_of_role[role]}, []
        for cached, sides in ((self._own, self._sides), (self._other, 1 - self._sides)):
            margins = [
                (self._words(cached, self._edited, sides, layer, word) - middle) @ direction
                for word, (direction, middle) in fits.items()
            ]
            right.append((torch.stack(margins).sum(0).numpy() > 0) == sides)
        return estimate.proportion(np.mean(right, axis=0), np.ones(len(self._edited), bool), self._lemmas)

    def used(self, role: str, *layers: int) -> Measurement:
        """Edit the role's words at these layers, all in one pass."""
        read = {"probe_accuracy": self._read(role, *layers)} if len(layers) == 1 else {}
        ceiling = self.share(self._moved(self._own, role, layers, lambda own, other, place: other))
        effect, items = self._effect(role, *layers)
        return Measurement(estimate.intervals(effect=effect, ceiling=ceiling, **read), items=items)

    def _rival_effect(self, number: int, role: str, layer: int) -> Estimate:
        rivals = {word: self._rival(number, layer, word) for word in self._words_of_role[role]}

        def as_far(own: Tensor, other: Tensor, place: tuple[int, int]) -> Tensor:
            distance, rival = ((other - own) @ self._direction(*place)[0]).abs(), rivals[place[1]]
            return own + torch.outer(distance * ((other - own) @ rival).sign(), rival)

        return self.share(self._moved(self._own, role, [layer], as_far))

    def specific(self, role: str, layer: int, least_effect: float = -np.inf) -> Measurement:
        """Compare the effect with that of the best rival. Under `least_effect`, their many passes are spared."""
        if (effect := self._effect(role, layer)[0]).interval().value < least_effect:
            return Measurement(estimate.intervals(effect=effect))
        rivals = [self._rival_effect(number, role, layer) for number in range(RIVALS)]
        best = max(rivals, key=lambda rival: rival.value)
        says = (
            f"the direction's effect is {effect.value:z.2f}, "
            f"and the largest of {RIVALS} from swapped labels {best.value:z.2f}"
        )
        values = {"difference": estimate.least([effect - rival for rival in rivals])}
        return Measurement(values | estimate.intervals(effect=effect, rival=best), {"says": says})

    @cached_property
    def _aside(self) -> ActivationCache:
        gaps = [trial.asides[side] for trial, side in zip(self._edited, self._sides, strict=True)]
        return self._model.cache_activations(gaps)

    def harmless(self, role: str, layer: int) -> Measurement:
        def erase(own: Tensor, _other: Tensor, place: tuple[int, int]) -> Tensor:
            direction, middle = self._direction(*place)
            return own - torch.outer((own - middle) @ direction, direction)

        before, after = self._aside.logprobs, self._moved(self._aside, role, [layer], erase)
        kl = torch.where(before > -torch.inf, before.exp() * (before - after), 0).sum(1).clamp_min(0).double().numpy()
        erased = self.share(self._moved(self._own, role, [layer], erase))
        values = {"kl": self._mean(kl).positive_interval(), "erased_effect": erased.interval()}
        says = f"erasing moves an unrelated word by {kl.mean():.3f} nats"
        return Measurement(values, {"says": says}, items=self._items("kl", kl))

    def _leace(self, layer: int, word: int) -> Eraser:
        vectors = torch.stack(self._classes(layer, word), dim=1).numpy()
        data = PairedVectors(vectors, [trial.lemma for trial in self._fitted], c=1.0, scale=1.0)
        return fit_erasure(data, np.ones((1, len(vectors)), bool), "leace", 1).eraser()

    def erasure_cost(self, layer: int) -> Measurement:
        """Erase the class with LEACE from each word that the cue has reached, and see what is left of the behaviour."""
        words = {word for own in self._words_of_role.values() for word in own}
        erasers = {}
        # Where they overlap, the narrower part's eraser counts, and the predicting position's most of all.
        for word in sorted(
            words, key=lambda word: (word == PREDICTING, -len(self._edited[0].positions(word, 0)), -word)
        ):
            with suppress(NotApplicable):
                erasers[word] = self._leace(layer, word)
        if not erasers:
            raise NotApplicable("the two variants' vectors are equal")
        right: dict[str, list[np.ndarray]] = {"before": [], "after": []}
        for cached, sides in ((self._own, self._sides), (self._other, 1 - self._sides)):
            states = cached.states[layer].float()
            erased = states.clone()
            for word, eraser in erasers.items():
                for row, (trial, side) in enumerate(zip(self._edited, sides.tolist(), strict=True)):
                    erased[row, trial.positions(word, side)] = eraser(states[row, trial.positions(word, side)])
            with self._model.patch(layer, partial(_replaced, erased)):
                edited = cached.rerun()
            for when, scores in (("before", cached.logprobs), ("after", edited)):
                right[when].append((np.sign(self._odds(scores, self._edited, sides)) + 1) / 2)
        every = np.ones(len(self._edited), bool)
        before, after = (estimate.proportion(np.mean(own, axis=0), every, self._lemmas) for own in right.values())
        return Measurement(estimate.intervals(cost=before - after, before=before, after=after))


def _replaced(by: Tensor, _states: Tensor, batch: Batch) -> Tensor:
    return by[batch.indexes, : batch.length]

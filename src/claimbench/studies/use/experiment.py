"""Edit a word's vector at one layer, and see how far the model's prediction follows."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property

import numpy as np
import torch
from torch import Tensor

from claimbench.analysis import estimate
from claimbench.analysis.estimate import Estimate
from claimbench.core.claim import Measurement
from claimbench.encoders.intervening import Tap
from claimbench.encoders.prediction import Predictor
from claimbench.encoders.rerunning import Rerun
from claimbench.errors import NotApplicable
from claimbench.studies.use.trials import Trial

_ROUNDING = 1e-4  # of a vector's length
Move = Callable[
    [Tensor, Tensor, int], Tensor
]  # a word's pieces, the other variant's, the word's place -> its new pieces


class Experiment:
    """Each held-out pair is edited once: every other one from its first variant, and the rest from their second."""

    def __init__(
        self,
        predictor: Predictor,
        taps: Mapping[int, Tap],
        fitted: Sequence[Trial],
        edited: Sequence[Trial],
        places: Mapping[str, Sequence[int]],
        seed: int = 0,
    ) -> None:
        self._predictor, self._taps, self._places, self._seed = predictor, taps, places, seed
        self._fitted, self._edited, self._lemmas = fitted, edited, [trial.lemma for trial in edited]
        self.layers = taps.keys()
        self._sides = np.arange(len(edited)) % 2
        self._fit = [Rerun(predictor, taps, [trial.prompts[side] for trial in fitted]) for side in (0, 1)]
        self._own, self._other = (
            Rerun(predictor, taps, [trial.prompts[side] for trial, side in zip(edited, sides, strict=True)])
            for sides in (self._sides, 1 - self._sides)
        )
        self._effect = cache(self._measure_effect)

    def _odds(self, scores: Tensor, trials: Sequence[Trial], sides: np.ndarray | int) -> np.ndarray:
        """The log-odds of each side's right continuation against the other's."""
        pairs = scores.gather(1, torch.tensor([trial.answers for trial in trials])).double().numpy()
        return (pairs[:, 0] - pairs[:, 1]) * (1 - 2 * sides)

    def behaves(self) -> Measurement:
        fitted = [self._odds(rerun.scores, self._fitted, side) for side, rerun in enumerate(self._fit)]
        own, other = (
            self._odds(self._own.scores, self._edited, self._sides),
            self._odds(self._other.scores, self._edited, 1 - self._sides),
        )
        odds = np.concatenate([np.stack(fitted, axis=1), np.stack([own, other], axis=1)])
        lemmas, every = [trial.lemma for trial in (*self._fitted, *self._edited)], np.ones(len(odds), bool)
        values = estimate.intervals(
            accuracy=estimate.proportion((odds > 0).mean(axis=1), every, lemmas),
            contrast=estimate.proportion(odds.sum(axis=1) > 0, every, lemmas),
            log_odds=estimate.mean(odds.sum(axis=1), every, lemmas),
        )
        return Measurement(values)

    def _mean(self, scores: np.ndarray) -> Estimate:
        return estimate.mean(scores, np.ones(len(scores), bool), self._lemmas)

    def share(self, scores: Tensor) -> Estimate:
        """How much of the way these scores have gone from each sentence's own log-odds to the other variant's."""
        start, now, end = (
            self._odds(each, self._edited, self._sides) for each in (self._own.scores, scores, self._other.scores)
        )
        return self._mean(start - now) / self._mean(start - end)

    def _words(self, rerun: Rerun, trials: Sequence[Trial], layer: int, place: int) -> Tensor:
        states = rerun.state(layer)
        return torch.stack([states[row, trial.pieces[place]].float().mean(0) for row, trial in enumerate(trials)])

    def _fit_direction(self, layer: int, place: int, swapped: bool = False) -> tuple[Tensor, Tensor]:
        """The unit vector from the first class's mean to the second's, and the point between them."""
        first, second = (self._words(rerun, self._fitted, layer, place) for rerun in self._fit)
        if (second - first).norm(dim=1).median() <= _ROUNDING * first.norm(dim=1).median():
            raise NotApplicable("the word's two vectors are equal: the cue has not reached it")
        gaps = (second - first) * (self._signs.to(first.device) if swapped else 1)
        return torch.nn.functional.normalize(gaps.mean(0), dim=0), (first + second).mean(0) / 2

    @cached_property
    def _signs(self) -> Tensor:
        """Half of the lemmas are swapped, and each side weighs the same, so that what all lemmas share cancels."""
        names, member = np.unique([trial.lemma for trial in self._fitted], return_inverse=True)
        is_swapped = (np.random.default_rng([self._seed, 8]).permutation(len(names)) % 2 == 1)[member]
        return torch.tensor(np.where(is_swapped, -1 / is_swapped.sum(), 1 / (~is_swapped).sum()), dtype=torch.float32)[
            :, None
        ]

    def _directions(self, role: str, layer: int, swapped: bool = False) -> dict[int, tuple[Tensor, Tensor]]:
        return {place: self._fit_direction(layer, place, swapped) for place in self._places[role]}

    def _moved(self, rerun: Rerun, role: str, layer: int, move: Move) -> Tensor:
        states, others = rerun.state(layer).float().clone(), self._other.state(layer).float()
        for row, trial in enumerate(self._edited):
            for place in self._places[role]:
                at = trial.pieces[place]
                states[row, at] = move(states[row, at], others[row, at], place)
        return rerun.scores_with(layer, states)

    def _measure_effect(self, role: str, layer: int) -> Estimate:
        fits = self._directions(role, layer)

        def swap(own: Tensor, other: Tensor, place: int) -> Tensor:
            return own + torch.outer((other - own) @ fits[place][0], fits[place][0])

        return self.share(self._moved(self._own, role, layer, swap))

    def _read(self, role: str, layer: int) -> Estimate:
        """How often the side of the midpoint tells a held-out sentence's class."""
        fits, right = self._directions(role, layer), []
        for rerun, sides in ((self._own, self._sides), (self._other, 1 - self._sides)):
            margins = [
                (self._words(rerun, self._edited, layer, place) - middle) @ direction
                for place, (direction, middle) in fits.items()
            ]
            right.append((torch.stack(margins).sum(0).cpu().numpy() > 0) == sides)
        return estimate.proportion(np.mean(right, axis=0), np.ones(len(self._edited), bool), self._lemmas)

    def used(self, role: str, layer: int) -> Measurement:
        effect, read = self._effect(role, layer), self._read(role, layer)
        ceiling = self.share(self._moved(self._own, role, layer, lambda own, other, place: other))
        return Measurement(estimate.intervals(effect=effect, ceiling=ceiling, probe_accuracy=read))

    def specific(self, role: str, layer: int) -> Measurement:
        real, rivals = self._directions(role, layer), self._directions(role, layer, swapped=True)

        def as_far(own: Tensor, other: Tensor, place: int) -> Tensor:
            distance, rival = ((other - own) @ real[place][0]).abs(), rivals[place][0]
            return own + torch.outer(distance * ((other - own) @ rival).sign(), rival)

        effect, rival = self._effect(role, layer), self.share(self._moved(self._own, role, layer, as_far))
        says = f"the direction's effect is {effect.value:z.2f}, and that of one from swapped labels {rival.value:z.2f}"
        return Measurement(estimate.intervals(difference=effect - rival, effect=effect, rival=rival), {"says": says})

    @cached_property
    def _aside(self) -> Rerun:
        prompts = [trial.asides[side] for trial, side in zip(self._edited, self._sides, strict=True)]
        return Rerun(self._predictor, self._taps, prompts)

    def harmless(self, role: str, layer: int) -> Measurement:
        fits = self._directions(role, layer)

        def erase(own: Tensor, _other: Tensor, place: int) -> Tensor:
            direction, middle = fits[place]
            return own - torch.outer((own - middle) @ direction, direction)

        before, after = self._aside.scores, self._moved(self._aside, role, layer, erase)
        kl = torch.where(before > -torch.inf, before.exp() * (before - after), 0).sum(1).clamp_min(0).double().numpy()
        erased = self.share(self._moved(self._own, role, layer, erase))
        found = {"kl": self._mean(kl), "erased_effect": erased}
        return Measurement(
            estimate.intervals(**found), {"says": f"erasing moves an unrelated word by {kl.mean():.3f} nats"}
        )

"""Edit a word's vector at one layer, and see how far the model's prediction follows."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property

import numpy as np
import torch
from torch import Tensor

from claimbench.analysis import estimate
from claimbench.analysis.estimate import Estimate
from claimbench.core.claim import Measurement
from claimbench.errors import NotApplicable
from claimbench.models.inference.activation_patching import ActivationPatcher
from claimbench.models.inference.layer_hooks import LayerHook
from claimbench.models.inference.prediction import Predictor
from claimbench.studies.use.trials import Trial

_ROUNDING = 1e-4  # of a vector's length
# A word's states, the other variant's, and the word's index in the clause -> its new states.
Move = Callable[[Tensor, Tensor, int], Tensor]


class Experiment:
    """Edits each held-out pair once: every other one from its first variant, and the rest from their second."""

    def __init__(
        self,
        predictor: Predictor,
        hooks: Mapping[int, LayerHook],
        fitted: Sequence[Trial],
        edited: Sequence[Trial],
        words_of_role: Mapping[str, Sequence[int]],
        seed: int = 0,
    ) -> None:
        self._predictor, self._hooks, self._words_of_role, self._seed = predictor, hooks, words_of_role, seed
        self._fitted, self._edited, self._lemmas = fitted, edited, [trial.lemma for trial in edited]
        self.layers = hooks.keys()
        self._sides = np.arange(len(edited)) % 2
        self._fit = [ActivationPatcher(predictor, hooks, [trial.prompts[side] for trial in fitted]) for side in (0, 1)]
        self._own, self._other = (
            ActivationPatcher(
                predictor, hooks, [trial.prompts[side] for trial, side in zip(edited, sides, strict=True)]
            )
            for sides in (self._sides, 1 - self._sides)
        )
        self._effect = cache(self._measure_effect)

    def _odds(self, scores: Tensor, trials: Sequence[Trial], sides: np.ndarray | int) -> np.ndarray:
        """The log-odds of each side's right continuation against the other's."""
        pairs = scores.gather(1, torch.tensor([trial.answers for trial in trials])).double().numpy()
        return (pairs[:, 0] - pairs[:, 1]) * (1 - 2 * sides)

    def behaves(self) -> Measurement:
        fitted = [self._odds(patcher.scores, self._fitted, side) for side, patcher in enumerate(self._fit)]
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

    def _words(self, patcher: ActivationPatcher, trials: Sequence[Trial], layer: int, word: int) -> Tensor:
        states = patcher.state(layer)
        return torch.stack([states[row, trial.tokens[word]].float().mean(0) for row, trial in enumerate(trials)])

    def _fit_direction(self, layer: int, word: int, swapped: bool = False) -> tuple[Tensor, Tensor]:
        """The unit vector from the first class's mean to the second's, and the point between them."""
        first, second = (self._words(patcher, self._fitted, layer, word) for patcher in self._fit)
        if (second - first).norm(dim=1).median() <= _ROUNDING * first.norm(dim=1).median():
            raise NotApplicable("the word's two vectors are equal: the cue has not reached it")
        gaps = (second - first) * (self._signs.to(first.device) if swapped else 1)
        return torch.nn.functional.normalize(gaps.mean(0), dim=0), (first + second).mean(0) / 2

    @cached_property
    def _signs(self) -> Tensor:
        """Weights that swap half of the lemmas. Each side weighs the same, so that what all lemmas share cancels."""
        names, member = np.unique([trial.lemma for trial in self._fitted], return_inverse=True)
        is_swapped = (np.random.default_rng([self._seed, 8]).permutation(len(names)) % 2 == 1)[member]
        return torch.tensor(np.where(is_swapped, -1 / is_swapped.sum(), 1 / (~is_swapped).sum()), dtype=torch.float32)[
            :, None
        ]

    def _directions(self, role: str, layer: int, swapped: bool = False) -> dict[int, tuple[Tensor, Tensor]]:
        return {word: self._fit_direction(layer, word, swapped) for word in self._words_of_role[role]}

    def _moved(self, patcher: ActivationPatcher, role: str, layer: int, move: Move) -> Tensor:
        states, others = patcher.state(layer).float().clone(), self._other.state(layer).float()
        for row, trial in enumerate(self._edited):
            for word in self._words_of_role[role]:
                at = trial.tokens[word]
                states[row, at] = move(states[row, at], others[row, at], word)
        return patcher.scores_with(layer, states)

    def _measure_effect(self, role: str, layer: int) -> Estimate:
        fits = self._directions(role, layer)

        def swap(own: Tensor, other: Tensor, word: int) -> Tensor:
            return own + torch.outer((other - own) @ fits[word][0], fits[word][0])

        return self.share(self._moved(self._own, role, layer, swap))

    def _read(self, role: str, layer: int) -> Estimate:
        """How often the side of the midpoint tells a held-out sentence's class."""
        fits, right = self._directions(role, layer), []
        for patcher, sides in ((self._own, self._sides), (self._other, 1 - self._sides)):
            margins = [
                (self._words(patcher, self._edited, layer, word) - middle) @ direction
                for word, (direction, middle) in fits.items()
            ]
            right.append((torch.stack(margins).sum(0).cpu().numpy() > 0) == sides)
        return estimate.proportion(np.mean(right, axis=0), np.ones(len(self._edited), bool), self._lemmas)

    def used(self, role: str, layer: int) -> Measurement:
        effect, read = self._effect(role, layer), self._read(role, layer)
        ceiling = self.share(self._moved(self._own, role, layer, lambda own, other, word: other))
        return Measurement(estimate.intervals(effect=effect, ceiling=ceiling, probe_accuracy=read))

    def specific(self, role: str, layer: int) -> Measurement:
        real, rivals = self._directions(role, layer), self._directions(role, layer, swapped=True)

        def as_far(own: Tensor, other: Tensor, word: int) -> Tensor:
            distance, rival = ((other - own) @ real[word][0]).abs(), rivals[word][0]
            return own + torch.outer(distance * ((other - own) @ rival).sign(), rival)

        effect, rival = self._effect(role, layer), self.share(self._moved(self._own, role, layer, as_far))
        says = f"the direction's effect is {effect.value:z.2f}, and that of one from swapped labels {rival.value:z.2f}"
        return Measurement(estimate.intervals(difference=effect - rival, effect=effect, rival=rival), {"says": says})

    @cached_property
    def _aside(self) -> ActivationPatcher:
        prompts = [trial.asides[side] for trial, side in zip(self._edited, self._sides, strict=True)]
        return ActivationPatcher(self._predictor, self._hooks, prompts)

    def harmless(self, role: str, layer: int) -> Measurement:
        fits = self._directions(role, layer)

        def erase(own: Tensor, _other: Tensor, word: int) -> Tensor:
            direction, middle = fits[word]
            return own - torch.outer((own - middle) @ direction, direction)

        before, after = self._aside.scores, self._moved(self._aside, role, layer, erase)
        kl = torch.where(before > -torch.inf, before.exp() * (before - after), 0).sum(1).clamp_min(0).double().numpy()
        erased = self.share(self._moved(self._own, role, layer, erase))
        found = {"kl": self._mean(kl), "erased_effect": erased}
        return Measurement(
            estimate.intervals(**found), {"says": f"erasing moves an unrelated word by {kl.mean():.3f} nats"}
        )

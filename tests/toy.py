"""A network whose use of the cue is known, because it is wired by hand."""

from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import torch

from claimbench import Batch
from claimbench.studies.use.experiment import Experiment
from claimbench.studies.use.trials import Trial

LEMMAS, WIDTH = 120, 8
PLACES = {"verb": (1,), "object": (2,), "all": (0, 1, 2)}


class Writing(torch.nn.Module):
    """Copies the cue to axis 0 of the verb and to axis 1 of the object, each as plainly as the other."""

    def __init__(self, by_lemma):
        super().__init__()
        self.lemmas = torch.randn(2, LEMMAS, 3, WIDTH, generator=torch.Generator().manual_seed(0)) * 0.1
        self.lemmas[1, :, :, :3] = self.lemmas[0, :, :, :3]  # on the other axes, each lemma has a trace of its own
        self.by_lemma = by_lemma

    def forward(self, cue, lemma):
        state = self.lemmas[(cue > 0).long(), lemma]
        state[:, 1, 0] += cue
        state[:, 2, 1] += cue
        state[:, 1, 2] += self.by_lemma * cue * (1 - 2 * (lemma % 2))
        return state


class Toy:
    """Its prediction reads axis 0 and never axis 1. With `by_lemma` it reads axis 2, whose sign goes by lemma."""

    def __init__(self, gain=3.0, aside_gain=0.0, by_lemma=False, rival_gain=0.0):
        self.rival_gain, self.edits = rival_gain, []
        self.layer, self.gains, self.by_lemma = Writing(by_lemma), torch.tensor([gain, aside_gain]), by_lemma

    @contextmanager
    def patch(self, _layer, edit):
        self.edits.append(edit)
        yield
        self.edits.remove(edit)

    def cache_activations(self, gaps):
        """A gap is its side, its lemma, and whether it is an aside."""
        side, lemma, is_aside = torch.tensor(gaps).T
        states = self.layer(2.0 * side - 1, lemma)
        rerun = partial(self.logprobs, states, side, lemma, is_aside)
        return SimpleNamespace(states={1: states}, logprobs=rerun(), rerun=rerun)

    def logprobs(self, states, side, lemma, is_aside):
        edited = states
        for edit in self.edits:
            edited = edit(edited, Batch(list(range(len(states))), (), 3))
        total = edited.sum(1)
        read = total[:, 2] * (1 - 2 * (lemma % 2)) if self.by_lemma else total[:, 0]
        # What a move along the lemmas' own axes does: it wipes out what was read, whichever way it goes.
        off_course = (total - states.sum(1))[:, 3:].norm(dim=1)
        read = read - self.rival_gain * off_course * (2 * side - 1)
        return torch.stack([torch.zeros_like(read), self.gains[is_aside] * read], dim=1).log_softmax(1)


def experiment(**wiring):
    def trial(lemma):
        gaps, asides = (tuple((side, lemma, aside) for side in (0, 1)) for aside in (0, 1))
        return Trial(f"w{lemma}", gaps, asides, (0, 1), ((range(1), range(1, 2), range(2, 3)),) * 2, (2, 2))

    trials = [trial(lemma) for lemma in range(LEMMAS)]
    return Experiment(Toy(**wiring), trials[:60], trials[60:], PLACES)

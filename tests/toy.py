"""A network whose use of the cue is known, because it is wired by hand."""

from types import SimpleNamespace

import torch

from claimbench.models.inference.layer_hooks import LayerHook
from claimbench.models.inference.prediction import Prompt, Scores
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

    loaded = SimpleNamespace(name="toy")

    def __init__(self, gain=3.0, aside_gain=0.0, by_lemma=False, rival_gain=0.0):
        self.rival_gain = rival_gain
        self.layer, self.gains, self.by_lemma = Writing(by_lemma), torch.tensor([gain, aside_gain]), by_lemma

    def log_probabilities(self, prompts, words):
        side, lemma, is_aside = torch.tensor([prompt.ids for prompt in prompts]).T
        total = self.layer(2.0 * side - 1, lemma).sum(1)
        read = total[:, 2] * (1 - 2 * (lemma % 2)) if self.by_lemma else total[:, 0]
        # What a move along the lemmas' own axes does: it wipes out what was read, whichever way it goes.
        off_course = (total - self.layer.forward(2.0 * side - 1, lemma).sum(1))[:, 3:].norm(dim=1)
        read = read - self.rival_gain * off_course * (2 * side - 1)
        logits = torch.stack([torch.zeros_like(read), self.gains[is_aside] * read], dim=1)
        return Scores(logits[:, :1], logits.log_softmax(1))


def experiment(**wiring):
    def trial(lemma):
        prompts, asides = (tuple(Prompt([side, lemma, aside], 2) for side in (0, 1)) for aside in (0, 1))
        return Trial(f"w{lemma}", prompts, asides, (0, 1), ((range(1), range(1, 2), range(2, 3)),) * 2)

    toy, trials = Toy(**wiring), [trial(lemma) for lemma in range(LEMMAS)]
    return Experiment(toy, {1: LayerHook(toy.layer, is_input=False)}, trials[:60], trials[60:], PLACES)

"""Inputs with a known answer, for the study `traces`."""

import experiments
import numpy as np
from planted import planted

from claimbench.core import registry
from claimbench.measures import Key, Value
from claimbench.studies.traces import between_models, transfers, untrained
from claimbench.studies.traces.data import builtin
from claimbench.studies.traces.probing import Probing

TRACES = registry.load().studies["traces"]


def probing(vectors, words, **protocol):
    return Probing(vectors, words, {**TRACES.protocol, "splits": 8, **protocol})


def clean(seed=0):
    return probing(*planted(seed, pairs=1200, width=100, lemmas=120))


def noise(seed=0):
    return probing(*planted(seed, width=100, lemmas=100, signal=0))


def anisotropic_noise(seed=0, **protocol):
    vectors, words = planted(seed, pairs=600, width=100, lemmas=100, signal=0)
    return probing(vectors * np.geomspace(0.05, 5, 100, dtype=np.float32) ** 2, words, **protocol)


def stubborn(seed=0, **protocol):
    """The trace lies along axes of very different spread, so that no few probes span it."""
    vectors, words = planted(seed, pairs=600, lemmas=150, signal=0)
    vectors *= np.geomspace(3, 0.01, 24, dtype=np.float32)
    vectors[:, 1] += np.float32(1.0)
    return probing(vectors, words, c=1.0, **protocol)


def in_the_variance(seed=0):
    vectors, words = planted(seed, pairs=1200, lemmas=120, signal=0)
    vectors[:, 1] += np.random.default_rng(seed).normal(size=vectors[:, 1].shape).astype(np.float32)
    return probing(vectors, words)


def overridden():
    """The real eraser takes a small shared shift. Lemmas differ far more on axis 1, which swapped labels pick up."""
    member, gaps = np.arange(600) % 60, np.zeros((600, 8))
    gaps[:, 0], gaps[:, 1] = 0.3, np.where(member % 2, 1, -1)
    return probing(np.float32(np.stack([-gaps, gaps], axis=1)), [f"w{each}" for each in member], iterations=1)


def lemma_coded(by_row):
    """Each lemma has a trace of its own, which only a split that parts lemmas can learn."""
    vectors, words = planted(pairs=1200, width=100, lemmas=60, signal=0)
    vectors[:, 1] += np.random.default_rng(1).normal(size=(60, 100)).astype(np.float32)[np.arange(1200) % 60]
    found = probing(vectors, words)
    if by_row:
        found.train = np.random.default_rng(2).random(found.train.shape) < 0.7
    return found


def at_cosine(cosine, signal=1.0):
    """A target, and the eraser of a source whose trace lies at this cosine to the target's."""
    vectors, words = planted(0, pairs=2000, lemmas=100, signal=0, noise=0.1)
    vectors[:, 1, :2] += np.float32([cosine, np.sqrt(1 - cosine**2)])
    source = probing(vectors, words, eraser="mean")
    return probing(*planted(1, pairs=1200, lemmas=150, signal=signal)), source.erasure


def transfer(cosine, **facts):
    target, source = at_cosine(cosine)
    return experiments.transferred(target, source), facts


def over_untrained(claim, trained, other):
    """Each of the two is the pairs, with the erasure of a transfer's source if the claim is one."""
    wanted = registry.load().claims[claim].checks[0].check
    return untrained.compare(
        wanted, *([untrained.of_vectors(claim, *each).values[wanted.name]] for each in (trained, other))
    )


def ceiling(cosine, **facts):
    target, source = at_cosine(cosine, signal=8.0)
    return experiments.beyond_ceiling(target, source), facts


def between(first, second):
    keys = [Key("transfer-dataset", model, "d") for model in "ab"]
    removed = {key: Value(share, share - 0.02, share + 0.02) for key, share in zip(keys, (first, second), strict=True)}
    return between_models.difference("", keys, removed.get)


def exception(claim, own, *others):
    keys = transfers.compared(Key(claim, "m", "d", "subject", 12, "source"), 12)
    shares = zip(keys, (own, *others), strict=True)
    return transfers.lead(keys, {key: Value(share, share - 0.02, share + 0.02) for key, share in shares}.get)


def mapped(signal):
    """A probe reads a signal of 2 in the full vectors, but it is too weak to shape a map."""
    return experiments.apart(probing(*planted(pairs=300, lemmas=300, width=60, signal=signal, noise=0.1)))


def form_and_position(pairs):
    """What a model gives that knows the word's form, its distance from both ends and the length, and nothing else."""
    rng, known = np.random.default_rng(0), {}

    def vector(text, span):
        before, after = text[: span[0]].count(" "), text[span[1] :].count(" ")
        form = text[slice(*span)]
        features = [form, form.endswith("ed"), f"{before} before", f"{after} after", f"{before + after} in all"]
        return sum(known.setdefault(each, rng.normal(size=64)) for each in features) + 0.1 * rng.normal(size=64)

    vectors = np.float32([[vector(pair.a, pair.span_a), vector(pair.b, pair.span_b)] for pair in pairs])
    return probing(vectors, [pair.lemma for pair in pairs], c=0.1)


def knows_only_form_and_position(name, role):
    pairs = [pair for pair in builtin.fully_matched(name, size=300).items if pair.role == role]
    return experiments.beyond_position(form_and_position(pairs), noise())

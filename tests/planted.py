"""Paired vectors whose truth is known."""

import numpy as np


def planted(seed=0, pairs=300, width=24, lemmas=40, signal=3.0, noise=0.5):
    """A vector for each lemma, noise for each sentence, and the class along axis 0."""
    rng = np.random.default_rng(seed)
    member = np.arange(pairs) % lemmas
    vectors = rng.normal(size=(lemmas, 1, width))[member] + noise * rng.normal(size=(pairs, 2, width))
    vectors[:, :, 0] = 0.3 * vectors[:, :, 0] + [-signal / 2, signal / 2]
    return vectors.astype(np.float32), [f"w{index}" for index in member]


def skewed(seed, pairs=250, width=24, lemmas=80):
    """Zipf's frequencies, and a trace that differs from lemma to lemma, so that erasure leaves some of it."""
    rng = np.random.default_rng(seed)
    frequency = 1 / np.arange(1, lemmas + 1)
    member = rng.choice(lemmas, pairs, p=frequency / frequency.sum())
    spread = np.geomspace(2.5, 0.4, width)
    trace = 0.7 + 0.5 * rng.normal(size=(lemmas, width))
    vectors = (rng.normal(size=(lemmas, 1, width))[member] + 0.7 * rng.normal(size=(pairs, 2, width))) * spread
    vectors[:, 1] += 0.7 * trace[member]
    return vectors.astype(np.float32), [f"w{index}" for index in member]

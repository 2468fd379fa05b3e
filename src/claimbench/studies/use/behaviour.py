"""Whether the unedited model prefers the word that each sentence calls for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from claimbench.analysis import estimate
from claimbench.core.claim import Measurement
from claimbench.core.preferences import Preferences
from claimbench.core.scores import items_of
from claimbench.errors import NotApplicable
from claimbench.models.model import Model
from claimbench.studies.use.data.contrasts import Contrast


def behaviour(odds: np.ndarray, lemmas: Sequence[str], ids: Sequence[str]) -> Measurement:
    """`odds` is (pairs, 2): in each sentence, the log-odds of its right word against the other's."""
    every, right = np.ones(len(odds), bool), (np.sign(odds).mean(axis=1) + 1) / 2
    values = estimate.intervals(
        accuracy=estimate.proportion(right, every, lemmas),
        contrast=estimate.proportion(odds.sum(axis=1) > 0, every, lemmas),
        log_odds=estimate.mean(odds.sum(axis=1), every, lemmas),
    )
    margins = tuple((np.minimum(odds.min(axis=1), 0).round(2) + 0.0).tolist())
    return Measurement(values, items=replace(items_of("accuracy", right, ids, lemmas), margins=margins))


def on_every_pair(model: Model, pairs: Sequence[Contrast]) -> Measurement:
    """Measure it by the words' log-likelihoods, which also takes the pairs that cannot be edited."""
    sentences = [(own, other) for pair in pairs for own, other in (pair.variants, pair.variants[::-1])]
    right = [own.with_word(own.word) for own, _ in sentences]
    found = Preferences.of(model, right, [own.with_word(other.word) for own, other in sentences])
    problems = [a or b for a, b in zip(found.problems[::2], found.problems[1::2], strict=True)]
    kept, dropped = [at for at, problem in enumerate(problems) if not problem], Counter(filter(None, problems))
    if len(lemmas := {pairs[at].lemma for at in kept}) < 2:
        cause = dropped.most_common(1)[0][0] if dropped else "the data has no more"
        raise NotApplicable(f"only {len(lemmas)} lemmas can be used, and an interval needs 2: {cause}")
    odds = found.margins.reshape(-1, 2)[kept]
    measured = behaviour(odds, [pairs[at].lemma for at in kept], [pairs[at].id for at in kept])
    return replace(measured, details={"dropped": dict(dropped)} if dropped else {})

"""Clausen's sections 7.3 and 8: what the fine-tuned model makes of tags that it seldom saw.

Such tags are few in a test set too, so these use the evaluation sentences as well. No choice was made on those.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from claimbench.analysis import estimate
from claimbench.core.claim import Measurement
from claimbench.errors import NotApplicable
from claimbench.studies.tags.data.sentences import WORDS, TagItem
from claimbench.studies.tags.prediction import Scoring
from claimbench.studies.tags.scores import Runs

FEWEST = 10  # held-out items
_SPREAD = 1.5  # the commonest tag must be so many times as frequent as the rarest


def frequencies(held_out: Scoring, training: Sequence[TagItem]) -> dict[str, int]:
    """How often each tag that can be scored was trained on."""
    seen = Counter(item.word for item in training if item.is_tag)
    counts = {word: seen[word] for word in WORDS if seen[word] and _of_tag(held_out, word).sum() >= FEWEST}
    if len(counts) < 2:
        raise NotApplicable(f"{len(counts)} tags have {FEWEST} held-out items; 2 are needed")
    if max(counts.values()) < _SPREAD * min(counts.values()):
        raise NotApplicable(
            f"the tags are about equally frequent, from {min(counts.values())} to {max(counts.values())}"
        )
    return counts


def follows_frequency(held_out: Scoring, counts: dict[str, int], tuned: Runs) -> Measurement:
    scores = {word: held_out.score("score_equal", tuned, _of_tag(held_out, word)) for word in counts}
    doublings = np.log2(list(counts.values()))
    weights = (doublings - doublings.mean()) / (len(counts) * doublings.var())
    slope = estimate.combine(lambda *values: weights @ np.array(values), *scores.values())
    lines = [[word, counts[word], round(score.value, 3)] for word, score in scores.items()]
    table = {"title": "Each tag's score and frequency", "columns": ["Tag", "In training", "score_equal"], "rows": lines}
    return Measurement({"slope": slope.interval()}, {"tables": [table]})


def imperatives(held_out: Scoring) -> np.ndarray:
    rows = _of_tag(held_out, "ja") & np.array([item.clause_type == "imperative" for item in held_out.test], bool)
    if rows.sum() < FEWEST:
        raise NotApplicable(f"{rows.sum()} held-out imperatives have the tag ja; {FEWEST} are needed")
    return rows


def misses_imperatives(held_out: Scoring, tuned: Runs) -> Measurement:
    return Measurement({"recall": held_out.accuracy(tuned, imperatives(held_out)).interval()})


def _of_tag(held_out: Scoring, word: str) -> np.ndarray:
    return held_out.gold == WORDS.index(word)

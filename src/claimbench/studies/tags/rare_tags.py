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
_HALVINGS = 2  # of one tag's count in training
_FEWEST_TO_THIN = 20  # training items


def commonest_tag(held_out: Scoring, training: Sequence[TagItem]) -> str:
    """Name the tag whose count is varied: the most frequent in training of those that can be scored."""
    seen = Counter(item.word for item in training if item.is_tag)
    usable = [word for word in WORDS if seen[word] >= _FEWEST_TO_THIN and _of_tag(held_out, word).sum() >= FEWEST]
    if not usable:
        raise NotApplicable(f"no tag has {_FEWEST_TO_THIN} training items and {FEWEST} held-out ones")
    return max(usable, key=seen.__getitem__)


def thinned(training: Sequence[TagItem], word: str) -> list[TagItem]:
    """Keep a quarter of one tag's items, and all others. They are in random order already."""
    own = [at for at, item in enumerate(training) if item.is_tag and item.word == word]
    dropped = set(own[len(own) >> _HALVINGS :])
    return [item for at, item in enumerate(training) if at not in dropped]


def follows_frequency(held_out: Scoring, word: str, full: Runs, thin: Runs) -> Measurement:
    """Measure what a doubling of one tag's count gives it. Across tags, frequency would be mixed with difficulty."""
    more, less = (held_out.score("score_equal", runs, _of_tag(held_out, word)) for runs in (full, thin))
    slope = estimate.combine(lambda gain: gain / _HALVINGS, more - less)
    return Measurement(estimate.intervals(slope=slope, score_equal=more, thinned_score_equal=less))


def imperatives(held_out: Scoring) -> np.ndarray:
    rows = _of_tag(held_out, "ja") & np.array([item.clause_type == "imperative" for item in held_out.test], bool)
    if rows.sum() < FEWEST:
        raise NotApplicable(f"{rows.sum()} held-out imperatives have the tag ja; {FEWEST} are needed")
    return rows


def misses_imperatives(held_out: Scoring, tuned: Runs) -> Measurement:
    return Measurement({"recall": held_out.accuracy(tuned, imperatives(held_out)).interval()})


def ja_and_nicht(held_out: Scoring) -> dict[str, np.ndarray]:
    rows = {word: _of_tag(held_out, word) for word in ("ja", "nicht")}
    for word, own in rows.items():
        if own.sum() < FEWEST:
            raise NotApplicable(f"{own.sum()} held-out sentences have the tag {word}; {FEWEST} are needed")
    return rows


def next_best(held_out: Scoring, tuned: Runs) -> Measurement:
    """Compare the tags' shares of the top three, where the answer is ja or nicht."""
    rows, leads, own_leads = ja_and_nicht(held_out), [], []
    for gold, other in (("ja", "nicht"), ("nicht", "ja")):
        share = {word: held_out.places(tuned, word, rows[gold]) for word in WORDS}
        leads += [share[other] - share[rare] for rare in ("ne", "oder")]
        own_leads.append(share[gold] - share[other])
    return Measurement({"lead": estimate.least(leads), "own_lead": estimate.least(own_leads)})


def _of_tag(held_out: Scoring, word: str) -> np.ndarray:
    return held_out.gold == WORDS.index(word)

"""Clausen's section 7.3: what the untouched model predicts."""

from contextlib import suppress

from claimbench.analysis import estimate
from claimbench.core.claim import Measurement
from claimbench.errors import NotApplicable
from claimbench.studies.tags.data.sentences import WORDS
from claimbench.studies.tags.prediction import FEWEST_TEST_ITEMS, TAGS_ALONE, Scoring
from claimbench.studies.tags.scores import Predictions, Runs

_AHEAD, _BEHIND = ("ja", "oder"), ("ne", "nicht")


def order(scoring: Scoring, untouched: Predictions) -> Measurement:
    """Measure how far the weaker of ja and oder is ahead of the stronger of ne and nicht."""
    scores = {}
    for word in WORDS:
        with suppress(NotApplicable):
            scores[word] = scoring.score("score_equal", untouched, scoring.rows(word))
    leads = [scores[high] - scores[low] for high in _AHEAD for low in _BEHIND if {high, low} <= scores.keys()]
    if not leads:
        raise NotApplicable(f"it needs {FEWEST_TEST_ITEMS} tags ja or oder, and as many tags ne or nicht")
    named = {f"score_equal_{word}": each for word, each in scores.items()}
    close = scoring.score("score_close", untouched, scoring.rows(TAGS_ALONE))
    return Measurement({"lead": estimate.least(leads)} | estimate.intervals(score_close=close, **named))


def recall_of_oder(scoring: Scoring, tuned: Runs, untouched: Predictions) -> Measurement:
    before, after = (scoring.accuracy(runs, scoring.rows("oder")) for runs in (untouched, tuned))
    return Measurement(estimate.intervals(loss=before - after, recall=after, baseline_recall=before))

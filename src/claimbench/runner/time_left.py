"""How long a run still takes: the forecast for its cases, corrected by its pace so far."""

from collections.abc import Mapping

from claimbench.measures import Key

_TRUST = 0.25  # the forecast's own pace weighs as much as having seen this share of the run


class TimeLeft:
    """`forecast` has each case's seconds. Unless it `is_for_this_device`, only their proportions count."""

    def __init__(self, forecast: Mapping[Key, float], is_for_this_device: bool = True) -> None:
        self._forecast, self._total, self._done = forecast, sum(forecast.values()), 0.0
        self._prior = _TRUST * self._total * is_for_this_device
        self._end = self._total if is_for_this_device else 0.0

    def finish(self, case: Key, elapsed: float) -> None:
        self._done += self._forecast.get(case, 0.0)
        if self._done + self._prior >= _TRUST * self._total > 0:
            pace = (elapsed + self._prior) / (self._done + self._prior)
            self._end = elapsed + pace * (self._total - self._done)

    def in_words(self, elapsed: float) -> str | None:
        """Give None while there is no estimate, and once it has run out."""
        if (left := self._end - elapsed) <= 0:
            return None
        return "under a minute left" if left < 60 else f"roughly {round(left / 60)} min left"

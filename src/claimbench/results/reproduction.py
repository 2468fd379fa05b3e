"""On a paper's own data and model: whether our values are its figures."""

from collections.abc import Sequence
from typing import NamedTuple

from claimbench.measures import IS_SAMPLE, Case, Value
from claimbench.results.answer import joined
from claimbench.results.joint import widened


class Reproduction(NamedTuple):
    cases: list[Case]  # that have a published figure
    misses: list[Case]
    within: float

    @classmethod
    def of(cls, cases: Sequence[Case], within: float) -> "Reproduction":
        """Compare each value with its figure. A sample may miss by its own error too, widened for their number."""
        published = [case for case in cases if case.paper is not None and case.values]

        def agrees(case: Case) -> bool:
            value = widened(_ours(case), len(published))
            low, high = (value.low, value.high) if case.details.get(IS_SAMPLE) else (value.value, value.value)
            return round(low - within, 6) <= (case.paper or 0.0) <= round(high + within, 6)

        return cls(published, [case for case in published if not agrees(case)], within)

    @property
    def clause(self) -> str:
        figures, verb = ("figures", "do") if len(self.cases) > 1 else ("figure", "does")
        replicates = f"{verb} not replicate" if self.misses else "replicate" + "s" * (verb == "does")
        return f"the paper's {figures} {replicates}"

    @property
    def sentence(self) -> str:
        is_sample = any(case.details.get(IS_SAMPLE) for case in self.cases)
        how = f"within {self.within:g}" + " and the sample's error" * is_sample
        misses = [
            f"{case.key.variant or case.key.dataset} ({_ours(case).value:z.2f} against {case.paper:z.2f})"
            for case in self.misses
        ]
        count = f"Of its {len(self.cases)} figures, ours match {len(self.cases) - len(misses)}"
        opening = count if len(self.cases) > 1 else f"Ours {'misses' if misses else 'matches'} it"
        return f"{opening} {how}{f'; not {joined(misses)}' if misses and len(self.cases) > 1 else ''}."


def _ours(case: Case) -> Value:
    return next(iter(case.values.values()))

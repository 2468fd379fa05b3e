"""What a claim's controls say of it: on the same cases, and only where the claim holds."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from claimbench.measures import JUDGED, Case, Key, Verdict
from claimbench.results.answer import Answer, answer_of, joined
from claimbench.results.run import ClaimInfo


class Doubt(NamedTuple):
    """A control that does not hold where its claim does."""

    control: str
    otherwise: str  # what is so where it fails
    fails: int
    inconclusive: int
    cases: int  # in which the claim holds
    says: str | None  # what it measured, if it has one such case

    @property
    def clause(self) -> str:
        """The doubt in a few words, to follow "but"."""
        is_mostly_met = 2 * (self.fails + self.inconclusive) < self.cases
        return f"{'in some cases ' if is_mostly_met else '' if self.fails else 'perhaps '}{self.otherwise}"

    @property
    def counted(self) -> str:
        """The doubt with its number of cases."""
        where = f" in {self.fails or self.inconclusive} of {self.cases} cases" * (self.cases > 1)
        unclear = f" (perhaps in {self.inconclusive} more)" * bool(self.fails and self.inconclusive)
        return f"{'' if self.fails else 'perhaps '}{self.otherwise}{where}{unclear}"

    @property
    def sentence(self) -> str:
        named = f", by the control {self.control}" * (self.control not in self.otherwise.split())
        return f"But {self.counted}{named}{f': {self.says}' * bool(self.says)}."


def bearing_on(cases: Iterable[Case], control_cases: Iterable[Case]) -> list[Case]:
    """Pick the control's judged cases that are about these. Their variant is the case's, the claim's id, or none."""

    def places(key: Key) -> list[Key]:
        variants = None, key.plain.variant, key.claim
        return [key._replace(claim="", variant=variant).read_as(key.is_echo) for variant in variants]

    wanted = {place for case in cases for place in places(case.key)}
    return [case for case in control_cases if case.verdict in JUDGED and case.key._replace(claim="") in wanted]


def doubt(control: str, about: ClaimInfo, shared: Sequence[Case]) -> Doubt | None:
    """Give the doubt that a control casts, from its cases where the claim holds."""
    if not shared or answer_of(shared) is Answer.HOLDS:
        return None
    counts, says = Counter(case.verdict for case in shared), shared[0].details.get("says") if len(shared) == 1 else None
    otherwise = about.otherwise or f"the control {control} fails"
    return Doubt(control, otherwise, counts[Verdict.FAILS], counts[Verdict.INCONCLUSIVE], len(shared), says)


def not_run(controls: Sequence[str]) -> str:
    several = len(controls) > 1
    options = " ".join(f"--claim={control}" for control in controls)
    return f"The control{'s' * several} {joined(controls)} {'were' if several else 'was'} not run: add {options}."

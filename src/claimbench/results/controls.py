"""What a claim's controls say of it: on the same cases, and only where the claim holds."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from claimbench.measures import JUDGED, Case, Key, Verdict
from claimbench.results.answer import Answer, answer_of
from claimbench.results.run import ClaimInfo


class Doubt(NamedTuple):
    """A control that does not hold where its claim does."""

    control: str
    otherwise: str  # what is so where it fails
    fails: int
    inconclusive: int
    cases: int  # in which the claim holds, and the control was judged
    says: str | None  # what it measured, if it has one such case
    is_strong: bool  # it belongs in the answer itself


def bearing_on(cases: Iterable[Case], control_cases: Iterable[Case]) -> list[Case]:
    """Give each case's judged control case, if it has one. Its variant is the case's, the claim's id, or none."""
    by_place = {case.key._replace(claim=""): case for case in control_cases if case.verdict in JUDGED}

    def places(key: Key) -> Iterable[Key]:
        variants = dict.fromkeys([None, key.plain.variant, key.claim])
        return (key._replace(claim="", variant=variant).read_as(key.is_echo) for variant in variants)

    return [by_place[place] for case in cases for place in places(case.key) if place in by_place]


def doubt(control: str, about: ClaimInfo, holding: Sequence[Case], control_cases: Iterable[Case]) -> Doubt | None:
    """Give the doubt that a control casts on the main cases in which its claim holds.

    It is strong if the control fails in a third of them, or if it holds in hardly any, as on a random model.
    """
    if not (shared := bearing_on(holding, control_cases)) or answer_of(shared) is Answer.HOLDS:
        return None
    counts, says = Counter(case.verdict for case in shared), shared[0].details.get("says") if len(shared) == 1 else None
    fails, unclear = counts[Verdict.FAILS], counts[Verdict.INCONCLUSIVE]
    hardly_holds = 4 * counts[Verdict.HOLDS] <= len(shared) and 2 * (fails + unclear) >= len(holding)
    otherwise = about.otherwise or f"the control {control} fails"
    return Doubt(control, otherwise, fails, unclear, len(shared), says, 3 * fails >= len(holding) or hardly_holds)

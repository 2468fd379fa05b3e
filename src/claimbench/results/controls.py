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
    sentence: str
    clause: str | None  # for the answer itself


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
    counts, otherwise = Counter(case.verdict for case in shared), about.otherwise or "a control fails"
    fails, unclear = counts[Verdict.FAILS], counts[Verdict.INCONCLUSIVE]
    where = f"in {fails or unclear} of {len(shared)} cases " * (len(shared) > 1)
    sentence = f"But {where}{otherwise}" if fails else f"But {where}it may be that {otherwise}"
    if fails and unclear:
        sentence += f", and {unclear} more {'are' if unclear > 1 else 'is'} inconclusive"
    says = shared[0].details.get("says") if len(shared) == 1 else None
    is_mostly_met = 2 * counts[Verdict.HOLDS] > len(shared)
    clause = f"but {'in some cases ' * is_mostly_met}{otherwise}" if about.in_answer else None
    return Doubt(control, f"{sentence} (control {control}){f': {says}' * bool(says)}.", clause)


def not_run(controls: Sequence[str]) -> str:
    several = len(controls) > 1
    options = " ".join(f"--claim={control}" for control in controls)
    return f"The control{'s' * several} {joined(controls)} {'were' if several else 'was'} not run: add {options}."

"""Is one model better than another? A paired difference for each claim (docs/reference/method.md)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

from claimbench.errors import InputError
from claimbench.measures import IS_ALTERED, SCORED, Case, Check, Value
from claimbench.results.answer import LEVEL
from claimbench.results.findings import Finding
from claimbench.results.gain import Pair, gain, wanted_ranges
from claimbench.results.main_cases import main_layers
from claimbench.results.pairing import Pairing
from claimbench.results.record import Record
from claimbench.results.run import Kind


@dataclass(frozen=True)
class Difference:
    """One claim's value in a first model against a second, on the main cases that both have."""

    claim: str
    scope: str
    measure: str
    first: float
    second: float
    lead: Value  # how much better the first is, or in a description how much higher, with its corrected interval
    cases: int
    kind: Kind = "quality"
    shared: str = ""  # how much the two have in common, if that is less than an answer rests on

    @property
    def name(self) -> str:
        return f"{self.claim} ({self.scope})" if self.scope else self.claim

    @property
    def verdict(self) -> Literal["better", "worse", "higher", "lower", "cannot tell"]:
        """What the first model is, beside the second."""
        if self.lead.low > 0:
            return "better" if self.kind == "quality" else "higher"
        if self.lead.high < 0:
            return "worse" if self.kind == "quality" else "lower"
        return "cannot tell"


class Contender:
    """One model of a record, ready to be compared."""

    def __init__(self, record: Record, model: str) -> None:
        self.record, self.model = record, model
        own = (each for each in record.findings if each.model == model and each.measure)
        self.answers = {(each.claim, each.scope): each for each in own if not record.run.claim(each.claim).qualifies}
        for (claim, scope), found in list(self.answers.items()):
            # The groups of a claim of quality, such as BLiMP's phenomena, each get a difference too.
            is_grouped = record.run.claim(claim).kind == "quality" and "variant" in record.run.claim(claim).main
            for case in (
                case for case in found.every_case if is_grouped and case.key.variant and case not in found.cases
            ):
                name = ", ".join(filter(None, [scope, case.key.variant]))
                self.answers[claim, name] = replace(found, scope=name, cases=[case])
        self.cases = {answer: self._by_place(found) for answer, found in self.answers.items()}

    def wanted(self, case: Case) -> Check:
        """Give the range of the first value that has a direction."""
        return next(iter(wanted_ranges(case.checks, self.record.run.claim(case.key.claim)).values()), Check(""))

    def _by_place(self, found: Finding) -> dict[object, Case]:
        """Key the main cases so that the middle layer of one model meets the middle layer of the other."""
        layers, cases = main_layers(self.record.run, found.cases[0].key), dict[object, Case]()
        for case in found.cases:
            key, side = case.key, self.wanted(case).side
            depth = (layers.index(key.layer), len(layers)) if key.layer in layers else key.layer
            # A tokenizer that folds case, or has unknown tokens, leaves its model less to predict.
            if case.verdict in SCORED and side[0] == found.measure and not case.details.get(IS_ALTERED):
                at_any_layer = self.record.run.claim(found.claim).at_any_layer
                cases[key.dataset, key.role, None if at_any_layer else depth, key.variant, side] = case
        return cases


def between(first: Contender, second: Contender) -> list[Difference]:
    """Compare the claims that both have measured. The chance of any false difference among them is 5% at most."""
    pairing, shared = Pairing(second.record, first.record), {}
    for answer, own in first.cases.items():
        theirs = second.cases.get(answer, {})
        met = [(theirs[place], case) for place, case in own.items() if place in theirs]
        if pairs := [pair for pair in met if not pairing.mismatch(*pair)]:
            shared[answer] = pairs, max(len(own), len(theirs))
    level = LEVEL / 2 / (len(shared) or 1)
    found = [_difference(first, first.answers[each], *rest, pairing.same_seed, level) for each, rest in shared.items()]
    order = list(dict.fromkeys(each.claim for each in found))
    return sorted(found, key=lambda each: order.index(each.claim))


def _difference(
    first: Contender, found: Finding, pairs: Sequence[Pair], most: int, same_seed: bool, level: float
) -> Difference:
    about, name = first.record.run.claim(found.claim), str(found.measure)
    is_quality = about.kind == "quality"
    wanted = first.wanted(pairs[0][1]) if is_quality else Check(name, at_least=0)
    # Two models' trainings have no luck in common, and only the draws allow for the choice of a best layer.
    is_paired = (same_seed or pairs[0][1].is_loss) and not about.trained
    gained = gain(pairs, wanted, by_item=is_quality and not about.at_any_layer, is_paired=is_paired)
    interval = gained.interval(level, with_unseen=True)
    value, low, high = (float(f"{each:.5g}") + 0.0 for each in (interval.value, interval.low, interval.high))
    theirs, own = (fmean(pair[side].values[name].value for pair in pairs) for side in (0, 1))
    measure = about.measure if about.measure and found.is_main else name
    shared = f"{len(pairs)} of {most} cases" if len(pairs) < most else ""
    ends = [end for pair in pairs for case in pair for end in (case.values[name].low, case.values[name].high)]
    are_shares = min(ends) >= 0 and max(ends) <= 1  # then the lead is at most 1, however few the items are
    lead = Value(value, max(low, -1.0), min(high, 1.0)) if are_shares else Value(value, low, high)
    return Difference(found.claim, found.scope, measure, own, theirs, lead, len(pairs), about.kind, shared)


def not_compared(first: Contender, second: Contender) -> str:
    """Say why two losses on the same text have no difference, if that is so."""
    compared = {(each.claim, each.scope) for each in between(first, second)}
    if not any(
        first.answers[each].cases[0].is_loss for each in first.answers.keys() & second.answers.keys() - compared
    ):
        return ""
    return "The losses are not compared: that needs one objective, and tokenizers that both keep the whole text."


def judged_models(record: Record) -> list[str]:
    return list(dict.fromkeys(each.model for each in record.findings if each.is_judged))


def choose(records: Sequence[Record], names: Sequence[str]) -> tuple[Contender, Contender]:
    """Find the two models: both in one record, or one in each of two. Names are needed only where there is a choice."""
    if len(records) == 2 and (found := Pairing(*records).differences):
        raise InputError(f"the runs cannot be compared: {'; '.join(found)}")
    choices = [judged_models(record) for record in (records[0], records[-1])]
    if not names and len(records) == 1 and len(choices[0]) == 2:
        names = choices[0]
    elif not names and len(records) == 2 and [*map(len, choices)] == [1, 1]:
        names = [own[0] for own in choices]
    elif len(names) == 1 and len(records) == 2:
        names = [*names] * 2
    every = ", ".join(dict.fromkeys([*choices[0], *choices[1]])) or "none"
    if len(names) != 2:
        raise InputError(f"name the two models to compare. Those with a judged case are: {every}")
    for name, own in zip(names, choices, strict=True):
        if name not in own:
            raise InputError(f"{name} has no judged case in its record. These have: {', '.join(own) or 'none'}")
    first, second = Contender(records[0], names[0]), Contender(records[-1], names[1])
    if not between(first, second):
        raise InputError(
            f"{names[0]} and {names[1]} have no judged case in common. {not_compared(first, second)}".strip()
        )
    return first, second

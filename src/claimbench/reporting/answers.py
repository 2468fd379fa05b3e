"""Each answer as a reader meets it: one line, and the evidence behind it. The terminal and the page both show these."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from claimbench.measures import JUDGED, SCORED, Check, Value, Verdict, decimals
from claimbench.reporting import lookups
from claimbench.reporting.views import brief
from claimbench.results import answer, wording
from claimbench.results.answer import Answer
from claimbench.results.findings import Finding
from claimbench.results.main_cases import main_datasets
from claimbench.results.record import Record
from claimbench.results.run import OWN_STUDY
from claimbench.support.sequences import grouped


class Figure(NamedTuple):
    """The number that decided an answer."""

    whole: str  # with its interval, or as a count of cases
    short: str


@dataclass(frozen=True, eq=False)
class Answered:
    record: Record
    finding: Finding
    comes_first: bool  # false for a built-in control, and for further data where the run has the main data

    @property
    def study(self) -> str:
        return self.record.run.claim(self.finding.claim).study

    @property
    def words(self) -> str:
        """The claim in plain words, with what this answer is about."""
        found, own = self.finding, brief(self.record, self.finding.claim)
        scope = own.scopes.get(found.scope, found.scope) if found.is_main else f"on {found.scope}"
        return self.claim_words + (f" ({scope})" if scope else "")

    @property
    def claim_words(self) -> str:
        return brief(self.record, self.finding.claim).words_for(self.finding.wanted)

    @property
    def label(self) -> str:
        """The answer in a few words, with how it stands to the paper where "replicates" does not say that."""
        found = self.finding
        if found.agreement == "disagree" and self.record.run.claim(found.claim).figures_within is not None:
            return f"{found.words}, figures differ"  # the paper may well have the same verdict
        if found.agreement and found.headline == found.words:
            return f"{found.words}, {'unlike' if 'dis' in found.agreement else 'as in'} paper"
        return found.headline

    @cached_property
    def figure(self) -> Figure:
        """Give the value that decided the answer, or the count of the cases where their mean did not decide it."""
        found, cases = self.finding, [case for case in self.finding.cases if case.verdict in SCORED]
        candidates = [(found.mean, found.wanted or Check(""), "")] if found.mean else []
        if len(cases) == 1:
            candidates += [(cases[0].values[check.name], check, f"{check.name} ") for check in cases[0].checks[1:]]
        for value, check, name in candidates:
            if found.answer is Answer.MEASURED or check.verdict(value) == found.words:
                return Figure(name + value.shown(2, [check]), _short(value))
        if len(cases) < 2:
            return Figure("", "")
        verdict = max((Verdict.HOLDS, Verdict.FAILS), key=lambda each: found.counts.get(each, 0))
        count = found.counts.get(verdict, 0)
        verb = verdict.value if count == 1 else {Verdict.HOLDS: "hold", Verdict.FAILS: "fail"}[verdict]
        return Figure(f"{count} of {len(cases)} cases {verb}", f"{count}/{len(cases)} {verb}")

    @property
    def footnote(self) -> str | None:
        """What changes how the answer should be read: a control's strong doubt, or why one case cannot decide."""
        found = self.finding
        if len(found.cases) == 1 and (doubt := wording.doubt_of(found.cases[0])):
            return f"its value is {_short(found.cases[0].first)}, but {doubt}"
        return "; ".join(map(wording.doubt_counted, found.strong_doubts)) or None

    @property
    def layers(self) -> str | None:
        """At which layers the claim holds, if its study wants that said."""
        found, record = self.finding, self.record
        if not brief(record, found.claim).is_in_full:
            return None
        by_verdict = grouped((case for case in found.every_case if case.verdict in JUDGED), lambda c: c.verdict)
        parts = [
            f"{verdict} at {wording.layer_ranges([case.key.layer or 0 for case in by_verdict[verdict]])}"
            for verdict in (Verdict.HOLDS, Verdict.INCONCLUSIVE, Verdict.FAILS)
            if verdict in by_verdict
        ]
        best = (
            f". The value is that of the best layer, {found.cases[0].key.layer}"
            if len(found.cases) < len(found.every_case)
            else ""
        )
        return f"{'; '.join(parts).capitalize()}{best}."

    @property
    def evidence(self) -> list[str]:
        """The finding's sentences, with the values that its study sets beside it, and each data set's own."""
        found, record, beside = self.finding, self.record, []
        sources = {} if record.run.claim(found.claim).qualifies else {found.claim: list(found.cases)}
        for control in record.run.controls_of(found.claim):
            sources[control] = answer.bearing_on(found.cases, record.by_claim.get((control, found.model), ()))
        for claim, cases in sources.items():
            for name, words in brief(record, claim).beside.items():
                numbers = [case.values[name].value for case in cases if name in case.values]
                beside += [f"{words} {fmean(numbers):z.2f}."] if numbers else []
        if noun := brief(record, found.claim).variants:
            others = [case for case in found.every_case if case not in found.cases and case.verdict in JUDGED]
            failing = [f"{c.key.variant} {c.first.value:z.2f}" for c in others if c.verdict is Verdict.FAILS]
            beside += [f"It fails in {len(failing)} of {len(others)} {noun}: {', '.join(failing)}."] if failing else []
        parts = sorted(found.parts if found.parts[1:] else [], key=lambda part: lookups.role_order(part.role))
        by_dataset = [
            f"{dataset}: {', '.join(f'{part.role or chr(32)} {part.mean.brief}'.strip() for part in own)}."
            for dataset, own in sorted(grouped(parts, lambda part: part.dataset).items())
        ]
        return [*filter(None, [self.layers]), *found.sentences, *beside, *by_dataset]


def _short(value: Value) -> str:
    return f"{value.value:z.{decimals(max(abs(value.low), abs(value.high)), 2)}f}"


def answers(record: Record) -> list[Answered]:
    """List every answer by study, with each control after its claim."""
    run, order = record.run, [claim for own in lookups.claims_by_study(record).values() for claim in own]
    has_main = {(each.claim, each.model) for each in record.findings if each.is_main and each.is_judged}
    was_read = {(case.key.model, case.key.dataset) for case in record.cases if case.values}

    def comes_first(found: Finding) -> bool:
        about = run.claim(found.claim)
        qualified = ((claim, found.model) in record.by_claim for claim in (about.qualifies, *about.also_qualifies))
        if about.study != OWN_STUDY and any(qualified) and not brief(record, found.claim).is_in_full:
            return False
        is_users = run.dataset(about.study, found.scope).own
        had_main_data = any((found.model, name) in was_read for own in main_datasets(about).values() for name in own)
        return bool(found.is_main or is_users or not (had_main_data or (found.claim, found.model) in has_main))

    ordered = sorted(record.findings, key=lambda found: order.index(found.claim))
    return [Answered(record, found, comes_first(found)) for found in ordered]

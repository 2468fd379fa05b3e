"""Judge a new run's cases against a baseline (docs/reference/gate-rules.md)."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from claimbench.errors import InputError
from claimbench.measures import JUDGED, SCORED, Case, Key, Verdict, worst
from claimbench.results import main_cases, matching
from claimbench.results.answer import LEVEL
from claimbench.results.decline import CaseRule, Move, pooled_declines, rank
from claimbench.results.failures import Flips, flips
from claimbench.results.pairing import Mismatch, Pairing, how_to_renew
from claimbench.results.record import Record
from claimbench.results.run import OWN_STUDY, ClaimInfo

# The chances of a false alarm in one gate: from all tests of quality, and from flips that seem to gather in a group.
_OF_TESTS, _OF_GROUPS = LEVEL / 2, 0.01
_KEPT_ITEMS = 20


class ItemChange(NamedTuple):
    id: str
    before: float
    after: float


@dataclass(frozen=True)
class Change:
    key: Key  # with the new run's names
    old: Verdict
    new: Verdict | None  # None: the case vanished
    move: Move | None = None
    reason: str | None = None  # why the case, or some of its items, is no longer measured
    items: str | None = None  # how many of them flipped, and where
    worst_items: tuple[ItemChange, ...] = ()
    is_pooled: bool = False  # the mean over its answer's cases shows that it is no noise


class Fate(Enum):
    """What became of a case of the baseline."""

    NEVER_JUDGED = auto()
    LEFT_OUT = auto()
    MISMATCHED = auto()
    LOST = auto()
    ITEMS_LOST = auto()
    SLIPPED_OUT = auto()
    COMPARED = auto()


def check_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise InputError(f"--tolerance must be a number from 0 up, not {tolerance}")


def check_baseline(baseline: Record) -> None:
    if not baseline.run.complete:
        raise InputError("the baseline is incomplete, so it cannot gate: finish its run, and save it again")


def check_records(old: Record, new: Record, path: Path | None = None) -> Pairing:
    check_baseline(old)
    if (pairing := Pairing(old, new)).differences:
        raise InputError(f"the runs cannot be compared: {'; '.join(pairing.differences)}. {how_to_renew(old, path)}")
    return pairing


class Gate:
    """A baseline, matched to a new run. That run's cases need not be measured yet, so each is judged as it comes."""

    def __init__(self, old: Record, new: Record, tolerance: float | None = None, path: Path | None = None) -> None:
        check_tolerance(tolerance)
        self.pairing = check_records(old, new, path)
        self._old, self._new, self._tolerance = old, new, tolerance
        self.models, self.datasets = matching.renamed(old, new), matching.renamed_datasets(old, new)
        cases = (
            matching.under_names(case, old.rests_on(case), self.models, self.datasets)
            for case in matching.by_key(old).values()
        )
        self._flips: dict[Key, Flips | None] = {}
        self.baseline = {case.key: case for case in cases}
        self._depths = {
            self.models.get(name, name): model.layers for name, model in old.run.models.items() if model.layers
        }
        self._selection = matching.Selection(new, self._depths)
        planned = [was for case in new.cases if (was := self.baseline.get(case.key)) and was.verdict in SCORED]
        self.models_with_loss = {was.key.model for was in planned if was.is_loss}
        self._share_tests([was for was in planned if self._about(was.key.claim).kind == "quality"])

    def _share_tests(self, cases: Sequence[Case]) -> None:
        """Give each answer of quality an equal share of the false alarms. A pooled test takes half of that."""
        answers, run = defaultdict(list), self._new.run
        for case in cases:
            scope = main_cases.scope_of(run.claim(case.key.claim), case.key, self._new.datasets_of(case))
            answers[*case.key[:2], scope].append(case)
        self._shares, self.main_keys = dict[Key, float](), list[list[Key]]()
        for own in answers.values():
            self.main_keys.append(main := [case.key for case in main_cases.deciding(run, own)[0]])
            share = 1 / len(answers) / (2 if len(main) > 1 else 1)
            self._shares |= {case.key: share / len(own) for case in own}

    def _about(self, claim: str) -> ClaimInfo:
        """Describe the claim as the new run does, with the baseline's tolerance unless the user now states one."""
        was = self._old.run.claim(claim)
        now = self._new.run.claims.get(claim, was)
        is_pinned = was.tolerance is not None and ("tolerance" in was.own or now.study != OWN_STUDY)
        return now.model_copy(update={"tolerance": was.tolerance}) if is_pinned and "tolerance" not in now.own else now

    def rule(self, was: Case, now: Case) -> CaseRule:
        claim, share, pairing = now.key.claim, self._shares.get(was.key), self.pairing
        level, retrained = share and share * _OF_TESTS, pairing.is_retrained(claim)
        checks = now.checks or was.checks
        return CaseRule(was, checks, self._about(claim), self._tolerance, pairing.same_seed, retrained, level)

    def only_describes(self, key: Key) -> bool:
        """Whether a move of this case passes: the loss would show damage, and the user has set it no tolerance."""
        about = self._about(key.claim)
        is_watched = self._tolerance == 0 or "tolerance" in (*about.own, *self._old.run.claim(key.claim).own)
        return about.kind == "description" and key.model in self.models_with_loss and not is_watched

    def _by_the_baseline(self, was: Case, now: Case) -> Case:
        """Judge the new case by the baseline's thresholds, unless the user has given the new run others."""
        is_own = "threshold" in self._new.run.claim(now.key.claim).own
        if is_own or not (was.checks and now.checks) or was.checks == now.checks or now.verdict not in JUDGED:
            return now
        if any(check.name not in now.values for check in (*was.checks, *now.checks)):
            return now
        own, by_baseline = (
            worst(check.verdict(now.values[check.name]) for check in each.checks) for each in (now, was)
        )
        # A verdict that its checks do not explain rests on a doubt, which other thresholds leave standing.
        return replace(now, checks=was.checks, verdict=by_baseline if own is now.verdict else now.verdict)

    def lost_layers(self) -> dict[str, tuple[int, int]]:
        """Give the depths, before and now, of each model that has become shallower."""
        now = {name: self._new.run.model(name).layers for name in self._depths}
        return {name: (was, depth) for name, was in self._depths.items() if (depth := now[name]) and depth < was}

    def selects_lost_layers(self, model: str) -> bool:
        before, now = self.lost_layers()[model]
        return not all(self._selection.leaves_out_layer(model, layer) for layer in range(now + 1, before + 1))

    def missing_data(self, was: Case, now: Case | None) -> set[str]:
        """Name the data sets for want of which a case was lost."""
        run, is_unmeasured = self._new.run, now is None or now.verdict is Verdict.NOT_RUN
        if self._old.study_of(was.key) == OWN_STUDY or not (
            is_unmeasured and run.complete and run.model(was.key.model).weights
        ):
            return set()
        return set(self._old.rests_on(was).datasets) - run.datasets.keys()

    def mismatch(self, was: Case, now: Case | None) -> Mismatch | None:
        return self.pairing.mismatch(was, now if now and now.verdict in SCORED else was)

    def fate(self, was: Case, now: Case | None) -> Fate:
        """Tell what became of a case of the baseline. The first line that fits decides."""
        if was.verdict not in SCORED:
            return Fate.NEVER_JUDGED
        if now is None and self._selection.leaves_out(was.key, self._old.rests_on(was), self._old.study_of(was.key)):
            return Fate.LEFT_OUT
        if was.key.claim in self.pairing.revised:
            return Fate.MISMATCHED
        if now is None:
            return Fate.LOST
        if now.verdict not in SCORED:
            return Fate.SLIPPED_OUT if self.rule(was, now).slipped_out(was, now) else Fate.LOST
        if self.pairing.unscored(was, now):
            return Fate.ITEMS_LOST
        return Fate.MISMATCHED if self.mismatch(was, now) else Fate.COMPARED

    def regression(self, was: Case, now: Case | None) -> Change | None:
        """Give the regression that this case shows by itself."""
        fate = self.fate(was, now)
        if fate is Fate.LOST:
            return Change(was.key, was.verdict, now.verdict if now else None, reason=now.reason if now else None)
        if now and fate is Fate.ITEMS_LOST:
            lost = self.pairing.unscored(was, now)
            count = f"{lost.total()} of {len(was.items.ids)}" if was.items else f"{lost.total()} of its"
            return Change(
                was.key, was.verdict, now.verdict, reason=f"{count} items cannot be scored: {'; '.join(lost)}"
            )
        return self.decline(was, now) if now and fate is Fate.COMPARED and not self.only_describes(was.key) else None

    def decline(self, was: Case, now: Case) -> Change | None:
        """Give the move the wrong way of a case that can be compared, whether or not that fails the gate."""
        now = self._by_the_baseline(was, now)
        rule, flipped = self.rule(was, now), self.flips(was, now)
        if decline := rule.decline(was, now):
            return self._change(was, now, decline.move)
        # An interval over groups is too wide to detect that a single group has failed.
        gathers = flipped and flipped.gatherings and rule.is_paired
        move = rule.beyond_tolerance(was, now, now.items.value) if gathers and now.items else None
        return move and self._change(was, now, move)

    def _change(self, was: Case, now: Case, move: Move | None) -> Change:
        flipped, worsened = self.flips(was, now), self.rule(was, now).worsened_items(was, now)[:_KEPT_ITEMS]
        said, items = flipped.sentence if flipped and flipped.broke else None, now.items
        worst_items = tuple(ItemChange(items.ids[at], before, items.scores[at]) for at, before in worsened if items)
        return Change(was.key, was.verdict, now.verdict, move, items=said, worst_items=worst_items)

    def flips(self, was: Case, now: Case) -> Flips | None:
        if was.key not in self._flips:
            level = _OF_GROUPS * self._shares.get(was.key, 1)
            self._flips[was.key] = flips(was, now, self._about(was.key.claim), level)
        return self._flips[was.key]

    def improvement(self, was: Case, now: Case) -> Change | None:
        fate, now = self.fate(was, now), self._by_the_baseline(was, now)
        if fate is Fate.NEVER_JUDGED and now.holds and was.key.claim not in self.pairing.revised:
            return Change(was.key, was.verdict, now.verdict)
        no_worse = fate is Fate.COMPARED and rank(now.verdict) <= rank(was.verdict)
        if no_worse and (gain := self.rule(was, now).decline(now, was)):
            move = gain.move and gain.move._replace(old=gain.move.new, new=gain.move.old)
            return Change(was.key, was.verdict, now.verdict, move)
        return None

    def pooled_regressions(self, compared: Mapping[Key, Case]) -> Iterator[Change]:
        """Give the regressions that only the mean over an answer's cases shows. `compared` has the new run's."""
        for keys in self.main_keys:
            if len(pairs := [(self.baseline[key], compared[key]) for key in keys if key in compared]) > 1:
                rules, level = [self.rule(*pair) for pair in pairs], _OF_TESTS / len(self.main_keys) / 2
                for (was, now), move in pooled_declines(pairs, rules, level):
                    yield replace(self._change(was, now, move), is_pooled=True)

    def overturned(self, compared: Mapping[Key, Case], claims: set[str]) -> set[Key]:
        """Give the failing main cases of these claims' findings that held in the baseline, and now fail."""
        before = [self.baseline[key] for key in compared if key.claim in claims]
        after = [self._by_the_baseline(was, compared[was.key]) for was in before]
        findings = (Record(self._new.run, tuple(cases)).findings for cases in (before, after))
        return {
            case.key
            for was, now in zip(*findings, strict=True)
            if was.words in ("holds", "mostly holds") and now.words in ("fails", "mostly fails")
            for case in now.every_case
            if case.verdict is Verdict.FAILS
        }

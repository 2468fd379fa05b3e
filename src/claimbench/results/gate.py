"""Judge a new run's cases against a baseline, one by one (docs/reference/gate-rules.md)."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from claimbench.errors import InputError
from claimbench.measures import JUDGED, Case, Key, Verdict, worst
from claimbench.results import matching, renewing
from claimbench.results.decline import CaseRule, Move, rank
from claimbench.results.differences import differences
from claimbench.results.flips import Flips, flips
from claimbench.results.record import Record
from claimbench.results.run import OWN_STUDY


@dataclass(frozen=True)
class Change:
    key: Key  # with the new run's names
    old: Verdict
    new: Verdict | None  # None: the case vanished
    move: Move | None = None
    reason: str | None = None  # why the case is no longer measured
    items: str | None = None  # how many of them flipped, and where


class Fate(Enum):
    """What became of a case of the baseline."""

    REVISED = auto()
    OTHER_ITEMS = auto()
    NEVER_JUDGED = auto()
    COMPARED = auto()
    LEFT_OUT = auto()
    SLIPPED_OUT = auto()
    LOST = auto()


def check_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise InputError(f"--tolerance must be a number from 0 up, not {tolerance}")


def check_baseline(baseline: Record) -> None:
    if not baseline.run.complete:
        raise InputError("the baseline is incomplete, so it cannot gate: finish its run, and save it again")


def check_records(old: Record, new: Record, path: Path | None = None) -> None:
    check_baseline(old)
    if found := differences(old, new):
        raise InputError(f"the runs cannot be compared: {'; '.join(found)}. {renewing.advice(old, path)}")


class Gate:
    """A baseline, matched to a new run. That run's cases need not be measured yet, so each is judged as it comes."""

    def __init__(self, old: Record, new: Record, tolerance: float | None = None, path: Path | None = None) -> None:
        check_tolerance(tolerance)
        check_records(old, new, path)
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
        self.revised = [
            claim
            for claim in sorted({case.key.claim for case in old.cases} & new.run.claims.keys())
            if old.run.claim(claim).version != new.run.claim(claim).version
        ]

    def rule(self, was: Case, now: Case) -> CaseRule:
        old, new, claim = self._old.run, self._new.run, now.key.claim
        about = new.claims.get(claim, old.claim(claim))
        if "tolerance" not in about.own and "tolerance" in old.claim(claim).model_fields_set:
            about = about.model_copy(update={"tolerance": old.claim(claim).tolerance})
        return CaseRule(now.checks or was.checks, about, self._tolerance, same_seed=old.seed == new.seed)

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

    def fate(self, was: Case, now: Case | None) -> Fate:
        """Tell what became of a case of the baseline. The first line that fits decides."""
        if was.verdict not in JUDGED:
            return Fate.NEVER_JUDGED
        if now is None and self._selection.leaves_out(was.key, self._old.rests_on(was), self._old.study_of(was.key)):
            return Fate.LEFT_OUT
        if was.key.claim in self.revised:
            return Fate.REVISED
        if now is None:
            return Fate.LOST
        if now.verdict in JUDGED:
            return Fate.COMPARED if was.has_items_of(now) else Fate.OTHER_ITEMS
        return Fate.SLIPPED_OUT if self.rule(was, now).slipped_out(was, now) else Fate.LOST

    def regression(self, was: Case, now: Case | None) -> Change | None:
        fate, now = self.fate(was, now), now and self._by_the_baseline(was, now)
        if fate is Fate.LOST:
            return Change(was.key, was.verdict, now.verdict if now else None, reason=now.reason if now else None)
        if not (now and fate is Fate.COMPARED):
            return None
        rule, flipped = self.rule(was, now), self.flips(was, now)
        decline = rule.decline(was, now) or (rule.in_groups(was, now) if flipped and flipped.gatherings else None)
        said = flipped.sentence if flipped and flipped.broke else None
        return Change(was.key, was.verdict, now.verdict, decline.move, items=said) if decline else None

    def flips(self, was: Case, now: Case) -> Flips | None:
        if was.key not in self._flips:
            self._flips[was.key] = flips(was, now)
        return self._flips[was.key]

    def improvement(self, was: Case, now: Case) -> Change | None:
        fate, now = self.fate(was, now), self._by_the_baseline(was, now)
        if fate is Fate.NEVER_JUDGED and now.verdict is Verdict.HOLDS and was.key.claim not in self.revised:
            return Change(was.key, was.verdict, now.verdict)
        no_worse = fate is Fate.COMPARED and rank(now.verdict) <= rank(was.verdict)
        if no_worse and (gain := self.rule(was, now).decline(now, was)):
            move = gain.move and gain.move._replace(old=gain.move.new, new=gain.move.old)
            return Change(was.key, was.verdict, now.verdict, move)
        return None

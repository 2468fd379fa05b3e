"""Gather a run's cases into its record, whichever process measures them, and keep that record on disk."""

import time
from collections.abc import Collection
from contextlib import suppress

from claimbench.core.claim import matches
from claimbench.errors import InputError
from claimbench.measures import JUDGED, Case, Key, Verdict, order
from claimbench.models.finding.location import split_revision
from claimbench.reasons import Reason
from claimbench.results.compare import compare
from claimbench.results.gate import Change, Gate, check_records
from claimbench.results.record import Record
from claimbench.runner import provenance
from claimbench.runner.finish import Outcome, OutputPlan, failures, finish
from claimbench.runner.plan import Plan
from claimbench.support.cache import Cache

_SAVE_EVERY = 2.0  # seconds
_SAVING_SHARE = 0.03  # of the time, at most: a large record takes most of a second to write


class Recorder:
    def __init__(self, plan: Plan, cells: Collection[Key], outputs: OutputPlan, deliberate: bool = True) -> None:
        """Fetch all that the cells need, so that whatever is wrong shows before any of them is measured."""
        self.plan, self.outputs = plan, outputs
        self._cells = sorted(cells, key=order)
        self._cases: dict[Key, Case] = {}
        self._died, self._regressed = set[Key](), set[Key]()
        self._save_due = 0.0
        plan.check_selection(cells)
        if isinstance(plan.runtime.cache, Cache):
            plan.runtime.cache.check_writable()
        self._run = provenance.describe_run(plan, cells, deliberate)
        if outputs.baseline:
            check_records(outputs.baseline, self.record(), outputs.baseline_path)
        if outputs.results and outputs.results.final.exists():  # from here on, it is not the latest run's
            self._save()
        self._run = self._run.but(models=provenance.fetch_models(plan, cells))
        self._gate = None
        if outputs.baseline:
            compare(outputs.baseline, self.record())  # it refuses runs that have nothing in common
            self._gate = Gate(outputs.baseline, self.record(), plan.settings.tolerance)
        self._save()

    def add(self, case: Case) -> None:
        self._cases[case.key] = case
        if (started := time.monotonic()) > self._save_due:
            self._save()
            self._save_due = started + max(_SAVE_EVERY, (time.monotonic() - started) / _SAVING_SHARE)

    def _save(self) -> None:
        if self.outputs.results:
            self.outputs.results.write(self.record())

    def regression(self, case: Case) -> Change | None:
        """Give the regression that the case shows by itself."""
        was = self._gate.baseline.get(case.key) if self._gate else None
        if change := self._gate.regression(was, case) if self._gate and was else None:
            self._regressed.add(case.key)
        return change

    def still_unreported(self) -> tuple[list[Change], list[str]]:
        """Give the regressions that no single case has shown, and why the gate fails if nothing else shows that."""
        record = self.record(complete=True)
        if not self.outputs.baseline:
            return [], []
        with suppress(InputError):  # `finish` reports it
            found = compare(self.outputs.baseline, record, self.plan.settings.tolerance, self.outputs.baseline_path)
            waiting = set(self._cells) - self._cases.keys()
            changes = [
                each for each in found.regressions if each.key not in waiting and each.key not in self._regressed
            ]
            return changes, [] if waiting or found.regressions or failures(record, gated=True) else [*found.obstacles]
        return [], []

    def failing_at_every_layer(self) -> list[Case]:
        """List the best cases of the user's claims that need one layer and have none. No single test can tell."""
        if not any(claim.at_any_layer for claim in self.plan.own.spec.claims.values()):
            return []
        failing = failures(self.record(), self.outputs.baseline is not None, self.plan.settings.fail_on)
        return [case for case in failing if case.values and self.plan.catalog.claims[case.key.claim].at_any_layer]

    def lose(self, cell: Key) -> None:
        """Note that the process that was measuring the cell died."""
        self._died.add(cell)

    def record(self, complete: bool = False) -> Record:
        cases = tuple(self._cases.get(cell) or self._not_run(cell) for cell in self._cells)
        return Record(self._run.but(complete=complete), cases)

    def _not_run(self, cell: Key) -> Case:
        reason = Reason.of("worker_died" if cell in self._died else "run_ended")
        return Case(cell, Verdict.NOT_RUN, reason, rests_on=self.plan.study_of(cell).rests_on(cell).beyond(cell))

    def finish(self, verbose: bool | None = None) -> Outcome:
        complete = len(self._cases) == len(self._cells)
        pinned = (each for each in self.plan.profile.pinned if each.partition(".")[0] in self.plan.studies)
        taken = (
            [f"seed = {self.plan.context.seed}"] if self.plan.settings.seed is None and self.plan.context.seed else []
        )
        taken += [*self.plan.roster.taken_from_baseline(), *pinned]
        remarks = [f"Warning: {warning}" for warning in (*self._stale_entries(), *self._idle_entries())]
        remarks += [*self.plan.files.remarks, *self.plan.files.skipped_rows()]
        if taken:
            remarks.append(f"Taken from the baseline: {', '.join(taken)}.")
        # Whoever interrupts a run does not want to wait for its figures.
        return finish(self.record(complete), self.outputs, remarks, complete, verbose)

    def _idle_entries(self) -> list[str]:
        """What the user's profile says about nothing in this run, which is often a misspelling."""
        facts, profile = [self.plan.facts(cell) for cell in self._cells], self.plan.profile
        entries = {f"the expected failure {entry.reason!r}": entry.when for entry in profile.rules.known}
        entries |= {f"[claims.{claim}]": {"claim": claim} for claim in profile.rules.claims}
        idle = [name for name, when in entries.items() if not any(matches(when, each) for each in facts)]
        named = [{"model": split_revision(model)[0]} for model in self.plan.models]
        idle += [
            f'[models."{model}"]'
            for model in profile.own_models
            if not any(matches({"model": model}, each) for each in named)
        ]
        return [f"in your profile, {name} matches no case of this run." for name in idle]

    def _stale_entries(self) -> list[str]:
        """Known non-replications that held in every case of theirs that this run judged."""
        judged = [(case.verdict, self.plan.facts(key)) for key, case in self._cases.items() if case.verdict in JUDGED]
        return [
            f"this known non-replication of {entry.when.get('claim', 'any claim')} holds in this run: {entry.reason}."
            for entry in self.plan.catalog.known
            if not entry.may_hold
            and {verdict for verdict, facts in judged if matches(entry.when, facts)} == {Verdict.HOLDS}
        ]

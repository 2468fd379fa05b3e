"""Gather a run's cases into its record, whichever process measures them, and keep that record on disk."""

import time
from collections.abc import Collection
from dataclasses import replace

from claimbench.core import provenance
from claimbench.core.claim import matches
from claimbench.core.finish import Ending, Outcome, finish
from claimbench.core.plan import Plan
from claimbench.measures import JUDGED, Case, Key, Verdict, order
from claimbench.results.compare import check_records
from claimbench.results.record import Record

_SAVE_EVERY = 2.0  # seconds


class Recorder:
    def __init__(self, plan: Plan, cells: Collection[Key], ending: Ending) -> None:
        """Fetches all that the cells need, so that whatever is wrong shows before any of them is measured."""
        self.plan, self.ending = plan, ending
        self._cells = sorted(cells, key=order)
        self._cases: dict[Key, Case] = {}
        self._died: set[Key] = set()
        self._saved = 0.0
        plan.check_selection(cells)
        plan.runtime.cache.check_writable()
        self._run = provenance.describe_run(plan, cells)
        if ending.baseline:
            check_records(ending.baseline, self.record())
        self._run = self._run.but(models=provenance.fetch_models(plan, cells))
        ending.output.write(self.record())

    def add(self, case: Case) -> None:
        self._cases[case.key] = case
        if time.monotonic() - self._saved > _SAVE_EVERY:
            self.ending.output.write(self.record())
            self._saved = time.monotonic()

    def lose(self, cell: Key) -> None:
        """The process that was measuring it died."""
        self._died.add(cell)

    def record(self, complete: bool = False) -> Record:
        cases = tuple(self._cases.get(cell) or self._not_run(cell) for cell in self._cells)
        return Record(self._run.but(complete=complete), cases)

    def _not_run(self, cell: Key) -> Case:
        reason = "its worker died" if cell in self._died else "the run ended before this case"
        return Case(cell, Verdict.NOT_RUN, reason, rests_on=self.plan.study_of(cell).rests_on(cell))

    def finish(self) -> Outcome:
        complete = len(self._cases) == len(self._cells)
        # Whoever interrupts a run does not want to wait for its figures.
        ending = self.ending if complete else replace(self.ending, report=False)
        return finish(self.record(complete), ending, self._stale_entries())

    def _stale_entries(self) -> list[str]:
        """Known non-replications that held in every case of theirs that this run judged."""
        judged = [(case.verdict, self.plan.facts(key)) for key, case in self._cases.items() if case.verdict in JUDGED]
        return [
            f"this known non-replication of {entry.when.get('claim', 'any claim')} holds in this run: {entry.reason}."
            for entry in self.plan.catalog.known
            if {verdict for verdict, facts in judged if matches(entry.when, facts)} == {Verdict.HOLDS}
        ]

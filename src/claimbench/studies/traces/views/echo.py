"""In the study's tables and figures, the echo reading stands beside its model as if it were another one."""

from dataclasses import replace

from claimbench.measures import ECHO, Case
from claimbench.results.record import Record


def as_models(record: Record) -> Record:
    def apart(case: Case) -> Case:
        key = case.key.plain._replace(model=f"{case.key.model} ({ECHO})")
        return replace(case, key=key, rests_on=record.rests_on(case)) if case.key.is_echo else case

    return Record(record.run, tuple(map(apart, record.cases)))

"""What a run left out, why, and the command that would run it."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from claimbench.measures import Verdict
from claimbench.reporting.gaps import Gap, gaps, listed
from claimbench.reporting.lookups import claims_by_study, grouped
from claimbench.results.record import Record
from claimbench.results.renewing import as_given
from claimbench.results.run import OWN_STUDY

_SUGGESTED = re.compile(r"--(language|dtype|data-dir|objective)=[\w-]+")  # an option that a reason itself names


class NotRun(NamedTuple):
    verdict: str
    what: str
    why: str
    command: str | None  # None: nothing would run it on this model and data
    gap: int | None = None  # its number among the record's gaps


def _command(record: Record, models: Iterable[str], claims: Iterable[str], more: Sequence[str] = ()) -> str:
    claims = list(dict.fromkeys(claims))
    words = ["claimbench", "run", *["FILE.py"] * any(record.run.claim(each).study == OWN_STUDY for each in claims)]
    words += [f"--profile={record.run.profile}"] * (record.run.profile in ("smoke", "paper"))
    words += [f"--model={as_given(record, name)}" for name in dict.fromkeys(models)]
    files = " and the options for your files" * any(info.own for info in record.run.datasets.values())
    return shlex.join([*words, *(f"--claim={claim}" for claim in claims), *more]) + (f"  #{files}" if files else "")


def _of_gap(record: Record, gap: Gap) -> NotRun:
    count = f"{len(gap.cases)} case{'s' * (len(gap.cases) > 1)}"
    what = f"{count} of {gap.names('claim')}, for {gap.names('model')}, on {gap.names('dataset')}"
    more = [found[0] for found in _SUGGESTED.finditer(gap.reason)][:1]
    if gap.verdict is Verdict.NOT_APPLICABLE and not more:
        return NotRun(gap.verdict.value, what, gap.reason, None)
    models, claims = ([getattr(case.key, part) for case in gap.cases] for part in ("model", "claim"))
    return NotRun(gap.verdict.value, what, gap.reason, _command(record, models, claims, more))


def _studied(record: Record) -> dict[str, list[str]]:
    """Give each study's models, without those of a kind that none of its claims is about."""
    found: dict[str, dict[str, None]] = {}
    for case in (case for case in record.cases if case.verdict is not Verdict.NOT_APPLICABLE):
        found.setdefault(record.study_of(case.key), {})[case.key.model] = None
    return {study: list(models) for study, models in found.items()}


def absence(record: Record) -> Callable[[str, str], str]:
    """Give the words for a claim and model that have no answer on some data."""
    studied, own = _studied(record), grouped(record.cases, lambda case: case.key[:2])

    def words(claim: str, model: str) -> str:
        verdicts = {case.verdict for case in own.get((claim, model), ())}
        applies = model in studied.get(record.run.claim(claim).study, ()) and verdicts != {Verdict.NOT_APPLICABLE}
        return (Verdict.NOT_RUN if applies else Verdict.NOT_APPLICABLE).value

    return words


def _without_cases(record: Record) -> Iterator[NotRun]:
    present, claims_of = {case.key[:2] for case in record.cases}, claims_by_study(record)
    for study, models in _studied(record).items():
        if skipped := [claim for claim in record.run.study(study).skipped if claim not in claims_of[study]]:
            why = f"the profile {record.run.profile} leaves {'them' if len(skipped) > 1 else 'it'} out"
            yield NotRun(Verdict.NOT_RUN.value, listed(skipped), why, _command(record, models, skipped))
        absent = {
            model: tuple(claim for claim in claims_of[study] if (claim, model) not in present) for model in models
        }
        for claims, own in grouped(filter(absent.get, models), absent.__getitem__).items():
            what, why = f"{listed(list(claims))}, for {listed(own)}", "the run has these cases for other models only"
            yield NotRun(Verdict.NOT_RUN.value, what, why, _command(record, own, claims))


def not_run(record: Record) -> list[NotRun]:
    """List the gaps, and the claims that have no case at all."""
    numbered = [_of_gap(record, gap)._replace(gap=number) for number, gap in enumerate(gaps(record), 1)]
    return sorted([*numbered, *_without_cases(record)], key=lambda each: each.verdict == Verdict.NOT_APPLICABLE)


def next_step(record: Record) -> list[str]:
    """After a look at one model on a part of the built-in data, say how to get the whole."""
    run = record.run
    is_partial = run.profile == "smoke" or run.filters.datasets
    if not (is_partial and run.complete) or len(run.models) != 1 or any(info.own for info in run.datasets.values()):
        return []
    command = shlex.join(["claimbench", "run", *(f"--model={as_given(record, name)}" for name in run.models)])
    return ["Next, check every claim. With --dry-run, this first tells how long that takes:", f"  {command}"]

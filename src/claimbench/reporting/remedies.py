"""What a run did not measure, why, and the command that would measure it."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from claimbench.measures import SCORED, Case, Verdict
from claimbench.packages import is_on_request
from claimbench.reasons import arguments_of
from claimbench.reporting.answers import Answered, answers
from claimbench.results.main_cases import main_datasets
from claimbench.results.pairing import as_given
from claimbench.results.record import Record
from claimbench.results.run import OWN_STUDY
from claimbench.results.wording import controls_not_run
from claimbench.support.sequences import grouped, listed, plural

_WORST_FIRST = (Verdict.ERROR, Verdict.NOT_RUN, Verdict.NOT_APPLICABLE)


class Gap(NamedTuple):
    """Cases that were not measured, for one reason."""

    verdict: Verdict
    reason: str
    cases: list[Case]

    def names(self, part: str) -> list[str]:
        return list(dict.fromkeys(getattr(case.key, part) for case in self.cases))

    @property
    def what(self) -> str:
        return f"{len(self.cases)} {plural(len(self.cases), 'case')} of {listed(self.names('claim'))}"


class Remedy(NamedTuple):
    what: str
    why: str
    command: str | None  # None: no command would give the cases
    gap: int | None = None  # its number among the record's gaps


def gaps(record: Record) -> list[Gap]:
    """Group the cases that were not measured by their reason. One with values is measured, even if not judged."""
    unmeasured = (case for case in record.cases if case.verdict not in SCORED and not case.values)
    groups = grouped(unmeasured, lambda case: (case.verdict, case.reason or "the record gives no reason"))
    found = [Gap(verdict, reason, cases) for (verdict, reason), cases in groups.items()]
    return sorted(found, key=lambda gap: (_WORST_FIRST.index(gap.verdict), -len(gap.cases)))


def _command(record: Record, models: Iterable[str], claims: Iterable[str], *more: str, as_before: bool = True) -> str:
    """Write a command for these claims: with this run's profile if `as_before`, and else with the standard one."""
    run, claims = record.run, list(dict.fromkeys(claims))
    words = ["claimbench", "run", *(["FILE.py"] if any(run.claim(each).study == OWN_STUDY for each in claims) else [])]
    words += [f"--profile={run.profile}"] if as_before and run.profile in ("smoke", "paper") else []
    words += [f"--model={as_given(record, name)}" for name in dict.fromkeys(models)]
    files = "  # and the options for your files" if any(info.own for info in run.datasets.values()) else ""
    return shlex.join([*words, *(f"--claim={claim}" for claim in claims), *more]) + files


def _on_same_data(record: Record, cases: Sequence[Case]) -> list[str]:
    """Give the options that select these cases' built-in data sets and their layers, whatever the profile has."""
    built_in = (case for case in cases if record.study_of(case.key) != OWN_STUDY)
    names = {case.key.dataset for case in built_in if not record.datasets_of(case)[case.key.dataset].own}
    layers = ",".join(map(str, sorted({case.key.layer for case in cases if case.key.layer is not None})))
    return [*(f"--dataset={name}" for name in sorted(names)), *([f"--layers={layers}"] if layers else [])]


def of_gaps(record: Record) -> Iterator[tuple[Gap, Remedy]]:
    for number, gap in enumerate(gaps(record), 1):
        options = _on_same_data(record, gap.cases)
        if other := arguments_of(gap.reason, "other_language"):
            options.append(f"--language={other['language']}")
        command = _command(record, gap.names("model"), gap.names("claim"), *options)
        what = f"{gap.what}, for {listed(gap.names('model'))}, on {listed(gap.names('dataset'))}"
        yield gap, Remedy(what, gap.reason, command if other or gap.verdict is Verdict.NOT_RUN else None, number)


def _lacks_main_cases(each: Answered) -> bool:
    """Whether the run's options left out main cases. What it could not measure is among its gaps."""
    found, run = each.finding, each.record.run
    if found.is_main or run.dataset(each.study, found.scope).own:
        return bool(found.lack and not found.lack.was_planned)
    main = {name for own in main_datasets(run.claim(found.claim)).values() for name in own}
    is_stand_in = found.scope in run.study(each.study).stand_ins.values()  # a warning says so
    return not (
        is_stand_in or any(case.key[1:3] in {(found.model, name) for name in main} for case in each.record.cases)
    )


def incomplete(shown: Sequence[Answered]) -> Iterator[Remedy]:
    """Give the remedies for answers that lack main cases, and for those that lack a control."""
    judged = [each for each in shown if each.finding.is_judged]
    if partial := [each.finding for each in judged if _lacks_main_cases(each)]:
        record, claims = shown[0].record, list(dict.fromkeys(found.claim for found in partial))
        needs_names = any(study == OWN_STUDY or is_on_request(study) for study in record.run.studies)
        named = claims if record.run.filters.claims or needs_names else []
        command = _command(record, (found.model for found in partial), named, as_before=False)
        yield Remedy(listed(claims), "the run has only a part of the main data sets and layers.", command)
    if unchecked := [each.finding for each in judged if each.finding.controls_not_run and not each.finding.lack]:
        record, claims = shown[0].record, list(dict.fromkeys(found.claim for found in unchecked))
        lacking = list(dict.fromkeys(control for found in unchecked for control in found.controls_not_run))
        options = _on_same_data(record, [case for found in unchecked for case in found.cases])
        command = _command(record, (found.model for found in unchecked), [*claims, *lacking], *options)
        yield Remedy(listed(claims), controls_not_run(lacking).replace("The", "the", 1), command)


def not_run(record: Record) -> list[Remedy]:
    """List what is missing: cases that could not be measured, parts of answers, and claims that the profile skips."""
    found = [remedy for gap, remedy in of_gaps(record) if gap.verdict is not Verdict.NOT_APPLICABLE]
    found += incomplete([each for each in answers(record) if each.comes_first])
    for study, about in record.run.studies.items():
        models = [case.key.model for case in record.cases if case.values and record.study_of(case.key) == study]
        if (skipped := [claim for claim in about.skipped if claim not in record.run.claims]) and models:
            why = f"the profile {record.run.profile} leaves {'them' if skipped[1:] else 'it'} out."
            found.append(Remedy(", ".join(skipped), why, _command(record, models, skipped)))
    return found


def next_step(record: Record) -> list[str]:
    """After a look at one model on a part of the built-in data, say how to get the whole, unless the table has."""
    run = record.run
    is_first_look = (run.profile == "smoke" or run.filters.datasets) and run.complete and len(run.models) == 1
    is_first_look = is_first_look and not all(map(is_on_request, run.studies))
    is_told = any(incomplete([each for each in answers(record) if each.comes_first]))
    if is_told or not is_first_look or any(info.own for info in run.datasets.values()):
        return []
    command = _command(record, run.models, [], as_before=False)
    return ["Next, check every claim. With --dry-run, this first tells how long that takes:", f"  {command}"]
